"""The files that make a folder with src/NAME.h a library for the usual build systems, and a firmware of its own."""

import re
from collections.abc import Sequence

from vacl_codegen.backend.templates import render_template
from vacl_codegen.config.targets import Target
from vacl_codegen.ir.artifact import BUILD_FILES
from vacl_runtime import runtime_text

# CMake's own targets and keywords, and libraries that a target of the same name would hide.
NO_CMAKE_TARGET = re.compile(
    r"all|clean|help|install|package|preinstall|test|depend|(edit|rebuild)_cache|package_source|list_install_components|"
    r"all_build|zero_check|run_tests|debug|general|optimized|public|private|interface|c|m|g|gcc|dl|rt|nosys|pthread",
    re.IGNORECASE,
)


def emit_package_files(
    name: str, sources: Sequence[str], sentence: str, self_test: str | None = None
) -> dict[str, str]:
    """For CMake, ESP-IDF, Zephyr, Arduino and PlatformIO.

    `name` is a C identifier, and `sentence` is vacl's own words. `self_test` is the path of a program for CTest.
    """
    values = {
        "name": name,
        "library": f"vacl_{name}" if NO_CMAKE_TARGET.fullmatch(name) else name,
        "sources": sources,
        "sentence": sentence,
        "self_test": self_test,
        "exact_floats": "-ffp-contract=off",
    }
    return {path: render_template(f"package/{path}.j2", values) for path in BUILD_FILES}


def emit_board_files(target: Target) -> dict[str, str]:
    files = {"board/link.ld": runtime_text(f"board/{target.board}.ld")}
    return files | ({"board/startup.c": runtime_text(f"board/{target.board}.c")} if target.boots else {})
