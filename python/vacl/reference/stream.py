"""Reference implementation of stream/part.c and of the sampling grid in stream/moments.c."""

import math

import numpy as np

from vacl.reference.part_mask import FrameRejectedError, Result, compute_part_mask
from vacl_codegen.arrays import Frame
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.decoding import Scan
from vacl_codegen.ir.status import Status


def _compute_window_radius(constants: Constants, depth: int) -> int:
    return min(constants.max_extent_times_depth // depth, constants.width + constants.height)


def scan_for_part(frame: Frame, constants: Constants, scan: Scan) -> Result:
    in_range = compute_part_mask(frame, {"min_depth": constants.min_depth, "max_depth": constants.max_depth})
    scanned = in_range[:: scan.rows]
    is_supported = scanned[:, :-1] & scanned[:, 1:] if scan.columns >= 4 else scanned
    row, u = np.nonzero(is_supported)
    on_grid = u % scan.columns == np.array([0, 2, 1, 3])[row % 4] * scan.columns // 4
    u, v = u[on_grid], row[on_grid] * scan.rows
    if len(u) < 3:
        raise FrameRejectedError(Status.EMPTY)
    max_diameter_px = constants.max_extent_times_depth // (int(frame[v, u].sum()) // len(u))
    if max(np.ptp(u), np.ptp(v)) > max_diameter_px:
        raise FrameRejectedError(Status.CLUTTERED)
    if (scanned[:, [0, -1]].sum() + in_range[[0, -1], :: scan.rows].sum()) * scan.rows > max_diameter_px // 12 + 1:
        raise FrameRejectedError(Status.CLIPPED)

    top, first = int(v[0]), u[v == v[0]]
    column, depth = int(first.sum()) // len(first), int(frame[top, first].sum()) // len(first)
    radius_px = _compute_window_radius(constants, depth)
    return {
        "left": max(column - radius_px, 0),
        "right": min(column + radius_px, constants.width - 1),
        "top": top,
        "bottom": min(top + radius_px, constants.height - 1),
        "depth": depth,
        "min_depth": max(depth - constants.max_depth_extent, constants.min_depth),
        "max_depth": min(depth + constants.max_depth_extent, constants.max_depth),
        "pixels": len(u) * scan.rows * scan.columns,
    }


def build_window_grid(constants: Constants, part: Result, point_count: int) -> tuple[range, range]:
    """Returns the sampled rows and columns."""
    radius_px, side = _compute_window_radius(constants, part["depth"]), math.isqrt(point_count)
    rows = range(part["top"], part["bottom"] + 1, radius_px // (3 * side) + 1)
    return rows, range(part["left"], part["right"] + 1, radius_px // (2 * side - 1) + 1)
