"""Prunes a trained tree to the minimum-cost subtree for the views that reach it."""

import numpy as np
from numba import njit

from vacl_codegen.arrays import Floats, Ints

SPLIT, PREDICT, DEFER, ONLY_LOWER, ONLY_UPPER = range(5)


@njit(cache=True, nogil=True)
def count_node_errors(
    upper: Ints, leaves: Ints, accepted_labels: Ints, aspect_count: int, views: Ints
) -> tuple[Ints, Ints]:
    """For each node: how many of `views` reach it, and for how many of those its best label is incorrect."""
    counts, errors = np.zeros((2, len(upper)), np.int32)
    for view in views:
        counts[leaves[view]] += 1
    # Only leaves that are reached get a row of votes; a parent reuses the row of one child.
    row_indices, row_count = np.zeros(len(upper), np.int32), 1
    for node in range(len(upper)):
        if counts[node]:
            row_indices[node] = row_count
            row_count += 1
    votes = np.zeros((row_count, aspect_count), np.int32)
    for view in views:
        for k in range(accepted_labels.shape[1]):
            if accepted_labels[view, k] < 0:
                break
            votes[row_indices[leaves[view]], accepted_labels[view, k]] += 1
    for node in range(len(upper) - 1, -1, -1):
        if upper[node] >= 0:
            larger, smaller = node + 1, int(upper[node])
            if counts[larger] < counts[smaller]:
                larger, smaller = smaller, larger
            counts[node], row_indices[node], errors[node] = (
                counts[larger] + counts[smaller],
                row_indices[larger],
                errors[larger],
            )
            if counts[smaller] == 0:
                continue
            for aspect in range(aspect_count):
                votes[row_indices[node], aspect] += votes[row_indices[smaller], aspect]
        if counts[node]:
            max_votes = 0
            for aspect in range(aspect_count):
                max_votes = max(max_votes, votes[row_indices[node], aspect])
            errors[node] = counts[node] - max_votes
    return counts, errors


@njit(cache=True, nogil=True)
def prune_tree(
    upper: Ints, counts: Ints, leaf_costs: Floats, deferral_cost: float, visit_cost: float, test_cost: float
) -> tuple[Ints, float]:
    """The action at each node, and the total cost excluding later stages of the deferred views.

    A view costs `deferral_cost` to defer and `visit_cost` at each test, and each test costs `test_cost` to keep.
    Every node under a deferring one is marked DEFER too.
    """
    actions = np.full(len(upper), PREDICT, np.int8)
    costs, deferred = leaf_costs.copy(), np.zeros(len(upper), np.int32)
    for node in range(len(upper) - 1, -1, -1):
        if counts[node] == 0:
            continue
        if counts[node] * deferral_cost < costs[node]:
            actions[node], costs[node], deferred[node] = DEFER, counts[node] * deferral_cost, counts[node]
        if upper[node] >= 0:
            lower_count, upper_count = counts[node + 1], counts[upper[node]]
            action = ONLY_UPPER if lower_count == 0 else ONLY_LOWER if upper_count == 0 else SPLIT
            cost = costs[node + 1] + costs[upper[node]]
            if action == SPLIT:
                cost += test_cost + counts[node] * visit_cost
            if cost < costs[node]:
                actions[node], costs[node] = action, cost
                deferred[node] = deferred[node + 1] + deferred[upper[node]]
    for node in range(len(upper)):
        if upper[node] >= 0 and (actions[node] == PREDICT or actions[node] == DEFER):
            actions[node + 1] = actions[upper[node]] = actions[node]
    return actions, costs[0] - (deferred[0] * deferral_cost if deferred[0] else 0.0)


@njit(cache=True, nogil=True)
def find_deferred_views(actions: Ints, leaves: Ints, views: Ints) -> Ints:
    deferred, count = np.empty_like(views), 0
    for view in views:
        deferred[count] = view
        count += actions[leaves[view]] == DEFER
    return deferred[:count].copy()
