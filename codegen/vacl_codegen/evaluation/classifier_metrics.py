"""Runs a linked firmware on frames with known poses, and scores its predictions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Bools, Floats, Frame, Ints
from vacl_codegen.execution.part_builds import EmulatedPartCalls
from vacl_codegen.ir.aspect_map import NO_ASPECT, AspectMap
from vacl_codegen.ir.manifest import ClassifierMetrics
from vacl_codegen.ir.status import Status


@dataclass(frozen=True)
class ClassifierScore:
    metrics: ClassifierMetrics
    directions: Floats  # one for each frame, like the fields below
    ground_truths: Ints
    predictions: Ints
    statuses: Ints
    is_correct: Bools


def measure_accept_rate(calls: EmulatedPartCalls, frames: Iterable[Frame]) -> float:
    """The fraction of `frames` for which `classify` returns VACL_OK."""
    return float(np.mean([calls.classify(frame).call.result == Status.OK for frame in frames]))


def score_classifier(
    calls: EmulatedPartCalls, sets: Sequence[tuple[Iterable[Frame], Floats, AspectMap]]
) -> ClassifierScore:
    """Each set is one part's frames, their view directions and its aspects."""
    results = [calls.classify(frame) for frames, _, _ in sets for frame in frames]
    predictions = np.array([result.candidates[0] if result.candidates else NO_ASPECT for result in results])
    predictions_by_set = np.split(
        predictions, np.cumsum([len(directions) for _, directions, _ in sets[:-1]], dtype=int)
    )
    is_correct = np.concatenate(
        [
            aspects.is_accepted(directions_of_set, predictions_of_set)
            for (_, directions_of_set, aspects), predictions_of_set in zip(sets, predictions_by_set, strict=True)
        ]
    )
    ground_truths = np.concatenate([aspects.find_aspects(directions) for _, directions, aspects in sets])
    instructions = [result.call.instructions for result in results]
    stack_bytes = max(result.call.stack_bytes for result in results)
    metrics = ClassifierMetrics(
        frames=len(results),
        accuracy=round(float(is_correct.mean()), 5),
        among_candidates=round(
            float(np.mean([t in r.candidates for t, r in zip(ground_truths, results, strict=True)])), 5
        ),
        mean_candidates=round(float(np.mean([len(result.candidates) for result in results])), 3),
        instructions=round(float(np.mean(instructions)), 1),
        most_instructions=max(instructions),
        flash_bytes=calls.runner.image.flash_bytes,
        ram_bytes=calls.library.workspace_bytes + stack_bytes,
        stack_bytes=stack_bytes,
    )
    return ClassifierScore(
        metrics,
        np.concatenate([frame_set[1] for frame_set in sets]),
        ground_truths,
        predictions,
        np.array([result.call.result for result in results]),
        is_correct,
    )
