"""Reference implementation of scene/segmentation.c."""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vacl.reference.part_mask import Result, Segmentation, compute_above_table_mask
from vacl.reference.scene.plane_fit import Plane, find_plane
from vacl_codegen.arrays import Frame, Ints
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.table_constants import TableConstants
from vacl_codegen.ir.status import Status

BACKGROUND, MISSING_DEPTH, UNVISITED, OTHER, FIRST_SEGMENT = range(5)
MAX_SEGMENTS, MAX_SPAN, QUEUE_CAPACITY = 16, 29, 256


def _flood_fill(labels: Ints, depths: Ints, start: tuple[int, int], label: int, step: int) -> Ints:
    """Returns the row and column of each filled cell, with shape (cells, 2)."""

    def get_label(j: int, i: int) -> int:
        return int(labels[j, i]) if 0 <= j < labels.shape[0] and 0 <= i < labels.shape[1] else BACKGROUND

    cells, labels[start] = [start], label
    for head, (j, i) in enumerate(cells):
        for dj, di in product((-1, 0, 1), repeat=2):
            distance = 2 if get_label(j + dj, i + di) == MISSING_DEPTH else 1
            cell = j + distance * dj, i + distance * di
            if (
                get_label(*cell) == UNVISITED
                and abs(depths[cell] - depths[j, i]) <= distance * step
                and len(cells) - head < QUEUE_CAPACITY
            ):
                labels[cell] = label
                cells.append(cell)
    return np.array(cells)


def _read_cell_depths(frame: Frame, plane: Plane, constants: Constants, table: TableConstants) -> Ints:
    cell = 1 << table.cell_shift
    foreground = frame * (
        compute_above_table_mask(frame, plane, constants)
        & (frame >= constants.min_depth)
        & (frame <= constants.max_depth)
    )
    rows, columns = (np.arange(side // cell) * cell for side in frame.shape)
    depths = frame[np.ix_(rows + cell // 2, columns + cell // 2)].astype(int)
    for dv, du in list(product((0, cell - 1), repeat=2))[: table.cell_corners]:
        depths = np.where(depths == 0, foreground[np.ix_(rows + dv, columns + du)], depths)
    return np.asarray(depths)


def _get_rejection_status(
    cells: Ints, depths: Ints, segment_count: int, constants: Constants, table: TableConstants
) -> Status | None:
    max_diameter = constants.max_extent_times_depth // int(depths[*cells.T].mean()) >> table.cell_shift
    conditions = {
        Status.EMPTY: len(cells) < table.min_segment_cells,
        Status.CLUTTERED: np.ptp(cells, axis=0).max() > min(max_diameter, MAX_SPAN),
        Status.CLIPPED: ((cells == 0) | (cells + 1 == depths.shape)).any(axis=1).sum() > 2,
        Status.CROWDED: segment_count == MAX_SEGMENTS,
    }
    return next((status for status, applies in conditions.items() if applies), None)


def segment_table_frame(frame: Frame, constants: Constants, table: TableConstants) -> Segmentation:
    plane, cell = find_plane(frame, table), 1 << table.cell_shift
    depths = _read_cell_depths(frame, plane, constants, table)
    labels = np.where(depths >= constants.min_depth, UNVISITED, MISSING_DEPTH)
    labels[~compute_above_table_mask(depths, plane, constants, cell // 2, cell) | (depths > constants.max_depth)] = (
        BACKGROUND
    )
    segments, status = list[Ints](), Status.EMPTY
    rows, columns = np.indices(labels.shape)
    for phase in range(table.seed_step):
        seeds = (labels == UNVISITED) & ((columns - 2 * rows) % table.seed_step == phase)
        for j, i in [] if segments else np.argwhere(seeds).tolist():
            if labels[j, i] == UNVISITED:
                cells = _flood_fill(labels, depths, (j, i), FIRST_SEGMENT + len(segments), table.max_cell_depth_step)
                if (rejection := _get_rejection_status(cells, depths, len(segments), constants, table)) is None:
                    segments.append(cells)
                else:
                    status, labels[*cells.T] = max(status, rejection), UNVISITED if rejection == Status.EMPTY else OTHER

    plane_fields: Result = {"plane": np.array(plane) % 2**32, "table": table, "constants": constants}

    def build_roi(cells: Ints) -> Result:
        (top, left), (bottom, right) = np.maximum(cells.min(axis=0) - 1, 0).tolist(), (cells.max(axis=0) + 2).tolist()
        window = np.pad(labels[top:bottom, left:right], (0, 32))[:32, :32]
        is_member, depth = window == labels[*cells[0]], int(depths[*cells.T].mean())
        bits = is_member | (sliding_window_view(np.pad(is_member, 1), (3, 3)).any(axis=(2, 3)) & (window < OTHER))
        roi = {"left": left * cell, "top": top * cell, "depth": depth, "pixels": len(cells) * cell**2}
        roi |= {"right": min(right * cell, constants.width) - 1, "bottom": min(bottom * cell, constants.height) - 1}
        roi |= {
            "min_depth": max(depth - constants.max_depth_extent, constants.min_depth),
            "max_depth": min(depth + constants.max_depth_extent, constants.max_depth),
        }
        return {**roi, **plane_fields, "cells": bits @ (1 << np.arange(32))}

    rois, foreground_cells = (
        [build_roi(cells) for cells in sorted(segments, key=len, reverse=True)],
        np.argwhere(labels >= OTHER),
    )
    return Segmentation(
        rois, status, plane_fields, np.column_stack([foreground_cells * cell + cell // 2, depths[*foreground_cells.T]])
    )
