"""The measured search for a stream: each kernel takes a pass, which costs a frame time whatever runs in it."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.passes.classifier.kernel_trees import AspectTrees
from vacl_codegen.passes.classifier.measured_search import ALWAYS_RUN, make_measured_search
from vacl_codegen.search.budgets import Search, SearchResult
from vacl_codegen.search.threshold_splitter import Penalties

# In the search's cost unit. At the default `Penalties`, a percentage point of accuracy then equals 0.42 passes.
PASS_COST = 36_000.0
# The most expensive kernel's instructions count as this many passes, so instructions only break ties in passes.
WORK_WEIGHT = 0.01


def _convert_to_pass_costs(costs: CostModel) -> CostModel:
    weight = WORK_WEIGHT * PASS_COST / max(cost.mean_cost for cost in costs.kernels.values())
    kernels = {
        name: structs.replace(cost, mean_cost=0 if name in ALWAYS_RUN else PASS_COST + weight * cost.mean_cost)
        for name, cost in costs.kernels.items()
    }
    return structs.replace(costs, kernels=kernels, test_cost=weight * costs.test_cost, unit=f"1/{PASS_COST:.0f} pass")


def compute_pass_instructions(tree: Tree, costs: CostModel) -> float:
    """Mean instructions per frame, including the scan for the part in every pass."""
    instructions = sum(
        stage.run_rate * costs.sum_costs([name, *ALWAYS_RUN])
        for stage in tree.stages
        for name in stage.kernels
        if name not in ALWAYS_RUN
    )
    return round(instructions or costs.sum_costs(ALWAYS_RUN), 1)


def make_search(trees: AspectTrees, costs: CostModel) -> Search:
    """The measured search for the input mode of the trees' context."""
    return (_make_stream_search if trees.analyses[0].context.streams else make_measured_search)(trees, costs)


def _make_stream_search(trees: AspectTrees, costs: CostModel) -> Search:
    """A search whose statistics give objectives in passes."""
    pass_search = make_measured_search(trees, _convert_to_pass_costs(costs), empty_tree_penalty=PASS_COST)

    def run_search(penalties: Penalties, ram: float, kernel_subset: Sequence[str] = ()) -> SearchResult:
        result = pass_search(penalties, ram, kernel_subset)
        names = "objective", "lower_bound", "greedy_objective"
        statistics = structs.replace(
            result.statistics,
            **{name: round(getattr(result.statistics, name) / PASS_COST, 3) for name in names},
            penalties={
                key: float(f"{penalty / PASS_COST:.3g}") for key, penalty in result.statistics.penalties.items()
            },
            greedy_instructions=None,
            instructions=compute_pass_instructions(result.tree, costs),
        )
        return replace(result, statistics=statistics)

    return run_search
