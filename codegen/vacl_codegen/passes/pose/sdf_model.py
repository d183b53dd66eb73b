"""The part as the firmware holds it: a signed distance field (SDF) in a frame of its own."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import trimesh
from scipy.ndimage import map_coordinates

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.symmetry import Symmetry, find_perpendicular
from vacl_codegen.mesh.surface_samples import SurfaceSamples, sample_farthest_points, sample_surface
from vacl_codegen.render.visibility import sample_visible_points

GRID_BYTES = 46_000
GRID_MARGIN = 1.5  # voxels beyond the part
STEPS_PER_VOXEL = 16
# Finer voxels would shorten the range of a byte to under a tenth of the diameter.
# This also keeps a node within 42 of the middle one, so the Jacobian is within 2,688 and its sums fit 32 bits.
FINEST_VOXEL = 1 / 80
VISIBLE_POINTS = 12_000
SURFEL_BATCH = 256


@dataclass(frozen=True)
class SdfModel:
    """Model coordinates are axes @ (p_cad - the part's center) / voxel_mm."""

    axes: Floats  # (3, 3)
    voxel_mm: float
    box_center: Floats  # (3,)
    half_sides: Floats  # (3,)
    distances: Ints  # (x, y, z) int8, with the box's center at the grid's
    samples: SurfaceSamples = field(compare=False)  # determined by the part and the fields above
    visible: Ints  # indices of samples, each as likely as it is to fill a pixel

    def list_rotations(self, symmetry: Symmetry, spin_count: int) -> Floats:
        """(k, 3, 3) in model coordinates, the identity first. A full revolution takes `spin_count` steps."""
        rotations = self.axes @ symmetry.list_discretized_rotations(spin_count) @ self.axes.T
        rotations[0] = np.eye(3)
        return np.asarray(rotations)

    @cached_property
    def _distances_in_voxels(self) -> Floats:
        return np.asarray(self.distances / STEPS_PER_VOXEL)

    def interpolate_sdf(self, positions: Floats) -> Floats:
        """Of (..., 3) positions, in voxels."""
        nodes = np.moveaxis(positions - self.box_center + (np.array(self.distances.shape) - 1) / 2, -1, 0)
        return np.asarray(map_coordinates(self._distances_in_voxels, nodes, order=1, mode="nearest"))

    @cached_property
    def surfel_indices(self) -> Ints:
        """Indices of SURFEL_BATCH visible samples. Any prefix is spread evenly."""
        return np.resize(
            self.visible[sample_farthest_points(self.samples.points[self.visible], SURFEL_BATCH)], SURFEL_BATCH
        )

    def pack_positions(self, positions: Floats) -> Ints:
        return np.clip(np.rint((positions - self.box_center) / self.half_sides * 127), -127, 127).astype(np.int8)


def find_model_axes(part: Part) -> Floats:
    """The axes of an oriented bounding box. An axis of revolution, true or approximate, is the third."""
    for symmetry in (part.symmetry, part.approximate_symmetry):
        if len(symmetry.axes):
            axis = symmetry.axes[0]
            return np.array([find_perpendicular(axis), np.cross(axis, find_perpendicular(axis)), axis])
    mesh = trimesh.Trimesh(part.surface.vertices - part.center, part.surface.triangles, process=False)
    rotation = trimesh.bounds.oriented_bounds(mesh, angle_digits=1)[0][:3, :3]
    return np.asarray(rotation * np.sign(np.linalg.det(rotation)))


def build_sdf_model(part: Part, axes: Floats, grid_bytes: int = GRID_BYTES) -> SdfModel:
    vertices, voxel = (part.surface.vertices - part.center) @ axes.T, part.diameter * FINEST_VOXEL
    while np.prod(shape := np.ceil(np.ptp(vertices, axis=0) / voxel + 2 * GRID_MARGIN).astype(int) + 1) > grid_bytes:
        voxel *= 1.01
    mesh = trimesh.Trimesh(vertices / voxel, part.surface.triangles, process=False)
    samples, center = sample_surface(mesh), mesh.bounds.mean(axis=0)
    nodes = np.moveaxis(np.indices(shape), 0, -1) - (shape - 1) / 2 + center
    distances = np.clip(np.rint(samples.measure_distances(nodes, 6) * STEPS_PER_VOXEL), -127, 127).astype(np.int8)
    visible = samples.find_nearest((sample_visible_points(part, VISIBLE_POINTS) - part.center) @ axes.T / voxel)
    return SdfModel(axes, float(voxel), center, np.maximum(mesh.extents / 2, 0.5), distances, samples, visible)
