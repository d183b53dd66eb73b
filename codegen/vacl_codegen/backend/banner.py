"""The comment that starts each generated C file: its provenance and its license."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from vacl_codegen.backend.templates import render_template
from vacl_codegen.ir.manifest import Provenance

C_SUFFIXES = (".c", ".h", ".ino", ".ld")
# Firmware may link several output directories, and compiles only one copy of these.
SHARED_HEADERS = ("src/vacl.h", "src/vacl_geons.h", "src/vacl_workspace.h")


def format_banner(provenance: Provenance | None) -> str:
    """Without `provenance`, the banner does not depend on the version, the options or the meshes."""
    return render_template("shared/banner.j2", {"provenance": provenance})


def prepend_banners(files: Mapping[str, str], provenance: Provenance) -> dict[str, str]:
    """`files` is keyed by path in the output directory. Files that are not C are returned unchanged."""
    banner, shared_banner = format_banner(provenance), format_banner(None)
    return {
        path: (shared_banner if path in SHARED_HEADERS else banner) + text
        if PurePosixPath(path).suffix in C_SUFFIXES
        else text
        for path, text in files.items()
    }
