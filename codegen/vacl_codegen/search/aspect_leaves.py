"""Leaves that predict an aspect, with a penalty for each misclassification."""

import math
from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.ir.decision_tree import Leaf
from vacl_codegen.search import pruning
from vacl_codegen.search.threshold_splitter import KernelTree

# The approximate number of additional errors on held-out views, for each test that a trained tree keeps.
OVERFIT_ERRORS = 0.6
MIN_CANDIDATE_FRACTION = 0.02


@dataclass(frozen=True)
class AspectLeaves:
    accepted_labels: Ints  # (views, k): the accepted aspects of each view, the ground truth first, padded with -1
    aspect_count: int
    error_penalty: float
    deferral_costs: tuple[float, ...] = (4000.0, 12_000.0, 36_000.0, 108_000.0, math.inf)

    @property
    def view_count(self) -> int:
        return len(self.accepted_labels)

    @property
    def overfit_cost(self) -> float:
        return OVERFIT_ERRORS * self.error_penalty

    def compute_stop_cost(self, views: Ints) -> float:
        single_leaf_tree = np.array([-1], np.int32), np.zeros(len(self.accepted_labels), np.int32)
        return float(
            pruning.count_node_errors(*single_leaf_tree, self.accepted_labels, self.aspect_count, views)[1][0]
            * self.error_penalty
        )

    def compute_node_costs(self, kernel: str, tree: KernelTree, views: Ints) -> tuple[Ints, Floats]:
        counts, errors = pruning.count_node_errors(
            tree.trained_tree.upper, tree.leaves, self.accepted_labels, self.aspect_count, views
        )
        return counts, errors.astype(float) * self.error_penalty

    def build_leaf(self, kernel: str | None, views: Ints) -> Leaf:
        """The aspect that is correct most often, then the other aspects that `views` belong to."""
        labels = self.accepted_labels[views]
        ground_truth_counts = np.bincount(labels[:, 0], minlength=self.aspect_count)
        majority_aspect = int(
            np.argmax(
                np.bincount(labels[labels >= 0], minlength=self.aspect_count) + ground_truth_counts / (len(views) + 1)
            )
        )
        candidates = np.flatnonzero(ground_truth_counts >= MIN_CANDIDATE_FRACTION * len(views)).tolist()
        return Leaf((majority_aspect, *(aspect for aspect in candidates if aspect != majority_aspect)))
