"""The constants for fitting a table plane and segmenting the objects on it. Each becomes a macro."""

import math

from msgspec import Struct, field

from vacl_codegen.config.plane_grid import compute_plane_grid, list_grid_pixels
from vacl_codegen.config.scene import MAX_TILT_DEG, Scene
from vacl_codegen.config.sensor import Sensor

# An object's minimum height along the ray: in standard deviations, plus a fraction of the depth for warp.
CLEARANCE_STDDEVS, WARP_FRACTION = 3.0, 0.0025
MAX_DIAMETER_CELLS, MAX_CELLS = 28, 15_000
STEP_FRACTION = 0.22  # of the diameter
SEED_STEP = 5  # staggered by two cells per row, so that a line of five cells holds one in nearly any direction
MAX_SMALL_COMPONENT_CELLS = 256  # the capacity of the flood fill's queue


class TableConstants(Struct, frozen=True):
    inverse_depth_scale: int = field(name="nearness")
    plane_clearance: int = field(name="clearance")
    cell_shift: int
    max_cell_depth_step: int = field(name="thing_step")
    min_segment_cells: int = field(name="fewest_cells")
    grid_left: int
    grid_top: int
    grid_du: int
    grid_dv: int
    grid_fx: int
    grid_fy: int
    grid_cx: int
    grid_cy: int
    min_plane_depth: int = field(name="nearest_table")
    max_plane_depth: int = field(name="farthest_table")
    plane_tolerance: int
    max_tilt_tangent_squared: int = field(name="steepest_table")
    fixed: bool
    plane_offset: int = field(name="plane_level")
    plane_gradient_x: int = field(name="plane_across")
    plane_gradient_y: int = field(name="plane_down")
    seed_step: int
    cell_corners: int
    grid_pixels: tuple[int, ...] = ()  # with a lens: the column and row that show each point of the grid


SEGMENT_DESCRIPTIONS = {
    "inverse_depth_scale": "divided by a depth in samples, gives its inverse depth",
    "plane_clearance": "the minimum samples by which an object is nearer than the table",
    "cell_shift": "a cell is 1 << this many pixels wide",
    "max_cell_depth_step": "the maximum samples between adjacent cells of one segment",
    "min_segment_cells": "the minimum cell count of the part",
    "seed_step": "cells between the seeds of a row",
    "cell_corners": "the corners that are read if a cell's center has missing depth",
}
SEARCH_DESCRIPTIONS = {
    "grid_left": "the first column of the grid on which the table plane is fitted",
    "grid_top": "its first row",
    "grid_du": "its columns' pitch",
    "grid_dv": "its rows' pitch",
    "grid_fx": "fx, in Q8 steps of that grid",
    "grid_fy": "fy, in Q8 steps of that grid",
    "grid_cx": "the optical center's column in that grid, Q8",
    "grid_cy": "the optical center's row in that grid, Q8",
    "min_plane_depth": "the minimum sample of the table",
    "max_plane_depth": "the maximum sample of the table",
    "plane_tolerance": "the inlier threshold, as a Q16 fraction of the depth",
    "max_tilt_tangent_squared": "the square of the tangent of the maximum tilt",
}
FIXED_DESCRIPTIONS = {
    "plane_offset": "the table's inverse depth at the first pixel, Q8",
    "plane_gradient_x": "its gradient per column",
    "plane_gradient_y": "its gradient per row",
}


def derive_table_constants(diameter: float, sensor: Sensor, scene: Scene, min_pixels: float) -> TableConstants:
    unit, (left, top, du, dv) = sensor.depth_unit_mm, compute_plane_grid(sensor)
    clearance = (
        CLEARANCE_STDDEVS * sensor.compute_noise(scene.geometric_mean_mm) + WARP_FRACTION * scene.geometric_mean_mm
    )
    diameter_px = 1.15 * diameter * sensor.max_focal / scene.near_mm
    cell = max(diameter_px / MAX_DIAMETER_CELLS, math.sqrt(sensor.width * sensor.height / MAX_CELLS), 1)
    cell_shift = math.ceil(math.log2(cell))
    max_depth = min(round(1.15 * (scene.far_mm + diameter) / unit), 65534)
    min_depth, inverse_depth_scale = max(round(0.6 * scene.near_mm / unit), max_depth // 16, 1), max_depth << 14
    x, y, z, distance = sensor.plane or (0, 0, 0, 1)
    scale = -256 * inverse_depth_scale * unit / distance
    return TableConstants(
        inverse_depth_scale=inverse_depth_scale,
        plane_clearance=math.ceil(clearance / unit - 0.5),
        cell_shift=cell_shift,
        max_cell_depth_step=math.ceil(max(STEP_FRACTION * diameter, 3 * clearance) / unit),
        min_segment_cells=min(max(int(0.3 * min_pixels / 4**cell_shift), 3), MAX_SMALL_COMPONENT_CELLS),
        grid_left=left,
        grid_top=top,
        grid_du=du,
        grid_dv=dv,
        grid_fx=round(256 * sensor.fx / du),
        grid_fy=round(256 * sensor.fy / dv),
        grid_cx=round(256 * (sensor.cx - left) / du),
        grid_cy=round(256 * (sensor.cy - top) / dv),
        min_plane_depth=min_depth,
        max_plane_depth=max_depth,
        plane_tolerance=min(math.ceil(65536 * clearance / scene.geometric_mean_mm), 4000),
        max_tilt_tangent_squared=math.ceil(math.tan(math.radians(MAX_TILT_DEG + 8)) ** 2),
        fixed=sensor.plane is not None,
        plane_offset=round(scale * (z - x * sensor.cx / sensor.fx - y * sensor.cy / sensor.fy)),
        plane_gradient_x=round(scale * x / sensor.fx),
        plane_gradient_y=round(scale * y / sensor.fy),
        seed_step=SEED_STEP,
        cell_corners=4 if cell_shift else 0,
        grid_pixels=tuple(list_grid_pixels(sensor).ravel().tolist()) if sensor.lens and not sensor.plane else (),
    )
