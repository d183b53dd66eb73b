"""Measures the recall, cost and safety of `locate` and `track` on held-out frames."""

from collections.abc import Sequence

import numpy as np

from vacl_codegen.evaluation.pose_error import list_symmetry_transforms, perturb_poses
from vacl_codegen.evaluation.pose_metrics import score_poses
from vacl_codegen.execution.part_builds import EmulatedPartCalls
from vacl_codegen.ir.abi import PoseEstimate
from vacl_codegen.ir.manifest import ModelPoseRecord, PoseMetrics, SafetyMetrics
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.pose.builds import CalibratedCode, LocateCode
from vacl_codegen.passes.pose.emulation import run_frames
from vacl_codegen.passes.pose.models import LocatorModel
from vacl_codegen.passes.pose.safety import measure_safety
from vacl_codegen.render.sampling import RandomStream, group_frames_by_stable_pose

REPORT_FRAMES, TRACKED_FRAMES = 600, 100


@cache_pass
def measure_model_safety(models: Sequence[LocatorModel], code: CalibratedCode) -> list[tuple[SafetyMetrics, float]]:
    """For each model: its safety metrics, and the fraction of gross distractors that give any pose."""
    results = []
    for index, model in enumerate(models):
        views = model.analysis.sample_views(REPORT_FRAMES // 2, RandomStream.REPORT)
        trial = code.run_trial(model.list_distractors(RandomStream.REPORT))
        accepted = round(float(np.mean(trial.has_pose & (trial.records["part"] == index))), 5)
        results.append(
            (measure_safety(code.find_poses, model.part, index, views, model.analysis.context.seed), accepted)
        )
    return results


@cache_pass
def measure_models(
    models: Sequence[LocatorModel], code: LocateCode, elf: bytes, safety: list[tuple[SafetyMetrics, float]]
) -> tuple[ModelPoseRecord, ...]:
    """Runs `elf` in the emulator. `safety` is the result of `measure_model_safety`."""
    emulated = code.load_elf(elf)
    return tuple(_measure_model(code, emulated, model, index, *safety[index]) for index, model in enumerate(models))


def _measure_model(
    code: LocateCode,
    emulated: EmulatedPartCalls,
    model: LocatorModel,
    index: int,
    safety: SafetyMetrics,
    accepted: float,
) -> ModelPoseRecord:
    analysis, part = model.analysis, model.part
    views = analysis.sample_views(REPORT_FRAMES, RandomStream.REPORT)
    results = run_frames(code, emulated, views, [None] * len(views))

    def score_frames(frames: Sequence[int]) -> PoseMetrics:
        ground_truth = [views.poses[frame : frame + 1] for frame in frames]
        return score_poses(
            emulated,
            [results[frame] for frame in frames],
            ground_truth,
            part,
            list_symmetry_transforms(part),
            index,
        )

    previous_poses = perturb_poses(views.poses, part, np.random.default_rng(analysis.context.seed))
    last_poses = [
        PoseEstimate(None, rotation, translation, 1.0, False, part=index)
        for rotation, translation in zip(previous_poses.rotations, previous_poses.translations, strict=True)
    ]
    tracked = run_frames(code, emulated, views[:TRACKED_FRAMES], last_poses[:TRACKED_FRAMES])
    frames_by_stable_pose = group_frames_by_stable_pose(views, analysis.context.scene)
    return ModelPoseRecord(
        symmetries=analysis.context.models[index].pose_symmetry,
        hypotheses=len(code.parameters[index]["initial_poses"]),
        metrics=score_frames(range(len(views))),
        stable_pose_recalls=tuple(
            score_frames(frames.tolist()).recall if len(frames) else None for frames in frames_by_stable_pose
        ),
        distractor_accept_rate=accepted,
        track_instructions=round(float(np.mean([result.call.instructions for result in tracked])), 1),
        safety=safety,
    )
