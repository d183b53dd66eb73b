"""Runs the measured splitter on trained trees, for any `Penalties`."""

from collections.abc import Sequence

import msgspec

from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels.regions import REGION_KERNELS
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY
from vacl_codegen.ir.manifest import SearchStatistics
from vacl_codegen.passes.classifier.kernel_trees import AspectTrees
from vacl_codegen.search.aspect_leaves import AspectLeaves
from vacl_codegen.search.budgets import Search, SearchResult
from vacl_codegen.search.engine import find_min_cost_plan
from vacl_codegen.search.threshold_splitter import MeasuredSplitter, Penalties

MAX_EXPANSIONS, QUICK_EXPANSIONS = 3000, 1
ALWAYS_RUN = ("part",)


def compute_expected_instructions(tree: Tree, costs: CostModel) -> float:
    return round(sum(stage.run_rate * costs.sum_costs(stage.kernels) for stage in tree.stages), 1)


def run_splitter(splitter: MeasuredSplitter, penalties: dict[str, float], limit: int) -> tuple[Tree, SearchStatistics]:
    """`penalties` are those that `splitter` was given; they are only recorded in the statistics."""
    start, costs = splitter.build_start_state(ALWAYS_RUN), splitter.costs
    outcome, fixed_cost = find_min_cost_plan(splitter, start, limit), costs.sum_costs(ALWAYS_RUN)
    return splitter.build_tree(start, outcome.plan), SearchStatistics(
        views=len(start.views),
        expansions=outcome.expansions,
        proven=outcome.proven,
        objective=round(fixed_cost + outcome.plan.cost, 1),
        lower_bound=round(fixed_cost + outcome.lower_bound, 1),
        greedy_objective=round(fixed_cost + outcome.greedy.cost, 1),
        greedy_instructions=round(fixed_cost + splitter.count_kernel_instructions(start, outcome.greedy), 1),
        instructions=round(fixed_cost + splitter.count_kernel_instructions(start, outcome.plan), 1),
        penalties=penalties,
    )


def make_measured_search(trees: AspectTrees, costs: CostModel, empty_tree_penalty: float = 0) -> Search:
    requires = {name: KERNEL_REGISTRY[name].requires for name in costs.kernels if KERNEL_REGISTRY[name].features}

    def run_search(penalties: Penalties, ram: float, kernel_subset: Sequence[str] = ()) -> SearchResult:
        leaves = AspectLeaves(trees.labels, len(trees.analyses[0].aspects.aspects), penalties.error)
        candidates = {name: requires[name] for name in kernel_subset or requires}
        splitter = MeasuredSplitter(
            trees.get_tree, candidates, leaves, costs, penalties.byte, ram, REGION_KERNELS, empty_tree_penalty
        )
        tree, statistics = run_splitter(
            splitter, msgspec.structs.asdict(penalties), QUICK_EXPANSIONS if kernel_subset else MAX_EXPANSIONS
        )
        return SearchResult(
            tree, statistics, costs.count_flash_bytes(tree.kernels) + tree.test_count * costs.test_bytes
        )

    return run_search
