"""Reference implementation of pose/results.c."""

from types import SimpleNamespace

from vacl.reference.part_mask import Result
from vacl.reference.pose.algebra import (
    Array,
    F,
    dot3,
    inverse_sqrt,
    multiply_matrices,
    orthonormalize_rotation,
    rotate_vector,
)
from vacl.reference.pose.context import Context, Hypothesis, Transform
from vacl.reference.pose.point_cloud import back_project
from vacl.reference.pose.scene import find_nearest_stable_pose
from vacl.reference.pose.symmetry import find_nearest_equivalent
from vacl_codegen.ir.abi import PoseEstimate

Anchor = tuple[float, float, float]  # column, row and depth


def _compute_stddev(variance: Array) -> Array:
    return variance * inverse_sqrt(variance + F(1e-30))


def convert_hypothesis(context: Context, hypothesis: Hypothesis) -> PoseEstimate:
    """The aspect is left to the aspect map, which is the C's reference for it."""
    model, thresholds = context.model, context.model.thresholds
    transform = find_nearest_equivalent(
        model.symmetries, model.free_axes, hypothesis.transform, model.reference_rotation
    )
    rotation, max_cost_squared = multiply_matrices(transform.rotation.T, model.model_axes), thresholds.max_cost**2
    position_variance = thresholds.position_variance_scale * hypothesis.position_variance
    rotation_variance = thresholds.rotation_variance_scale * hypothesis.rotation_variance
    return PoseEstimate(
        aspect=None,
        R=rotation,
        t=context.compute_model_center(transform) * model.voxel_mm - rotate_vector(rotation, model.model_center_mm),
        score=float(max_cost_squared / (max_cost_squared + hypothesis.cost * hypothesis.cost)),
        ambiguous=hypothesis.reasons != 0,
        resting=find_nearest_stable_pose(context, hypothesis.transform),
        part=model.part,
        reasons=hypothesis.reasons,
        visible_fraction=float(hypothesis.visible_fraction),
        position_stddev_mm=float(
            model.voxel_mm * _compute_stddev(position_variance + thresholds.position_variance_floor)
        ),
        rotation_stddev_deg=float(
            F(57.29578) * _compute_stddev(rotation_variance + thresholds.rotation_variance_floor)
        ),
    )


def add_pose(poses: list[PoseEstimate], pose: PoseEstimate, capacity: int) -> list[PoseEstimate]:
    return sorted([*poses, pose], key=lambda other: (other.ambiguous, -other.score))[:capacity]


def find_anchor(roi: Result) -> Anchor:
    return (roi["left"] + roi["right"]) / 2, (roi["top"] + roi["bottom"]) / 2, roi["depth"]


def convert_pose(model: SimpleNamespace, origin: Array, pose: PoseEstimate) -> Transform | None:
    """Relative to `origin`; None if that is far away. The pose's R must be a rotation."""
    rotation = rotate_vector(F(pose.R), model.model_axes)
    offset = origin - (rotate_vector(F(pose.R), model.model_center_mm) + F(pose.t)) / model.voxel_mm
    if not dot3(offset, offset) < 9 * model.radius_squared:
        return None
    return Transform(orthonormalize_rotation(rotation), rotate_vector(rotation, offset))


def is_anchor_explained(models: list[SimpleNamespace], anchor: Anchor, poses: list[PoseEstimate]) -> bool:
    return any(
        (transform := convert_pose(model := models[pose.part], back_project(model, *anchor), pose))
        and (abs(transform.translation - model.box_center) < 127 * model.packed_scale + 2).all()
        for pose in poses
    )
