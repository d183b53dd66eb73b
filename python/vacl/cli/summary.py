"""Formats results as text."""

import json
from collections.abc import Iterator
from typing import Any

from vacl.firmware.base import BaseFirmware
from vacl.firmware.parts import Firmware
from vacl.results.poses import Pose, View
from vacl_codegen.config.targets import TARGETS
from vacl_codegen.ir.artifact import REPORT
from vacl_codegen.ir.decision_tree import Leaf, Split, Tree
from vacl_codegen.ir.geons.manifest import FindMetrics
from vacl_codegen.ir.manifest import (
    DISTRACTOR_LABELS,
    ClassifierMetrics,
    CompileContext,
    Manifest,
    ModelPoseRecord,
    ModelRecord,
    PoseMetrics,
    SafetyMetrics,
)
from vacl_codegen.ir.status import Status
lazy from vacl.verification.evaluation import Evaluation
lazy from vacl_codegen.passes.classifier.paper_costs import ROW_OF, TABLE_ONE

LISTED_CONFUSIONS, LISTED_STABLE_POSES = 3, 8
MAX_SYMMETRY_FLAGGED = 0.5
# Low accuracy is attributed to the sensor if the part spans fewer pixels, or depth steps, than this.
MIN_SPAN_PIXELS, MIN_SPAN_STEPS, LOW_ACCURACY = 30, 30, 0.95

Rows = Iterator[tuple[str, str]]


def format_rows(rows: Rows) -> str:
    return "\n".join(f"{label:<14}{text}".rstrip() for label, text in rows)


def list_memory_rows(metrics: ClassifierMetrics | PoseMetrics | FindMetrics, input_buffer: str = "frame") -> Rows:
    yield "Flash", f"{metrics.flash_bytes:,} bytes"
    yield "RAM", f"{metrics.ram_bytes:,} bytes excluding the {input_buffer}, of which {metrics.stack_bytes:,} are stack"


def list_output_rows(firmware: BaseFirmware[Any]) -> Rows:
    yield "Check", f"the host C and the {firmware.program.settings.target} ELF agree with the Python reference"
    yield "Output", f"{firmware.directory / 'src'}, {firmware.directory / firmware.name}.elf"
    yield "Report", str(firmware.directory / REPORT)


def _list_classifier_rows(metrics: ClassifierMetrics, context: CompileContext, frames: str) -> Rows:
    yield "Accuracy", f"{metrics.accuracy:.1%} of {metrics.frames:,} {frames}"
    yield (
        "Candidates",
        f"{metrics.mean_candidates:.2f} a frame, including the correct one in {metrics.among_candidates:.1%}",
    )
    target = TARGETS[context.target]
    core = target.core if target.streams else context.target
    counts = f"{metrics.instructions:,.0f} a frame on average, {metrics.most_instructions:,} at most"
    yield "Instructions", f"{counts} (executed on {core}; not cycles)"
    if stream := metrics.stream:
        yield "", f"{stream.most_row_instructions:,} at most for a row, {stream.most_end_instructions:,} to end a pass"
        yield "Passes", f"{stream.passes:.2f} on average, {stream.most_passes} at most"
    yield from list_memory_rows(metrics, "row" if context.streams else "frame")


def _list_pose_rows(metrics: PoseMetrics, frames: str) -> Rows:
    yield (
        "Pose recall",
        f"{metrics.recall:.1%} of {metrics.frames:,} {frames}; {metrics.sure_recall:.1%} not flagged ambiguous",
    )
    yield "", f"{metrics.wrong_sure:.2%} incorrect and not flagged, {metrics.refused:.1%} rejected"
    if metrics.median_mm is not None:
        yield "", f"median error {metrics.median_mm:.2f} mm and {metrics.median_degrees:.2f} degrees"
    yield "Instructions", f"{metrics.instructions:,.0f} a frame on average, {metrics.most_instructions:,} at most"
    yield from list_memory_rows(metrics)


def _list_safety_rows(safety: SafetyMetrics) -> Rows:
    tracked = ", ".join(f"{rate:.2%} at {degrees}" for degrees, rate in safety.track_wrong_unflagged.items())
    yield "Track safety", f"incorrect and not flagged: {tracked} degrees a frame, of {safety.frames:,} frames each"
    flagged = ", ".join(f"{reason} {rate:.1%}" for reason, rate in safety.flagged.items())
    yield "Flagged for", flagged or "no frame"
    yield "False accepts", "frames that give an unflagged pose, and those of them that visibly contradict it:"
    for kind, rates in safety.false_accepts.items():
        yield "", f"{DISTRACTOR_LABELS[kind]}: {rates.unflagged:.1%}, {rates.contradicted:.1%}"


def _list_locate_rows(record: ModelPoseRecord, model: ModelRecord) -> Rows:
    stable_poses = model.rests
    yield "Part", f"{model.name}: {record.hypotheses:,} initial poses; symmetry of poses: {record.symmetries}"
    yield from _list_pose_rows(record.metrics, "held-out frames")
    for index, (stable_pose, recall) in enumerate(
        zip(stable_poses[:LISTED_STABLE_POSES], record.stable_pose_recalls, strict=False)
    ):
        up, recall_text = (
            ", ".join(f"{entry:.2f}" for entry in stable_pose.up),
            "no frame" if recall is None else f"recall {recall:.1%}",
        )
        yield (
            "" if index else "Stable poses",
            f"{index}: ({up}) up, {stable_pose.probability:.1%} of drops, {recall_text}",
        )
    if len(stable_poses) > LISTED_STABLE_POSES:
        yield "", f"and {len(stable_poses) - LISTED_STABLE_POSES} more in vacl.json"
    yield "Track", f"{record.track_instructions:,.0f} instructions a frame"
    if record.safety:
        yield from _list_safety_rows(record.safety)
    if record.safety and model.has_small_details and record.safety.flagged.get("symmetry", 0) > MAX_SYMMETRY_FLAGGED:
        yield "Advice", "most poses are flagged because a small detail that breaks the part's symmetry is not seen."
        yield "", "If that detail does not matter to you, compile with --symmetry near"
    yield "", ""


def _list_search_rows(manifest: Manifest) -> Rows:
    search = manifest.search
    format_spec = ".3f" if manifest.context.streams else ",.0f"
    proof = (
        "proven optimal over the candidate tests"
        if search.proven
        else f"not proven; the lower bound is {search.lower_bound:{format_spec}}"
    )
    yield "Search", f"cost {search.objective:{format_spec}}, {proof} ({search.expansions:,} expansions)"
    yield "", f"a greedy choice would cost {search.greedy_objective:{format_spec}}"
    if manifest.context.method == "paper":
        costs_text = ", ".join(f"{item} {cost:g}" for item, cost in search.penalties.items())
        yield "", f"cost is Table 1's for a frame, at these unit costs: {costs_text}"
    else:
        costs_text = ", ".join(f"{cost:,.8g} for each {item}" for item, cost in search.penalties.items())
        unit = "passes" if manifest.context.streams else manifest.costs.unit
        yield "", f"cost is {unit} a frame, plus {costs_text}"


def _list_unclassified_rows(manifest: Manifest) -> Rows:
    metrics, statuses = (
        manifest.metrics,
        ", ".join(f"{count:,} {name}" for name, count in manifest.failure_counts.items()),
    )
    if statuses:
        yield "No prediction", f"{statuses}, counted above as incorrect"
    if statuses and (classified_fraction := 1 - sum(manifest.failure_counts.values()) / metrics.frames):
        candidates, candidate_recall = (
            metrics.mean_candidates / classified_fraction,
            metrics.among_candidates / classified_fraction,
        )
        yield (
            "",
            f"the other frames have {candidates:.2f} candidates, including the correct one in {candidate_recall:.1%}",
        )


def _list_rejection_rows(manifest: Manifest, tree: Tree) -> Rows:
    if tree.rejector is None:
        yield "Rejection", "none, as no test fits the budgets: classify accepts any object as the part"
    elif rates := manifest.classify_accepts:
        yield (
            "Rejection",
            f"classify accepts {rates['noise']:.1%} of noise and {rates['unrelated']:.1%} of unrelated shapes",
        )


def _list_resolution_rows(manifest: Manifest) -> Rows:
    context, accuracy = manifest.context, manifest.metrics.accuracy
    pixels = context.diameter_mm * min(context.sensor.fx, context.sensor.fy) / context.scene.geometric_mean_mm
    steps = context.diameter_mm / max(
        context.sensor.compute_noise(context.scene.geometric_mean_mm), context.sensor.depth_unit_mm
    )
    if (
        context.method == "measured"
        and accuracy < LOW_ACCURACY
        and (pixels < MIN_SPAN_PIXELS or steps < MIN_SPAN_STEPS)
    ):
        size = f"the part is {pixels:.0f} pixels wide and {steps:.0f} times the depth noise"
        yield "Too coarse", f"{size}, so this sensor reaches only {accuracy:.0%} aspect accuracy on it"


def _list_parallel_leaf_rows(tree: Tree) -> Rows:
    leaves = [node for node in tree.list_nodes() if isinstance(node, Leaf)]
    tested = {ROW_OF[node.feature] for node in tree.list_nodes() if isinstance(node, Split)}
    parallel, names = sum(len(leaf.candidates) > 1 for leaf in leaves), [name for name in TABLE_ONE if name in tested]
    yield "", f"{parallel:,} of {len(leaves):,} leaves are parallel; features: {', '.join(names) or 'none'}"


def _list_compile_rows(firmware: Firmware) -> Rows:
    manifest, context, tree = firmware.manifest, firmware.manifest.context, firmware.program.tree
    costs = manifest.costs
    for model in context.models:
        size = " x ".join(f"{side:.4g}" for side in model.size_mm)
        yield "Part", f"{model.model}: {size} mm; symmetry: {model.symmetry}"
        yield from (("", note) for note in model.notes)
    distance = f"{context.scene.near_mm:g}:{context.scene.far_mm:g}"
    yield "Sensor", f"{context.sensor.width} x {context.sensor.height}, the part at {distance} mm"
    fractions = [aspect.share for aspect in context.aspects]
    yield "Aspects", f"{len(fractions)}, each with {min(fractions):.1%} to {max(fractions):.1%} of the views"
    yield "Tree", f"{tree.test_count:,} threshold tests, trained on {manifest.search.views:,} views"
    if context.method == "paper":
        yield from _list_parallel_leaf_rows(tree)
    for kernel in manifest.kernels:
        run_rate = tree.get_run_rate(kernel)
        yield "", f"{kernel}: {costs.sum_costs([kernel]):,.0f} {costs.unit}, in {run_rate:.1%} of frames"
    yield from _list_search_rows(manifest)
    yield from _list_classifier_rows(manifest.metrics, context, "held-out frames")
    yield from _list_unclassified_rows(manifest)
    yield from _list_rejection_rows(manifest, tree)
    for index, confusion in enumerate(manifest.confusions[:LISTED_CONFUSIONS]):
        yield "" if index else "Confused", confusion.describe(context)
    if manifest.locate:
        proof = "proven optimal" if manifest.locate.search.proven else "not proven optimal"
        yield "", ""
        yield "Locate", f"{firmware.program.locate_tree.test_count:,} threshold tests, {proof}"
        for record, model in zip(manifest.locate.models, context.models, strict=True):
            yield from _list_locate_rows(record, model)
    yield from _list_resolution_rows(manifest)
    yield from list_output_rows(firmware)


def format_compile_summary(firmware: Firmware) -> str:
    return format_rows(_list_compile_rows(firmware))


def format_evaluation(firmware: Firmware, evaluation: Evaluation) -> str:
    statuses = ", ".join(f"{count:,} {name}" for name, count in evaluation.statuses.items())
    rows = [
        *_list_classifier_rows(evaluation.classify, firmware.manifest.context, "frames"),
        ("Statuses", statuses),
    ]
    if evaluation.locate:
        rows += [("", ""), *_list_pose_rows(evaluation.locate, "frames")]
    if evaluation.safety:
        rows += _list_safety_rows(evaluation.safety)
    return format_rows(iter(rows))


def format_frame_result(firmware: Firmware, status: Status, view: View, poses: list[Pose]) -> str:
    def format_aspect(aspect: int | None) -> str:
        return "no aspect" if aspect is None else f"aspect {aspect} ({firmware.aspects[aspect].name})"

    lines = [format_aspect(view.aspect) if status == Status.OK else f"{status.name.lower()}: {status.meaning}"]
    for pose in poses:
        rows = "; ".join(" ".join(f"{entry:.4f}" for entry in row) for row in pose.R)
        lines.append(
            f"  {pose.name}, {format_aspect(pose.aspect)}, score {pose.score:.2f}{', AMBIGUOUS' * pose.ambiguous}"
        )
        lines[-1] += f" ({', '.join(pose.reasons)})" if pose.reasons else ""
        lines[-1] += "" if pose.resting is None else f", stable pose {pose.resting}"
        lines.append(f"    R = [{rows}]  t = [{' '.join(f'{entry:.2f}' for entry in pose.t)}] mm")
        if pose.visible_fraction is not None:
            deviations = f"{pose.position_stddev_mm:.2f} mm and {pose.rotation_stddev_deg:.2f} degrees"
            lines.append(f"    {pose.visible_fraction:.0%} visible; standard deviations {deviations}")
        if pose.next_view is not None:
            lines.append("    to disambiguate it, view from ({:.2f}, {:.2f}, {:.2f})".format(*pose.next_view))
    return "\n".join(lines)


def format_frame_json(name: str, status: Status, view: View, poses: list[Pose]) -> str:
    line = {"frame": name, **view._asdict(), "status": status.name.lower(), "parts": [pose._asdict() for pose in poses]}
    return json.dumps(line, default=lambda array: array.tolist())
