"""A camera that orbits a fixation point in a static scene."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.symmetry import build_axis_rotations, find_perpendicular
from vacl_codegen.geometry.transforms import normalize_vectors

FORWARD = np.array([0.0, 0, 1])


def measure_angle_deg(first: Floats, second: Floats) -> float:
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second)))


def _compute_shortest_rotation(start: Floats, end: Floats) -> Floats:
    axis = np.cross(start, end)
    axis = normalize_vectors(axis) if np.linalg.norm(axis) > 1e-9 else find_perpendicular(start)
    return np.asarray(build_axis_rotations(axis, np.radians([measure_angle_deg(start, end)]))[0])


@dataclass(frozen=True)
class Camera:
    """p_camera = rotation @ p_world + translation, in mm."""

    rotation: Floats
    translation: Floats

    def orbit_target(self, fixation_point: Floats, view_direction: Floats) -> Camera:
        """A camera aimed at `fixation_point` from `view_direction`, at the same depth and with minimal roll.

        Both are in this camera's frame, and `view_direction` is a unit vector from the point to the new camera.
        """
        rotation = _compute_shortest_rotation(normalize_vectors(fixation_point), FORWARD) @ _compute_shortest_rotation(
            -view_direction, normalize_vectors(fixation_point)
        )
        return Camera(
            rotation @ self.rotation, rotation @ (self.translation - fixation_point) + FORWARD * fixation_point[2]
        )
