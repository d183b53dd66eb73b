"""The report on a compile of CAD parts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.backend.templates import render_template
from vacl_codegen.config.options import Budgets
from vacl_codegen.config.targets import TARGETS
from vacl_codegen.evaluation.classifier_metrics import ClassifierScore
from vacl_codegen.execution.part_builds import HostPartCalls, load_host_calls
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.entry_points import LOCATE
from vacl_codegen.ir.manifest import DISTRACTOR_LABELS, Manifest
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.classifier.budgets import resolve_size_budgets
from vacl_codegen.passes.classifier.build import BuiltClassifier
from vacl_codegen.passes.classifier.pareto_front import ParetoPoint
from vacl_codegen.passes.emit_program import EmittedProgram
from vacl_codegen.passes.pose.locator import FLASH as LOCATE_FLASH
from vacl_codegen.passes.progress import report_progress
from vacl_codegen.render.sampling import RandomStream
from vacl_codegen.report import view_sphere
from vacl_codegen.report.images import GREY, get_color, render_part_images
from vacl_codegen.report.pareto_chart import build_chart
from vacl_codegen.report.stages import list_stage_diagrams

PART_SIDE, ASPECT_SIDE = 400, 160  # pixels, for twice the size at which they are shown
CORNERS = np.array([[0.6, -1, 0.6], [-0.6, 1, -0.6]])
LOCATED_FRAMES, MAX_MARKS, MAX_FLAGGED_ASPECTS = 400, 400, 6


@dataclass(frozen=True)
class Memory:
    entry: str
    kind: str
    used: int
    budget: float | None
    is_stated: bool = False


def _find_ambiguous_views(analysis: PartAnalysis, runner: HostPartCalls | None) -> tuple[Floats, np.ndarray]:
    """Directions of held-out frames, and whether `locate` flags its pose from each."""
    if runner is None:
        return np.empty((0, 3)), np.empty(0, bool)
    views = analysis.sample_views(LOCATED_FRAMES, RandomStream.REPORT)
    is_ambiguous = [any(pose.ambiguous for pose in runner.locate(frame).poses[:1]) for frame in views.generate_frames()]
    return views.poses.compute_view_directions(analysis.part), np.array(is_ambiguous)


def _build_model_section(
    index: int, analysis: PartAnalysis, score: ClassifierScore, runner: HostPartCalls | None
) -> dict[str, Any]:
    aspects = analysis.context.aspects
    aspect_indices = [number for number, aspect in enumerate(aspects) if aspect.part == index]
    means = np.array([aspects[number].mean_view for number in aspect_indices])
    images = render_part_images(analysis.part, means, list(map(get_color, aspect_indices)), ASPECT_SIDE)
    directions, is_ambiguous = _find_ambiguous_views(analysis, runner)
    ground_truth = analysis.aspects.find_aspects(directions) if runner else np.empty(0, int)
    counts = [
        (number, int(is_ambiguous[ground_truth == number].sum()), int(np.sum(ground_truth == number)))
        for number in aspect_indices
    ]
    sphere, labels = view_sphere.draw_aspect_map(analysis.aspects)
    return {
        "corners": render_part_images(analysis.part, CORNERS, [GREY] * len(CORNERS), PART_SIDE),
        "images": dict(zip(aspect_indices, images, strict=True)),
        "sphere": sphere,
        "labels": labels,
        "incorrect": view_sphere.project_directions(
            score.directions[np.isin(score.ground_truths, aspect_indices) & ~score.is_correct][:MAX_MARKS]
        ),
        "ambiguous": view_sphere.project_directions(directions[is_ambiguous]),
        "located": len(is_ambiguous),
        "flagged_aspects": sorted((entry for entry in counts if entry[1]), key=lambda entry: -entry[1])[
            :MAX_FLAGGED_ASPECTS
        ],
    }


def _compute_cost_breakdown(manifest: Manifest, tree: Tree) -> list[tuple[str, float]]:
    """Each kernel's mean cost per frame, and the remainder of the measured instruction count."""
    costs, metrics = manifest.costs, manifest.metrics
    run_rates = {name: tree.get_run_rate(name) for name in manifest.kernels}
    run_rates |= {"part": metrics.stream.passes} if metrics.stream else {}
    kernel_costs = [(name, fraction * costs.sum_costs([name])) for name, fraction in run_rates.items()]
    remainder = metrics.instructions - sum(cost for _, cost in kernel_costs)
    return (
        [*kernel_costs, ("tests, and the rest", remainder)]
        if costs.unit == "instructions" and remainder > 0
        else kernel_costs
    )


def _list_memory_usage(budgets: Budgets, manifest: Manifest) -> list[Memory]:
    metrics, model_count = manifest.metrics, len(manifest.context.models)
    flash, ram = (None if size == math.inf else size for size in resolve_size_budgets(budgets, model_count))
    memories = [
        Memory("classify", "flash", metrics.flash_bytes, flash, budgets.flash is not None),
        Memory("classify", "RAM", metrics.ram_bytes, ram, budgets.ram is not None),
    ]
    if manifest.locate:
        memories.append(Memory("locate", "flash", manifest.locate.worst.flash_bytes, LOCATE_FLASH * model_count))
        memories.append(Memory("locate", "RAM", manifest.locate.worst.ram_bytes, None))
    return memories


def build_part_report(
    budgets: Budgets, analyses: Sequence[PartAnalysis], classifier: BuiltClassifier, emitted: EmittedProgram
) -> str:
    report_progress("Drawing the report")
    manifest, tree, score = emitted.manifest, classifier.linked.result.tree, classifier.linked.score
    context, record, metrics = manifest.context, manifest.locate, manifest.metrics
    runner = load_host_calls(context, emitted.sources, record.kernels, LOCATE) if record else None
    sections = [_build_model_section(index, analysis, score, runner) for index, analysis in enumerate(analyses)]
    built = ParetoPoint(metrics.accuracy, manifest.search.instructions, metrics.flash_bytes, tree, True)
    values = {
        "manifest": manifest,
        "context": context,
        "core": TARGETS[context.target].core,
        "sections": sections,
        "images": {number: image for section in sections for number, image in section["images"].items()},
        "accuracies": {
            number: float(score.is_correct[score.ground_truths == number].mean())
            for number in np.unique(score.ground_truths).tolist()
        },
        "sphere_size": (view_sphere.WIDTH, view_sphere.HEIGHT),
        "axes": view_sphere.project_axes(),
        "tree": tree,
        "stages": list_stage_diagrams(analyses, manifest.costs, tree),
        "cost_breakdown": _compute_cost_breakdown(manifest, tree),
        "chart": build_chart([*(point for point in classifier.pareto_points if point.tree != tree), built]),
        "memories": _list_memory_usage(budgets, manifest),
        "distractor_labels": DISTRACTOR_LABELS,
    }
    return render_template("report/part.html.j2", values)
