"""The objects that the renderer draws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Ints
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.render.rasterizer import Geometry


@dataclass(frozen=True)
class Instance:
    """A surface, and its pose in each frame. The poses' matrices may also scale and mirror it."""

    surface: Surface
    poses: Poses
    face_indices: Ints | None = None  # of each triangle; by default each triangle is a separate face

    def list_face_indices(self) -> Ints:
        return np.arange(len(self.surface.triangles)) if self.face_indices is None else self.face_indices

    @property
    def can_cull(self) -> bool:
        """Whether triangles that face away from the camera are always occluded. Mirroring reverses their winding."""
        return self.surface.closed and bool(np.all(np.linalg.det(self.poses.rotations) > 0))


def pack_geometry(instances: Sequence[Instance]) -> Geometry:
    """The arrays have fixed types and C order, so that numba compiles the rasterizer once."""
    pose_counts = sorted({len(instance.poses) for instance in instances})
    if len(pose_counts) != 1:
        raise ValueError(f"expected one or more instances with equal pose counts, but the counts are {pose_counts}")
    surfaces = [instance.surface for instance in instances]
    starts = np.cumsum([0, *(len(surface.vertices) for surface in surfaces)])
    triangles = [surface.triangles + int(start) for surface, start in zip(surfaces, starts[:-1], strict=True)]
    return Geometry(
        np.ascontiguousarray(np.concatenate([surface.vertices for surface in surfaces]), np.float64),
        np.ascontiguousarray(np.concatenate(triangles), np.int32),
        np.repeat([instance.can_cull for instance in instances], list(map(len, triangles))),
        starts,
        np.ascontiguousarray(np.stack([instance.poses.rotations for instance in instances], 1), np.float64),
        np.ascontiguousarray(np.stack([instance.poses.translations for instance in instances], 1), np.float64),
    )
