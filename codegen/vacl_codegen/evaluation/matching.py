"""Assigns pose estimates to ground-truth instances, one to one, as BOP does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Bools, Floats
from vacl_codegen.evaluation.pose_error import MAX_CORRECT_MSSD, compute_pose_errors
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.abi import PoseEstimate


@dataclass(frozen=True)
class InstanceMatch:
    """The correct estimate of one instance."""

    rank: int  # how many estimates of the frame precede it, without those of ignored instances
    ambiguous: bool
    error_mm: float  # at the part's center
    error_deg: float


@dataclass(frozen=True)
class FrameMatches:
    instances: list[InstanceMatch | None]  # in the order of the ground truth
    is_target: Bools
    estimate_count: int  # without those of ignored instances
    wrong_unflagged_count: int  # estimates that are not flagged, and are correct for no instance

    @property
    def target_count(self) -> int:
        return int(self.is_target.sum())

    @property
    def recalled(self) -> list[InstanceMatch]:
        """Only as many estimates count as the frame has targets, so that guessing does not raise the recall."""
        matches = zip(self.instances, self.is_target, strict=True)
        return [match for match, is_target in matches if is_target and match and match.rank < self.target_count]


def match_poses(
    estimates: Sequence[Sequence[PoseEstimate]],
    ground_truths: Sequence[Poses],
    part: Part,
    symmetries: Poses | None,
    part_index: int,
    target_masks: Sequence[Bools] | None = None,
) -> list[FrameMatches]:
    """Each sequence has an item for each frame, whose estimates come best first.

    An estimate of another part than `part_index` is incorrect. Without `target_masks`, every instance is a target.
    """
    frames = list(zip(estimates, ground_truths, strict=True))
    pairs = [
        (pose, instance_poses, index)
        for poses, instance_poses in frames
        for pose in poses
        for index in range(len(instance_poses))
    ]
    estimated = _stack_poses([(pose.R, pose.t) for pose, _, _ in pairs])
    expected = _stack_poses(
        [(instance_poses.rotations[index], instance_poses.translations[index]) for _, instance_poses, index in pairs]
    )
    errors = compute_pose_errors(part, symmetries, estimated, expected)
    mssd = np.where([pose.part == part_index for pose, _, _ in pairs], errors.diameters, np.inf)
    ends = np.cumsum([len(poses) * len(instance_poses) for poses, instance_poses in frames])
    by_frame = np.split(np.column_stack([mssd, errors.mm, errors.degrees]), ends[:-1])
    masks = target_masks or [np.ones(len(instance_poses), bool) for instance_poses in ground_truths]
    return [
        _match_frame(poses, frame_errors.reshape(len(poses), len(is_target), 3), is_target)
        for poses, frame_errors, is_target in zip(estimates, by_frame, masks, strict=True)
    ]


def _stack_poses(poses: Sequence[tuple[Floats, Floats]]) -> Poses:
    return Poses(np.reshape([R for R, _ in poses], (-1, 3, 3)), np.reshape([t for _, t in poses], (-1, 3)))


def _match_frame(estimates: Sequence[PoseEstimate], errors: Floats, is_target: Bools) -> FrameMatches:
    """`errors` is (estimates, instances, 3): the MSSD in diameters, then the errors in mm and in degrees."""
    instances: list[InstanceMatch | None] = [None] * len(is_target)
    rank = wrong_unflagged_count = 0
    for estimate, estimate_errors in zip(estimates, errors, strict=True):
        mssd = estimate_errors[:, 0]
        correct = [index for index in np.lexsort((mssd, ~is_target)) if mssd[index] < MAX_CORRECT_MSSD]
        index = next((index for index in correct if instances[index] is None), None)
        if index is not None:
            instances[index] = InstanceMatch(rank, estimate.ambiguous, *estimate_errors[index, 1:].tolist())
        is_ignored = correct and not is_target[correct[0] if index is None else index]
        rank += not is_ignored
        wrong_unflagged_count += not (correct or estimate.ambiguous)
    return FrameMatches(instances, is_target, rank, wrong_unflagged_count)
