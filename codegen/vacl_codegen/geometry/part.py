"""A part as the compiler and the compiled directory store it: plain arrays, in mm, in the user's CAD frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.geometry.symmetry import Symmetry


@dataclass(frozen=True)
class Surface:
    vertices: Floats  # (v, 3)
    triangles: Ints  # (t, 3)
    closed: bool  # wound outward with no opening, so that back faces can be culled

    @classmethod
    def from_arrays(cls, vertices: Floats, triangles: Ints, closed: bool) -> Surface:
        """Converts to one memory layout, so that numba compiles the rasterizer once."""
        return cls(np.array(vertices, np.float64, order="C"), np.array(triangles, np.int32, order="C"), bool(closed))


@dataclass(frozen=True)
class Part:
    surface: Surface
    face_indices: Ints  # (t,) the face of each triangle
    symmetry: Symmetry  # broken by any designed feature, but not by tessellation
    approximate_symmetry: Symmetry  # that of the part without its small features; contains `symmetry`
    center: Floats  # (3,) the center of the bounding box, projected onto every axis of `approximate_symmetry`
    diameter: float

    @cached_property
    def radius(self) -> float:
        """The radius of the bounding sphere about `center`."""
        return float(np.linalg.norm(self.surface.vertices - self.center, axis=1).max())
