"""Compares a surface with its own rotations, to within its tessellation error."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Bools, Floats, Ints
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.mesh.tessellation import estimate_chord_errors
from vacl_codegen.mesh.triangle_tree import TriangleTree

# Lengths are in diameters.
MIN_TOLERANCE, MAX_TOLERANCE = 0.0015, 0.012  # the minimum covers rounded coordinates
MIN_FEATURE_AREA = 0.003**2
MIN_ALTITUDE = 0.001  # rounded coordinates give a thinner triangle any normal
MIN_NORMAL_COSINE = float(np.cos(np.radians(30)))
AREA_SAMPLE_COUNT = 4000
FULL_PASS_COUNT = 6
ICP_SCALES = (0.02, 0.02, 0.01, 0.01, 0.005, 0.005, 0.002, 0.002, 0.001, 0.0005, 0.0005, 0.0005)
MIN_CORRECTION = 1e-4  # a smaller one is sampling noise, and would tilt an axis that is exact


class SurfaceMatcher:
    """Holds samples of a surface: AREA_SAMPLE_COUNT uniform ones, then the centroid of every triangle.

    A designed feature has separate triangles, so it is sampled however small it is.
    """

    def __init__(self, mesh: trimesh.Trimesh, diameter: float, is_closed: bool) -> None:
        self.mesh, self.diameter = mesh, diameter
        corners, areas = np.asarray(mesh.triangles), mesh.area_faces
        longest_edges = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
        normals = mesh.face_normals * (2 * areas > MIN_ALTITUDE * diameter * longest_edges)[:, None]
        # The winding of an open surface is arbitrary, so both sides of it match.
        sides = (1,) if is_closed else (1, -1)
        self.tree = TriangleTree(np.vstack([corners] * len(sides)), np.vstack([side * normals for side in sides]))
        self.tolerances = np.minimum(
            np.hypot(estimate_chord_errors(mesh), MIN_TOLERANCE * diameter), MAX_TOLERANCE * diameter
        )
        points, triangles = trimesh.sample.sample_surface(mesh, AREA_SAMPLE_COUNT, seed=0)[:2]
        shuffled = np.random.default_rng(0).permutation(len(corners))
        self.triangles = np.concatenate([triangles, shuffled])
        self.points = np.vstack([points, mesh.triangles_center[shuffled]])
        self.normals = normals[self.triangles]
        self.areas = areas[self.triangles] / np.bincount(self.triangles)[self.triangles]

    def match_samples(
        self, samples: Ints, rotations: Floats, center: Floats, max_distance: float, early_exit_distance: float = 0.0
    ) -> tuple[Ints, Floats, Floats]:
        """Rotates the samples by one (3, 3) rotation, or by one each, and finds the surface with the same normal.

        Returns the closest triangle, or -1; the distance to it; and the signed distance to its plane.
        """
        points = np.matvec(rotations, self.points[samples] - center) + center
        normals = np.matvec(rotations, self.normals[samples])
        closest, distances = self.tree.find_closest(
            points, normals, MIN_NORMAL_COSINE, max_distance, early_exit_distance
        )
        triangles = np.where(closest < 0, -1, closest % len(self.tolerances))
        heights = np.vecdot(points - self.mesh.triangles_center[triangles], self.mesh.face_normals[triangles])
        return triangles, distances, heights

    def find_outliers(self, samples: Ints, rotation: Floats, center: Floats) -> Bools:
        """Which samples `rotation` moves off the surface. A plane's boundary has the error of the curve beside it."""
        limits = 1.5 * self.tolerances.max(), self.tolerances.min()
        triangles, _, heights = self.match_samples(samples, rotation, center, *limits)
        tolerances = np.maximum(self.tolerances[triangles], self.tolerances[self.triangles[samples]])
        return np.asarray((triangles < 0) | (np.abs(heights) > tolerances))

    def find_features(self, rotations: Floats, center: Floats) -> Ints:
        """The samples that most of the (n, 3, 3) rotations move off the surface."""
        samples = np.arange(len(self.points))
        votes = np.sum([self.find_outliers(samples, rotation, center) for rotation in rotations], axis=0)
        return np.flatnonzero(2 * votes > len(rotations))

    def is_invariant(self, rotations: Floats, center: Floats, features: Ints) -> bool:
        """Whether all (n, 3, 3) rotations are true symmetries. `features` are the samples to test first.

        At least half of a group's elements break a feature if any does, so many rotations partition the samples.
        """
        stride = -(-len(rotations) // FULL_PASS_COUNT)
        return all(
            self.areas[samples][self.find_outliers(samples, rotation, center)].sum()
            <= MIN_FEATURE_AREA * self.diameter**2
            for is_first_pass in (True, False)
            for index, rotation in enumerate(rotations)
            for samples in [features[:200] if is_first_pass else np.arange(index % stride, len(self.points), stride)]
        )

    def refine_symmetry(self, symmetry: Symmetry, center: Floats) -> tuple[Symmetry, Floats]:
        """Moves the group rigidly to where it maps most of the surface onto itself, by robust point-to-plane ICP."""
        elements = (
            Rotation.random(64, rng=0).as_matrix()
            if len(symmetry.axes) == 3
            else symmetry.list_discretized_rotations(31)[1:]
        )
        if len(elements) == 0:
            return symmetry, center
        samples = np.arange(AREA_SAMPLE_COUNT)
        elements = elements[samples % len(elements)]
        frame, refined_center = np.eye(3), center
        for scale in np.array(ICP_SCALES) * self.diameter:
            rotations = frame @ elements @ frame.T
            max_distance = 3 * scale + self.tolerances.max()
            triangles, _, heights = self.match_samples(samples, rotations, refined_center, max_distance)
            normals, offsets = self.mesh.face_normals[triangles], self.points[samples] - refined_center
            source_normals = np.vecmat(normals, rotations)
            torques = np.cross(np.matvec(rotations, offsets), normals) - np.cross(offsets, source_normals)
            jacobian = np.column_stack([torques / self.diameter, normals - source_normals])
            # The square roots of Geman-McClure weights.
            weights = (triangles >= 0) / (1 + (heights / np.maximum(scale, self.tolerances[triangles] / 2)) ** 2)
            step = np.linalg.lstsq(jacobian * weights[:, None], -heights * weights, rcond=1e-3)[0]
            frame = Rotation.from_rotvec(step[:3] / self.diameter).as_matrix() @ frame
            refined_center = refined_center + step[3:]
        if np.linalg.norm(refined_center - center) > MIN_CORRECTION * self.diameter:
            center = refined_center
        if len(symmetry.axes) < 3 and Rotation.from_matrix(frame).magnitude() > 2 * MIN_CORRECTION:
            rotations = np.vstack([np.eye(3)[None], frame @ symmetry.rotations[1:] @ frame.T])
            symmetry = Symmetry(rotations, symmetry.axes @ frame.T)
        return symmetry, center
