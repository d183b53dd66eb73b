"""One bracket and one depth frame, in many file formats, give the same part and samples, or a specific error."""

import json
import re

import numpy as np
import pytest

import vacl
from vacl_codegen.config.options import make_spec
from vacl_codegen.passes.load_models import load_models

CAD_FRAME_MESHES = """clean.stl header_solid.stl UPPER_EXT.STL bracket_in_fixture.stl trailing_bytes.stl
    ascii_crlf_upper.stl
    ascii_latin1_name.stl metres.stl inches.stl inches.3mf node_scale_normals.glb mm.step inches.STP ngons.obj
    groups_missing_mtl.obj normals.obj latin1_comment.obj ascii.ply binary.ply flipped_all.stl flipped_some.stl
    unwelded.stl duplicate_degenerate.stl hole.stl hole_one_triangle.stl two_bodies_overlap.stl""".split()  # noqa: SIM905
TRANSFORMED_MESHES = ["metres_yup.glb", "tilted.stl", "tilted_fine.stl", "far_origin.stl", "far_origin_ascii.stl"]
UNITS = {"metres.stl": "m", "inches.stl": "in"}
TRIANGLE_COUNTS = {"tilted_fine.stl": 512, "mm.step": 284, "inches.STP": 284}
NOTES = {"hole.stl": "openings closed", "hole_one_triangle.stl": "openings closed", "metres_yup.glb": "Y-up"}
# Ten flats, and the 24 strips of the hole as one curved face.
FACE_AREAS = [84.9, 125.3, 140, 180, 180, 340, 580, 900, 1100, 2898.3, 3078.3]
STABLE_POSE_PROBABILITIES = [0.376, 0.247, 0.152, 0.147, 0.078]
INVALID_MESHES = {
    "metres.stl": r"0\.08 x 0\.04 x 0\.035 mm.*--units m ",
    "inches.stl": r"3\.15 x 1\.575 x 1\.378 mm.*--units in ",
    "ascii_decimal_comma.stl": "decimal commas",
    "ngons_binary.ply": "with triangles",
    "two_copies_apart.stl": "2 separate bodies",
    "bad_empty.stl": "file is empty",
    "bad_truncated.stl": "truncated: 128 triangles declared",
    "bad_truncated_ascii.stl": "truncated",
    "bad_truncated.ply": "truncated",
    "bad_truncated.obj": "surface is open; the file may be cut short",
    "bad_truncated.step": "unreadable STEP",
    "bad_nan.stl": "non-finite",
    "bad_points_only.ply": "point cloud, not a mesh",
}

SENSOR = "width = 64\nheight = 48\nfx = 400\nfy = 400\ncx = 31.5\ncy = 23.5\n"
FRAMES_IN_MM = [
    "depth_mm.png",
    "depth_mm.pgm",
    "depth_maxval4095.pgm",
    "depth_mm.npy",
    "depth_mm.csv",
    "depth_excel_bom.csv",
]
FRAMES_IN_METERS = ["depth_m_nan.tiff", "depth_m_nan_lzw.tiff", "depth_m_hw1.npy", "depth_m_semicolon.csv"]
INVALID_FRAMES = {
    **dict.fromkeys(FRAMES_IN_METERS, "--frame-units"),
    "depth_mm_rgb48.png": "3 channels",
    "bad_depth_colourised.png": "picture, not depth",
    "bad_depth_palette.png": "picture, not depth",
    "bad_depth_truncated.png": "truncated",
}


@pytest.fixture(scope="module")
def data_directory(shared_data):
    return shared_data / "as-saved"


@pytest.fixture(scope="module")
def bracket(data_directory, compiled_once, tmp_path_factory):
    directory = tmp_path_factory.mktemp("bracket")
    (directory / "sensor.toml").write_text(SENSOR)
    options = {"sensor": directory / "sensor.toml", "distance": "780:800", "samples": 1000, "locate": False}
    return compiled_once("as_saved", data_directory / "inches.3mf", target="host", **options)


def load_model(path):
    (model,) = load_models(make_spec(path, {"scene": "table", "units": UNITS.get(path.name)}))
    return model


def test_every_data_file_is_covered(data_directory):
    covered = {
        *CAD_FRAME_MESHES,
        *TRANSFORMED_MESHES,
        *INVALID_MESHES,
        *FRAMES_IN_MM,
        *INVALID_FRAMES,
        "triangular_face.stl",
        "README.md",
    }
    assert {path.name for path in data_directory.iterdir()} == covered


@pytest.mark.parametrize("name", CAD_FRAME_MESHES + TRANSFORMED_MESHES)
def test_every_mesh_format_gives_the_same_part(data_directory, name):
    model = load_model(data_directory / name)
    mesh, part = model.file.mesh, model.part
    assert mesh.is_volume
    assert (len(mesh.faces), mesh.body_count) == (TRIANGLE_COUNTS.get(name, 128), 1)
    assert (mesh.volume, mesh.area) == pytest.approx((20791.5, 9606.8), rel=2e-4)
    if name in CAD_FRAME_MESHES:
        assert [*mesh.extents, *mesh.center_mass] == pytest.approx([80, 40, 35, 29.588, 18.496, 7.045], abs=0.01)
    assert np.sort(np.bincount(part.face_indices, mesh.area_faces)) == pytest.approx(FACE_AREAS, rel=0.004)
    assert part.symmetry.describe() == part.approximate_symmetry.describe() == "none"
    assert [stable_pose.probability for stable_pose in model.scene.stable_poses] == pytest.approx(
        STABLE_POSE_PROBABILITIES, abs=0.003
    )
    assert NOTES.get(name, "") in " ".join(model.file.notes)


def test_single_triangle_is_a_face(data_directory):
    model = load_model(data_directory / "triangular_face.stl")
    assert (model.part.face_indices.max() + 1, len(model.scene.stable_poses)) == (
        len(FACE_AREAS) + 1,
        len(STABLE_POSE_PROBABILITIES),
    )


@pytest.mark.parametrize("name", INVALID_MESHES)
def test_compile_reports_the_cause_of_an_invalid_mesh(data_directory, command, tmp_path, name):
    status, stdout, error = command("compile", data_directory / name, "-o", tmp_path / "out")
    assert (status, stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert re.search(f"{name}: .*{INVALID_MESHES[name]}", error)


def test_manifest_records_the_part_size(bracket):
    assert bracket.parts["inches"].size_mm == (80, 40, 35)


@pytest.mark.parametrize("name", FRAMES_IN_MM + FRAMES_IN_METERS)
def test_every_frame_format_gives_the_same_samples(data_directory, bracket, name):
    frame = vacl.read_frame(data_directory / name, bracket.sensor, "m" if name in FRAMES_IN_METERS else None)
    assert frame.tolist() == np.load(data_directory / "depth_mm.npy").tolist()
    assert np.unique(frame).tolist() == [0, 765, 795, 800]


def test_run_reports_each_invalid_frame_and_processes_the_others(data_directory, bracket, command):
    status, stdout, _ = command("run", bracket.directory, data_directory, "--json")
    lines = {line.pop("frame").rpartition("/")[2]: line for line in map(json.loads, stdout.splitlines())}
    assert (status, lines.keys()) == (2, {*FRAMES_IN_MM, *INVALID_FRAMES})
    assert lines[FRAMES_IN_MM[0]]["status"] != "error"
    assert all(lines[name] == lines[FRAMES_IN_MM[0]] for name in FRAMES_IN_MM)
    for name, cause in INVALID_FRAMES.items():
        assert cause in lines[name]["error"]
