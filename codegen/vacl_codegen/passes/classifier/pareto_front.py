"""The accuracy and cost of the trees that other error penalties give."""

import math
from dataclasses import dataclass

from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels.registry import SPARSE_KERNELS, resolve_prerequisites
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.classifier.kernel_trees import AspectTrees
from vacl_codegen.passes.classifier.stream_search import make_search
from vacl_codegen.passes.classifier.tree_accuracy import make_accuracy_estimator
from vacl_codegen.render.sampling import RandomStream
from vacl_codegen.search.budgets import DEFAULT_PENALTIES
from vacl_codegen.search.threshold_splitter import Penalties
from vacl_codegen.workers import map_concurrently

ERROR_PENALTIES = (3e4, 1.2e5, 4e5, 1e7)


@dataclass(frozen=True)
class ParetoPoint:
    accuracy: float
    cost: float
    flash_bytes: float
    tree: Tree
    is_built: bool = False

    @property
    def kernels(self) -> list[str]:
        return [kernel.name for kernel in resolve_prerequisites(self.tree.kernels)]

    @property
    def passes(self) -> float:
        """The mean number of passes if the tree runs on a stream."""
        return max(sum(stage.run_rate * len({*stage.kernels} - {"part"}) for stage in self.tree.stages), 1)


@cache_pass
def list_pareto_points(trees: AspectTrees, costs: CostModel, frame_count: int) -> list[ParetoPoint]:
    """In a stream, instructions are nearly free at any error penalty, so each kernel is tried alone."""
    analyses, search = trees.analyses, make_search(trees, costs)
    estimate_accuracy = make_accuracy_estimator(analyses, frame_count // len(analyses), RandomStream.REPORT)
    settings = (
        [(DEFAULT_PENALTIES, [kernel]) for kernel in SPARSE_KERNELS]
        if analyses[0].context.streams
        else [(Penalties(error, DEFAULT_PENALTIES.byte), SPARSE_KERNELS) for error in ERROR_PENALTIES]
    )
    points = [
        ParetoPoint(estimate_accuracy(result.tree), result.statistics.instructions, result.flash_estimate, result.tree)
        for result in map_concurrently(lambda setting: search(setting[0], math.inf, setting[1]), settings)
        if result.tree.test_count
    ]
    return list({(point.accuracy, point.cost): point for point in points}.values())
