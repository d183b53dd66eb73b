"""The contents of a mesh file before repair, and the checks that every format shares."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.units import MM_PER_UNIT
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.polygons import validate_vertex_indices

MAX_TRIANGLES = 2_000_000
MM_PER_FILE_UNIT = {str(unit): mm for unit, mm in MM_PER_UNIT.items()} | {"um": 0.001, "ft": 304.8}


@dataclass(frozen=True)
class RawMesh:
    vertices: Floats  # (n, 3), in `unit`
    faces: Ints  # (m, 3)
    unit: str | None = None
    notes: tuple[str, ...] = ()
    opening_cause: str | None = None  # why the surface is open, if the decoder can tell


def validate_triangle_count(triangle_count: int, has_points: bool = False) -> None:
    if triangle_count == 0:
        raise InputError("a point cloud, not a mesh: it has no faces" if has_points else "holds no triangles")
    if triangle_count > MAX_TRIANGLES:
        raise InputError(f"{triangle_count:,} triangles are over the limit of {MAX_TRIANGLES:,}; export a coarser mesh")


def build_raw_mesh(vertices: Floats, faces: Ints, unit: str | None = None, notes: tuple[str, ...] = ()) -> RawMesh:
    validate_triangle_count(len(faces))
    validate_vertex_indices(vertices, faces)
    return RawMesh(vertices.astype(np.float64), faces.astype(np.int64), unit, notes)


def concatenate_meshes(meshes: list[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    """Concatenates (vertices, faces) pairs."""
    offsets = np.cumsum([0, *(len(vertices) for vertices, _ in meshes)])
    faces = [faces + offset for (_, faces), offset in zip(meshes, offsets, strict=False)]
    return np.concatenate([vertices for vertices, _ in meshes]), np.concatenate(faces)


def transform_mesh(vertices: Floats, faces: Ints, matrix: Floats) -> tuple[Floats, Ints]:
    """Applies a (4, 4) matrix that multiplies column vectors. A reflection keeps the triangles wound outward."""
    return vertices @ matrix[:3, :3].T + matrix[:3, 3], faces if np.linalg.det(matrix) > 0 else faces[:, ::-1]
