"""Reference implementation of pose/scene_check.c."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vacl.reference.pose.algebra import Array, F
from vacl.reference.pose.context import Context
from vacl.reference.pose.point_cloud import undistort_position
from vacl.reference.pose.projection import Projection, is_in_range, read_depth
from vacl.reference.pose.scene import is_above_plane
from vacl.reference.pose.sdf import interpolate_sdf

MIN_PATCH_NEIGHBORS, MAX_SCAN_SAMPLES, MAX_SCAN_SIDE = 4, 300, 128


def _is_off_surface(projection: Projection, u: int, v: int, depth: int, tolerance: Array) -> bool:
    model, position = projection.model, projection.unproject_pixel(u, v, depth)
    center = interpolate_sdf(model, position)
    sign, center = -1 if center < 0 else 1, abs(center)
    if center <= model.lateral_tolerance or center > tolerance + model.lateral_tolerance:
        return bool(center > model.lateral_tolerance)
    for direction in (1, -1):
        distance, offset = center, F(0)
        while offset < tolerance and offset + distance <= tolerance + model.lateral_tolerance:
            offset = min(offset + distance, tolerance)
            distance = sign * interpolate_sdf(model, position + direction * offset * projection.ray)
            if distance <= model.lateral_tolerance:
                return False
    return True


def has_outlier_patch(context: Context, projection: Projection, u: int, v: int, tolerance: Array) -> bool:
    step, center_depth = context.model.patch_step, read_depth(context.frame, u, v)

    def is_patch_pixel(x: int, y: int) -> bool:
        depth = read_depth(context.frame, x, y)
        return (
            depth != 0
            and abs(depth - center_depth) <= context.model.support * step
            and is_above_plane(context, x, y, depth)
            and _is_off_surface(projection, x, y, depth, tolerance)
        )

    if not is_patch_pixel(u, v):
        return False
    patch = np.array([[is_patch_pixel(u + du, v + dv) for du in (-step, 0, step)] for dv in (-step, 0, step)])
    return bool(patch.sum() > MIN_PATCH_NEIGHBORS or sliding_window_view(patch, (2, 2)).all(axis=(2, 3)).any())


def _has_patch_at_any(context: Context, projection: Projection, columns: Array, rows: Array, tolerance: Array) -> bool:
    pixels = zip(columns.tolist(), rows.tolist(), strict=True)
    return any(has_outlier_patch(context, projection, u, v, tolerance) for u, v in pixels)


def has_variant_surface(context: Context, projection: Projection, tolerance: Array) -> bool:
    model = context.model
    points = projection.project_points(
        projection.select_facing(model.variant_probes[: model.variant_probe_count], model.min_facing)
    )
    is_matched = points.is_inside & (
        abs(F(context.frame[points.row, points.column]) - points.depth) <= model.depth_tolerance
    )
    return _has_patch_at_any(context, projection, points.column[is_matched], points.row[is_matched], tolerance)


def has_unexplained_surface(context: Context, projection: Projection, tolerance: Array) -> bool:
    model, cloud, (height, width) = context.model, context.cloud, context.frame.shape
    rows, columns = cloud.grid
    bottom, right = min(rows[-1] + rows.step, height), min(columns[-1] + columns.step, width)
    step = max(right - columns[0], bottom - rows[0]) // MAX_SCAN_SIDE + 1
    while step * step * MAX_SCAN_SAMPLES < len(cloud.points) * rows.step * columns.step:
        step += 1
    v, u = np.mgrid[rows[0] : bottom : step, columns[0] : right : step]
    v, u = v[cloud.mask[v, u]], u[cloud.mask[v, u]]
    axes = projection.rotation * (np.array([model.per_focal_u, model.per_focal_v, 1], F) * model.voxels_per_sample)
    x, y = undistort_position(model, u[:, None], v[:, None])
    rays = axes[:, 0] * x + (axes[:, 1] * y + axes[:, 2])
    nodes = rays * F(context.frame[v, u, None]) + (projection.camera + model.grid_origin + 0.5)
    is_inside = is_in_range(nodes, model.distances.shape).all(axis=1)
    distances = model.distances[tuple((nodes * is_inside[:, None]).astype(int).T)]
    is_suspect = ~is_inside | (np.abs(distances) > model.scan_threshold)
    return _has_patch_at_any(context, projection, u[is_suspect], v[is_suspect], tolerance)
