"""Selects the self-test frames that ship with the library, and computes their expected results in the emulator."""

from collections.abc import Sequence

import numpy as np

from vacl_codegen.arrays import interleave_arrays
from vacl_codegen.backend.board_source import emit_self_test_source, emit_timing_source, get_self_test_header_path
from vacl_codegen.backend.test_vectors import TestVector, encode_test_vector, select_within_budget
from vacl_codegen.execution.part_builds import EmulatedPartCalls
from vacl_codegen.ir.manifest import Manifest
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.render.sampling import RandomStream, remove_noise

CANDIDATE_FRAMES, SELF_TEST_FRAMES = 10, 3
FRAME_FLASH_BYTES = 32_000


def _render_candidate_vectors(analyses: Sequence[PartAnalysis]) -> list[TestVector]:
    sensor, depth = analyses[0].context.sensor, analyses[0].context.scene.geometric_mean_mm
    tolerance = max(int(sensor.compute_noise(depth) / sensor.compute_depth_step(depth) / 2), 1)
    view_sets = [
        remove_noise(analysis.sample_views(-(-CANDIDATE_FRAMES // len(analyses)), RandomStream.CHECK))
        for analysis in analyses
    ]
    return [
        encode_test_vector(frame, tolerance) for frame in interleave_arrays([views.render() for views in view_sets])
    ]


def emit_on_board_files(
    analyses: Sequence[PartAnalysis],
    manifest: Manifest,
    classifier: EmulatedPartCalls,
    locator: EmulatedPartCalls | None,
) -> dict[str, str]:
    """The self-test, and the program that measures a cost file."""
    frames = _render_candidate_vectors(analyses)
    views = [classifier.classify(vector.frame) for vector in frames]
    located = [locator.locate(vector.frame) for vector in frames] if locator else []

    def compute_sort_key(index: int) -> tuple[bool, bool, int]:
        """An unambiguous pose does not depend on rounding, and the most expensive frames run the most kernels."""
        is_ambiguous = bool(located) and not any(not pose.ambiguous for pose in located[index].poses[:1])
        return views[index].call.result != Status.OK, is_ambiguous, -views[index].call.instructions

    best = sorted(range(len(frames)), key=compute_sort_key)[:SELF_TEST_FRAMES]
    test_vectors = select_within_budget([frames[index] for index in best], FRAME_FLASH_BYTES)
    best = best[: len(test_vectors)]
    radius_mm = max(float(np.linalg.norm(analysis.part.center)) + analysis.part.diameter for analysis in analyses)
    expected = [views[index] for index in best], [located[index] for index in best if located]
    files = {
        get_self_test_header_path(manifest.context.name): emit_self_test_source(
            manifest, test_vectors, *expected, radius_mm
        )
    }
    accepted_frames = [frame for frame, view in zip(frames, views, strict=True) if view.call.result == Status.OK]
    if accepted_frames and not manifest.context.streams:
        files["board/measure_costs.c"] = emit_timing_source(
            manifest, select_within_budget(accepted_frames, FRAME_FLASH_BYTES)
        )
    return files
