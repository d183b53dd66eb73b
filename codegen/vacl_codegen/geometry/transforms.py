"""Rigid transforms from the CAD frame to the camera, and directions on the sphere."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.symmetry import find_perpendicular


@dataclass(frozen=True)
class Poses:
    rotations: Floats  # (n, 3, 3); p_cam = rotation @ p_cad + translation
    translations: Floats  # (n, 3)

    def __len__(self) -> int:
        return len(self.translations)

    def __getitem__(self, indices: slice | np.ndarray) -> Poses:
        return Poses(self.rotations[indices], self.translations[indices])

    @property
    def camera_positions(self) -> Floats:
        """(n, 3): the camera's position in the CAD frame."""
        return np.ascontiguousarray(-np.einsum("nij,ni->nj", self.rotations, self.translations))

    def compute_centers(self, part: Part) -> Floats:
        """(n, 3): the part's center in the camera frame."""
        return np.asarray(self.rotations @ part.center + self.translations)

    def compute_view_directions(self, part: Part) -> Floats:
        """(n, 3): unit vectors in the CAD frame, from the part's center toward the camera."""
        return normalize_vectors(self.camera_positions - part.center)


def normalize_vectors(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def build_bases(z_axes: Floats, rolls: Floats) -> Floats:
    """(n, 3, 3) right-handed frames, as rows, whose third axes are `z_axes`."""
    x_axes = find_perpendicular(z_axes)
    x_axes = np.cos(rolls)[:, None] * x_axes + np.sin(rolls)[:, None] * np.cross(z_axes, x_axes)
    return np.stack([x_axes, np.cross(z_axes, x_axes), z_axes], axis=1)


def build_view_poses(part: Part, directions: Floats, centers: Floats, rolls: Floats | None = None) -> Poses:
    """Poses that put the part's center at `centers` in the camera frame, seen from `directions`."""
    zero_rolls = np.zeros(len(directions))
    centers = np.broadcast_to(centers, directions.shape)
    rotations = build_bases(normalize_vectors(centers), zero_rolls).transpose(0, 2, 1) @ build_bases(
        -directions, zero_rolls if rolls is None else rolls
    )
    return Poses(np.ascontiguousarray(rotations), np.ascontiguousarray(centers - rotations @ part.center))


def generate_uniform_directions(count: int) -> Floats:
    """(count, 3) unit vectors on a Fibonacci spiral."""
    index = np.arange(count) + 0.5
    height, angle = 1 - 2 * index / count, index * np.pi * (3 - 5**0.5)
    ring_radius = np.sqrt(1 - height**2)
    return np.column_stack([ring_radius * np.cos(angle), ring_radius * np.sin(angle), height])


def sample_cone_directions(axis: Floats, half_angle_deg: float, count: int, rng: np.random.Generator) -> Floats:
    height, axes = rng.uniform(np.cos(np.radians(half_angle_deg)), 1, (count, 1)), np.broadcast_to(axis, (count, 3))
    return np.asarray(
        height * axes + np.sqrt(1 - height**2) * build_bases(axes, rng.uniform(0, 2 * np.pi, count))[:, 0]
    )
