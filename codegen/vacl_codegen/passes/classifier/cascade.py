"""Selects the number of boosted trees and the score at which each accepts a frame."""

from collections.abc import Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.ir.rejector import BoostedTree, Rejector, RejectorStage
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.classifier.boosting import SCORE_ONE, boost_trees, score_samples

POSITIVE_VALIDATION_FRACTION, NEGATIVE_VALIDATION_FRACTION = 0.2, 0.1
MAX_TRAINING_POSITIVES, MAX_VALIDATION_POSITIVES = 45_000, 15_000
# No tree is added once the validation distractors are accepted at this rate.
TARGET_FALSE_ACCEPT_RATE, MIN_TREE_COUNT = 0.003, 32
# A frame with higher log-odds is never rejected, which leaves a margin for real sensors where the part is distinctive.
MAX_FINAL_SCORE = SCORE_ONE // 2
TREE_INSTRUCTIONS = 35  # on a Cortex-M4
EARLY_FALSE_ACCEPT_RATES = tuple(0.001 * 1.7**step for step in range(13))
MAX_COSTING_SAMPLES = 4000


class StageSamples(NamedTuple):
    """Both arrays are (samples, features). Every stage has the same samples, and the last rows are for validation."""

    kernels: tuple[str, ...]
    features: tuple[str, ...]
    positives: Ints
    negatives: Ints
    max_tree_count: int
    kernel_instructions: float  # spent before the stage's first tree


def train_cascade(stages: Sequence[StageSamples], false_reject_rate: float, max_instructions: float) -> Rejector:
    """Trains as many of the stages as are needed. A stage continues the sum of the one before.

    `max_instructions` bounds the mean cost for a frame of the part.
    """
    sample_sets = [(stage.positives, stage.negatives, stage.max_tree_count) for stage in stages]
    groups, positive_sums, negative_sums = _boost_stages(sample_sets, false_reject_rate)
    instructions = [
        TREE_INSTRUCTIONS + (stage.kernel_instructions if index == 0 else 0)
        for stage, trees in zip(stages, groups, strict=False)
        for index in range(len(trees))
    ]
    final_score = _select_final_score(positive_sums[-1], false_reject_rate)
    scores = _select_accept_scores(positive_sums, negative_sums, final_score, instructions, max_instructions)
    run_rates, trained, start = _measure_run_rates(positive_sums, np.array(scores)), [], 0
    for stage, group in zip(stages, groups, strict=False):
        trees = tuple(replace(tree, accept_score=scores[index]) for index, tree in enumerate(group, start))
        trained.append(RejectorStage(stage.kernels, stage.features, trees, round(float(run_rates[start]), 5)))
        start += len(trees)
    return Rejector(tuple(trained), round(float(np.sum(run_rates * instructions)), 1))


@cache_pass
def _boost_stages(
    sample_sets: Sequence[tuple[Ints, Ints, int]], false_reject_rate: float
) -> tuple[list[list[BoostedTree]], Ints, Ints]:
    """Adds trees until the target is met. Each set is a stage's positives, negatives and maximum tree count.

    Returns each stage's trees, and the (trees, samples) running sums of the validation positives and of all negatives.
    """
    positive_count = min(int(len(sample_sets[0][0]) * (1 - POSITIVE_VALIDATION_FRACTION)), MAX_TRAINING_POSITIVES)
    negative_count = int(len(sample_sets[0][1]) * (1 - NEGATIVE_VALIDATION_FRACTION))
    is_positive = np.arange(positive_count + negative_count) < positive_count
    training_sums = np.zeros(len(is_positive), np.int64)
    groups, positive_sums, negative_sums = list[list[BoostedTree]](), list[Ints](), list[Ints]()
    for positives, negatives, max_tree_count in sample_sets:
        training = np.vstack([positives[:positive_count], negatives[:negative_count]])
        validation = positives[positive_count:][:MAX_VALIDATION_POSITIVES]
        groups.append([])
        for tree in islice(boost_trees(training, is_positive, training_sums), max_tree_count):
            groups[-1].append(tree)
            for sums, values in ((positive_sums, validation), (negative_sums, negatives)):
                sums.append((score_samples(tree, values) + (sums[-1] if sums else 0)).astype(np.int16))
            final_score = _select_final_score(positive_sums[-1], false_reject_rate)
            false_accept_rate = np.mean(negative_sums[-1][negative_count:] >= final_score)
            if len(positive_sums) >= MIN_TREE_COUNT and false_accept_rate <= TARGET_FALSE_ACCEPT_RATE:
                return groups, np.array(positive_sums), np.array(negative_sums)
    return groups, np.array(positive_sums), np.array(negative_sums)


def _measure_run_rates(sums: Ints, accept_scores: Ints) -> Floats:
    """For each tree, the fraction of the samples that no earlier tree accepts. `sums` is (trees, samples)."""
    is_pending = np.logical_and.accumulate(sums[:-1] < accept_scores[:-1, None])
    return np.append(1.0, np.count_nonzero(is_pending, axis=1) / sums.shape[1])


def _select_final_score(scores: Ints, false_reject_rate: float) -> int:
    """A new sample falls below the k-th lowest of n with probability k / (n + 1). For k = 0, it is extrapolated."""
    rank = int(false_reject_rate * (len(scores) + 1))
    score = np.partition(scores, rank - 1)[rank - 1] if rank else scores.min() - 2 * SCORE_ONE
    return min(int(score), MAX_FINAL_SCORE)


def _select_accept_scores(
    positive_sums: Ints, negative_sums: Ints, final_score: int, instructions: list[float], max_instructions: float
) -> list[int]:
    """Each tree's score: those that accept the fewest distractors within `max_instructions`, or else the fastest.

    The sums are (trees, samples), and `instructions` is each tree's cost. A candidate gives one false accept rate to
    the tree before a kernel, and another to all other trees.
    """
    ranked, costs = np.sort(negative_sums[:-1], axis=1).astype(int), np.array(instructions)
    is_before_kernel = costs[1:] > TREE_INSTRUCTIONS
    positive_sums = np.ascontiguousarray(positive_sums[:, :MAX_COSTING_SAMPLES])
    negative_sums = np.ascontiguousarray(negative_sums[:, :: -(-negative_sums.shape[1] // MAX_COSTING_SAMPLES)])
    candidates = []
    for rates in product(EARLY_FALSE_ACCEPT_RATES, repeat=2):
        ranks = (np.where(is_before_kernel, *rates) * ranked.shape[1]).astype(int)
        early_scores = np.maximum(ranked[np.arange(len(ranked)), -1 - ranks] + 1, final_score + SCORE_ONE)
        scores = np.append(early_scores, final_score).astype(np.int16)
        cost = np.sum(costs * _measure_run_rates(positive_sums, scores))
        false_accept_count = int((negative_sums >= scores[:, None]).any(axis=0).sum())
        candidates.append((max(float(cost), max_instructions), false_accept_count, rates, scores.tolist()))
    return list(min(candidates)[-1])
