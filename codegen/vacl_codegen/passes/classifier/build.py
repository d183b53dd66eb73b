"""From part analyses to a linked and measured `classify`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from vacl_codegen.config.options import Budgets, Spec
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.manifest import Confusion
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.classifier.budgets import check_budgets, resolve_size_budgets
from vacl_codegen.passes.classifier.confusion import explain_confusions
from vacl_codegen.passes.classifier.kernel_trees import AspectTrees, train_aspect_trees
from vacl_codegen.passes.classifier.linking import LinkedClassifier, link_classifier
from vacl_codegen.passes.classifier.paper_search import run_paper_search
from vacl_codegen.passes.classifier.pareto_front import ParetoPoint, list_pareto_points
from vacl_codegen.passes.classifier.rejector_metrics import measure_accept_rates
from vacl_codegen.passes.classifier.rejector_training import FALSE_REJECT_RATE, make_rejector_trainer
from vacl_codegen.passes.classifier.stream_search import make_search
from vacl_codegen.passes.classifier.tree_accuracy import make_accuracy_estimator
from vacl_codegen.passes.profile_kernels import BuildSettings
from vacl_codegen.passes.progress import report_progress
from vacl_codegen.render.sampling import RandomStream
from vacl_codegen.search.budgets import SearchResult, search_within_budgets

REPORT_FRAMES, TUNING_FRAMES = 3000, 8000
MAX_LINKS = 6
# The paper's leaves hold the true aspect in 99% of frames, and its intervals use most of the remainder.
PAPER_FALSE_REJECT_RATE = 0.001
# With --accuracy, the rejector may cause this fraction of the permitted errors.
MAX_REJECTED_ERROR_FRACTION = 0.1


@dataclass(frozen=True)
class BuiltClassifier:
    linked: LinkedClassifier
    confusions: tuple[Confusion, ...]
    pareto_points: list[ParetoPoint]
    accept_rates: dict[str, float]  # by kind of distractor


def build_classifier(
    spec: Spec, analyses: Sequence[PartAnalysis], settings: BuildSettings, costs: CostModel
) -> BuiltClassifier:
    """Raises BudgetError if no tree meets a budget that `spec` states."""
    report_progress("Searching for the cheapest classify tree")
    trees = train_aspect_trees(analyses)
    if spec.options.method == "paper":
        size_budgets = resolve_size_budgets(spec.budgets, 1)
        add_rejector = make_rejector_trainer(analyses, costs, PAPER_FALSE_REJECT_RATE, *size_budgets)
        result = add_rejector(run_paper_search(analyses[0], costs, spec.unit_costs))
        linked = link_classifier(analyses, settings, costs, result, REPORT_FRAMES)
    else:
        linked = _build_within_budgets(trees, settings, costs, spec.budgets)
    confusions = explain_confusions(analyses, linked.score)
    check_budgets(spec.budgets, linked.context, costs, linked.result.tree, linked.score.metrics, confusions)
    accept_rates = measure_accept_rates(analyses[0], linked)
    return BuiltClassifier(linked, confusions, list_pareto_points(trees, costs, REPORT_FRAMES), accept_rates)


def _build_within_budgets(
    trees: AspectTrees, settings: BuildSettings, costs: CostModel, budgets: Budgets
) -> LinkedClassifier:
    """Searches on estimated sizes, links, and searches again with a smaller budget if the estimate was low."""
    flash, ram = flash_budget, ram_budget = resolve_size_budgets(budgets, len(trees.analyses))
    min_accuracy, false_reject_rate = budgets.accuracy, FALSE_REJECT_RATE
    if min_accuracy is not None:
        false_reject_rate = min(false_reject_rate, MAX_REJECTED_ERROR_FRACTION * (1 - min_accuracy))
        # Accuracy is reported on other frames, so add a margin for the sampling error of both sets.
        min_accuracy += 2.5 * math.sqrt(min_accuracy * (1 - min_accuracy) * (1 / TUNING_FRAMES + 1 / REPORT_FRAMES))
        min_accuracy += false_reject_rate
    add_rejector = make_rejector_trainer(trees.analyses, costs, false_reject_rate, flash, ram)
    for _ in range(MAX_LINKS):
        result = add_rejector(_search_tree(trees, costs, min_accuracy, flash_budget, ram_budget))
        linked = link_classifier(trees.analyses, settings, costs, result, REPORT_FRAMES)
        metrics = linked.score.metrics
        if (metrics.flash_bytes <= flash and metrics.ram_bytes <= ram) or result.tree.test_count == 0:
            break
        if metrics.flash_bytes > flash:
            rejector_bytes = result.tree.rejector.flash_bytes if result.tree.rejector else 0
            flash_budget = (
                result.flash_estimate * (flash - rejector_bytes) / (metrics.flash_bytes - rejector_bytes) * 0.98
            )
        if metrics.ram_bytes > ram:
            ram_budget = costs.count_ram_bytes(linked.kernels) - 1
    return linked


@cache_pass
def _search_tree(
    trees: AspectTrees, costs: CostModel, min_accuracy: float | None, flash: float, ram: float
) -> SearchResult:
    estimate_accuracy = make_accuracy_estimator(trees.analyses, TUNING_FRAMES, RandomStream.TUNE)
    return search_within_budgets(make_search(trees, costs), estimate_accuracy, min_accuracy, flash, ram)
