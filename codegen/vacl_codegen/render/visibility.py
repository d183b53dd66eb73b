"""Noise-free views of a part from all directions, for the stages that analyze its shape."""

from collections.abc import Callable

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import build_view_poses, generate_uniform_directions
from vacl_codegen.render.coverage import measure_face_coverage
from vacl_codegen.render.instances import Instance
from vacl_codegen.render.optics import get_optics
from vacl_codegen.render.renderer import Channel, render_frames
from vacl_codegen.workers import map_concurrently

FRAME_SIDE = 80


def build_framing_sensor(part: Part, distance: float, max_slope_deg: float) -> Sensor:
    """A camera whose frame the part just fills."""
    focal_length = (FRAME_SIDE / 2 - 1) / np.tan(np.arcsin(min(part.radius / distance, 0.85)))
    center = (FRAME_SIDE - 1) / 2
    return Sensor(
        FRAME_SIDE, FRAME_SIDE, focal_length, focal_length, center, center, 2 * distance / 65535, 0.0, max_slope_deg
    )


def _select_all_pixels(pixel_counts: Ints) -> Ints:
    return np.arange(pixel_counts.sum())


def list_visible_points(
    part: Part, directions: Floats, max_slope_deg: float, select_pixels: Callable[[Ints], Ints] = _select_all_pixels
) -> tuple[Ints, Floats]:
    """The view indices and CAD points of some pixels. `select_pixels` maps valid pixel counts to flat indices."""
    distance = 5 * part.diameter
    sensor = build_framing_sensor(part, distance, max_slope_deg)
    poses = build_view_poses(part, directions, np.array([0, 0, distance]))
    frames = render_frames([Instance(part.surface, poses)], sensor, channels=Channel.DEPTH).depths
    pixel_indices = np.flatnonzero(frames)[select_pixels(np.count_nonzero(frames, axis=(1, 2)))]
    view_indices, v, u = np.unravel_index(pixel_indices, frames.shape)
    rays = np.column_stack([(u - sensor.cx) / sensor.fx, (v - sensor.cy) / sensor.fy, np.ones(len(view_indices))])
    points = rays * (frames[view_indices, v, u] * sensor.depth_unit_mm)[:, None]
    return view_indices, np.einsum(
        "nij,ni->nj", poses.rotations[view_indices], points - poses.translations[view_indices]
    )


def sample_visible_points(part: Part, count: int) -> Floats:
    """(count, 3) surface points, sampled in proportion to their projected area."""
    rng = np.random.default_rng(0)
    return list_visible_points(
        part, generate_uniform_directions(128), 80.0, lambda pixel_counts: rng.choice(pixel_counts.sum(), count)
    )[1]


def measure_visible_face_areas(part: Part, directions: Floats, distance: float, max_slope_deg: float) -> Floats:
    """(directions, faces, 2): the mm2 of each face that a sensor detects, as projected and on the face itself."""
    sensor = build_framing_sensor(part, distance, max_slope_deg)
    slope_cosine = max(np.cos(np.radians(max_slope_deg)), 1e-3)

    def measure_chunk(chunk: Floats) -> Floats:
        poses = build_view_poses(part, chunk, np.array([0, 0, distance]))
        return measure_face_coverage(Instance(part.surface, poses, part.face_indices), get_optics(sensor), slope_cosine)

    pixel_counts = np.concatenate(map_concurrently(measure_chunk, np.array_split(directions, 16)))
    return np.asarray(pixel_counts * np.float32((distance / sensor.fx) ** 2))
