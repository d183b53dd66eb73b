"""Runs `locate` and `track` through the public API, and scores their poses. Every rate is a fraction of frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vacl import Firmware, Pose
from vacl_codegen.arrays import Bools, Frame, Ints
from vacl_codegen.evaluation.contradiction import find_contradicted
from vacl_codegen.evaluation.pose_error import MAX_CORRECT_MSSD, PoseErrors, compute_pose_errors
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.render.views import Views

NO_SYMMETRY = Poses(np.eye(3)[None], np.zeros((1, 3)))


@dataclass(frozen=True)
class Estimates:
    """The poses of a batch of frames, ordered by frame and then by rank."""

    firmware: Firmware
    frame_count: int
    frame_indices: Ints
    poses: list[Pose]

    @property
    def transforms(self) -> Poses:
        rotations, translations = [pose.R for pose in self.poses], [pose.t for pose in self.poses]
        return Poses(np.reshape(rotations, (-1, 3, 3)), np.reshape(translations, (-1, 3)))

    @property
    def is_unflagged(self) -> Bools:
        return np.array([not pose.ambiguous for pose in self.poses], bool)

    def select_model(self, name: str) -> Bools:
        return np.array([pose.name == name for pose in self.poses], bool)

    def measure_rate(self, selected: Bools) -> float:
        """The fraction of frames that have a pose in the mask `selected`."""
        return len(set(self.frame_indices[selected].tolist())) / self.frame_count


@dataclass(frozen=True)
class PoseRates:
    recall: float
    unflagged_recall: float
    incorrect_unflagged: float
    # Root mean square of the error over the reported deviation, for correct unflagged poses. NaN if there is none.
    position_ratio: float
    rotation_ratio: float


def collect_estimates(firmware: Firmware, results: Sequence[list[Pose]]) -> Estimates:
    indices = np.repeat(np.arange(len(results)), list(map(len, results)))
    return Estimates(firmware, len(results), indices, [pose for poses in results for pose in poses])


def locate_frames(firmware: Firmware, frames: Iterable[Frame]) -> Estimates:
    return collect_estimates(firmware, list(map(firmware.locate, frames)))


def track_sequences(
    firmware: Firmware, frames: Iterable[Frame], ground_truths: Poses, length: int
) -> tuple[Estimates, Poses]:
    """The estimates and ground truths of all frames but the first of each sequence, which has no previous pose."""
    results, previous_pose = [], None
    for index, frame in enumerate(frames):
        previous_pose = firmware.track(frame, previous_pose if index % length else None)
        if index % length:
            results.append([] if previous_pose is None else [previous_pose])
    return collect_estimates(firmware, results), ground_truths[np.arange(len(ground_truths)) % length > 0]


def measure_unflagged(estimates: Estimates) -> float:
    return estimates.measure_rate(estimates.is_unflagged)


def measure_contradicted(estimates: Estimates, views: Views) -> float:
    """`views` are the scenes that the frames show."""
    is_contradicted = np.zeros(len(estimates.poses), bool)
    for name in estimates.firmware.parts:
        selected = estimates.is_unflagged & estimates.select_model(name)
        if selected.any():
            surface = estimates.firmware.program.get_model(name).part.surface
            scenes = views[estimates.frame_indices[selected]]
            is_contradicted[selected] = find_contradicted(scenes, surface, estimates.transforms[selected])
    return estimates.measure_rate(is_contradicted)


def score_estimates(
    estimates: Estimates, ground_truths: Poses, symmetries: Poses | None = NO_SYMMETRY, name: str | None = None
) -> PoseRates:
    """`ground_truths` are poses of the model `name`, by default the first. A pose of another model is incorrect."""
    if not estimates.poses:
        return PoseRates(0, 0, 0, np.nan, np.nan)
    name = name or next(iter(estimates.firmware.parts))
    part, indices = estimates.firmware.program.get_model(name).part, estimates.frame_indices
    errors = compute_pose_errors(part, symmetries, estimates.transforms, ground_truths[indices])
    is_correct = (errors.diameters < MAX_CORRECT_MSSD) & estimates.select_model(name)
    is_best, is_unflagged = np.diff(indices, prepend=-1) > 0, estimates.is_unflagged
    return PoseRates(
        estimates.measure_rate(is_best & is_correct),
        estimates.measure_rate(is_best & is_correct & is_unflagged),
        estimates.measure_rate(is_unflagged & ~is_correct),
        *measure_error_ratios(estimates.poses, errors, np.flatnonzero(is_correct & is_unflagged)),
    )


def measure_error_ratios(poses: list[Pose], errors: PoseErrors, indices: Ints) -> list[float]:
    ratios = []
    for field, actual in (("position_stddev_mm", errors.mm), ("rotation_stddev_deg", errors.degrees)):
        stddevs = [getattr(poses[index], field, np.nan) for index in indices]
        ratios.append(float(np.sqrt(np.mean((actual[indices] / stddevs) ** 2))) if stddevs else np.nan)
    return ratios
