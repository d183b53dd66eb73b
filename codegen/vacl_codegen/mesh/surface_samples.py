"""Exact distances to a mesh, through dense samples of its surface."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import KDTree

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.geometry.symmetry import find_perpendicular

SAMPLE_COUNT = 120_000
INSET_DIRECTIONS = 8


@dataclass(frozen=True)
class SurfaceSamples:
    mesh: trimesh.Trimesh
    points: Floats  # (n, 3)
    normals: Floats  # (n, 3)
    triangles: Ints  # (n,) the triangle of each point
    tree: KDTree

    def find_nearest(self, positions: Floats) -> Ints:
        return np.asarray(self.tree.query(positions, eps=0.02)[1])

    def measure_distances(self, positions: Floats, neighbor_count: int = 3) -> Floats:
        """Signed distances of (..., 3) positions, negative inside."""
        flat = positions.reshape(-1, 3)
        if len(flat) == 0:
            return np.zeros(positions.shape[:-1])
        nearest = self.tree.query(flat, neighbor_count, eps=0.02, workers=-1)[1]
        corners = self.mesh.triangles[self.triangles[nearest.ravel()]]
        closest = trimesh.triangles.closest_point(corners, np.repeat(flat, neighbor_count, 0))
        lengths = np.nanmin(np.linalg.norm(closest.reshape(*nearest.shape, 3) - flat[:, None], axis=2), axis=1)
        # Several samples vote on the side, because a single one can be incorrect beside a sharp edge.
        side = np.sign(np.sum((flat[:, None] - self.points[nearest]) * self.normals[nearest], axis=(1, 2)))
        return np.asarray(side * lengths).reshape(positions.shape[:-1])

    def measure_insets(self, points: Floats, normals: Floats, radius: float) -> Floats:
        """For points of the surface: how far, up to `radius`, it extends along the tangent plane in every direction."""
        first = find_perpendicular(normals)
        angles = np.arange(INSET_DIRECTIONS)[:, None, None] * 2 * np.pi / INSET_DIRECTIONS
        ring = points + radius * (np.cos(angles) * first + np.sin(angles) * np.cross(normals, first))
        nearest = self.find_nearest(ring)
        offsets = ring - self.points[nearest]
        is_outside = np.vecdot(offsets, self.normals[nearest]) > -0.05 * radius
        return np.asarray(radius - np.minimum((np.linalg.norm(offsets, axis=2) * is_outside).max(axis=0), radius))


def sample_surface(mesh: trimesh.Trimesh) -> SurfaceSamples:
    points, triangles = trimesh.sample.sample_surface(mesh, SAMPLE_COUNT, seed=0)[:2]
    tree = KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
    return SurfaceSamples(mesh, np.asarray(points), np.asarray(mesh.face_normals[triangles]), triangles, tree)


def sample_farthest_points(points: Floats, count: int, weights: Floats | float = 1.0, min_spacing: float = 0) -> Ints:
    """Indices of at most `count` points. Each has the greatest weighted distance from those before it, so any prefix
    is evenly distributed, and thin protrusions are selected early."""
    selected, distances = list[int](), np.full(len(points), 1e12)
    while len(selected) < min(count, len(points)):
        index = int(np.argmax(np.where(distances > min_spacing**2, distances * weights, -1)))
        if distances[index] <= min_spacing**2:
            break
        selected.append(index)
        offsets = points - points[index]
        distances = np.minimum(distances, np.vecdot(offsets, offsets))
    return np.array(selected, int)
