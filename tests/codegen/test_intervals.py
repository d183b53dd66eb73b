from dataclasses import replace
from functools import cache
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interval_tables import (
    build_root_group,
    is_leaf,
    list_gap_cuts,
    make_class_sampler,
    make_uniform_sampler,
    sample_problem,
    split_group,
)
from vacl_codegen.ir.decision_tree import Leaf, NextStage, iterate_nodes
from vacl_codegen.search.engine import TreeTooLargeError
from vacl_codegen.search.intervals import IntervalAspect, IntervalProblem, solve_problem, solve_with_overlap_cuts

NO_LIMIT = 10**9
deterministic_settings = settings(derandomize=True, database=None, deadline=None, max_examples=120)


def build_problem(costs, *rows, integer=False):
    aspects = [IntervalAspect(str(i), 1, dict(zip(costs, row, strict=True)), costs) for i, row in enumerate(rows)]
    return IntervalProblem(aspects, {name: name for name in costs}, {}, integer)


def list_leaf_candidates(solution):
    return sorted(sorted(leaf.candidates) for leaf in solution.tree.list_leaves())


@st.composite
def draw_problems(draw, max_aspects=6, max_features=4, max_lower_bound=5):
    """Overlaps, shared kernels and prerequisites, costs that depend on the aspect, and some zeros."""
    integer = draw(st.booleans())
    feature_kernels = {f"f{i}": draw(st.sampled_from("abcd")) for i in range(draw(st.integers(2, max_features)))}
    requires = {kernel: draw(st.sampled_from([(), ("p",), ("p", "q")])) for kernel in "abcd"}
    if draw(st.booleans()):
        requires["d"] = (*requires["a"], "a")
    aspects = []
    for index in range(draw(st.integers(3, max_aspects))):
        lows = {name: draw(st.integers(0, max_lower_bound)) for name in feature_kernels}
        intervals = {name: (low, low + draw(st.integers(1, 3)) - integer) for name, low in lows.items()}
        costs = {kernel: draw(st.integers(0, 30)) for kernel in "abcdpq"}
        aspects.append(IntervalAspect(str(index), draw(st.integers(index == 0, 9)), intervals, costs))
    return IntervalProblem(aspects, feature_kernels, requires, integer)


def enumerate_min_cost(problem, list_cuts):
    """Evaluates every test at every node. `list_cuts` gives the lists of candidate cuts on one feature."""

    @cache
    def compute_min_cost(group, computed_kernels):
        if is_leaf(group):
            return 0.0
        costs = []
        for axis, kernel in enumerate(problem.feature_kernels.values()):
            pending_kernels = {kernel, *problem.requires[kernel]} - computed_kernels
            kernel_cost = sum(
                weight * problem.aspects[index].costs[name] for index, weight, _ in group for name in pending_kernels
            )
            for cuts in list_cuts(group, axis):
                costs.append(
                    kernel_cost
                    + sum(
                        compute_min_cost(subgroup, computed_kernels | pending_kernels)
                        for subgroup in split_group(group, axis, cuts)
                    )
                )
        return min(costs)

    return compute_min_cost(build_root_group(problem), frozenset())


@deterministic_settings
@given(draw_problems())
def test_the_search_equals_enumeration_of_cuts_between_intervals(problem):
    expected = enumerate_min_cost(
        problem, lambda group, axis: filter(None, [list_gap_cuts(group, axis, problem.integer)])
    )
    solution = solve_problem(problem, NO_LIMIT)
    assert solution.proven
    assert solution.expected_cost == pytest.approx(expected)
    for limit in (0, 2):
        truncated = solve_problem(problem, limit)
        assert (
            truncated.lower_bound - 1e-9 <= expected <= truncated.expected_cost + 1e-9 <= truncated.greedy_cost + 2e-9
        )


@deterministic_settings
@given(draw_problems(max_aspects=4, max_features=3, max_lower_bound=3))
def test_cuts_within_overlaps_equal_enumeration_of_all_threshold_trees(problem):
    def list_all_thresholds(group, axis):
        return [[cut] for cut in sorted({end for _, _, box in group for end in box[axis]})[1:-1]]

    solution = solve_with_overlap_cuts(problem, NO_LIMIT)
    assert solution.proven and solution.cuts_anywhere
    assert solution.expected_cost == pytest.approx(enumerate_min_cost(problem, list_all_thresholds))


@deterministic_settings
@given(draw_problems(), st.booleans(), st.sampled_from([0, 3, NO_LIMIT]))
def test_traversal_finds_the_aspect_at_the_reported_cost(problem, within_overlaps, limit):
    problem = replace(problem, integer=True)
    solution, group, total_cost = solve_problem(problem, limit, within_overlaps), build_root_group(problem), 0.0
    for index, weight, box in group:
        points = list(product(*(range(*span) for span in box)))
        for point in points:
            executed_kernels, feature_values = [], {}

            def run_kernel(kernel, executed_kernels=executed_kernels, feature_values=feature_values, point=point):
                assert kernel not in executed_kernels and set(problem.requires.get(kernel, ())) <= set(executed_kernels)
                executed_kernels.append(kernel)
                pairs = zip(problem.feature_kernels.items(), point, strict=True)
                feature_values.update({name: value for (name, source), value in pairs if source == kernel})

            candidates = solution.tree.predict_leaf(feature_values, run_kernel).candidates
            assert index in candidates
            assert is_leaf([group[aspect] for aspect in candidates])
            total_cost += (
                weight / len(points) * sum(problem.aspects[index].costs[kernel] for kernel in executed_kernels)
            )
    assert total_cost == pytest.approx(solution.expected_cost)
    stages = solution.tree.stages
    for stage_index, stage in enumerate(stages):
        assert all(node.stage > stage_index for node in iterate_nodes(stage.root) if isinstance(node, NextStage))


def test_paper_house_has_one_aspect_in_two_parallel_leaves():
    solution = solve_with_overlap_cuts(build_problem({"area": 7}, [(90, 110)], [(100, 120)], [(110, 130)]), NO_LIMIT)
    assert (solution.expected_cost, solution.tree.stages[0].root.threshold) == (pytest.approx(7), 110)
    assert [leaf.candidates for leaf in solution.tree.list_leaves()] == [(0, 1), (2, 1)]


def test_cheap_feature_resolves_values_outside_an_overlap():
    problem = build_problem({"cheap": 1, "expensive": 100}, [(0, 2), (0, 1)], [(1, 3), (2, 3)])
    assert solve_problem(problem, NO_LIMIT).expected_cost == 100
    assert solve_with_overlap_cuts(problem, NO_LIMIT).expected_cost == 51


@pytest.mark.parametrize(
    ("first", "second", "integer", "is_disjoint"),
    [
        ((0, 1), (1, 2), False, True),
        ((0, 1), (1, 2), True, False),
        ((0, 1), (2, 3), True, True),
        ((0, 0), (1e-300, 1e-300), False, True),
        ((1, 1), (1, 1), False, False),
        ((1, 1), (0, 1), False, False),
        ((1, 1), (1, 2), False, False),
        ((1, 1), (0, 2), False, False),
    ],
)
def test_adjacent_and_point_intervals_are_separated_only_if_disjoint(first, second, integer, is_disjoint):
    solution = solve_with_overlap_cuts(build_problem({"f": 3}, [first], [second], integer=integer), NO_LIMIT)
    assert (list_leaf_candidates(solution), solution.expected_cost) == (
        ([[0], [1]], 3) if is_disjoint else ([[0, 1]], 0)
    )
    assert 0 in solution.tree.predict_leaf({"f": first[0]}).candidates
    assert 1 in solution.tree.predict_leaf({"f": second[0]}).candidates


def test_one_aspect_needs_no_test():
    assert solve_problem(build_problem({"f": 3}, [(0, 1)]), NO_LIMIT).tree.stages[0].root == Leaf((0,))


def test_truncated_search_is_reported_as_unproven():
    problem = sample_problem(0, 30, 10, make_class_sampler(2))
    truncated, full = solve_problem(problem, 5), solve_problem(problem, NO_LIMIT)
    assert (truncated.proven, truncated.expansions, full.proven) == (False, 5, True)
    assert truncated.lower_bound < full.expected_cost < truncated.expected_cost


def test_large_problem_falls_back_to_cuts_between_intervals():
    problem = sample_problem(0, 24, 5, make_uniform_sampler(30))
    with pytest.raises(TreeTooLargeError, match="over 500 tests"):
        solve_problem(problem, NO_LIMIT, within_overlaps=True)
    solution = solve_with_overlap_cuts(problem, NO_LIMIT)
    assert solution.proven and not solution.cuts_anywhere
