"""Scores the poses that a linked firmware finds against the ground truth."""

from collections.abc import Sequence

import numpy as np

from vacl_codegen.evaluation.matching import FrameMatches, match_poses
from vacl_codegen.execution.part_builds import EmulatedPartCalls
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.abi import LocateResult
from vacl_codegen.ir.manifest import PoseMetrics


def score_poses(
    calls: EmulatedPartCalls,
    results: Sequence[LocateResult],
    ground_truths: Sequence[Poses],
    part: Part,
    symmetries: Poses | None,
    part_index: int,
) -> PoseMetrics:
    """Every instance in `ground_truths` is a target."""
    estimates = [result.poses for result in results]
    return summarize_matches(calls, results, match_poses(estimates, ground_truths, part, symmetries, part_index))


def summarize_matches(
    calls: EmulatedPartCalls, results: Sequence[LocateResult], frames: Sequence[FrameMatches]
) -> PoseMetrics:
    recalled = [match for frame in frames for match in frame.recalled]
    target_count = sum(frame.target_count for frame in frames)
    measurements = [result.call for result in results]
    stack_bytes = max(call.stack_bytes for call in measurements)

    def compute_rate(count: int) -> float:
        return round(count / max(target_count, 1), 5)

    def compute_median(values: list[float]) -> float | None:
        return round(float(np.median(values)), 3) if values else None

    return PoseMetrics(
        frames=len(results),
        recall=compute_rate(len(recalled)),
        sure_recall=compute_rate(sum(not match.ambiguous for match in recalled)),
        wrong_sure=compute_rate(sum(frame.wrong_unflagged_count for frame in frames)),
        refused=compute_rate(sum(max(frame.target_count - frame.estimate_count, 0) for frame in frames)),
        median_mm=compute_median([match.error_mm for match in recalled]),
        median_degrees=compute_median([match.error_deg for match in recalled]),
        instructions=round(float(np.mean([call.instructions for call in measurements])), 1),
        most_instructions=max(call.instructions for call in measurements),
        flash_bytes=calls.runner.image.flash_bytes,
        ram_bytes=calls.library.workspace_bytes + stack_bytes,
        stack_bytes=stack_bytes,
    )
