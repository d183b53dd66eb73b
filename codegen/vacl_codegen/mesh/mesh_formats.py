"""Decodes mesh files into their triangles and unit, without repair."""

import io
import re
from collections.abc import Callable

import numpy as np
from trimesh.exchange.ply import load_ply
from trimesh.exchange.stl import load_stl_binary

from vacl_codegen.arrays import Floats
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.polygons import triangulate_faces
from vacl_codegen.mesh.gltf import GlbFile
from vacl_codegen.mesh.raw_mesh import RawMesh, build_raw_mesh, validate_triangle_count
from vacl_codegen.mesh.step import read_step
from vacl_codegen.mesh.three_mf import read_3mf

MIXED_POLYGONS = "a binary PLY of mixed polygons; export it with triangles only"
STL_HEADER_BYTES = 84
STL_TRIANGLE_BYTES = 50


def _decode_stl(data: bytes) -> RawMesh:
    # Binary files may start with "solid" too, but text has no zero byte and a triangle count always has one.
    vertices = _parse_binary_stl(data) if b"\0" in data[:STL_HEADER_BYTES] else _parse_ascii_stl(data)
    return build_raw_mesh(vertices, np.arange(len(vertices)).reshape(-1, 3))


def _parse_binary_stl(data: bytes) -> Floats:
    _reject_utf16(data)
    declared_count = int.from_bytes(data[STL_HEADER_BYTES - 4 : STL_HEADER_BYTES], "little")
    actual_count = max(len(data) - STL_HEADER_BYTES, 0) // STL_TRIANGLE_BYTES
    if actual_count != declared_count:
        cause = "truncated" if actual_count < declared_count else "wrong header"
        raise InputError(f"{cause}: {declared_count:,} triangles declared, but the file holds {actual_count:,}")
    validate_triangle_count(declared_count)
    unpadded = data[: STL_HEADER_BYTES + declared_count * STL_TRIANGLE_BYTES]
    return np.asarray(load_stl_binary(io.BytesIO(unpadded))["vertices"])


def _parse_ascii_stl(data: bytes) -> Floats:
    # trimesh would silently skip a truncated solid.
    text = _normalize_newlines(data).lower()
    if not re.match(rb"\s*solid", text):
        raise InputError("not an STL file: it is text that does not start with 'solid'")
    if text.rfind(b"endsolid") < max(text.rfind(b"endfacet"), text.rfind(b"outer loop"), 0):
        raise InputError("truncated: no 'endsolid' at the end")
    facet_count = text.count(b"endfacet")
    validate_triangle_count(facet_count)
    corners = _parse_coordinates(_find_records(text, b"vertex"))
    if len(corners) != 3 * facet_count:
        raise InputError(f"{facet_count:,} facets have {len(corners):,} vertices, not three each")
    return corners


def _decode_obj(data: bytes) -> RawMesh:
    # trimesh would split concave faces into overlapping triangles.
    _reject_utf16(data)
    text = _normalize_newlines(data).replace(b"\\\n", b" ")
    validate_triangle_count(len(_find_records(text, b"f")), has_points=b"\nv " in text)
    vertex_lines: list[bytes] = []
    polygons = []
    for record in re.finditer(rb"(?m)^[ \t]*([vf])[ \t]([^\n#]*)", text):
        if record[1] == b"v":
            vertex_lines.append(record[2])
        else:
            numbers = [int(corner.partition(b"/")[0]) for corner in record[2].split()]
            polygons.append([number + len(vertex_lines) if number < 0 else number - 1 for number in numbers])
    vertices = _parse_coordinates(vertex_lines)
    return build_raw_mesh(vertices, triangulate_faces(vertices, polygons))


def _decode_ply(data: bytes) -> RawMesh:
    _reject_utf16(data)
    end = re.search(rb"end_header[ \t]*(\r\n|\n|\r)", data)
    if not end:
        raise InputError("truncated or not a PLY file: no 'end_header'")
    # trimesh fails on comments that are not UTF-8, and parses blank lines as rows.
    lines = [line.strip() for line in _normalize_newlines(data[: end.end()]).splitlines()]
    header = b"".join(line + b"\n" for line in lines if line and not line.startswith((b"comment", b"obj_info")))
    counts = {name: int(count) for name, count in re.findall(rb"element\s+(\S+)\s+(\d+)", header)}
    if b"tristrips" in counts:
        raise InputError("its surface is in triangle strips; export it with plain faces")
    validate_triangle_count(counts.get(b"face", 0), has_points=counts.get(b"vertex", 0) > 0)
    body = data[end.end() :]
    is_text = re.search(rb"format\s+ascii", header) is not None
    if is_text:
        rows = [row for row in body.splitlines() if row.strip()]
        if len(rows) != sum(counts.values()):
            cause = "truncated" if len(rows) < sum(counts.values()) else "wrong header"
            raise InputError(f"{cause}: {sum(counts.values()):,} rows declared, but the file holds {len(rows):,}")
        body = b"\n".join(rows)
        _reject_decimal_commas(body)
    try:
        loaded = load_ply(io.BytesIO(header + body), fix_texture=False, skip_materials=True)
    except ValueError as error:
        if is_text:
            raise
        raise InputError(f"truncated, or {MIXED_POLYGONS}") from error
    # The loaded faces are fan-triangulated, which is incorrect for concave ones, so use the file's raw polygons.
    face = loaded["metadata"]["_ply_raw"]["face"]
    polygons = face["data"]["vertex_index" if "vertex_index" in face["properties"] else "vertex_indices"]
    # trimesh assumes that every face has the first one's corner count, and checks only the total length.
    if not is_text and (polygons["f0"] != polygons["f0"][0]).any():
        raise InputError(MIXED_POLYGONS)
    vertices = np.asarray(loaded["vertices"], dtype=np.float64)
    return build_raw_mesh(vertices, triangulate_faces(vertices, polygons if is_text else polygons["f1"]))


def _decode_glb(data: bytes) -> RawMesh:
    return build_raw_mesh(*GlbFile(data).read_scene(), "m")


def _normalize_newlines(text: bytes) -> bytes:
    # Only names and comments contain non-ASCII bytes, and neither is read, so the text needs no decoding.
    return text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _find_records(text: bytes, keyword: bytes) -> list[bytes]:
    return re.findall(rb"\n[ \t]*" + keyword + rb"[ \t]([^\n]*)", text)


def _parse_coordinates(lines: list[bytes]) -> Floats:
    if not lines:
        raise InputError("holds no vertices")
    _reject_decimal_commas(b"".join(lines))
    return np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2, encoding="latin-1")


def _reject_decimal_commas(numbers: bytes) -> None:
    if b"," in numbers:
        raise InputError("its numbers have decimal commas; export it with decimal points, or as binary")


def _reject_utf16(data: bytes) -> None:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError("UTF-16 text; save it as UTF-8")


DECODERS: dict[str, Callable[[bytes], RawMesh]] = {
    ".stl": _decode_stl,
    ".obj": _decode_obj,
    ".ply": _decode_ply,
    ".3mf": read_3mf,
    ".glb": _decode_glb,
    ".step": read_step,
    ".stp": read_step,
}
