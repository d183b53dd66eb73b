"""A part's rotational symmetries, and the views that are equivalent under them."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Floats

# Any direction that lies on no likely axis or mirror plane.
GENERIC_DIRECTION = np.array([0.3137, 0.5279, 0.7893])


def build_axis_rotations(axis: Floats, angles: Floats) -> Floats:
    """(n, 3, 3) rotations about a unit axis."""
    cross = np.cross(np.eye(3), axis)
    angle = np.reshape(angles, (-1, 1, 1))
    return np.asarray(np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross))


def find_perpendicular(directions: Floats) -> Floats:
    """A unit vector perpendicular to each of (..., 3) directions."""
    perpendicular = np.cross(directions, np.eye(3)[np.argmin(np.abs(directions), axis=-1)])
    return np.asarray(perpendicular / np.linalg.norm(perpendicular, axis=-1, keepdims=True))


@dataclass(frozen=True)
class Symmetry:
    rotations: Floats  # (n, 3, 3) about the part's center, the identity first
    axes: Floats  # (0, 3); (1, 3) for a part of revolution; (3, 3) for a sphere

    def canonicalize_directions(self, directions: Floats) -> Floats:
        """The canonical representative of each of (n, 3) view directions under the symmetry."""
        if len(self.axes) == 3:
            return np.broadcast_to(self.axes[0], directions.shape)
        if len(self.axes) == 1:
            height = np.clip(directions @ self.axes[0], -1, 1)[:, None]
            height = np.abs(height) if len(self.rotations) > 1 else height
            return np.asarray(height * self.axes[0] + np.sqrt(1 - height**2) * find_perpendicular(self.axes[0]))
        rotation_indices = np.argmax(directions @ (GENERIC_DIRECTION @ self.rotations).T, axis=1)
        return np.asarray(np.einsum("nij,nj->ni", self.rotations[rotation_indices], directions))

    def list_axial_rotations(self, count: int) -> Floats:
        """`count` evenly spaced rotations about the axis of revolution, or only the identity if there is none."""
        if len(self.axes) == 0:
            return np.eye(3)[None]
        return build_axis_rotations(self.axes[0], np.arange(count) * 2 * np.pi / count)

    def list_discretized_rotations(self, angle_count: int) -> Floats:
        """(n, 3, 3), the identity first. A continuous symmetry is sampled at `angle_count` angles."""
        return np.asarray((self.list_axial_rotations(angle_count)[:, None] @ self.rotations).reshape(-1, 3, 3))

    @property
    def order(self) -> float:
        """The number of equivalent views, counting each continuous axis as 1000."""
        return len(self.rotations) * 1000.0 ** len(self.axes)

    def align_with_axes(self, offset: Floats) -> Floats:
        """The offset from the center of symmetry, nearest to `offset`, that is invariant under every rotation."""
        if len(self.axes) == 3:
            return np.zeros(3)
        return np.asarray(self.list_axial_rotations(4).mean(axis=0) @ self.rotations.mean(axis=0) @ offset)

    def describe(self) -> str:
        if len(self.axes) == 3:
            return "spherical"
        if len(self.axes) == 1:
            return "continuous about one axis" + (", and end for end" if len(self.rotations) > 1 else "")
        return f"{len(self.rotations)}-fold" if len(self.rotations) > 1 else "none"


NO_SYMMETRY = Symmetry(np.eye(3)[None], np.zeros((0, 3)))
