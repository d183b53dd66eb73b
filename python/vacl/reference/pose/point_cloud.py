"""Reference implementation of pose/point_cloud.c."""

from dataclasses import dataclass
from itertools import starmap
from types import SimpleNamespace

import numpy as np

from vacl.reference.lens import look_up_lens
from vacl.reference.part_mask import Result, compute_part_mask
from vacl.reference.pose.algebra import Array, F, dot3, normalize_vector
from vacl.reference.sampling_grid import build_sampling_grid
from vacl_codegen.arrays import Bools, Frame, Ints

CLOUD_POINTS, MAX_POINTS = 120, 256


def undistort_position(model: SimpleNamespace, u: Array, v: Array) -> tuple[Array, Array]:
    constants, x, y = model.constants, F(u) - model.center_u, F(v) - model.center_v
    if constants.lens is None:
        return x, y
    column, row = (
        np.clip(np.asarray(coordinate, int), 0, side - 1)
        for coordinate, side in ((u, constants.width), (v, constants.height))
    )
    index, gain = map(F, look_up_lens(constants, constants.lens, column, row))
    offsets, gain = np.array(constants.lens.offsets, F) / 2**24, gain / 2**28
    return x * gain + index * offsets[0], y * gain + index * offsets[1]


def back_project(model: SimpleNamespace, u: Array, v: Array, sample: Array) -> Array:
    depth, (x, y) = F(sample) * model.voxels_per_sample, undistort_position(model, u, v)
    return np.stack([x * model.per_focal_u * depth, y * model.per_focal_v * depth, depth], axis=-1)


def _measure_run(mask_line: Bools, step: int) -> int:
    """The part's run length along `mask_line`, if it ends within `step` pixels and inside the frame; otherwise 0."""
    return 0 if len(mask_line) <= step or mask_line[step] else int(np.argmin(mask_line[1:]))


@dataclass
class Cloud:
    model: SimpleNamespace
    frame: Frame
    part: Result
    origin: Array

    def __post_init__(self) -> None:
        self.ray = normalize_vector(self.origin)

    def convert_pixels(self, us: Ints, vs: Ints) -> None:
        positions = back_project(self.model, us, vs, self.frame[vs, us]) - self.origin
        self.points: Ints = (positions[dot3(positions, positions) < 65000] * 128).astype(int)[:MAX_POINTS]

    def sample_first_cloud(self) -> None:
        self.mask, requested = compute_part_mask(self.frame, self.part), CLOUD_POINTS
        self.grid = build_sampling_grid(self.frame, self.part, requested)
        if (is_within_capacity := self.sample_cloud(0)) and len(self.points) >= CLOUD_POINTS // 2:
            return
        requested = requested * CLOUD_POINTS // max(len(self.points), 8) if is_within_capacity else requested * 2 // 3
        while True:
            self.grid, requested = build_sampling_grid(self.frame, self.part, requested), requested * 2 // 3
            if self.sample_cloud(0) or requested <= 1:
                return

    def _is_supported(self, u: int, v: int) -> bool:
        (height, width), neighbors = self.frame.shape, ((u + 1, v), (u - 1, v), (u, v + 1), (u, v - 1))
        depths = [int(self.frame[b, a]) for a, b in neighbors if 0 <= a < width and 0 <= b < height]
        return sum(abs(depth - int(self.frame[v, u])) <= self.model.support for depth in depths) >= 2

    def _move_to_boundary(self, u: int, v: int) -> tuple[int, int]:
        dv, du, row, column = self.grid[0].step, self.grid[1].step, self.mask[v], self.mask[:, u]
        offset_u = _measure_run(row[u:], du) - _measure_run(row[u::-1], du)
        offset_v = 0 if offset_u else _measure_run(column[v:], dv) - _measure_run(column[v::-1], dv)
        if self._is_supported(u + offset_u, v + offset_v):
            return u + offset_u, v + offset_v
        return u + offset_u - int(np.sign(offset_u)), v + offset_v - int(np.sign(offset_v))

    def sample_cloud(self, phase: int) -> bool:
        (rows, columns), (height, width) = self.grid, self.frame.shape
        dv, du = rows.step, columns.step
        pixels = [
            (u, v)
            for v in range(rows[0] + (phase & 1) * (dv // 2), min(rows[-1] + dv, height), dv)
            for u in range(columns[0] + (phase in (1, 2)) * (du // 2), min(columns[-1] + du, width), du)
            if self.mask[v, u]
        ]
        supported = [
            pixel for pixel in starmap(self._move_to_boundary, pixels[:MAX_POINTS]) if self._is_supported(*pixel)
        ]
        self.convert_pixels(*np.array(supported, int).reshape(-1, 2).T)
        return len(pixels) < MAX_POINTS
