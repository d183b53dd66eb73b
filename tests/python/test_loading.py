"""Compiled directories that were edited or damaged afterwards."""

import json
import operator
import tarfile
from functools import reduce
from pathlib import Path

import pytest

import vacl
from shapes import sample_held_out_views
from vacl_codegen.backend.artifact_writer import write_artifact
from vacl_codegen.errors import MismatchError
from vacl_codegen.ir.geons.artifact import GeonArtifact
from vacl_codegen.ir.manifest import FORMAT

DELETED = object()


def extract_release(name, directory):
    with tarfile.open(Path(__file__).parents[1] / f"released/{name}.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory


def edit_manifest(directory, key, value):
    manifest = json.loads((directory / "vacl.json").read_text())
    *parents, name = (int(item) if item.isdecimal() else item for item in key.split(":"))
    parent = reduce(operator.getitem, parents, manifest)
    if value is DELETED:
        del parent[name]
    else:
        parent[name] = value
    (directory / "vacl.json").write_text(json.dumps(manifest))


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture
def expect_rejection(command):
    def assert_rejected(directory, message, check_status):
        for arguments in (("run", directory, "frame.png"), ("eval", directory), ("check", directory)):
            status, out, error = command(*arguments)
            assert status == (check_status if arguments[0] == "check" else 2)
            assert message in (out if status == 1 else error)

    return assert_rejected


@pytest.mark.parametrize(
    ("key", "value", "message", "check_status"),
    [
        ("design:sensor", DELETED, "vacl.json: damaged (Object missing required field `sensor`", 2),
        ("workspace_bytes", "900", "got `str` - at `$.workspace_bytes`", 2),
        ("design:sensor:width", 0, "at `$.design.sensor.width`", 2),
        ("design:sensor:width", 100, "design.sensor.width is 100, not 128", 1),
        ("locate:workspace_bytes", 8, "locate.workspace_bytes is 8, not ", 1),
        ("kernels:0", "other", "kernels[0] is 'other', not 'part'", 1),
        ("design:members", [], "design.members has 0 items, not 1", 1),
        ("locate", DELETED, "locate is None", 1),
        ("files:house.elf", DELETED, "files.house.elf is None", 1),
        ("format", 2, f"format is 2, not {FORMAT}", 1),
    ],
)
def test_edited_manifest_is_rejected(house_copy, expect_rejection, key, value, message, check_status):
    edit_manifest(house_copy, key, value)
    expect_rejection(house_copy, message, check_status)


def test_every_required_file_is_named_if_it_is_missing_or_truncated(house, house_copy):
    for name in ["vacl.json", *vacl.load(house_copy).program.files]:
        path = house_copy / name
        data = path.read_bytes()
        path.unlink()
        with pytest.raises(vacl.InputError, match=name):
            vacl.load(house_copy)
        for size in (0,) if name.endswith(".h") else (0, len(data) // 2):  # the C compiler reports half a header
            path.write_bytes(data[:size])
            with pytest.raises(vacl.InputError, match=name):
                vacl.load(house_copy)
        path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("src/house.c", "define VACL_HEIGHT 128", "define VACL_HEIGHT 256", "src/house.c defines VACL_HEIGHT as 256"),
        ("src/house.h", "_LOCATE_WORKSPACE_BYTES ", "_LOCATE_WORKSPACE_BYTES 1", "locate.workspace_bytes gives"),
    ],
)
def test_c_with_another_interface_is_rejected(house_copy, expect_rejection, name, old, new, message):
    replace_text(house_copy / name, old, new)
    expect_rejection(house_copy, message, 1)


def test_check_fails_for_an_edited_elf(house_copy, expect_rejection):
    (house_copy / "house.elf").write_bytes((house_copy / "house_locate.elf").read_bytes())
    expect_rejection(house_copy, "house.elf: truncated or edited", 1)


def test_enlarged_workspace_fails_the_host_build(house, house_copy):
    replace_text(house_copy / "src/house.h", "} house_classify_workspace;", "int more[99]; } house_classify_workspace;")
    with pytest.raises(vacl.InputError, match="edited_workspace_must_fit_the_size_in_vacl_json"):
        vacl.load(house_copy).classify(sample_held_out_views(house, 1).render()[0])


def test_json_formatting_and_line_endings_are_ignored(house, house_copy):
    (house_copy / "vacl.json").write_text(
        json.dumps(json.loads((house_copy / "vacl.json").read_text()), indent=4, sort_keys=True), "utf-8-sig"
    )
    for path in [house_copy / "vacl.json", *house_copy.glob("*/*.[ch]")]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert vacl.load(house_copy).manifest == vacl.load(house.directory).manifest


@pytest.mark.parametrize(
    ("release", "key", "value", "message"),
    [
        ("format_2", "design:sensor:width", 100, "frame width gives 100, but src/house.h defines HOUSE_FRAME_WIDTH"),
        ("format_2", "workspace_bytes", 8, "workspace_bytes gives 8"),
        ("format_2", "locate:kernels", ["part"], "locate.kernels is not"),
        ("format_2", "design:sensor:fx", 170, "design.sensor.fx is not"),
        ("format_2", "design:scene:far_mm", 3070, "gives '228 to 3070 mm deep'"),
        ("format_2", "design:name", "shed", "does not list src/shed.h"),
        ("format_2_geons", "sensor:height", 100, "frame height gives 100"),
        ("format_2_geons", "input", "grey", "input is not"),
        ("format_2_geons", "targets:0", DELETED, "targets is not"),
    ],
)
def test_edited_manifest_of_an_earlier_format_is_rejected(tmp_path, release, key, value, message):
    directory = next(extract_release(release, tmp_path).glob("free"), tmp_path)
    edit_manifest(directory, key, value)
    with pytest.raises(vacl.InputError, match=message):
        vacl.load(directory)


def test_any_edit_of_a_geon_manifest_with_a_copy_is_rejected(tmp_path):
    released = vacl.load(extract_release("format_2_geons", tmp_path / "released")).program
    write_artifact(GeonArtifact.from_files(released.manifest, released.files), tmp_path / "copy")
    assert vacl.load(tmp_path / "copy").targets[0] == "block"
    edit_manifest(tmp_path / "copy", "arcs:0:degrees", 1)
    with pytest.raises(MismatchError, match=r"arcs\[0\].degrees is 1, not 30"):
        vacl.load(tmp_path / "copy")
