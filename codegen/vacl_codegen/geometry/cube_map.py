"""A cube map that divides the sphere of view directions into equiangular bins."""

import numpy as np

from vacl_codegen.arrays import Floats, Ints

# Compiled directories index their aspect map by these bins, about 2.5 degrees wide.
SIDE = 36
BIN_COUNT = 6 * SIDE * SIDE


def find_direction_bins(directions: Floats, bins_per_side: int = SIDE) -> Ints:
    """The bin index of each of (n, 3) directions."""
    axis = np.argmax(np.abs(directions), axis=1)
    major, first_minor, second_minor = np.take_along_axis(directions, (axis[:, None] + np.arange(3)) % 3, axis=1).T
    angles = np.arctan(np.array([first_minor, second_minor]) / np.abs(major))
    row, column = np.minimum(((angles * 2 / np.pi + 0.5) * bins_per_side).astype(int), bins_per_side - 1)
    return np.asarray(((2 * axis + (major < 0)) * bins_per_side + row) * bins_per_side + column)


def _compute_offset_directions(row_step: int, column_step: int, bins_per_side: int = SIDE) -> Floats:
    cube_face, row, column = np.indices((6, bins_per_side, bins_per_side)).reshape(3, -1)
    tangents = np.tan(((np.array([row + row_step, column + column_step]) + 0.5) / bins_per_side - 0.5) * np.pi / 2)
    local = np.column_stack([1 - 2 * (cube_face % 2), *tangents])
    directions = np.take_along_axis(local, (np.arange(3) - cube_face[:, None] // 2) % 3, axis=1)
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))


def compute_bin_directions(bins_per_side: int = SIDE) -> Floats:
    return _compute_offset_directions(0, 0, bins_per_side)


def list_bin_neighbors() -> Ints:
    """(bins, 4): the indices of each bin's neighbors."""
    return np.column_stack(
        [find_direction_bins(_compute_offset_directions(*step)) for step in ((0, 1), (1, 0), (0, -1), (-1, 0))]
    )


def compute_bin_area_fractions() -> Floats:
    """Each bin's fraction of the sphere's area."""
    areas = np.cross(
        _compute_offset_directions(0, 1) - _compute_offset_directions(0, -1),
        _compute_offset_directions(1, 0) - _compute_offset_directions(-1, 0),
    )
    return np.asarray(np.linalg.norm(areas, axis=1) / np.linalg.norm(areas, axis=1).sum())
