"""Scores a compiled program on frames with ground-truth poses."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from vacl.io.bop import RESULTS_HEADER, LabeledFrame, format_results, read_labeled_frames, read_symmetries
from vacl.io.output_file import write_output
from vacl.results.poses import convert_pose
from vacl_codegen.arrays import Frame
from vacl_codegen.errors import InputError
from vacl_codegen.evaluation.classifier_metrics import score_classifier
from vacl_codegen.evaluation.matching import FrameMatches, InstanceMatch, match_poses
from vacl_codegen.evaluation.pose_error import list_symmetry_transforms
from vacl_codegen.evaluation.pose_metrics import summarize_matches
from vacl_codegen.execution.calls.parts import PartCalls
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.ir.entry_points import CLASSIFY, LOCATE, EntryPoint
from vacl_codegen.ir.manifest import ClassifierMetrics, PoseMetrics, SafetyMetrics
from vacl_codegen.ir.part_artifact import PartArtifact, StoredModel
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.aspects.priors import resample_by_priors
from vacl_codegen.passes.pose.safety import measure_safety
from vacl_codegen.render.sampling import RandomStream, sample_views

MAX_SAFETY_FRAMES = 1000


class InstanceResult(Struct, frozen=True):
    """One ground-truth instance of a dataset. The first four fields are named as in BOP."""

    scene_id: int
    im_id: int
    gt_id: int
    visib_fract: float | None
    is_target: bool
    match: InstanceMatch | None  # None if no pose is correct for it


class Evaluation(Struct, frozen=True):
    classify: ClassifierMetrics
    statuses: dict[str, int]  # of locate, or of classify where there is none
    locate: PoseMetrics | None
    safety: SafetyMetrics | None  # on simulated frames, since a dataset has no distractors or tracked motions
    instances: tuple[InstanceResult, ...] = ()  # of a dataset, if there is a locate


def evaluate_model(
    model: StoredModel,
    dataset: Path | None,
    count: int,
    seed: int,
    object_id: int | None,
    csv: Path | None,
    camera: str | None,
) -> Evaluation:
    artifact, context, record = model.artifact, model.artifact.settings, model.artifact.manifest.locate
    if csv and not (dataset and record):
        raise InputError("--csv needs a BOP dataset, and a directory that was not compiled with --no-locate")
    if camera is not None and not dataset:
        raise InputError("--camera needs a BOP dataset")
    frames: Callable[[], Iterable[Frame]]
    symmetries, labeled_frames = list_symmetry_transforms(model.part), []
    if dataset is None:
        views = sample_views(model.part, context.sensor, model.scene, count, seed, RandomStream.EVALUATE)
        views = resample_by_priors(views, model.part, model.scene, model.aspects, seed, RandomStream.EVALUATE)
        frames, ground_truths = views.generate_frames, [views.poses[index : index + 1] for index in range(count)]
    else:
        labeled_frames = read_labeled_frames(dataset, context.sensor, object_id, camera)
        frames, ground_truths = (
            lambda: (labeled.read_frame(context.sensor) for labeled in labeled_frames),
            [labeled.poses for labeled in labeled_frames],
        )
        if models_info := labeled_frames[0].scene.find_models_info():
            symmetries = read_symmetries(models_info, labeled_frames[0].object_id) or symmetries
        if csv:
            _write_results(model, labeled_frames, csv)

    directions = np.array([item.compute_view_directions(model.part)[0] for item in ground_truths])
    score = score_classifier(_load_emulated_calls(artifact, CLASSIFY), [(frames(), directions, model.aspects)])
    statuses, poses, safety = score.statuses.tolist(), None, None
    instances: tuple[InstanceResult, ...] = ()
    if record:
        emulated = _load_emulated_calls(artifact, LOCATE)
        results = [emulated.locate(frame) for frame in frames()]
        if dataset:  # its frames may hold the other parts too
            results = [replace(item, poses=[p for p in item.poses if p.part == model.index]) for item in results]
        estimates, masks = [result.poses for result in results], [labeled.is_target for labeled in labeled_frames]
        matches = match_poses(estimates, ground_truths, model.part, symmetries, model.index, masks or None)
        statuses, poses = [result.call.result for result in results], summarize_matches(emulated, results, matches)
        if dataset:
            instances = tuple(_list_instances(labeled_frames, matches))
        simulated = sample_views(
            model.part, context.sensor, model.scene, min(count, MAX_SAFETY_FRAMES), seed, RandomStream.EVALUATE
        )
        host = _load_host_calls(model)
        safety = measure_safety(
            lambda frame, last: host.find_poses(frame, last).poses, model.part, model.index, simulated, seed
        )
    status_counts = dict(Counter(Status(status).name.lower() for status in statuses))
    return Evaluation(score.metrics, status_counts, poses, safety, instances)


def _list_instances(labeled_frames: list[LabeledFrame], matches: list[FrameMatches]) -> Iterator[InstanceResult]:
    for labeled, frame_matches in zip(labeled_frames, matches, strict=True):
        for index, (gt_id, match) in enumerate(zip(labeled.instance_ids, frame_matches.instances, strict=True)):
            fraction = None if labeled.visible_fractions is None else float(labeled.visible_fractions[index])
            is_target = bool(labeled.is_target[index])
            yield InstanceResult(labeled.scene.scene_id, labeled.image_id, gt_id, fraction, is_target, match)


def _load_emulated_calls(artifact: PartArtifact, entry: EntryPoint) -> PartCalls[EmulatorRunner]:
    return PartCalls(EmulatorRunner(artifact.get_elf(entry), artifact.settings.target), artifact.libraries[entry])


def _load_host_calls(model: StoredModel) -> PartCalls[HostRunner]:
    library = model.artifact.libraries[LOCATE]
    return PartCalls(HostRunner(library), library)


def _write_results(model: StoredModel, labeled_frames: list[LabeledFrame], path: Path) -> None:
    """The times in the BOP results file are measured on the host."""
    context, calls, rows = model.artifact.settings, _load_host_calls(model), []
    calls.locate(labeled_frames[0].read_frame(context.sensor))  # the first call parses declarations
    for labeled in labeled_frames:
        frame, start = labeled.read_frame(context.sensor), time.perf_counter()
        estimates = calls.locate(frame).poses
        seconds, name = time.perf_counter() - start, context.models[model.index].name
        rows += [(labeled, convert_pose(name, item, None), seconds) for item in estimates if item.part == model.index]
    write_output(path, format_results(rows).encode(), RESULTS_HEADER.encode())
