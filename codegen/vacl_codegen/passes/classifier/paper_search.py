"""Runs the interval splitter on a part analysis: F1-F14 only, at Table 1's costs."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from vacl_codegen.arrays import Ints
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Leaf, NextStage, Node, Split, Stage, Tree
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY
from vacl_codegen.ir.manifest import SearchStatistics
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.classifier.measured_search import compute_expected_instructions
from vacl_codegen.passes.classifier.paper_costs import ROW_OF, TABLE_ONE, compute_paper_costs, measure_region_sizes
from vacl_codegen.passes.extract_features import FeatureMatrix
from vacl_codegen.search.budgets import SearchResult
from vacl_codegen.search.engine import TreeTooLargeError
from vacl_codegen.search.intervals import IntervalAspect, IntervalProblem, Solution, solve_problem

MAX_EXPANSIONS = 20_000
# The fraction of views excluded at each end of an interval. Wider intervals are safer, but separate fewer aspects.
TAILS = (0.0, *(0.001 * 1.2**step for step in range(24)))
# The fraction of frames whose leaf may lack their aspect: under 1%, with a margin for sampling error.
MAX_MISSED = 0.006
HELD_BACK_FRACTION = 0.25
SIZING_VIEWS = 40


def run_paper_search(analysis: PartAnalysis, kernel_costs: CostModel, unit_costs: Mapping[str, float]) -> SearchResult:
    """The cheapest tree for the intervals that leave the fewest candidates, with the true aspect still among them."""
    features = analysis.features
    ground_truth = analysis.aspects.find_aspects(features.views.poses.compute_view_directions(analysis.part))
    validation_views, training_views = np.split(
        np.arange(len(ground_truth)), [math.ceil(HELD_BACK_FRACTION * len(ground_truth))]
    )
    views_of = {
        aspect: training_views[ground_truth[training_views] == aspect]
        for aspect in np.unique(ground_truth[training_views]).tolist()
    }
    aspects = list(views_of)
    costs = {aspect: _compute_feature_costs(analysis, views, unit_costs) for aspect, views in views_of.items()}

    def solve_for_tail(tail: float) -> Solution:
        rows = [
            IntervalAspect(str(aspect), len(views), _compute_intervals(features, views, tail), costs[aspect])
            for aspect, views in views_of.items()
        ]
        requires = {name: (*KERNEL_REGISTRY[row.kernel].requires, row.kernel) for name, row in TABLE_ONE.items()}
        return solve_problem(IntervalProblem(rows, ROW_OF, requires, integer=True), MAX_EXPANSIONS)

    def validate_tree(tree: Tree) -> tuple[float, float]:
        """On the validation views: the mean number of candidates, and how often they lack the true aspect."""
        candidates = missed = 0
        for leaf, views in tree.route_views(features.get_column, validation_views):
            candidates += len(leaf.candidates) * len(views)
            missed += int(np.isin(ground_truth[views], [aspects[row] for row in leaf.candidates], invert=True).sum())
        return candidates / len(validation_views), missed / len(validation_views)

    solution = solve_for_tail(TAILS[0])
    min_candidates = validate_tree(solution.tree)[0]
    for tail in TAILS[1:]:
        try:
            narrower = solve_for_tail(tail)
        except TreeTooLargeError:
            break
        candidates, missed = validate_tree(narrower.tree)
        if missed > 2 * MAX_MISSED:
            break
        if missed + 2 * math.sqrt(missed / len(validation_views)) <= MAX_MISSED and candidates < min_candidates:
            solution, min_candidates = narrower, candidates

    tree = _convert_to_firmware_tree(solution.tree, aspects, features, ground_truth)
    statistics = SearchStatistics(
        views=len(ground_truth),
        expansions=solution.expansions,
        proven=solution.proven,
        objective=round(solution.expected_cost, 1),
        lower_bound=round(solution.lower_bound, 1),
        greedy_objective=round(solution.greedy_cost, 1),
        greedy_instructions=None,
        instructions=compute_expected_instructions(tree, kernel_costs),
        penalties=dict(unit_costs),
    )
    return SearchResult(
        tree, statistics, kernel_costs.count_flash_bytes(tree.kernels) + tree.test_count * kernel_costs.test_bytes
    )


def _compute_feature_costs(analysis: PartAnalysis, views: Ints, unit_costs: Mapping[str, float]) -> dict[str, float]:
    """Table 1 counts each feature separately and the maps as free, regardless of what the kernels share."""
    sizes = measure_region_sizes(
        analysis.features.code.full_runner, analysis.features.views[views[:SIZING_VIEWS]].render()
    )
    paper_costs = compute_paper_costs(sizes.mean(axis=0), unit_costs)
    return dict.fromkeys(KERNEL_REGISTRY, 0.0) | {name: float(cost) for name, cost in paper_costs.items()}


def _compute_intervals(features: FeatureMatrix, views: Ints, tail: float) -> dict[str, tuple[float, float]]:
    ranked = np.sort([features.get_column(feature)[views] for feature in ROW_OF])
    excluded_count = int(tail * len(views))
    return {
        feature: (int(row[excluded_count]), int(row[-1 - excluded_count]))
        for feature, row in zip(ROW_OF, ranked, strict=True)
    }


def _convert_to_firmware_tree(tree: Tree, aspects: list[int], features: FeatureMatrix, ground_truth: Ints) -> Tree:
    """Drops Table 1's rows, which are not kernels. Stage fractions and candidate order are counted on the views."""
    stage_views = defaultdict[int, list[Ints]](list, {0: [np.arange(len(ground_truth))]})

    def convert_node(node: Node, views: Ints) -> Node:
        if isinstance(node, Split):
            below = features.get_column(node.feature)[views] < node.threshold
            return Split(
                node.feature,
                node.threshold,
                convert_node(node.lower, views[below]),
                convert_node(node.upper, views[~below]),
            )
        if isinstance(node, NextStage):
            stage_views[node.stage].append(views)
            return node
        candidates = [aspects[row] for row in node.candidates]
        most_frequent = max(candidates, key=lambda aspect: np.count_nonzero(ground_truth[views] == aspect))
        return Leaf((most_frequent, *sorted(set(candidates) - {most_frequent})))

    stages = []
    for index, stage in enumerate(tree.stages):
        views = np.concatenate(stage_views.pop(index))
        # A tree with no tests must still report a frame with no part.
        kernels = tuple(name for name in stage.kernels if name in KERNEL_REGISTRY) or (() if index else ("part",))
        stages.append(Stage(kernels, convert_node(stage.root, views), round(len(views) / len(ground_truth), 5)))
    return Tree(tuple(stages))
