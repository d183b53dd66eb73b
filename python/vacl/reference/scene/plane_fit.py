"""Reference implementation of scene/plane_fit.c and scene/fixed_plane.c."""

import numpy as np

from vacl.reference.part_mask import FrameRejectedError
from vacl_codegen.arrays import Bools, Frame
from vacl_codegen.config.plane_grid import GRID_SIDE
from vacl_codegen.ir.kernels.table_constants import TableConstants
from vacl_codegen.ir.status import Status

MIN_PLANE_INLIERS = 16

Plane = tuple[int, int, int]  # the value at the first sample or pixel, and the gradients in x and y


def _divide_saturated(value: int, divisor: int) -> int:
    """Division toward zero as in C, saturating like divide_saturated, by a divisor of either sign."""
    return min(abs(value) // abs(divisor), 2**31 - 1) * (1 if (value < 0) == (divisor < 0) else -1)


def _is_plausible_plane(constants: TableConstants, offset: int, gradient_x: int, gradient_y: int) -> bool:
    x, y = gradient_x * constants.grid_fx >> 16, gradient_y * constants.grid_fy >> 16
    z = offset + _divide_saturated(gradient_x * constants.grid_cx + gradient_y * constants.grid_cy, 256) >> 8
    return (
        0 < z < 1 << 19 and max(abs(x), abs(y)) < 8 * z and x * x + y * y <= z * z * constants.max_tilt_tangent_squared
    )


def find_plane(frame: Frame, constants: TableConstants) -> Plane:
    if constants.fixed:
        return constants.plane_offset, constants.plane_gradient_x, constants.plane_gradient_y
    grid = np.indices((GRID_SIDE, GRID_SIDE)).T * (constants.grid_du, constants.grid_dv) + (
        constants.grid_left,
        constants.grid_top,
    )
    u, v = (np.reshape(constants.grid_pixels, grid.shape) if constants.grid_pixels else grid).transpose(2, 0, 1)
    depths = np.pad(frame, (0, 1))[np.minimum(v, frame.shape[0]), np.minimum(u, frame.shape[1])]
    is_valid = (depths >= constants.min_plane_depth) & (depths <= constants.max_plane_depth)
    inverse_depths, (j, i) = (
        is_valid * (constants.inverse_depth_scale // np.maximum(depths.astype(int), 1)),
        np.indices(depths.shape),
    )
    failure = FrameRejectedError(Status.SATURATED if 2 * np.sum(depths == 65535) > depths.size else Status.NO_PLANE)

    def find_inliers(offset: int, gradient_x: int, gradient_y: int) -> Bools:
        return np.asarray(
            is_valid
            & (
                abs(offset + gradient_x * i + gradient_y * j - 256 * inverse_depths)
                <= inverse_depths * constants.plane_tolerance >> 8
            )
        )

    max_inliers, plane = 0, (0, 0, 0)
    for attempt in range(depths.size):
        row, column = divmod((attempt * 89 + 13) % depths.size, GRID_SIDE)
        di, dj = ((5, 3, 2)[attempt % 3] * (1 if index < GRID_SIDE // 2 else -1) for index in (column, row))
        first, right, below = inverse_depths[[row, row, row + dj], [column, column + di, column]].tolist()
        gradient_x, gradient_y = (
            _divide_saturated(256 * (right - first), di),
            _divide_saturated(256 * (below - first), dj),
        )
        candidate = 256 * first - gradient_x * column - gradient_y * row, gradient_x, gradient_y
        if (
            5 * max_inliers < 3 * is_valid.sum()
            and first
            and right
            and below
            and _is_plausible_plane(constants, *candidate)
        ):
            max_inliers, plane = max(
                (max_inliers, plane), (int(find_inliers(*candidate).sum()), candidate), key=lambda pair: pair[0]
            )
    for _ in range(2):
        points = np.array([i, j, inverse_depths])[:, find_inliers(*plane)]
        n, sums = points.shape[1], points.sum(axis=1)
        (ii, ij, iw), (_, jj, jw), _ = (n * points @ points.T - np.outer(sums, sums)).tolist()
        if max_inliers == 0 or n < MIN_PLANE_INLIERS or ii * jj == ij * ij:
            raise failure
        gradient_x, gradient_y = (
            _divide_saturated(256 * numerator, ii * jj - ij * ij)
            for numerator in (jj * iw - ij * jw, ii * jw - ij * iw)
        )
        plane = _divide_saturated(int(sums @ [-gradient_x, -gradient_y, 256]), n), gradient_x, gradient_y
        if not _is_plausible_plane(constants, *plane):
            raise failure
    if 5 * n <= is_valid.sum():
        raise failure
    gradient_x, gradient_y = (
        _divide_saturated(gradient_x, constants.grid_du),
        _divide_saturated(gradient_y, constants.grid_dv),
    )
    return plane[0] - gradient_x * constants.grid_left - gradient_y * constants.grid_top, gradient_x, gradient_y
