"""The C library, and the files that accompany it: the example firmware, build files and the self-test."""

import numpy as np

from vacl_codegen.backend.board_source import (
    HASH_FACTOR,
    SELF_TEST_PROGRAM,
    compute_self_test_hash,
    get_self_test_header_path,
)
from vacl_codegen.backend.geon_source import GeonContext
from vacl_codegen.backend.packaging import emit_board_files, emit_package_files
from vacl_codegen.backend.templates import render_template
from vacl_codegen.backend.test_vectors import encode_test_vector, select_within_budget
from vacl_codegen.config.targets import TARGETS
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.ir.entry_points import FIND, Library
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.hierarchy_tables import HierarchyTables
from vacl_codegen.ir.geons.tables import Tables
from vacl_codegen.passes.geons.scenes import SceneStream, render_test_scenes

FRAME_FLASH_BYTES, SELF_TEST_FRAMES = 24_000, 3


def emit_library(context: GeonContext, tables: Tables) -> Library:
    return Library(context.name, FIND, context.emit_files(tables), context.grid.frame_layout)


def load_host_calls(selection: HierarchyTables, grid: Grid, tables: Tables) -> GeonCalls[HostRunner]:
    """The name is fixed, so that compiles with the same tables share one cached build."""
    library = emit_library(GeonContext("host", "host", grid, selection), tables)
    return GeonCalls(HostRunner(library), library)


def emit_library_files(context: GeonContext, tables: Tables) -> dict[str, str]:
    values = context.collect_template_values(tables)
    description = f"Finds simple volumes in {'grey images' if context.grid.grey else 'depth frames'}."
    return {
        **emit_board_files(TARGETS[context.target]),
        **emit_package_files(context.name, [FIND.get_source_path(context.name)], description, SELF_TEST_PROGRAM),
        FIND.main: render_template("geons/main.c.j2", values),
        SELF_TEST_PROGRAM: render_template("examples/selftest.c.j2", values),
        "examples/camera_loop.c": render_template("geons/camera_loop.c.j2", values),
        "examples/SelfTest/SelfTest.ino": render_template("examples/SelfTest.ino.j2", values),
    }


def emit_self_test_file(context: GeonContext, tables: Tables) -> dict[str, str]:
    calls = load_host_calls(context.hierarchy_tables, context.grid, tables)
    scenes = render_test_scenes(context.grid, SELF_TEST_FRAMES, 0, SceneStream.CHECK, "none")
    frames = select_within_budget(
        [encode_test_vector(scene.frame.astype(np.uint16), 1) for scene in scenes], FRAME_FLASH_BYTES
    )
    hashes = []
    for test_vector in frames:
        workspace = calls.recover_faces(test_vector.frame)
        scores = [
            int(calls.rank_candidates(workspace, target, 1)["score"].sum())
            for target in range(len(context.hierarchy_tables.targets))
        ]
        hashes.append(compute_self_test_hash([*workspace["map"][0].tolist(), *scores]))
    values = context.collect_template_values(tables) | {"frames": frames, "hashes": hashes, "hash_factor": HASH_FACTOR}
    return {get_self_test_header_path(context.name): render_template("geons/selftest.h.j2", values)}
