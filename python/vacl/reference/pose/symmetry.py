"""Reference implementation of pose/symmetry.c."""

from types import SimpleNamespace

import numpy as np

from vacl.reference.pose.algebra import Array, F, dot3, normalize_vector, rotate_vector, sum_in_order
from vacl.reference.pose.context import Transform


def find_nearest_equivalent(rotations: Array, free_axes: int, transform: Transform, target_matrix: Array) -> Transform:
    if len(rotations) == 1 and free_axes == 0:
        return transform.copy()
    relative_rotation = rotate_vector(transform.rotation, target_matrix)
    if free_axes == 3:
        return transform.rotate(relative_rotation)
    candidates = list(rotations)
    for index, flip in enumerate(candidates if free_axes else []):
        x = dot3(relative_rotation[0], flip[0]) + dot3(relative_rotation[1], flip[1]) + F(1e-12)
        cosine, sine, _ = normalize_vector(
            np.array([x, dot3(relative_rotation[1], flip[0]) - dot3(relative_rotation[0], flip[1]), 0], F)
        )
        candidates[index] = np.array([cosine * flip[0] - sine * flip[1], sine * flip[0] + cosine * flip[1], flip[2]])
    return transform.rotate(candidates[np.argmax(sum_in_order(dot3(np.array(candidates), relative_rotation).T))])


def measure_pose_distance(model: SimpleNamespace, first: Transform, second: Transform) -> Array:
    """Up to the search symmetry."""
    nearest = find_nearest_equivalent(model.search_symmetries, model.search_free_axes, first, second.rotation)
    change = nearest.rotation - second.rotation
    origin_offset = rotate_vector(nearest.rotation.T, nearest.translation) - rotate_vector(
        second.rotation.T, second.translation
    )
    return sum_in_order(model.half_sides_squared * dot3(change, change) + origin_offset * origin_offset)
