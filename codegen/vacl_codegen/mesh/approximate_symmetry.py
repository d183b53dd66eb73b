"""Finds the rotations that map a part onto itself if its small features are ignored."""

import numpy as np
import trimesh
from scipy.spatial import KDTree

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.rotation_groups import (
    GENERIC_ANGLES,
    MAX_ORDER,
    build_cyclic_group,
    build_flip,
    extend_group,
    list_distinct_axes,
)
from vacl_codegen.geometry.symmetry import NO_SYMMETRY, Symmetry, build_axis_rotations, find_perpendicular

SURFACE_POINT_COUNT = 60_000
VISIBLE_POINT_COUNT = 10_000
# A rotation is accepted if at most MAX_OUTLIER_FRACTION of the visible points leave the surface by over TOLERANCE.
TOLERANCE = 0.025  # in diameters
MAX_OUTLIER_FRACTION = 0.075
PRETEST_OUTLIER_FRACTION = 0.03 + 1.5 * MAX_OUTLIER_FRACTION
MAX_FULL_TEST_COUNT = 18
MAX_PERIODIC_ERROR_RATIO = 0.7


class _SampledSurface:
    def __init__(self, mesh: trimesh.Trimesh, visible_points: Floats, diameter: float) -> None:
        points, triangles = trimesh.sample.sample_surface(mesh, SURFACE_POINT_COUNT, seed=0)[:2]
        self.points = points - mesh.centroid
        self.visible_points = visible_points - mesh.centroid
        self.normals = mesh.face_normals[triangles]
        self.tree = KDTree(self.points)
        self.tolerance = TOLERANCE * diameter
        self.max_distance = self.tolerance + 1.5 * np.sqrt(mesh.area / SURFACE_POINT_COUNT)

    def measure_errors(self, rotations: Floats, point_count: int) -> Floats:
        """(rotations, points): how far off the surface each rotation moves each point, up to `max_distance`."""
        rotated_points = self.visible_points[:point_count] @ rotations.transpose(0, 2, 1)
        distance, nearest = self.tree.query(rotated_points, distance_upper_bound=self.max_distance)
        nearest = np.minimum(nearest, SURFACE_POINT_COUNT - 1)
        height = np.abs(np.sum((rotated_points - self.points[nearest]) * self.normals[nearest], axis=2))
        return np.where(np.isinf(distance), self.max_distance, height)

    def measure_outliers(self, rotations: Floats, point_count: int) -> Floats:
        """For each rotation, the fraction of `point_count` points that it moves off the surface."""
        return np.asarray(np.mean(self.measure_errors(rotations, point_count) > self.tolerance, axis=1))

    def is_periodic(self, axis: Floats, order: int) -> bool:
        """Whether whole steps have a much lower error than half steps. A nearly round part passes many orders."""
        angles = np.arange(1, min(order, 8) + 1) * np.pi / order
        errors = self.measure_errors(build_axis_rotations(axis, angles), 300).mean(axis=1)
        return bool(errors[1::2].max() < MAX_PERIODIC_ERROR_RATIO * errors[::2].max())

    def is_invariant(self, rotations: Floats) -> bool:
        """Whether all are approximate symmetries. Most candidates fail on the first few points."""
        if any(self.measure_outliers(rotation[None], 100)[0] > PRETEST_OUTLIER_FRACTION for rotation in rotations):
            return False
        if len(rotations) > MAX_FULL_TEST_COUNT:
            descending_order = np.argsort(-self.measure_outliers(rotations, 300), kind="stable")
            rotations = rotations[descending_order[:MAX_FULL_TEST_COUNT]]
        return all(
            self.measure_outliers(rotation[None], VISIBLE_POINT_COUNT)[0] <= MAX_OUTLIER_FRACTION
            for rotation in rotations
        )

    def find_order(self, axis: Floats) -> int:
        """The axis's order of symmetry: 1 for none, 0 for continuous."""
        if self.is_invariant(build_axis_rotations(axis, GENERIC_ANGLES)):
            return 0
        # Every multiple of an order's step must pass, so one lookup table by whole degrees excludes most orders.
        fractions = self.measure_outliers(build_axis_rotations(axis, np.radians(np.arange(181))), 40)
        is_excluded = fractions > 2 * PRETEST_OUTLIER_FRACTION
        for order in range(MAX_ORDER, 1, -1):
            degrees = np.arange(order // 2, 0, -1) * 360 / order
            if is_excluded[np.rint(degrees).astype(int)].any() or (order > 2 and not self.is_periodic(axis, order)):
                continue
            if self.is_invariant(build_axis_rotations(axis, np.radians(degrees))):
                return order
        return 1

    def find_best_flip(self, axis: Floats, order: int) -> Floats:
        """The best 180-degree rotation perpendicular to `axis`. Equal principal moments do not determine its axis."""
        angles = np.linspace(0, 2 * np.pi / order, max(360 // order, 12), endpoint=False)
        flips = build_axis_rotations(axis, angles) @ build_flip(axis, find_perpendicular(axis))
        candidates = flips[np.argsort(self.measure_outliers(flips, 200), kind="stable")[:12]]
        rotated_points = self.visible_points[:2000] @ candidates.transpose(0, 2, 1)
        return np.asarray(candidates[np.argmin(np.mean(self.tree.query(rotated_points)[0] ** 2, axis=1))])


def find_approximate_symmetry(mesh: trimesh.Trimesh, visible_points: Floats, diameter: float) -> Symmetry:
    """An exact group, approximately aligned, about the centroid. `visible_points` is (VISIBLE_POINT_COUNT, 3)."""
    surface = _SampledSurface(mesh, visible_points, diameter)
    orders = [(axis, order) for axis in _list_candidate_axes(mesh) if (order := surface.find_order(axis)) != 1]
    if not orders:
        return NO_SYMMETRY
    (axis, order), *others = sorted(orders, key=lambda pair: -(pair[1] or np.inf))
    if others and others[0][1] == 0:
        return Symmetry(NO_SYMMETRY.rotations, np.eye(3))
    if order == 0:
        group = np.array([np.eye(3), build_flip(axis, find_perpendicular(axis))])
        return Symmetry(group if surface.is_invariant(group[1:]) else group[:1], axis[None])

    group = build_cyclic_group(axis, order)
    generators = [build_cyclic_group(other, other_order)[1] for other, other_order in others]
    if order > 5:  # only a dihedral group has such an axis and another
        flips = [build_flip(axis, other) for other, _ in others if abs(other @ axis) < np.sin(np.radians(2))]
        for flip in [*flips, surface.find_best_flip(axis, order)]:
            if surface.is_invariant(group @ flip):
                return Symmetry(np.vstack([group, group @ flip]), NO_SYMMETRY.axes)
        return Symmetry(group, NO_SYMMETRY.axes)
    for generator in [*generators, surface.find_best_flip(axis, order)]:
        extended_group = extend_group(group, generator)
        if (
            extended_group is not None
            and len(extended_group) > len(group)
            and surface.is_invariant(extended_group[len(group) :])
        ):
            group = extended_group
    return Symmetry(group, NO_SYMMETRY.axes)


def _list_candidate_axes(mesh: trimesh.Trimesh) -> Floats:
    """Principal axes, and for parts whose moments are equal, the hull's largest faces and farthest corners."""
    corners = mesh.triangles - mesh.centroid
    points = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
    principal = np.linalg.eigh(np.einsum("t,tki,tkj->ij", mesh.area_faces, points, points))[1].T
    hull = mesh.convex_hull
    normals, indices = np.unique(hull.face_normals.round(4) + 0.0, axis=0, return_inverse=True)
    largest = normals[np.argsort(-np.bincount(indices.ravel(), hull.area_faces), kind="stable")[:8]]
    offsets = hull.vertices - mesh.centroid
    farthest = offsets[np.argsort(-np.linalg.norm(offsets, axis=1), kind="stable")[:6]]
    return list_distinct_axes(np.vstack([largest, principal, farthest]))
