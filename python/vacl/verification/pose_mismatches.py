"""Compares poses within the tolerance of float32 arithmetic."""

from collections.abc import Iterator

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.evaluation.pose_error import compute_pose_errors
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.abi import PoseEstimate
from vacl_codegen.ir.aspect_map import NO_ASPECT
from vacl_codegen.ir.part_artifact import StoredModel

POSE_TOLERANCE = 1e-4  # in diameters at any vertex; also of the score, the next view and the quality estimates
ASPECT_TOLERANCE_DEG = 0.01
IDENTITY = Poses(np.eye(3)[None], np.zeros((1, 3)))


def list_pose_mismatches(model: StoredModel, actual: PoseEstimate, expected: PoseEstimate) -> Iterator[str]:
    poses, expected_poses = (Poses(np.array([pose.R], float), np.array([pose.t], float)) for pose in (actual, expected))
    error = compute_pose_errors(model.part, IDENTITY, poses, expected_poses).diameters[0]
    if not error <= POSE_TOLERANCE:
        yield f"the pose is {error * model.part.diameter:.3g} mm from the reference's"
    if actual.ambiguous != expected.ambiguous or not abs(actual.score - expected.score) <= POSE_TOLERANCE:
        yield f"score and ambiguous are {actual.score, actual.ambiguous}, not {expected.score, expected.ambiguous}"
    if actual.reasons != expected.reasons:
        yield f"the reasons are {actual.reasons:#x}, not {expected.reasons:#x}"
    quality, expected_quality = (
        (pose.visible_fraction, pose.position_stddev_mm, pose.rotation_stddev_deg) for pose in (actual, expected)
    )
    if quality != expected_quality and not np.allclose(
        np.array(quality), np.array(expected_quality), rtol=POSE_TOLERANCE
    ):
        yield f"the visible fraction and standard deviations are {quality}, not {expected_quality}"
    if (actual.part, actual.resting) != (expected.part, expected.resting):
        yield f"part and stable pose are {actual.part, actual.resting}, not {expected.part, expected.resting}"
    # float32 may put a view on the other side of an aspect boundary that it nearly touches.
    aspects = model.aspects.find_nearby_aspects(
        expected_poses.compute_view_directions(model.part), ASPECT_TOLERANCE_DEG
    )[0].tolist()
    if (NO_ASPECT if actual.aspect is None else actual.aspect) not in aspects:
        yield f"the pose's aspect is {actual.aspect}, not {aspects[0]}"


def list_next_view_mismatches(actual: Floats | None, expected: Floats | None) -> Iterator[str]:
    if actual is None or expected is None:
        is_equal = actual is expected
    else:
        is_equal = np.allclose(actual, expected, atol=POSE_TOLERANCE)
    if not is_equal:
        yield f"the next view is {actual}, not {expected}"
