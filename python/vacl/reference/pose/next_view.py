"""Reference implementation of pose/next_view.c, and of what pose/table_scene.c adds to it."""

from types import SimpleNamespace

import numpy as np

from vacl.reference.part_mask import Result
from vacl.reference.pose.algebra import (
    Array,
    F,
    dot3,
    find_direction_bin,
    inverse_sqrt,
    normalize_vector,
    orthonormalize_rotation,
    rotate_vector,
)
from vacl.reference.pose.context import Transform
from vacl.reference.pose.scene import compute_plane_normal
from vacl.reference.pose.symmetry import find_nearest_equivalent
from vacl_codegen.ir.abi import PoseEstimate

VIEW_SIDE, PITCH = 6, 6


def _compute_bin_direction(model: SimpleNamespace, cell: int) -> Array:
    face, row, column = np.unravel_index(cell, (6, VIEW_SIDE, VIEW_SIDE))
    centers = model.cube_edges[PITCH // 2 - 1 :: PITCH]
    return normalize_vector(np.roll(np.array([1 - 2 * (face % 2), centers[row], centers[column]], F), face // 2))


def _clamp_view_tilt(model: SimpleNamespace, up: Array, view: Array) -> Array:
    if (height := dot3(view, up)) >= model.min_view_cosine:
        return view
    square = 1 - model.min_view_cosine * model.min_view_cosine
    return normalize_vector(view - height * up) * (square * inverse_sqrt(square)) + model.min_view_cosine * up


def find_next_view(model: SimpleNamespace, table: Result | None, pose: PoseEstimate) -> Array | None:
    """pose.R must be a rotation matrix."""
    if not pose.ambiguous or (table and pose.resting is None):
        return None
    transform = Transform(orthonormalize_rotation(rotate_vector(F(pose.R), model.model_axes)), np.zeros(3, F))
    stable_pose_index, up = pose.resting or 0, compute_plane_normal(model, table)[0] if table else None
    rotation = (
        find_nearest_equivalent(
            model.symmetries, model.free_axes, transform, np.outer(model.stable_ups[stable_pose_index], up)
        ).rotation
        if up is not None
        else transform.rotation
    )
    view_direction = -(rotate_vector(F(pose.R), model.model_center_mm) + F(pose.t))
    if (
        target := int(
            model.next_views[
                stable_pose_index,
                find_direction_bin(rotate_vector(rotation, view_direction), model.cube_edges, VIEW_SIDE),
            ]
        )
    ) == 0:
        return None
    view = rotate_vector(rotation.T, _compute_bin_direction(model, target - 1))
    return view if up is None else _clamp_view_tilt(model, up, view)
