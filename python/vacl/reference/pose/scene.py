"""Reference implementation of pose/free_scene.c and pose/table_scene.c."""

from types import SimpleNamespace

import numpy as np

from vacl.reference.part_mask import Result, is_above_table
from vacl.reference.pose.algebra import (
    Array,
    F,
    convert_quaternion,
    cross3,
    dot3,
    find_direction_bin,
    inverse_sqrt,
    multiply_matrices,
    rotate_vector,
)
from vacl.reference.pose.context import Context, Transform


def is_above_plane(context: Context, u: Array, v: Array, depth: Array) -> Array:
    if (constants := context.roi.get("constants")) is None:
        return True
    plane = context.roi["plane"].astype(np.int32)
    return is_above_table(
        constants, plane, np.clip(u, 0, constants.width - 1), np.clip(v, 0, constants.height - 1), depth
    )


def compute_plane_normal(model: SimpleNamespace, roi: Result) -> tuple[Array, Array]:
    """The table's normal, and the camera's height over the table."""
    level, x, y = roi["plane"].astype(np.int32).astype(F)
    normal = np.array([x * model.focal_u, y * model.focal_v, level + x * model.center_u + y * model.center_v])
    scale = inverse_sqrt(dot3(normal, normal) + 1)
    return normal * -scale, scale * (F(roi["table"].inverse_depth_scale) * 256 * model.voxels_per_sample)


def _find_nearest_up(context: Context, transform: Transform) -> tuple[Array, Array]:
    model = context.model
    up = rotate_vector(transform.rotation, compute_plane_normal(model, context.roi)[0])
    return up, F(model.nearest_ups[find_direction_bin(up, model.cube_edges, 9)]) * (F(1) / 127)


def is_near_stable_pose(context: Context, transform: Transform, min_cosine: Array) -> bool:
    return "table" not in context.roi or bool(dot3(*_find_nearest_up(context, transform)) >= min_cosine)


def _measure_height_offset(context: Context, transform: Transform) -> tuple[int, bool, Array]:
    """The nearest stable pose, whether the tilt is within its tolerance, and the height over it."""
    model = context.model
    up, camera_height = compute_plane_normal(model, context.roi)
    entry = model.stable_pose_of_bin[find_direction_bin(rotate_vector(transform.rotation, up), model.cube_edges, 18)]
    is_near, index = divmod(int(entry), 128)
    height_offset = dot3(up, context.compute_model_center(transform)) + camera_height - model.stable_heights[index]
    return index, bool(is_near), height_offset if is_near else F(0)


def find_nearest_stable_pose(context: Context, transform: Transform) -> int | None:
    return _measure_height_offset(context, transform)[0] if "table" in context.roi else None


def is_stable_pose(context: Context, transform: Transform) -> bool:
    if "table" not in context.roi:
        return True
    _, is_near, height_offset = _measure_height_offset(context, transform)
    return bool(is_near and abs(height_offset) < context.model.height_tolerance)


def snap_to_stable_pose(
    context: Context, transform: Transform, min_cosine: Array, require_contact: bool
) -> Transform | None:
    if "table" not in context.roi:
        return transform
    up, nearest = _find_nearest_up(context, transform)
    if not (cosine := dot3(up, nearest)) >= min_cosine:
        return None
    x, y, z = cross3(up, nearest)
    rotation = multiply_matrices(convert_quaternion(x, y, z, 1 + cosine), transform.rotation)
    height_offset = _measure_height_offset(context, Transform(rotation, transform.translation))[2]
    if require_contact and not abs(height_offset) < context.model.height_tolerance:
        return None
    return Transform(rotation, transform.translation + height_offset * nearest)
