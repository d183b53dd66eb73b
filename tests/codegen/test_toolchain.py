"""Compiler options, compiler failures and the cache of host libraries."""

import pytest

from programs import require_program
from vacl_codegen.config.targets import TARGETS
from vacl_codegen.errors import InputError
from vacl_codegen.execution import toolchain
from vacl_codegen.execution.elf_image import ElfImage
from vacl_codegen.execution.emulator import Emulator
from vacl_codegen.execution.toolchain import Toolchain, build_host_library
from vacl_runtime import read_runtime_file

SOURCES = {"f.c": "int f(int a, int b) { return (int)((float)a / (float)b * 10.0f); }"}


def test_float_abi_option_overrides_the_target_and_selects_libgcc():
    require_program("arm-none-eabi-gcc")
    compiler = Toolchain.from_options("cortex-m4", "arm-none-eabi-gcc -Os -mfloat-abi=soft")
    elf = compiler.link_elf(SOURCES | {"link.ld": read_runtime_file("board/cortex_m.ld")}, "f")
    assert Emulator(ElfImage.read(elf), TARGETS["cortex-m4"]).call("f", 7, 2).result == 35


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("#!/bin/sh\nseq -f 'warning: %g' 100 >&2; echo 'f.c:1: error: the cause' >&2; seq 100; exit 1", "the cause"),
        ("#!/bin/sh\necho 'licence expired'; exit 3", r"exit status 3\):\nlicence expired"),
        ("#!/bin/sh\n", "printed nothing"),
        ("not a program", "could not be run: Exec format error"),
    ],
)
def test_failed_build_reports_compiler_output(tmp_path, script, message):
    (tmp_path / "cc").write_text(script)
    (tmp_path / "cc").chmod(0o755)
    with pytest.raises(InputError, match=message):
        Toolchain.from_options("cortex-m4", str(tmp_path / "cc")).link_elf(SOURCES, "f")


@pytest.mark.parametrize("kept_bytes", [0, 3])
def test_damaged_cached_library_is_rebuilt(tmp_path, monkeypatch, kept_bytes):
    builds = []
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(toolchain, "_run", lambda *arguments: builds.append(arguments) or b"library")
    path = build_host_library(SOURCES, ["f.c"])
    assert build_host_library(SOURCES, ["f.c"]) == path and len(builds) == 1
    path.write_bytes(b"library"[:kept_bytes])
    assert build_host_library(SOURCES, ["f.c"]).read_bytes().startswith(b"library") and len(builds) == 2


def test_unwritable_cache_directory_is_named_in_the_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "file" / name)
    with pytest.raises(InputError, match="file/vacl: cannot write to the cache directory"):
        build_host_library(SOURCES, ["f.c"])
