"""The stable poses of a part on a table."""

from dataclasses import dataclass

import numpy as np
import trimesh
from manifold3d import Manifold

from vacl_codegen.arrays import Floats
from vacl_codegen.config.scene import StablePose
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.rotation_groups import list_distinct_axes, list_group_axes
from vacl_codegen.geometry.symmetry import build_axis_rotations

# The strips of a round side are each a stable pose; those within this angle are merged.
MERGE_ANGLE_DEG = 7.0
MIN_PROBABILITY = 0.002
MAX_STABLE_POSES = 100
# A side rolls if, at this fraction of the angles, the center's height is within this fraction of the radius.
MIN_ROLL_FRACTION, ROLL_TOLERANCE = 0.7, 0.012
ROLL_ANGLES = np.arange(61) * np.pi * (3 - np.sqrt(5))  # golden-angle steps, which alias with no polygon


@dataclass
class _StablePose:
    up: Floats
    roll_axis: Floats | None
    probability: float

    def measure_angle(self, up_vectors: Floats, can_roll: bool) -> float:
        """The angle to the nearest of `up_vectors`, in radians. A flat on a round side is not part of that side."""
        if can_roll != (self.roll_axis is not None):
            return np.inf
        if self.roll_axis is None:
            return float(np.arccos(np.clip((up_vectors @ self.up).max(), -1, 1)))
        polar_angles = np.arccos(np.clip(np.vstack([self.up, up_vectors]) @ self.roll_axis, -1, 1))
        return float(np.abs(polar_angles[1:] - polar_angles[0]).min())


def find_stable_poses(part: Part) -> tuple[StablePose, ...]:
    """Most probable first. Equivalent poses are merged, as are those of each side that the part rolls on."""
    vertices = (part.surface.vertices - part.center) / part.diameter
    # Slivers in a hull get no probability from trimesh, and a center of mass outside it makes trimesh hang.
    shell = Manifold.hull_points(vertices).simplify(2e-4).to_mesh()
    hull = trimesh.Trimesh(shell.vert_properties[:, :3], shell.tri_verts)
    center_of_mass = trimesh.Trimesh(vertices, part.surface.triangles, process=False).center_mass
    is_inside = (np.sum((hull.triangles_center - center_of_mass) * hull.face_normals, axis=1) > 1e-6).all()
    transforms, probabilities = hull.compute_stable_poses(center_mass=center_of_mass if is_inside else hull.center_mass)

    axes = _list_roll_axes(part, hull)
    symmetries, hull_vertices = part.symmetry.list_discretized_rotations(120), np.asarray(hull.vertices)
    poses: list[_StablePose] = []
    for up, probability in zip(transforms[:, 2, :3], np.nan_to_num(probabilities), strict=True):
        roll_axis = next((axis for axis in axes if _can_roll(hull_vertices, up, axis)), None)
        equivalent_up_vectors = symmetries @ up
        angles = [
            0.0 if len(part.symmetry.axes) == 3 else pose.measure_angle(equivalent_up_vectors, roll_axis is not None)
            for pose in poses
        ]
        if min(angles, default=np.inf) < np.radians(MERGE_ANGLE_DEG):
            poses[np.argmin(angles)].probability += probability
        else:
            poses.append(_StablePose(up, roll_axis, probability))
    poses.sort(key=lambda pose: -pose.probability)
    return tuple(
        StablePose(
            _round_vector(pose.up),
            round(float(-(vertices @ pose.up).min() * part.diameter), 4),
            round(float(pose.probability), 4),
            None if pose.roll_axis is None else _round_vector(pose.roll_axis),
        )
        for pose in poses[:MAX_STABLE_POSES]
        if pose.probability >= MIN_PROBABILITY
    )


def _round_vector(vector: Floats) -> tuple[float, float, float]:
    x, y, z = (vector.round(6) + 0.0).tolist()
    return x, y, z


def _list_roll_axes(part: Part, hull: trimesh.Trimesh) -> Floats:
    """(n, 3) candidates. The hull can be round where the part is not, as that of a spoked wheel is."""
    if len(part.symmetry.axes):
        return np.zeros((0, 3))
    if len(part.approximate_symmetry.axes):
        return part.approximate_symmetry.axes[:1]
    principal_axes = np.linalg.eigh(hull.moment_inertia)[1].T
    return list_distinct_axes(np.vstack([list_group_axes(part.approximate_symmetry.rotations)[:3], principal_axes]))


def _can_roll(vertices: Floats, up: Floats, axis: Floats) -> bool:
    """Whether the center, which is the origin, keeps its height over the table as `up` rotates about `axis`."""
    if abs(up @ axis) > np.cos(np.radians(MERGE_ANGLE_DEG)):
        return False
    tolerance = ROLL_TOLERANCE * np.linalg.norm(np.cross(vertices, axis), axis=1).max()
    heights = -(vertices @ (build_axis_rotations(axis, ROLL_ANGLES) @ up).T).min(axis=0)
    return bool(np.mean(np.abs(heights - heights[0]) <= tolerance) >= MIN_ROLL_FRACTION)
