"""Directories as commit 77440f2 wrote them: the house, free and on a table, built on 2,000 views; and geons."""

import json
import re
import tarfile
from pathlib import Path

import pytest

import vacl
from shapes import sample_held_out_views
from vacl_codegen.errors import MismatchError
from vacl_codegen.ir.geons.tables import DESCRIPTIONS
from vacl_codegen.ir.loading import load_artifact


def extract_archive(name, directory):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.mark.parametrize("scene", ["free", "table"])
def test_a_released_directory_runs_and_passes_its_check(scene, tmp_path):
    firmware = vacl.load(extract_archive("format_2", tmp_path) / scene)
    report = firmware.check(40)
    assert report.differences == () and report.located and not report.poses_by_reference
    assert sum(bool(firmware.locate(frame)) for frame in sample_held_out_views(firmware, 20).render()) >= 15
    pose = next(poses[0] for poses in map(firmware.locate, sample_held_out_views(firmware, 20).render()) if poses)
    assert pose.reasons == () and pose.position_stddev_mm is None
    assert firmware.evaluate(frames=20).locate.recall >= 0.75


def test_check_of_format_2_detects_an_edited_pose_estimator(tmp_path):
    source = extract_archive("format_2", tmp_path) / "free/src/house_locate.c"
    source.write_text(source.read_text().replace("centre[k] * model->cell_mm", "1.0f + centre[k] * model->cell_mm"))
    assert any("the pose is" in difference for difference in vacl.load(tmp_path / "free").check(10).differences)


def test_geons_of_format_2_run_and_pass_their_check(tmp_path):
    firmware = vacl.load(extract_archive("format_2_geons", tmp_path))
    report = firmware.check(4)
    assert report.differences == () and report.values > 0


@pytest.mark.parametrize(
    ("archive", "source", "macro"),
    [
        ("format_2", "free/src/house.c", "VACL_DEEPEST"),
        ("format_2", "table/src/house_locate.c", "VACL_THING_STEP"),
        ("format_2_geons", "src/geons.c", "VACL_FAINTEST_SEED"),
    ],
)
def test_an_edited_macro_is_detected_under_its_format_2_name(archive, source, macro, tmp_path):
    path = extract_archive(archive, tmp_path) / source
    path.write_text(re.sub(rf"(?<=#define {macro} )\d+", "1", path.read_text()))
    with pytest.raises(MismatchError, match=f"defines {macro} as 1"):
        load_artifact(path.parents[1])


def test_an_edited_constant_is_reported_under_its_stored_key(tmp_path):
    path = extract_archive("format_2", tmp_path) / "table/vacl.json"
    manifest = json.loads(path.read_text())
    manifest["design"]["constants"]["on_table"]["fewest_cells"] += 1
    path.write_text(json.dumps(manifest))
    with pytest.raises(MismatchError, match=r"fewest_cells gives .* VACL_FEWEST_CELLS"):
        load_artifact(path.parent)


@pytest.mark.parametrize(("archive", "name"), [("format_2", "free"), ("format_2", "table"), ("format_2_geons", "")])
def test_every_expected_macro_is_defined_by_the_stored_c(archive, name, tmp_path):
    """An undefined macro is not verified, so a missing migration would hide an edit."""
    artifact = load_artifact(extract_archive(archive, tmp_path) / name)
    defined = set(re.findall(r"#define (\w+)", "".join(artifact.sources.values())))
    assert {macro.name for macro in artifact.interface.macros} - defined <= {"VACL_HAS_LENS"}  # format 2 has no lens


def test_geon_tables_and_struct_fields_of_format_2_have_the_current_names(tmp_path):
    firmware = vacl.load(extract_archive("format_2_geons", tmp_path))
    assert firmware.program.tables.keys() <= DESCRIPTIONS.keys()
    workspace = firmware.calls.workspace_dtype
    assert "evaluated" in workspace.names
    assert {"adjacent", "segments", "segment_count", "features", "embedding"} <= set(workspace["regions"].base.names)
