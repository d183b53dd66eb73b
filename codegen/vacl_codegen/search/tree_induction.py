"""Trains a threshold tree on integer features, for views that may each have several correct labels."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from vacl_codegen.arrays import Floats, Ints

BIN_COUNT = 256
# Larger nodes choose their test from this many of their views.
MAX_SPLIT_SAMPLE_COUNT = 3000
MIN_SPLIT_VIEWS = 6
MAX_RANK_SORT_LENGTH = 32
MAX_DEPTH = 24


@dataclass(frozen=True)
class TrainedTree:
    """Nodes in preorder, so a test's lower child is the next node and its subtree is contiguous."""

    feature: Ints  # the column tested, or -1 at a leaf
    threshold: Ints  # smaller values go to the lower child
    upper: Ints

    def find_leaves(self, values: Ints) -> Ints:
        return _find_leaf_indices(self.feature, self.threshold, self.upper, values)


def train_tree(values: Ints, accepted_labels: Ints) -> TrainedTree:
    """`values` is (views, features). `accepted_labels` is (views, k): the accepted aspects, padded with -1."""
    sorted_values = np.sort(values[: 40 * BIN_COUNT], axis=0)
    cuts = np.ascontiguousarray(sorted_values[np.arange(1, BIN_COUNT) * len(sorted_values) // BIN_COUNT].T)
    counts = np.arange(MAX_SPLIT_SAMPLE_COUNT + 1, dtype=np.float64)
    feature, cut, upper = _grow_tree(_bin_values(values, cuts), accepted_labels, counts * np.log(np.maximum(counts, 1)))
    return TrainedTree(feature, cuts[feature, cut], upper)


@njit(cache=True, nogil=True)
def _bin_values(values: Ints, cuts: Ints) -> Ints:
    bins = np.empty(values.shape, np.uint8)
    for view in range(values.shape[0]):
        for feature in range(values.shape[1]):
            index, step = 0, BIN_COUNT // 2
            while step:
                index += step * (values[view, feature] >= cuts[feature, index + step - 1])
                step >>= 1
            bins[view, feature] = index
    return bins


@njit(cache=True, nogil=True)
def _find_leaf_indices(feature: Ints, threshold: Ints, upper: Ints, values: Ints) -> Ints:
    leaves = np.empty(len(values), np.int32)
    for view in range(len(values)):
        node = 0
        while feature[node] >= 0:
            node = node + 1 if values[view, feature[node]] < threshold[node] else upper[node]
        leaves[view] = node
    return leaves


@njit(cache=True, nogil=True)
def _select_majority_labels(accepted_labels: Ints, views: Ints, votes: Ints) -> Ints:
    """Of each view's accepted labels, the one that is accepted most often among `views`."""
    votes[:] = 0
    for view in views:
        for label in accepted_labels[view]:
            if label >= 0:
                votes[label] += 1
    labels = np.empty(len(views), np.int32)
    for i, view in enumerate(views):
        labels[i] = accepted_labels[view, 0]
        for label in accepted_labels[view]:
            if label >= 0 and (votes[label], label) > (votes[labels[i]], labels[i]):
                labels[i] = label
    return labels


@njit(cache=True, nogil=True, inline="always")
def _sort_bins(column: Ints, starts: Ints, order: Ints) -> None:
    """Writes a stable argsort to `order`. Most nodes have so few views that a rank sort beats a counting sort."""
    if len(column) <= MAX_RANK_SORT_LENGTH:
        for i in range(len(column)):
            starts[i] = column[i] * MAX_RANK_SORT_LENGTH + i
        for i in range(len(column)):
            rank = 0
            for other in range(len(column)):
                rank += starts[other] < starts[i]
            order[rank] = i
        return
    starts[:] = 0
    for i in range(len(column)):
        starts[column[i] + 1] += 1
    for index in range(BIN_COUNT - 1):
        starts[index + 1] += starts[index]
    for i in range(len(column)):
        order[starts[column[i]]] = i
        starts[column[i]] += 1


@njit(cache=True, nogil=True)
def _find_best_split(columns: Ints, labels: Ints, label_count: int, n_log_n: Floats) -> tuple[int, int]:
    """The feature and cut that minimize the entropy; feature -1 if none lowers it."""
    count = len(labels)
    totals = np.bincount(labels, minlength=label_count)
    unsplit = -n_log_n[totals].sum()
    best_entropy, best_feature, best_cut, best_gap = n_log_n[count] + unsplit - 1e-6, -1, 0, 0
    starts, order, lower = np.empty(BIN_COUNT + 1, np.int32), np.empty(count, np.int32), np.empty_like(totals)
    for feature in range(len(columns)):
        column = columns[feature]
        _sort_bins(column, starts, order)
        lower[:] = 0
        within = unsplit
        for lower_count in range(1, count):
            label = labels[order[lower_count - 1]]
            below, above = lower[label], totals[label] - lower[label]
            within += n_log_n[below] - n_log_n[below + 1] + n_log_n[above] - n_log_n[above - 1]
            lower[label] += 1
            gap = int(np.int64(column[order[lower_count]]) - np.int64(column[order[lower_count - 1]]))
            entropy = within + n_log_n[lower_count] + n_log_n[count - lower_count]
            # On a tie, the widest gap generalizes best.
            if gap > 0 and (entropy < best_entropy - 1e-6 or (entropy < best_entropy + 1e-6 and 0 < best_gap < gap)):
                best_entropy, best_feature, best_gap = entropy, feature, gap
                best_cut = column[order[lower_count - 1]] + (gap - 1) // 2
    return best_feature, best_cut


@njit(cache=True, nogil=True)
def _grow_tree(bins: Ints, accepted_labels: Ints, n_log_n: Floats) -> tuple[Ints, Ints, Ints]:
    feature, cut, upper = np.full((3, 2 * len(bins)), -1, np.int32)
    votes = np.zeros(accepted_labels.max() + 1, np.int32)
    pending = [(np.arange(len(bins)), -1, 0)]
    node = -1
    while pending:
        views, parent, depth = pending.pop()
        node += 1
        if parent >= 0:
            upper[parent] = node
        if len(views) < MIN_SPLIT_VIEWS or depth == MAX_DEPTH:
            continue
        labels = _select_majority_labels(accepted_labels, views, votes)
        if votes.max() == len(views):
            continue
        sample = views[:MAX_SPLIT_SAMPLE_COUNT]
        columns = np.ascontiguousarray(bins[sample].T)
        distinct_labels = np.unique(labels[: len(sample)])
        feature[node], cut[node] = _find_best_split(
            columns, np.searchsorted(distinct_labels, labels[: len(sample)]), len(distinct_labels), n_log_n
        )
        if feature[node] >= 0:
            below = bins[:, feature[node]][views] <= cut[node]
            pending.append((views[~below], node, depth + 1))
            pending.append((views[below], -1, depth + 1))
    return feature[: node + 1].copy(), cut[: node + 1].copy(), upper[: node + 1].copy()
