"""Gradient boosting with the logistic loss. Gradients and scores are integers, so no sum depends on its order."""

from collections.abc import Iterator

import numpy as np
from numba import njit
from scipy.special import expit

from vacl_codegen.arrays import Bools, Ints
from vacl_codegen.ir.rejector import LEAF_COUNT, TREE_DEPTH, BoostedTree

BIN_COUNT = 64
SCORE_ONE, GRADIENT_ONE = 16, 4096  # Q4 log-odds, Q12 probabilities
MAX_LEAF_SCORE = 3 * SCORE_ONE
LEARNING_RATE = 0.6
MIN_GRADIENT = 8
L2_REGULARIZATION = 5 * GRADIENT_ONE
QUANTILE_SAMPLE_COUNT = 8000


def boost_trees(values: Ints, is_positive: Bools, scores: Ints) -> Iterator[BoostedTree]:
    """An endless sequence of trees for (samples, features) `values`, with an `accept_score` of 0.

    `scores` holds each sample's sum over earlier trees, and is updated in place.
    """
    ranked = np.sort(values[:: max(len(values) // QUANTILE_SAMPLE_COUNT, 1)], axis=0)
    cuts = ranked[np.arange(1, BIN_COUNT) * len(ranked) // BIN_COUNT].T.clip(-(2**15), 2**15 - 1)
    bins = np.column_stack(
        [np.searchsorted(row, column, "right").astype(np.uint8) for row, column in zip(cuts, values.T, strict=True)]
    )
    while True:
        probabilities = expit(scores / SCORE_ONE)
        derivatives = np.column_stack([is_positive - probabilities, probabilities * (1 - probabilities)])
        derivatives = np.rint(GRADIENT_ONE * derivatives).astype(np.int64)
        # Weight trimming: samples with a smaller gradient barely change a split, and soon they are the majority.
        samples = np.flatnonzero(np.abs(derivatives[:, 0]) >= MIN_GRADIENT)
        tree = _fit_tree(bins, cuts, samples, derivatives[samples])
        scores += score_samples(tree, values)
        yield tree


def score_samples(tree: BoostedTree, values: Ints) -> Ints:
    """The score of the leaf that each row of `values` reaches."""
    leaves = _find_leaves(np.array(tree.features), np.array(tree.thresholds), values)
    return np.asarray(np.array(tree.scores)[leaves])


def _fit_tree(bins: Ints, cuts: Ints, samples: Ints, derivatives: Ints) -> BoostedTree:
    """`derivatives` is (len(samples), 2): the negative gradient and the Hessian."""
    features, thresholds, nodes = list[int](), list[int](), np.zeros(len(samples), np.int64)
    for level in range(TREE_DEPTH):
        sums = _accumulate_histograms(bins, samples, nodes, derivatives, 2**level).cumsum(axis=2).astype(float)
        lower, upper = sums[:, :, :-1], sums[:, :, -1:] - sums[:, :, :-1]
        gains = np.add(*(side[..., 0] ** 2 / (side[..., 1] + L2_REGULARIZATION) for side in (lower, upper)))
        feature, cut = np.divmod(gains.reshape(2**level, -1).argmax(axis=1), BIN_COUNT - 1)
        features += feature.tolist()
        thresholds += cuts[feature, cut].tolist()
        nodes = 2 * nodes + (bins[samples, feature[nodes]] > cut[nodes])
    gradients, hessians = (np.bincount(nodes, column, LEAF_COUNT) for column in derivatives.T)
    scores = np.rint(SCORE_ONE * LEARNING_RATE * gradients / (hessians + L2_REGULARIZATION)).astype(int)
    scores = scores.clip(-MAX_LEAF_SCORE, MAX_LEAF_SCORE)
    return BoostedTree(tuple(features), tuple(thresholds), tuple(scores.tolist()), 0)


@njit(cache=True, nogil=True)
def _accumulate_histograms(bins: Ints, samples: Ints, nodes: Ints, derivatives: Ints, node_count: int) -> Ints:
    histograms = np.zeros((node_count, bins.shape[1], BIN_COUNT, 2), np.int64)
    for index in range(len(samples)):
        row, histogram = bins[samples[index]], histograms[nodes[index]]
        gradient, hessian = derivatives[index, 0], derivatives[index, 1]
        for feature in range(len(row)):
            histogram[feature, row[feature], 0] += gradient
            histogram[feature, row[feature], 1] += hessian
    return histograms


@njit(cache=True, nogil=True)
def _find_leaves(features: Ints, thresholds: Ints, values: Ints) -> Ints:
    leaves = np.empty(len(values), np.int64)
    for sample in range(len(values)):
        node = 0
        for _ in range(TREE_DEPTH):
            node = 2 * node + 1 + (values[sample, features[node]] >= thresholds[node])
        leaves[sample] = node - (LEAF_COUNT - 1)
    return leaves
