"""Reference implementation of pose/source_scan.c."""

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from vacl.reference.part_mask import Result
from vacl.reference.pose.algebra import (
    Array,
    F,
    convert_quaternion,
    cross3,
    dot3,
    multiply_matrices,
    normalize_vector,
    rotate_vector,
)
from vacl.reference.pose.context import Context, Hypothesis, Transform, WorkCounter
from vacl.reference.pose.hypothesis_set import list_pseudo_symmetries
from vacl.reference.pose.icp import run_icp_iteration
from vacl.reference.pose.point_cloud import MAX_POINTS, Cloud, back_project
from vacl.reference.pose.projection import Projection
from vacl.reference.pose.refiner import refine_hypothesis
from vacl.reference.pose.results import add_pose, convert_hypothesis, is_anchor_explained
from vacl.reference.pose.scene import compute_plane_normal, is_above_plane, is_stable_pose
from vacl.reference.pose.verifier import verify_hypothesis
from vacl_codegen.arrays import Frame, Ints
from vacl_codegen.ir.abi import PoseEstimate
from vacl_codegen.ir.pose.reasons import Reason

YAW_COUNT, YAW_STAGGER = 20, F(0.15838444)
PRETEST_SURFELS, PRETEST_MAX_VIOLATIONS, PRETEST_MIN_MATCHES = 56, 5, 5
MATCH_ITERATIONS, MIN_MATCHES, UNMATCHED_WEIGHT, MAX_SCAN_WORK = 6, 24, F(0.1), 1_500_000


def _match_surfels(context: Context, transform: Transform, count: int, max_distance: Array) -> tuple[int, int, int]:
    """The counts of facing, matched and violating surfels. The matched pixels become the cloud."""
    projection, max_residual = Projection(context, transform), max_distance * context.model.samples_per_voxel
    context.work.count += count
    _, _, depths, columns, rows, is_inside = projection.project_points(
        projection.select_facing(context.model.surfels[:count], context.model.min_facing)
    )
    is_facing = is_above_plane(context, columns, rows, np.clip(depths + max_residual, 0, 65535).astype(int))
    residuals = F(context.frame[rows, columns]) - depths
    is_matched = is_facing & is_inside & (abs(residuals) <= max_residual)
    context.cloud.convert_pixels(columns[is_matched], rows[is_matched])
    return (
        int(is_facing.sum()),
        len(context.cloud.points),
        int(np.sum(is_facing & (~is_inside | (residuals > max_residual)))),
    )


def _is_translation_constrained(context: Context, transform: Transform, axes: Array) -> bool:
    model = context.model

    def count_matches(offset: Array) -> int:
        shifted_transform = Transform(transform.rotation, transform.translation + offset)
        return _match_surfels(context, shifted_transform, model.surfel_batch, model.scan_fine_distance)[1]

    matched, directions = count_matches(0), rotate_vector(transform.rotation, axes[:2])
    offsets = (direction * model.scan_coarse_distance * sign for direction in directions for sign in (2, -2))
    return all(5 * count_matches(offset) <= 4 * matched for offset in offsets)


def _evaluate_scanned_pose(context: Context, hypothesis: Hypothesis, axes: Array) -> bool:
    model = context.model
    for remaining in reversed(range(MATCH_ITERATIONS)):
        widening = (model.scan_coarse_distance - model.scan_fine_distance) * max(remaining - 1, 0) * 0.25
        distance, count = model.scan_fine_distance + widening, model.surfel_batch * (1 if remaining else 2)
        facing, matched, _ = _match_surfels(context, hypothesis.transform, count, distance)
        if matched < MIN_MATCHES or (2 * matched < facing if remaining else 5 * matched < 3 * facing):
            return False
        if remaining:
            run_icp_iteration(context, hypothesis.transform, MAX_POINTS, distance)
    icp = refine_hypothesis(context, hypothesis)
    if not is_stable_pose(context, transform := hypothesis.transform):
        return False
    verify_hypothesis(context, hypothesis, icp)
    hypothesis.cost += UNMATCHED_WEIGHT * (facing - matched) / facing
    hypothesis.reasons |= Reason.OCCLUSION.value * (20 * matched < 17 * facing)
    hypothesis.reasons |= Reason.SYMMETRY.value * (list_pseudo_symmetries(context, transform, is_approximate=True) != 0)
    return bool(hypothesis.cost <= model.thresholds.max_clutter_cost) and _is_translation_constrained(
        context, transform, axes
    )


def _scan_cell(context: Context, is_odd: int) -> PoseEstimate | None:
    model = context.model
    up, camera_height = compute_plane_normal(model, context.roi)
    y = normalize_vector(cross3(up, np.array([1, is_odd * YAW_STAGGER, 0], F)))
    height, axes = dot3(up, context.cloud.origin) + camera_height, np.array([cross3(y, up), y, up])
    for anchor in model.scan_anchors:
        for _ in range(YAW_COUNT if abs(height - anchor[12]) < 0.5 * model.scan_coarse_distance else 0):
            axes = multiply_matrices(convert_quaternion(F(0), F(0), YAW_STAGGER, F(1)), axes)
            hypothesis = Hypothesis(Transform(multiply_matrices(anchor[:9].reshape(3, 3), axes), anchor[9:12]))
            facing, matched, violations = _match_surfels(
                context, hypothesis.transform, PRETEST_SURFELS, model.scan_coarse_distance
            )
            is_likely = violations < PRETEST_MAX_VIOLATIONS and matched >= PRETEST_MIN_MATCHES and 2 * matched >= facing
            if is_likely and _evaluate_scanned_pose(context, hypothesis, axes):
                return convert_hypothesis(context, hypothesis)
    return None


def _list_level_cells(model: SimpleNamespace, roi: Result, cells: Ints, shape: tuple[int, ...]) -> Iterator[list[int]]:
    up, side = compute_plane_normal(model, roi)[0], 1 << roi["table"].cell_shift
    heights = {(v, u): dot3(up, back_project(model, u, v, depth)) for v, u, depth in cells.tolist()}
    rows, columns = (range(side, (size // side - 1) * side) for size in shape)
    for v, u, depth in cells.tolist():
        lines = [[(v - dv, u - du), (v, u), (v + dv, u + du)] for dv, du in ((side, 0), (0, side))]
        rises = [
            np.diff([heights[position] for position in line])
            for line in lines
            if all(position in heights for position in line)
        ]
        if not (v in rows and u in columns and any(max(min(rise), -max(rise)) > model.scan_max_rise for rise in rises)):
            yield [v, u, depth]


def run_scan_source(
    models: list[SimpleNamespace],
    frame: Frame,
    roi: Result,
    cells: Ints,
    work: WorkCounter,
    poses: list[PoseEstimate],
    capacity: int,
) -> list[PoseEstimate]:
    """`cells` are the row, column and depth of the center of each cell that is above the table."""
    shift = roi["table"].cell_shift
    for model in (candidate for candidate in models if candidate.thresholds.max_clutter_cost > 0):
        for v, u, depth in _list_level_cells(model, roi, cells, frame.shape):
            if (
                len(poses) < capacity
                and work.count < MAX_SCAN_WORK
                and not is_anchor_explained(models, (u, v, depth), poses)
            ):
                context = Context(
                    model, Cloud(model, frame, roi, back_project(model, u, v, depth)), work, is_segmented=False
                )
                if pose := _scan_cell(context, (u >> shift) + (v >> shift) & 1):
                    poses = add_pose(poses, pose, capacity)
    return poses
