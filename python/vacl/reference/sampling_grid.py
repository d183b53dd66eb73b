"""Reference implementation of scene/sampling_grid.c."""

import numpy as np

from vacl.reference.part_mask import Result, compute_part_mask
from vacl_codegen.arrays import Bools, Frame

MAX_GRID_SIDE = 128


def build_sampling_grid(frame: Frame, part: Result, point_count: int) -> tuple[range, range]:
    """Returns the sampled rows and columns."""
    width, height = part["right"] - part["left"], part["bottom"] - part["top"]
    pixels_per_point = max(part["pixels"], width * height // 8) * 4 // point_count
    min_step = dv = max(width, height) // (MAX_GRID_SIDE // 2) + 1
    while (2 * dv + 1) ** 2 < pixels_per_point:
        dv += 1
    du = max((pixels_per_point + 2 * dv) // (4 * dv), min_step)
    rows, columns = range(part["top"], part["bottom"] + 1, dv), range(part["left"], part["right"] + 1, du)
    mask = compute_part_mask(frame, part)
    while True:
        previous = rows, columns
        rows = _extend_range(mask[:, np.array(columns)], rows)
        columns = _extend_range(mask[np.array(rows)].T, columns)
        if (rows, columns) == previous:
            return rows, columns


def _extend_range(lines: Bools, span: range) -> range:
    while len(span) < MAX_GRID_SIDE and span[0] >= span.step and lines[span[0]].any():
        span = range(span[0] - span.step, span.stop, span.step)
    while len(span) < MAX_GRID_SIDE and span[-1] + span.step < len(lines) and lines[span[-1]].any():
        span = range(span[0], span.stop + span.step, span.step)
    return span
