"""Each runtime file includes what it uses."""

import subprocess

import pytest

from programs import require_program
from runtime.configurations import BOARD_FLAGS, RUNTIME_DIRECTORY, list_runtime_files, list_standalone_builds
from runtime.lint import CLANG_TIDY, run_clang_tidy

FLAGS = ["-xc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-Wno-unused-function", "-fsyntax-only"]


def test_every_runtime_file_builds_alone(tmp_path):
    require_program("gcc")
    builds = list(list_standalone_builds(tmp_path))
    assert sorted({*dict(builds), *BOARD_FLAGS}) == list_runtime_files()
    for path, include_flags in builds:
        process = subprocess.run(["gcc", *FLAGS, *include_flags, RUNTIME_DIRECTORY / path], capture_output=True)
        assert (process.returncode, process.stderr.decode()) == (0, ""), path


@pytest.mark.skipif(not CLANG_TIDY.exists(), reason="clang-tidy is in the lint extra")
@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("int zero = 0; return value / zero;", "clang-analyzer-core.DivideZero"),
        ("if ((value = value + 1) > 2) { return 1; } return 0;", "bugprone-assignment-in-if-condition"),
        ("return value == value;", "misc-redundant-expression"),
        ("return undeclared(value);", "clang-diagnostic-"),
    ],
)
def test_clang_tidy_reports_defects(tmp_path, body, check):
    (path := tmp_path / "defect.c").write_text(f"static int compute(int value) {{ {body} }}\n")
    assert check in run_clang_tidy(path, [])
