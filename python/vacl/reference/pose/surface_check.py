"""Reference implementation of pose/surface_check.c."""

from dataclasses import dataclass

import numpy as np

from vacl.reference.pose.algebra import normalize_vector
from vacl.reference.pose.context import Context
from vacl.reference.pose.projection import ProjectedPoints, Projection, measure_cosine, read_depth
from vacl.reference.pose.sdf import interpolate_sdf, is_self_occluded
from vacl_codegen.arrays import Ints

MAX_OCCLUSION_TESTS, PATCH_CLEARANCE = 24, 16
NEIGHBORS = (1, 0), (-1, 0), (0, 1), (0, -1)
PATCH = tuple((du, dv) for du in (-1, 0, 1) for dv in (-1, 0, 1))


@dataclass
class SurfaceEvidence:
    expected: int = 0
    occluded: int = 0
    clipped: int = 0
    violations: int = 0
    missing: int = 0
    has_patch: bool = False


def _read_depths(
    context: Context, point: ProjectedPoints, offsets: tuple[tuple[int, int], ...], step: int
) -> list[int]:
    return [read_depth(context.frame, point.column + du * step, point.row + dv * step) for du, dv in offsets]


def _is_patch_absent(
    context: Context, projection: Projection, surfel: Ints, point: ProjectedPoints, max_depth: int
) -> bool:
    model, missing_step = context.model, int(context.model.thresholds.missing_patch_step)
    if int(surfel[6]) * (facing := int(projection.measure_facing(surfel[3:6]))) < model.min_projected_inset:
        return False
    depths = _read_depths(context, point, PATCH, model.patch_step)
    if any(0 < depth <= max_depth for depth in depths):
        return False
    if sum(map(bool, depths)) >= (9 if facing < model.min_facing else 5):
        return True
    ray = normalize_vector((position := projection.unpack_position(surfel)) - projection.camera)
    return (
        missing_step > 0
        and measure_cosine(surfel[3:6], ray) >= model.measurable_cosine
        and not any(0 < depth <= max_depth for depth in _read_depths(context, point, PATCH, missing_step))
        and not is_self_occluded(model, position, ray, PATCH_CLEARANCE)
    )


def check_surfels(context: Context, projection: Projection, first: int, count: int, evidence: SurfaceEvidence) -> None:
    model, tolerance = context.model, context.model.depth_tolerance
    context.work.count += count
    surfels = projection.select_facing(model.surfels[first : first + count], model.min_facing // 2)
    is_counted = (projection.measure_facing(surfels[:, 3:6]) >= model.min_facing) & (first == 0)
    points = projection.project_points(surfels)
    depths, max_depths = (
        context.frame[points.row, points.column],
        (points.depth * points.is_inside).astype(int) + tolerance,
    )
    has_surface = (depths > 0) & (depths <= max_depths)
    evidence.expected += int(is_counted.sum())
    evidence.clipped += int(np.sum(is_counted & ~points.is_inside))
    for index in np.flatnonzero(
        points.is_inside & has_surface & (depths < max_depths - 3 * tolerance) & is_counted
    ).tolist():
        position = projection.unproject_pixel(points.column[index], points.row[index], depths[index])
        is_occluded = bool(interpolate_sdf(model, position) > model.fine_inlier_threshold)
        evidence.occluded += is_occluded
        evidence.expected -= not is_occluded
    for index in np.flatnonzero(points.is_inside & ~has_surface).tolist():
        point, depth, max_depth = points.select_point(index), int(depths[index]), int(max_depths[index])
        evidence.has_patch = evidence.has_patch or _is_patch_absent(
            context, projection, surfels[index], point, max_depth
        )
        neighbors = _read_depths(context, point, NEIGHBORS, model.patch_step)
        if not is_counted[index] or any(neighbor <= max_depth if neighbor else depth for neighbor in neighbors):
            continue
        position = projection.unpack_position(surfels[index])
        if evidence.violations + evidence.missing < MAX_OCCLUSION_TESTS and is_self_occluded(
            model, position, projection.ray, 0
        ):
            evidence.expected -= 1
        else:
            evidence.missing += depth == 0
            evidence.violations += depth != 0
