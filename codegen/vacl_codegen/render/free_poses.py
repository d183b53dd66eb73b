"""Samples the part's poses in the `free` scene."""

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import Poses, build_view_poses, sample_cone_directions


def sample_centers(part: Part, sensor: Sensor, scene: Scene, count: int, rng: np.random.Generator) -> Floats:
    """(count, 3) centers at any depth in the scene's range, at any position that keeps the whole part in the frame."""
    depths = rng.uniform(scene.near_mm, scene.far_mm, count)
    coordinates = []
    for low, high in sensor.inner_ray_bounds:
        lower_bound = low * depths + part.radius * np.hypot(1, low)
        upper_bound = high * depths - part.radius * np.hypot(1, high)
        coordinates.append(
            (lower_bound + upper_bound) / 2 + rng.uniform(-0.5, 0.5, count) * np.maximum(upper_bound - lower_bound, 0)
        )
    return np.column_stack([*coordinates, depths])


def sample_free_poses(part: Part, sensor: Sensor, scene: Scene, count: int, rng: np.random.Generator) -> Poses:
    directions = sample_cone_directions(np.array(scene.view_axis), scene.view_angle_deg, count, rng)
    centers = sample_centers(part, sensor, scene, count, rng)
    return build_view_poses(part, directions, centers, rng.uniform(0, 2 * np.pi, count))
