"""Decodes the region map and the region bit sets in a find workspace."""

from typing import Any

import numpy as np

from vacl_codegen.arrays import Bools, Ints
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.geons.grid import Grid

REGION_CODE_MASK = 0x3F  # the bits of a map entry that hold its region's index plus 1


def read_region_map(work: Records, grid: Grid) -> Ints:
    """The region index at each pixel of the frame, or -1."""
    (rows, columns), step = grid.sensor.raw_shape, grid.step
    codes = (work["map"][0] & REGION_CODE_MASK).reshape(rows // step, columns // step).astype(np.int8)
    regions = np.where(codes <= work["region_count"][0], codes - 1, -1).astype(np.int8)
    if step == 1:
        return regions
    upsampled = np.full((rows, columns), -1, np.int8)
    upsampled[: rows - rows % step, : columns - columns % step] = regions.repeat(step, axis=0).repeat(step, axis=1)
    return upsampled


def build_region_mask(region_map: Ints, bit_set: int | np.integer[Any]) -> Bools:
    """Comparing bytes is much faster than a table lookup, which widens every index."""
    mask = np.zeros(region_map.shape, bool)
    for region in list_region_indices(bit_set):
        mask |= region_map == region
    return mask


def list_region_indices(bit_set: int | np.integer[Any]) -> list[int]:
    return [index for index in range(int(bit_set).bit_length()) if int(bit_set) >> index & 1]
