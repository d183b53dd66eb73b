"""Recovery from a compile that was killed while it replaced its output."""

import itertools
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from shapes import read_directory
from vacl_codegen.backend.artifact_writer import write_artifact
from vacl_codegen.config.options import make_spec
from vacl_codegen.ir.artifact import compute_digest


def build_program(name, version):
    files = {path: f"{name} {version}".encode() for path in (f"src/{name}.c", "src/vacl.h", "CMakeLists.txt")}
    manifest = json.dumps({"format": 2, "files": {path: compute_digest(data) for path, data in files.items()}}).encode()
    return SimpleNamespace(files=files, serialize_manifest=lambda: manifest)


@pytest.mark.parametrize("has_earlier_output", [False, True])
def test_a_compile_that_was_killed_at_any_rename_can_be_run_again(tmp_path, monkeypatch, has_earlier_output):
    output, snapshots, counter, rename = tmp_path / "output", [], itertools.count(), Path.replace
    if has_earlier_output:
        write_artifact(build_program("first", 1), output)

    def snapshot_and_rename(source, destination):
        snapshots.append(shutil.copytree(output, tmp_path / f"killed_{next(counter)}"))
        rename(source, destination)
        snapshots.append(shutil.copytree(output, tmp_path / f"killed_{next(counter)}"))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot_and_rename)
        write_artifact(build_program("second", 2), output)
    write_artifact(build_program("second", 3), output)
    assert len(snapshots) >= 8
    for snapshot in snapshots:
        (snapshot / "notes.txt").write_bytes(b"the user's")
        assert write_artifact(build_program("second", 3), snapshot) == []
        assert read_directory(snapshot) == read_directory(output) | {"notes.txt": b"the user's"}


@pytest.mark.parametrize(
    ("name", "expected"), [("Wire", "part_Wire"), ("servo", "part_servo"), ("wire_clip", "wire_clip")]
)
def test_the_header_shadows_no_arduino_header(name, expected):
    assert make_spec("house", {"name": name}).name == expected
