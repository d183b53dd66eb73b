"""Measures what the verification of an aspect costs on the target, which decides the order of predictions."""

import numpy as np

from vacl_codegen.backend.geon_source import GeonContext
from vacl_codegen.backend.packaging import emit_board_files
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.linking import link_harness
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.geons.tables import Tables
from vacl_codegen.passes.geons.library import emit_library
from vacl_codegen.passes.geons.scenes import SceneStream, render_test_scenes

SCENE_COUNT = 4


def measure_verification_costs(
    context: GeonContext, tables: Tables, toolchain: Toolchain, seed: int
) -> dict[int, float]:
    """Mean instructions, by the number of faces in the aspect. Each is seeded at its highest-scoring region."""
    library = emit_library(context, tables)
    elf = link_harness(
        context.name, {**library.files, **emit_board_files(toolchain.target)}, toolchain, "harness_linker_roots"
    )
    calls, nodes = GeonCalls(EmulatorRunner(elf, context.target), library), tables["prediction_nodes"]
    face_counts, labels = (
        tables["node_face_counts"][nodes],
        tables["node_labels"][nodes, tables["prediction_orders"][:, 0]],
    )
    instructions: dict[int, list[int]] = {int(count): [] for count in np.unique(face_counts)}
    for scene in render_test_scenes(context.grid, SCENE_COUNT, seed, SceneStream.COSTS):
        work = calls.recover_faces(scene.frame)
        scores = work["regions"][0]["labels"][: work["region_count"][0], labels]
        for count in instructions if len(scores) else ():
            best = np.argmax((1 + scores.astype(int)) * (face_counts == count))
            region, prediction = map(int, np.unravel_index(best, scores.shape))
            instructions[count].append(
                calls.runner.call_function("harness_verify", work, prediction, region).instructions
            )
    return {count: round(float(np.mean(samples or [1])), 1) for count, samples in instructions.items()}
