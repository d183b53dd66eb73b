"""The sparse grid of pixels that the firmware samples to detect the table plane."""

import numpy as np

from vacl_codegen.arrays import Ints
from vacl_codegen.config.sensor import Sensor

GRID_SIDE = 12


def compute_plane_grid(sensor: Sensor) -> tuple[int, int, int, int]:
    """The first column and row, and the pitch of each, in the frame of a pinhole."""
    first_pixel, extents = np.zeros(2, int), np.array([sensor.width, sensor.height])
    if sensor.lens:
        first_pixel, last_pixel = np.rint(
            sensor.inner_ray_bounds.T * (sensor.fx, sensor.fy) + (sensor.cx, sensor.cy)
        ).astype(int)
        extents = last_pixel - first_pixel + 1
    pitches = np.maximum(extents // GRID_SIDE, 1)
    left, top = (first_pixel + np.maximum(extents - 1 - pitches * (GRID_SIDE - 1), 0) // 2).tolist()
    return left, top, int(pitches[0]), int(pitches[1])


def list_grid_pixels(sensor: Sensor) -> Ints:
    """(GRID_SIDE ** 2, 2): the columns and rows of the plane grid. Some are out of bounds in a tiny frame."""
    left, top, du, dv = compute_plane_grid(sensor)
    pixels = np.indices((GRID_SIDE, GRID_SIDE)).reshape(2, -1).T[:, ::-1] * (du, dv) + (left, top)
    rays = np.pad((pixels - (sensor.cx, sensor.cy)) / (sensor.fx, sensor.fy), ((0, 0), (0, 1)), constant_values=1)
    return np.asarray(np.maximum(np.rint(sensor.project_points(rays)), 0), int)
