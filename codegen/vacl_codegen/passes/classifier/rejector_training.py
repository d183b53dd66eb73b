"""Adds a rejector to a classify tree, trained on the parts' views against views of distractors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from msgspec import structs

from vacl_codegen.arrays import Floats, Frame, Ints, interleave_arrays
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels.registry import (
    SPARSE_KERNELS,
    list_workspace_items,
    resolve_prerequisites,
)
from vacl_codegen.ir.rejector import CODE_BYTES, TREE_BYTES, Rejector
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.classifier.cascade import StageSamples, train_cascade
from vacl_codegen.render.distractors import measure_extents, render_noise, sample_distractor, substitute_surface
from vacl_codegen.render.views import Views
from vacl_codegen.search.budgets import SearchResult
from vacl_codegen.workers import map_concurrently

# Of the training views, which include sensor faults. Views without them are rejected less often.
FALSE_REJECT_RATE = 0.005
MAX_TREE_COUNT, MIN_TREE_COUNT = 128, 4  # the maximum is for each model
# If the budget allows more trees than this, the remainder form a second stage on a finer kernel.
FIRST_STAGE_TREE_COUNT = 64
# The mean cost for a frame of the part: this many instructions, or this fraction of the first stage's if that is more.
MAX_INSTRUCTIONS, MAX_INSTRUCTION_FRACTION = 1300, 0.05
CHEAPEST_KERNEL = "moments_64"
FINER_KERNELS = {
    "moments_64": "probes_256",
    "probes_64": "probes_256",
    "moments_256": "probes_256",
    "probes_256": "probes_1024",
    "moments_1024": "probes_1024",
    "probes_1024": "probes_1024",
}
# Of the flash budget that the cheapest kernel leaves.
MAX_FLASH_FRACTION = 0.2
DISTRACTORS_PER_VIEW, MIN_DISTRACTOR_VIEWS, MAX_DISTRACTOR_VIEWS = 0.3, 400, 30_000
CALLER_STACK_BYTES = 1000  # a generous bound on what the kernels' RAM costs omit
MIN_SAMPLE_COUNT = 20
VIEWS_PER_DISTRACTOR = 20
NOISE_PERIOD = 40  # one group of views in this many shows noise
RANDOM_STREAM = 16  # distinct from every RandomStream


def _list_kernels(*names: str) -> list[str]:
    return [kernel.name for kernel in resolve_prerequisites(names)]


def _render_distractors(analysis: PartAnalysis, part_extents: Floats, views: Views, group: int) -> Iterator[Frame]:
    """Batches of frames with the poses and sensor faults of `views`. `group` seeds and selects what they show."""
    rng = np.random.default_rng([analysis.context.seed, RANDOM_STREAM, group])
    if group % NOISE_PERIOD == NOISE_PERIOD // 4:
        yield from (frames for _, frames in render_noise(views, analysis.part, analysis.context.scene, rng))
    else:
        yield substitute_surface(
            views, analysis.part, sample_distractor(analysis.part, part_extents, rng), rng
        ).render()


@cache_pass
def _measure_distractors(analyses: Sequence[PartAnalysis]) -> Ints:
    """(views, words): the outputs of all sparse kernels, for the views in which an object is found."""
    runner = analyses[0].features.code.sparse_runner
    view_count = DISTRACTORS_PER_VIEW * sum(len(analysis.features.views) for analysis in analyses)
    view_count = min(max(view_count, MIN_DISTRACTOR_VIEWS), MAX_DISTRACTOR_VIEWS)
    extents = [measure_extents(analysis.part) for analysis in analyses]

    def measure_group(group: int) -> Ints:
        analysis, part_extents = analyses[group % len(analyses)], extents[group % len(analyses)]
        indices = (group * VIEWS_PER_DISTRACTOR + np.arange(VIEWS_PER_DISTRACTOR)) % len(analysis.features.views)
        views = replace(analysis.features.views[indices], is_plane_dense=False)
        batches = _render_distractors(analysis, part_extents, views, group)
        results = (runner.measure_features(frames, runner.kernels) for frames in batches)
        return np.vstack([workspaces[statuses == Status.OK] for statuses, workspaces in results])

    return np.vstack(map_concurrently(measure_group, range(int(view_count) // VIEWS_PER_DISTRACTOR)))


@cache_pass
def train_rejector(
    analyses: Sequence[PartAnalysis],
    costs: CostModel,
    first_kernel: str,
    second_kernel: str,
    max_tree_count: int,
    false_reject_rate: float,
) -> Rejector | None:
    """Each stage reads one sparse kernel and its prerequisites. None if there are too few views to train on."""
    first_cost, total_cost = (
        costs.sum_costs(_list_kernels(first_kernel, name)) for name in (first_kernel, second_kernel)
    )
    max_instructions = max(MAX_INSTRUCTIONS, MAX_INSTRUCTION_FRACTION * first_cost)
    if (total_cost - first_cost) * false_reject_rate > max_instructions:  # every rejected frame runs the second stage
        second_kernel = first_kernel
    workspaces = _measure_distractors(analyses)
    items = list_workspace_items(resolve_prerequisites(SPARSE_KERNELS))
    first_count = max_tree_count if first_kernel == second_kernel else FIRST_STAGE_TREE_COUNT
    samples = []
    for kernel, tree_count in ((first_kernel, first_count), (second_kernel, max_tree_count - first_count)):
        if tree_count:
            known = [analysis.features.list_known_features(kernel) for analysis in analyses]
            features, positives = tuple(known[0][0]), interleave_arrays([values for _, values in known])
            negatives = np.ascontiguousarray(workspaces[:, [items.index(feature) for feature in features]])
            kernels = tuple(name for name in _list_kernels(kernel) if name not in _list_kernels(first_kernel))
            cost = costs.sum_costs(kernels)
            samples.append(StageSamples(kernels, features, positives, negatives, tree_count, cost))
    if min(len(samples[0].positives), len(workspaces)) < MIN_SAMPLE_COUNT:
        return None
    return train_cascade(samples, false_reject_rate, max_instructions)


def make_rejector_trainer(
    analyses: Sequence[PartAnalysis], costs: CostModel, false_reject_rate: float, flash: float, ram: float
) -> Callable[[SearchResult], SearchResult]:
    """A function that adds a rejector to a tree, unless the budgets `flash` and `ram`, in bytes, are too small for one.

    The rejector starts on the sparse kernel of the tree's first stage. A first stage without one gets the cheapest.
    """
    cheapest = _list_kernels(CHEAPEST_KERNEL)
    max_bytes = MAX_FLASH_FRACTION * (flash - costs.count_flash_bytes(cheapest)) - CODE_BYTES
    max_tree_count = int(min(max_bytes / TREE_BYTES, MAX_TREE_COUNT * len(analyses)))
    # In a stream, another kernel would take another pass.
    may_add_kernels = (
        not analyses[0].context.streams
        and max_tree_count > FIRST_STAGE_TREE_COUNT
        and ram >= costs.count_ram_bytes(_list_kernels(*SPARSE_KERNELS)) + CALLER_STACK_BYTES
    )

    @cache
    def train_for_kernel(kernel: str) -> Rejector | None:
        second_kernel = FINER_KERNELS[kernel] if may_add_kernels else kernel
        return train_rejector(analyses, costs, kernel, second_kernel, max_tree_count, false_reject_rate)

    def add_rejector(result: SearchResult) -> SearchResult:
        if max_tree_count < MIN_TREE_COUNT or ram < costs.count_ram_bytes(cheapest):
            return result
        first, *later = result.tree.stages
        sparse = [name for name in first.kernels if name in SPARSE_KERNELS]
        rejector = train_for_kernel(sparse[-1] if sparse else CHEAPEST_KERNEL)
        if rejector is None:
            return result
        if not sparse:
            first = structs.replace(first, kernels=(*first.kernels, CHEAPEST_KERNEL))
            later = [
                structs.replace(stage, kernels=tuple(name for name in stage.kernels if name != CHEAPEST_KERNEL))
                for stage in later
            ]
        tree, statistics = Tree((first, *later), rejector), result.statistics
        added = rejector.mean_instructions + (0 if sparse else costs.sum_costs([CHEAPEST_KERNEL]))
        statistics = structs.replace(
            statistics,
            instructions=round(statistics.instructions + added, 1),
            greedy_instructions=statistics.greedy_instructions and round(statistics.greedy_instructions + added, 1),
        )
        return replace(result, tree=tree, statistics=statistics)

    return add_rejector
