"""Reference implementation of scene/part_mask.c."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from vacl.reference.lens import evaluate_plane
from vacl_codegen.arrays import Bools, Frame, Ints
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.status import Status

Result = dict[str, Any]


class Segmentation(NamedTuple):
    segments: list[Result]  # each segment as an ROI, largest first
    rejection_status: Status = Status.EMPTY  # why other segments were rejected
    table: Result | None = None
    foreground_cells: Any = ()  # the row, column and depth of each cell above the plane


class FrameRejectedError(Exception):
    def __init__(self, status: Status) -> None:
        self.status = status


def compute_part_mask(frame: Frame, part: Result) -> Bools:
    mask = np.asarray((frame >= part["min_depth"]) & (frame <= part["max_depth"]))
    if table := part.get("table"):
        cell = 1 << table.cell_shift
        cells = (part["cells"][:, None] >> np.arange(32) & 1).astype(bool).repeat(cell, axis=0).repeat(cell, axis=1)
        cells = np.pad(cells, ((part["top"], frame.shape[0]), (part["left"], frame.shape[1])))
        mask &= cells[: frame.shape[0], : frame.shape[1]] & compute_above_table_mask(
            frame, part["plane"].astype(np.int32), part["constants"]
        )
    return mask


def is_above_table(constants: Constants, plane: Iterable[int], u: Any, v: Any, depths: Any) -> Bools:
    assert constants.on_table
    inverse_depths = evaluate_plane(constants, plane, u, v)
    return np.asarray(
        (np.asarray(depths, int) + constants.on_table.plane_clearance) * inverse_depths
        < 256 * constants.on_table.inverse_depth_scale
    )


def compute_above_table_mask(
    depths: Frame | Ints, plane: Iterable[int], constants: Constants, first: int = 0, step: int = 1
) -> Bools:
    """`depths` holds every `step`th row and column, starting at index `first`."""
    v, u = np.ix_(*(first + step * np.arange(side) for side in depths.shape))
    return is_above_table(constants, plane, u, v, depths)
