"""The paper's splitter: an aspect is an interval for each feature, and a test is a multiway split on one feature.

A set of aspects is a leaf when no two of them have disjoint intervals on any feature. Sets of aspects,
features and kernels are bit masks.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from vacl_codegen.ir.decision_tree import Leaf, NextStage, Node, Split, Stage, Tree
from vacl_codegen.search.cuts import Axis, Bin, iterate_bits
from vacl_codegen.search.engine import (
    MAX_TESTS,
    RELATIVE_TOLERANCE,
    Candidate,
    Plan,
    Test,
    TreeTooLargeError,
    find_min_cost_plan,
)

SMALL_TREE_TESTS = 500
SMALL_SEARCH_EXPANSIONS = 5000


@dataclass(frozen=True)
class IntervalAspect:
    name: str
    population: float
    intervals: Mapping[str, tuple[float, float]]  # by feature
    costs: Mapping[str, float]  # by kernel


@dataclass(frozen=True)
class IntervalProblem:
    aspects: Sequence[IntervalAspect]
    feature_kernels: Mapping[str, str]  # by feature
    requires: Mapping[str, Sequence[str]]  # for a kernel that has any, all its prerequisites in order
    integer: bool = False  # intervals are closed ranges of integers, and thresholds are integers

    def list_kernels(self, feature: str) -> tuple[str, ...]:
        """The kernels that compute `feature`, in execution order."""
        kernel = self.feature_kernels[feature]
        return (*self.requires.get(kernel, ()), kernel)


@dataclass(frozen=True)
class Solution:
    tree: Tree
    expected_cost: float
    lower_bound: float
    proven: bool
    greedy_cost: float
    expansions: int
    cuts_anywhere: bool  # the bound and the proof hold for all threshold trees, not only cuts between intervals


class IntervalState(NamedTuple):
    aspect_mask: int
    weights: dict[int, float]  # each aspect's fraction of all frames
    computed_kernels: int
    tested_features: int


class IntervalSplitter:
    def __init__(self, problem: IntervalProblem, within_overlaps: bool) -> None:
        self.problem, self.within_overlaps = problem, within_overlaps
        self.features = list(problem.feature_kernels)
        self.kernels = list(
            dict.fromkeys(kernel for feature in self.features for kernel in problem.list_kernels(feature))
        )
        self.kernel_masks = [
            sum(1 << self.kernels.index(name) for name in problem.list_kernels(item)) for item in self.features
        ]
        # Only a kernel that two features need can lower the cost of an untested feature.
        self.shared_kernels = reduce(or_, (one & other for one, other in combinations(self.kernel_masks, 2)), 0)
        self.axes = [
            Axis([item.intervals[name] for item in problem.aspects], problem.integer) for name in self.features
        ]
        self.separable_masks = [
            reduce(or_, (axis.disjoint_masks[i] for axis in self.axes), 0) for i in range(len(problem.aspects))
        ]
        self.get_bins = cache(lambda feature, aspect_mask: self.axes[feature].list_bins(aspect_mask, within_overlaps))
        self.get_costs, self.get_sorted_features = cache(self._compute_costs), cache(self._sort_features_by_cost)
        self.get_splitting_features, self.get_separable_pair_count = (
            cache(self._find_splitting_features),
            cache(self._count_separable_pairs),
        )

    def build_start_state(self) -> IntervalState:
        total = sum(aspect.population for aspect in self.problem.aspects)
        weights = {index: aspect.population / total for index, aspect in enumerate(self.problem.aspects)}
        return IntervalState((1 << len(weights)) - 1, weights, 0, 0)

    def compute_key(self, state: IntervalState) -> Hashable:
        if not self.get_separable_pair_count(state.aspect_mask):
            return None
        features = self.get_splitting_features(state.aspect_mask) & ~state.tested_features
        needed = reduce(or_, (self.kernel_masks[feature] for feature in iterate_bits(features)))
        # Fractions multiplied in a different order differ in their last bits.
        weights = tuple((round(fraction * 2**40), power) for fraction, power in map(math.frexp, state.weights.values()))
        return state.aspect_mask, weights, features, state.computed_kernels & needed

    def compute_stop_cost(self, state: IntervalState) -> float:
        return math.inf if self.get_separable_pair_count(state.aspect_mask) else 0.0

    def compute_lower_bound(self, state: IntervalState) -> float:
        """Separating an aspect from another costs at least one feature on which the other does not cover it."""
        if not self.get_separable_pair_count(state.aspect_mask):
            return 0.0
        features, lower_bound = self.get_splitting_features(state.aspect_mask) & ~state.tested_features, 0.0
        for aspect, weight in state.weights.items():
            separable_aspects = self.separable_masks[aspect] & state.aspect_mask
            for cost, feature, covering_masks in self.get_sorted_features(
                aspect, state.computed_kernels & self.shared_kernels
            ):
                if features >> feature & 1:
                    separable_aspects &= covering_masks
                    if not separable_aspects:
                        lower_bound += weight * cost
                        break
        return lower_bound

    def list_candidates(self, state: IntervalState) -> list[Candidate[IntervalState, int]]:
        if not self.get_separable_pair_count(state.aspect_mask):
            return []
        candidates = []
        for feature in iterate_bits(self.get_splitting_features(state.aspect_mask) & ~state.tested_features):
            costs = self.get_costs(self.kernel_masks[feature] & ~state.computed_kernels)
            cost = sum(weight * costs[aspect] for aspect, weight in state.weights.items())
            candidates.append(Candidate(cost, partial(self._generate_tests, state, feature, cost)))
        return candidates

    def list_children(self, state: IntervalState, feature: int) -> tuple[IntervalState, ...]:
        computed_kernels, tested_features, weights = (
            state.computed_kernels | self.kernel_masks[feature],
            state.tested_features | 1 << feature,
            state.weights,
        )
        return tuple(
            IntervalState(
                value_bin.aspect_mask,
                {aspect: weights[aspect] * fraction for aspect, fraction in value_bin.fractions},
                computed_kernels,
                tested_features,
            )
            for value_bin in self.get_bins(feature, state.aspect_mask)
        )

    def _generate_tests(self, state: IntervalState, feature: int, cost: float) -> Iterator[Test[IntervalState, int]]:
        children = self.list_children(state, feature)
        impurity_decrease = self._compute_impurity(state) - sum(map(self._compute_impurity, children))
        yield Test(feature, cost, children, priority=impurity_decrease / (cost + 1e-30))  # free tests first

    def _compute_impurity(self, state: IntervalState) -> float:
        return sum(state.weights.values()) * math.log1p(self.get_separable_pair_count(state.aspect_mask))

    def _compute_costs(self, kernels: int) -> list[float]:
        return [
            sum(aspect.costs[self.kernels[kernel]] for kernel in iterate_bits(kernels))
            for aspect in self.problem.aspects
        ]

    def _sort_features_by_cost(self, aspect: int, computed_kernels: int) -> list[tuple[float, int, int]]:
        return sorted(
            (self.get_costs(chain & ~computed_kernels)[aspect], feature, self.axes[feature].covering_masks[aspect])
            for feature, chain in enumerate(self.kernel_masks)
        )

    def _find_splitting_features(self, aspect_mask: int) -> int:
        aspects = list(iterate_bits(aspect_mask))
        if self.within_overlaps:
            cuts = (any(aspect_mask & ~axis.covering_masks[aspect] for aspect in aspects) for axis in self.axes)
        else:
            cuts = (any(aspect_mask & axis.disjoint_masks[aspect] for aspect in aspects) for axis in self.axes)
        return sum(cut << feature for feature, cut in enumerate(cuts))

    def _count_separable_pairs(self, aspect_mask: int) -> int:
        return (
            sum((self.separable_masks[aspect] & aspect_mask).bit_count() for aspect in iterate_bits(aspect_mask)) // 2
        )


class _TreeWriter:
    """Converts a plan to a Tree. Equal stages are stored once, whichever paths lead to them."""

    def __init__(self, splitter: IntervalSplitter) -> None:
        self.splitter = splitter
        self.stage_indices: dict[tuple[tuple[str, ...], Node], int] = {}  # a stage comes after those that it leads to
        self.fractions: dict[int, float] = {}

    def build_tree(self, plan: Plan[int]) -> Tree:
        root = self._build_node(self.splitter.build_start_state(), plan)
        if isinstance(root, Leaf):
            return Tree((Stage((), root, 1.0),))
        stages = [
            Stage(kernels, self._reverse_stage_indices(node), self.fractions[i])
            for (kernels, node), i in self.stage_indices.items()
        ]
        return Tree(tuple(reversed(stages)))

    def _build_node(self, state: IntervalState, plan: Plan[int]) -> Node:
        splitter, feature = self.splitter, plan.choice
        if feature is None:
            return Leaf(tuple(sorted(state.weights, key=lambda aspect: -round(state.weights[aspect], 14))))
        name = splitter.features[feature]
        nodes = list(map(self._build_node, splitter.list_children(state, feature), plan.children, strict=True))
        root = _build_bisection_tree(name, splitter.get_bins(feature, state.aspect_mask), nodes)
        pending_kernels = tuple(
            kernel
            for kernel in splitter.problem.list_kernels(name)
            if not state.computed_kernels >> splitter.kernels.index(kernel) & 1
        )
        if not pending_kernels:
            return root
        stage_index = self.stage_indices.setdefault((pending_kernels, root), len(self.stage_indices))
        self.fractions[stage_index] = self.fractions.get(stage_index, 0.0) + sum(state.weights.values())
        return NextStage(stage_index)

    def _reverse_stage_indices(self, node: Node) -> Node:
        if isinstance(node, Split):
            return Split(
                node.feature,
                node.threshold,
                self._reverse_stage_indices(node.lower),
                self._reverse_stage_indices(node.upper),
            )
        return NextStage(len(self.stage_indices) - 1 - node.stage) if isinstance(node, NextStage) else node


def _build_bisection_tree(feature: str, bins: Sequence[Bin], nodes: Sequence[Node]) -> Node:
    half = len(bins) // 2
    if half == 0:
        return nodes[0]
    lower, upper = (
        _build_bisection_tree(feature, bins[:half], nodes[:half]),
        _build_bisection_tree(feature, bins[half:], nodes[half:]),
    )
    return Split(feature, bins[half].start, lower, upper)  # type: ignore[arg-type]


def solve_problem(problem: IntervalProblem, max_expansions: int, within_overlaps: bool = False) -> Solution:
    """The tree of minimum expected cost or, after `max_expansions` expansions, the best so far.

    Cuts fall midway between disjoint intervals. `within_overlaps` cuts at every interval endpoint, which
    gives the optimum over all threshold trees, but is tractable only for small problems.
    """
    splitter = IntervalSplitter(problem, within_overlaps)
    outcome = find_min_cost_plan(
        splitter, splitter.build_start_state(), max_expansions, SMALL_TREE_TESTS if within_overlaps else MAX_TESTS
    )
    tree, cost = _TreeWriter(splitter).build_tree(outcome.plan), outcome.plan.cost
    # Where intervals are equal or disjoint, there are no other cut points.
    covers_all_cuts = within_overlaps or not any(axis.has_overlaps for axis in splitter.axes)
    return Solution(
        tree, cost, outcome.lower_bound, outcome.proven, outcome.greedy.cost, outcome.expansions, covers_all_cuts
    )


def solve_with_overlap_cuts(problem: IntervalProblem, max_expansions: int) -> Solution:
    """As `solve_table`, with cuts within overlaps too if the problem is small enough and they lower the cost."""
    gap_solution = solve_problem(problem, max_expansions)
    if gap_solution.cuts_anywhere or not gap_solution.proven:
        return gap_solution
    try:
        overlap_solution = solve_problem(problem, min(max_expansions, SMALL_SEARCH_EXPANSIONS), within_overlaps=True)
    except TreeTooLargeError:
        return gap_solution
    if overlap_solution.expected_cost < gap_solution.expected_cost * (1 - RELATIVE_TOLERANCE):
        return overlap_solution
    return replace(gap_solution, cuts_anywhere=overlap_solution.proven)
