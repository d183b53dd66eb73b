"""Selects the files of a library that a build needs, and links them for a target."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.entry_points import CLASSIFY, EntryPoint


def flatten_files(files: Mapping[str, str], *source_paths: str) -> dict[str, str]:
    """The headers and the `source_paths` of `files`, keyed by base name, as an include path resolves them."""
    return {
        PurePosixPath(path).name: text for path, text in files.items() if path.endswith(".h") or path in source_paths
    }


def link_firmware(name: str, files: Mapping[str, str], toolchain: Toolchain, entry: EntryPoint = CLASSIFY) -> bytes:
    """The ELF of the library `name` with its example main program."""
    sources = flatten_files(files, entry.get_source_path(name), entry.main, "board/startup.c", "board/link.ld")
    root_symbol = entry.root_symbol.format(model=name, entry=entry.name)
    return toolchain.link_elf(sources, "reset" if toolchain.target.boots else root_symbol)


def link_harness(name: str, files: Mapping[str, str], toolchain: Toolchain, root_symbol: str) -> bytes:
    """The ELF of the harness with the main source inlined, so that its static functions can be called."""
    combined_source = files[CLASSIFY.harness].replace(f'#include "{name}.c"', files[CLASSIFY.get_source_path(name)])
    return toolchain.link_elf(flatten_files(files, "board/link.ld") | {"harness.c": combined_source}, root_symbol)
