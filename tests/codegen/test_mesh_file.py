import io
import re
import zipfile

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

from vacl_codegen.config.options import make_spec
from vacl_codegen.errors import InputError
from vacl_codegen.mesh import mesh_formats, raw_mesh, three_mf
from vacl_codegen.mesh.mesh_file import read_mesh
from vacl_codegen.passes.load_models import load_models

L_OUTLINE = [(30, 0), (30, 10), (10, 10), (10, 20), (0, 20), (0, 0)]
L_VERTICES = [(x, y, z) for z in (0, 5) for x, y in L_OUTLINE]
L_FACES = [[0, 5, 4, 3, 2, 1], [6, 7, 8, 9, 10, 11], *([k, (k + 1) % 6, (k + 1) % 6 + 6, k + 6] for k in range(6))]


def make_box(low=(5, 6, 7), high=(45, 26, 17)):
    return trimesh.creation.box(bounds=[low, high])


def convert_solid(solid):
    mesh = solid.to_mesh()
    return trimesh.Trimesh(mesh.vert_properties, mesh.tri_verts, process=False)


def encode_stl(*parts):
    corners = np.concatenate([getattr(part, "triangles", part) for part in parts]).reshape(-1, 3)
    return trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False).export(file_type="stl")


def export_box(file_type, **options):
    data = make_box().export(file_type=file_type, **options)
    return data.encode() if isinstance(data, str) else data


def export_box_3mf(unit):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(export_box("3mf"))) as source, zipfile.ZipFile(result, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b'unit="millimeter"', unit))
    return result.getvalue()


def assert_solid(mesh, volume, area):
    assert mesh.is_volume
    assert mesh.area_faces.min() > 0
    assert (mesh.volume, mesh.area) == pytest.approx((volume, area), rel=2e-4)


@pytest.fixture
def load_mesh(tmp_path):
    def load_mesh(data, name="part.stl", units=None):
        (tmp_path / name).write_bytes(data)
        return read_mesh(tmp_path / name, units)

    return load_mesh


ENCODED_FILES = {
    "binary.STL": export_box("stl"),
    "solid_header.stl": b"solid" + export_box("stl")[5:] + b"\0\0",
    "ascii.stl": export_box("stl_ascii"),
    "windows.stl": b"\xef\xbb\xbf" + export_box("stl_ascii").upper().replace(b"\n", b"\r\n"),
    "part.obj": b"# pi\xe8ce\n" + export_box("obj"),
    "binary.ply": export_box("ply").replace(b"comment", b"comment pi\xe8ce"),
    "ascii.ply": export_box("ply", encoding="ascii").replace(b"\n", b"\r\n\r\n"),
    "part.3mf": export_box_3mf(b""),
    "part.glb": export_box("glb"),
}


@pytest.mark.parametrize("name", ENCODED_FILES)
def test_each_format_loads_the_part_in_its_cad_frame(load_mesh, name):
    mesh = load_mesh(ENCODED_FILES[name], name, "mm").mesh
    assert_solid(mesh, 8000, 2800)
    assert (len(mesh.vertices), len(mesh.faces)) == (8, 12)
    assert mesh.bounds.tolist() == [[5, 6, 7], [45, 26, 17]]


@pytest.mark.parametrize(
    ("name", "data", "unit_option", "unit", "is_from_file", "scale"),
    [
        ("in_fixture.stl", export_box("stl"), None, "mm", False, 1),
        ("a.stl", export_box("stl"), "in", "in", False, 25.4),
        ("a.3mf", export_box_3mf(b'unit="inch"'), None, "in", True, 25.4),
        ("a.3mf", export_box_3mf(b'unit="inch"'), "in", "in", True, 25.4),
        ("a.3mf", export_box_3mf(b'unit="micron"'), None, "um", True, 0.001),
        ("a.glb", export_box("glb"), None, "m", True, 1000),
        ("a.glb", export_box("glb"), "cm", "cm", False, 10),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_unit_comes_from_the_file_or_the_option(load_mesh, name, data, unit_option, unit, is_from_file, scale):
    result = load_mesh(data, name, unit_option)
    assert (result.unit, result.unit_from_file) == (unit, is_from_file)
    assert result.mesh.bounds == pytest.approx(make_box().bounds * scale)
    assert any("Y-up" in note for note in result.notes) == name.endswith("glb")


def test_unit_that_contradicts_the_file_is_rejected(load_mesh):
    with pytest.raises(InputError, match="unit as in, not mm"):
        load_mesh(export_box_3mf(b'unit="inch"'), "a.3mf", "mm")


@pytest.mark.parametrize("name", ["a.obj", "relative.obj", "a.ply"])
def test_concave_faces_are_triangulated_without_overlap(load_mesh, name):
    if name.endswith("obj"):
        first = 1 if name == "a.obj" else -12
        lines = [f"v {x} {y} {z}" for x, y, z in L_VERTICES]
        lines += ["f " + " ".join(f"{corner + first}//1" for corner in face) for face in L_FACES]
    else:
        lines = ["ply", "format ascii 1.0", "element vertex 12", *(f"property float {axis}" for axis in "xyz")]
        lines += ["element face 8", "property list uchar int vertex_indices", "end_header"]
        lines += [" ".join(map(str, row)) for row in [*L_VERTICES, *([len(face), *face] for face in L_FACES)]]
    assert_solid(load_mesh("\n".join(lines).encode(), name).mesh, 2000, 1300)


def build_3mf_package(objects, build):
    """The box is object 1 of a second part, as slicers save it."""
    namespaces = f'xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02" xmlns:p="{three_mf.PRODUCTION}"'
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(export_box("3mf"))) as source, zipfile.ZipFile(result, "w") as archive:
        archive.writestr("_rels/.rels", source.read("_rels/.rels"))
        archive.writestr("3D/Objects/Box.model", source.read("3D/3dmodel.model"))
        root = f"<model {namespaces}><resources>{objects}</resources><build>{build}</build></model>"
        archive.writestr("3D/3dmodel.model", root)
    return result.getvalue()


def build_component_object(object_id, inner='objectid="1" p:path="/3D/Objects/box.model"', kind="model"):
    return f'<object id="{object_id}" type="{kind}"><components><component {inner}/></components></object>'


def test_3mf_components_are_transformed_and_supports_excluded(load_mesh):
    objects = (
        build_component_object(1)
        + build_component_object(2, 'objectid="1" transform="0 1 0 -1 0 0 0 0 1 0 0 3"')
        + build_component_object(3, kind="support")
    )
    data = build_3mf_package(objects, '<item objectid="2" transform="2 0 0 0 1 0 0 0 1 100 0 0"/><item objectid="3"/>')
    assert load_mesh(data, "part.3mf").mesh.bounds.tolist() == [[48, 5, 10], [88, 45, 20]]


def test_incorrect_unit_in_the_file_requires_a_new_export(command, tmp_path):
    (tmp_path / "part.3mf").write_bytes(export_box_3mf(b'unit="micron"'))
    status, _, error = command("compile", tmp_path / "part.3mf", "-o", tmp_path / "out")
    assert status == 2
    assert re.search(r"read in um as 0\.04 x 0\.02 x 0\.01 mm.*export it again", error)
    assert "too small for this sensor" in error and "--units" not in error


def test_glb_node_transforms_are_applied(load_mesh):
    scene = trimesh.Scene()
    scene.add_geometry(make_box(), transform=np.diag([-0.001, 0.001, 0.001, 1]))
    mesh = load_mesh(scene.export(file_type="glb"), "a.glb").mesh
    assert_solid(mesh, 8000, 2800)
    assert mesh.bounds == pytest.approx(np.array([[-45, 6, 7], [-5, 26, 17]]))


def encode_t_junction(sliver):
    a, b, c = make_box().triangles[0]
    midpoint = (a + b) / 2
    return encode_stl(make_box().triangles[1:], [[a, midpoint, c], [midpoint, b, c], *([[a, b, midpoint]] * sliver)])


TRIANGLES = make_box().triangles
LEFT, RIGHT = make_box(high=(25, 26, 17)), make_box(low=(25, 6, 7))
DAMAGED = {
    "inside out": (encode_stl(TRIANGLES[:, ::-1]), "turned outward: 12"),
    "some flipped": (encode_stl(TRIANGLES[:3, ::-1], TRIANGLES[3:]), "turned outward: 3"),
    "doubled": (encode_stl(TRIANGLES, TRIANGLES), "dropped: 12"),
    "two-sided": (encode_stl(TRIANGLES, TRIANGLES[:, ::-1]), "dropped: 12"),
    "collapsed triangle": (encode_stl(TRIANGLES, TRIANGLES[:1, [0, 0, 1]]), "dropped: 1"),
    "unwelded": (encode_stl(TRIANGLES + np.random.default_rng(0).uniform(-4e-5, 4e-5, TRIANGLES.shape)), "^$"),
    "T-junction": (encode_t_junction(sliver=False), "^$"),
    "sliver": (encode_t_junction(sliver=True), "^$"),
    "small opening": (encode_stl(TRIANGLES[1:]), "openings closed: 1"),
    "large triangle missing": (
        encode_stl(np.delete(TRIANGLES, make_box().area_faces.argsort()[4], 0)),
        r"closed: 1 \(7",
    ),
    "void": (encode_stl(make_box(), make_box((9, 9, 9), (20, 20, 15)).triangles[:, ::-1]), "inner shells dropped: 1"),
    "inner body": (encode_stl(make_box(), make_box((9, 9, 9), (20, 20, 15))), "inner shells dropped: 1"),
    "overlap": (encode_stl(make_box(high=(30, 26, 17)), RIGHT), "bodies united: 2"),
    "shared face": (encode_stl(LEFT, RIGHT), "bodies united: 2"),
    "shared triangles": (encode_stl(LEFT, LEFT.triangles * (-1, 1, 1) + (50, 0, 0)), "bodies united: 2"),
    "small disconnected body": (encode_stl(make_box(), make_box((60, 0, 0), (61, 1, 1))), "stray bodies dropped: 1"),
    "disconnected triangle": (
        encode_stl(make_box(), [[(60, 0, 0), (61, 0, 0), (60, 1, 0)]]),
        "no thickness dropped: 1",
    ),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_repair_restores_the_original_mesh(load_mesh, damage):
    data, note = DAMAGED[damage]
    result = load_mesh(data)
    assert_solid(result.mesh, 8000, 2800)
    assert result.mesh.bounds == pytest.approx(make_box().bounds, abs=1e-4)
    assert re.search(note, "; ".join(result.notes))
    reloaded = load_mesh(data).mesh
    assert reloaded.triangles.tobytes() == result.mesh.triangles.tobytes()


def test_bodies_that_share_an_edge_and_overlap_are_united(load_mesh):
    assert_solid(
        load_mesh(encode_stl(make_box((0, 0, 0), (30, 10, 5)), make_box((0, 0, 0), (10, 20, 5)))).mesh, 2000, 1300
    )


def test_bodies_within_the_contact_gap_are_one_part(load_mesh):
    assert load_mesh(encode_stl(LEFT, make_box(low=(25.01, 6, 7)))).mesh.volume == pytest.approx(7998)


@pytest.mark.parametrize(("gap", "noise_mm", "is_one_part"), [(0.2, 1, True), (0.7, 0.1, False), (2, 4, False)])
def test_bodies_are_one_part_if_the_sensor_cannot_resolve_their_clearance(tmp_path, gap, noise_mm, is_one_part):
    (tmp_path / "part.stl").write_bytes(
        encode_stl(make_box((0, 0, 0), (60, 40, 20)), make_box((0, 0, 20 + gap), (60, 40, 30)))
    )
    (tmp_path / "sensor.toml").write_text(f'extends = "default"\ndepth_unit_mm = 0.1\nnoise_mm = {noise_mm}')
    spec = make_spec(tmp_path / "part.stl", {"sensor": str(tmp_path / "sensor.toml")})
    if is_one_part:
        assert load_models(spec)[0].file.mesh.volume == pytest.approx(2400 * (30 - gap))
    else:
        with pytest.raises(InputError, match="2 separate bodies"):
            load_models(spec)


@pytest.mark.parametrize("defect", ["end missing", "two halves"])
def test_closing_a_tube_keeps_its_bore(load_mesh, defect):
    tube = convert_solid(Manifold.cylinder(40, 5, 5, 16) - Manifold.cylinder(40, 3, 3, 16))
    half = tube.triangles * (1, 1, 0.5)
    parts = [tube.triangles[tube.face_normals[:, 2] < 0.5]] if defect == "end missing" else [half, half * (1, 1, -1)]
    mesh = load_mesh(encode_stl(*parts)).mesh
    assert_solid(mesh, tube.volume, tube.area)
    assert mesh.euler_number == 0


def test_a_curved_opening_is_closed(load_mesh):
    sphere = trimesh.creation.icosphere(3, radius=20)
    mesh = load_mesh(encode_stl(sphere.triangles[sphere.triangles_center[:, 2] < 19])).mesh
    assert mesh.is_volume
    assert mesh.volume == pytest.approx(sphere.volume, rel=0.01)


def make_nonplanar_wall():
    """A wall through the box's center, whose rim runs along six of the box's edges."""
    rim = np.array([(45, 6, 7), (45, 26, 7), (5, 26, 7), (5, 26, 17), (5, 6, 17), (45, 6, 17)])
    return [[rim[k - 1], rim[k], (25, 16, 12)] for k in range(6)]


def encode_mixed_binary_ply():
    """Its length is the same as if every face had the first one's corner count."""
    header = b"ply\nformat binary_little_endian 1.0\nelement vertex 12\n"
    header += b"property float x\nproperty float y\nproperty float z\n"
    header += b"element face 3\nproperty list uchar uchar vertex_indices\nend_header\n"
    return header + np.array(L_VERTICES, "<f4").tobytes() + bytes([4, 0, 1, 2, 3, 3, 0, 1, 2, 5, 0, 1, 2, 3, 4])


SQUARE = np.array([(0, 0, 0), (9, 0, 0), (9, 9, 0), (0, 9, 0)])
INVALID_FILES = {
    "empty.stl": (b"", "empty"),
    "part.iges": (b"x", "must end in"),
    "page.stl": (b"<html></html>", "not an STL"),
    "truncated.stl": (export_box("stl")[:-60], "truncated: 12 triangles declared"),
    "long.stl": (export_box("stl") + bytes(50), "wrong header"),
    "truncated_ascii.stl": (export_box("stl_ascii")[:-200], "truncated"),
    "truncated_second_solid.stl": (export_box("stl_ascii") + export_box("stl_ascii")[:-200], "truncated"),
    "commas.stl": (export_box("stl_ascii").replace(b".", b","), "decimal commas"),
    "utf16.stl": (export_box("stl_ascii").decode().encode("utf-16"), "UTF-16"),
    "nan.stl": (export_box("stl_ascii").replace(b"45.0", b"nan", 1), "non-finite"),
    "open.stl": (encode_stl(TRIANGLES[4:]), "surface is open"),
    "sheet.stl": (encode_stl(SQUARE[[[0, 1, 2], [0, 2, 3]]]), "surface is open"),
    "two_sided_sheet.stl": (
        encode_stl(make_box(), SQUARE[[[0, 1, 2], [0, 2, 3], [1, 0, 3], [1, 3, 2]]] * 9),
        "surface is open",
    ),
    "point.stl": (encode_stl(np.zeros((2, 3, 3))), "no area"),
    "pair.stl": (encode_stl(make_box(), make_box((60, 0, 0), (70, 10, 10))), "2 separate bodies"),
    "nonplanar_seam.stl": (encode_stl(make_box(), make_nonplanar_wall()), "unite them before export"),
    "truncated.obj": (export_box("obj").rstrip()[:-2], "cut short"),
    "index.obj": (export_box("obj") + b"\nf 1 2 9\n", "not among the file's 8"),
    "commas.obj": (export_box("obj").replace(b".", b","), "decimal commas"),
    "points.obj": (b"v 0 0 0\nv 1 1 1\n", "point cloud"),
    "points.ply": (trimesh.PointCloud(SQUARE).export(file_type="ply"), "point cloud"),
    "truncated.ply": (export_box("ply")[:-20], "truncated"),
    "truncated_ascii.ply": (export_box("ply", encoding="ascii")[:-20], "truncated"),
    "mixed.ply": (encode_mixed_binary_ply(), "mixed polygons"),
    "strips.ply": (export_box("ply").replace(b"element face", b"element tristrips"), "triangle strips"),
    "truncated.3mf": (export_box("3mf")[:-200], "truncated"),
    "missing_object.3mf": (
        build_3mf_package(build_component_object(1), '<item objectid="1"/><item objectid="2"/>'),
        "object 2 .* is missing",
    ),
    "cycle.3mf": (build_3mf_package(build_component_object(1, 'objectid="1"'), '<item objectid="1"/>'), "holds itself"),
    "many.3mf": (build_3mf_package(build_component_object(1), '<item objectid="1"/>' * 5001), "limit of 10,000 times"),
    "unbuilt.3mf": (build_3mf_package(build_component_object(1), ""), "holds no triangles"),
    "yards.3mf": (export_box_3mf(b'unit="yard"'), "unknown unit 'yard'"),
    "truncated.glb": (export_box("glb")[:-20], "truncated"),
    "truncated.step": (b"ISO-10303-21;\nHEADER;\n", "unreadable STEP"),
    "syntax.step": (b"ISO-10303-21;\nHEADER;\nDATA;\n#1=(;\nEND-ISO-10303-21;\n", "unreadable STEP"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_files_are_rejected_with_name_and_cause(load_mesh, capfd, name):
    data, cause = INVALID_FILES[name]
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load_mesh(data, name)
    assert capfd.readouterr() == ("", "")


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"absent\.stl: No such file"):
        read_mesh(tmp_path / "absent.stl", None)


@pytest.mark.parametrize("name", ENCODED_FILES)
def test_mesh_over_the_triangle_limit_is_rejected(load_mesh, monkeypatch, name):
    monkeypatch.setattr(raw_mesh, "MAX_TRIANGLES", 11)
    with pytest.raises(InputError, match="12 triangles are over the limit of 11"):
        load_mesh(ENCODED_FILES[name], name)


@pytest.mark.parametrize(("name", "unit"), [("mm.step", "mm"), ("inches.STP", "in")])
def test_step_unit_is_read_from_the_file(shared_data, name, unit):
    result = read_mesh(shared_data / "as-saved" / name, unit)
    assert (result.unit, result.unit_from_file) == (unit, True)
    with pytest.raises(InputError, match=f"unit as {unit}, not cm"):
        read_mesh(shared_data / "as-saved" / name, "cm")


@pytest.mark.parametrize("directory", ["tless", "bunny", "driller", "simulated", "cad-parts"])
def test_real_parts_load_as_solids(shared_data, directory):
    paths = [path for path in (shared_data / directory).rglob("*") if path.suffix.lower() in mesh_formats.DECODERS]
    assert paths
    for path in paths:
        assert read_mesh(path, None).mesh.is_volume, path


def test_step_face_missing_at_a_fine_tolerance_is_recovered(shared_data):
    step, stl = (
        read_mesh(shared_data / f"cad-parts/prusa-mk3/extruder-idler.{suffix}", None) for suffix in ("stp", "stl")
    )
    assert (step.mesh.volume, step.mesh.area) == pytest.approx((stl.mesh.volume, stl.mesh.area), rel=0.002)
    assert "tessellated to 0.1 mm" in step.notes[0]
