"""The ten volumes: a square or round section swept along a straight or bent axis, with a scale that may vary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vacl_codegen.arrays import Bools, Floats, Ints
from vacl_codegen.geometry.geon_names import SURFACES, VOLUMES

SURFACE_COUNT = 6  # four sides, of which a round section has one, and two ends
FIRST_END, LAST_END = 4, 5
ROUND_SECTION_POINT_COUNT = 32
# An apex is an end too small to resolve, so that the contours which meet there remain distinct.
APEX = 0.004
Range = tuple[float, float]


@dataclass(frozen=True)
class ShapeParameters:
    """Sizes are in lengths of the axis."""

    is_round: bool
    width: Range
    depth_ratio: Range = (1, 1)  # depth over width
    taper: Range = (1, 1)  # the size of the last end over that of the first
    end_scale: Range = (1, 1)  # the size of the ends over that of the central section
    bend_deg: Range = (0, 0)
    surfaces: tuple[str, ...] = ("side",) * 4 + ("end",) * 2


_APEX_SURFACE_TYPES = ("side",) * 4 + ("base", "end")
_FAMILIES = (
    ShapeParameters(False, (0.3, 1.4), (0.35, 1.3), surfaces=("side",) * 6),
    ShapeParameters(False, (0.6, 1.7), (0.7, 1.3), taper=(0.3, 0.7)),
    ShapeParameters(False, (0.55, 1.7), (0.7, 1.3), taper=(APEX, APEX), surfaces=_APEX_SURFACE_TYPES),
    ShapeParameters(
        False, (0.2, 0.5), (0.6, 1.3), bend_deg=(50, 150), surfaces=("outer", "side", "inner", "side", "end", "end")
    ),
    ShapeParameters(True, (0.16, 2.6)),
    ShapeParameters(True, (0.6, 1.8), taper=(0.3, 0.7)),
    ShapeParameters(True, (0.5, 1.7), taper=(APEX, APEX), surfaces=_APEX_SURFACE_TYPES),
    ShapeParameters(True, (0.5, 1.15), end_scale=(0.5, 0.8)),
    ShapeParameters(True, (0.4, 1.0), (0.65, 1.2), end_scale=(APEX, APEX), surfaces=("side",) * 6),
    ShapeParameters(True, (0.17, 0.45), bend_deg=(50, 190)),
)
FAMILIES = dict(zip(VOLUMES, _FAMILIES, strict=True))


@dataclass(frozen=True)
class Shape:
    """One volume at one set of proportions, within a ball of radius 1. It is mirror-symmetric in x and in y."""

    volume: int
    vertices: Floats
    triangles: Ints  # counterclockwise from outside
    surface_indices: Ints  # the surface index of each triangle

    @cached_property
    def roles(self) -> Ints:
        """The index in SURFACES of each surface."""
        return np.array([SURFACES.index(name) for name in _FAMILIES[self.volume].surfaces])

    @cached_property
    def area_vectors(self) -> Floats:
        corners = self.vertices[self.triangles]
        return np.asarray(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2)

    @cached_property
    def normals(self) -> Floats:
        return np.asarray(self.area_vectors / np.linalg.norm(self.area_vectors, axis=1, keepdims=True))

    @cached_property
    def is_on_hull(self) -> Bools:
        """A mask of the triangles on the convex hull: the shape can rest on them and cannot occlude them."""
        heights = self.normals @ self.vertices.T
        plane_offsets = heights[np.arange(len(heights)), self.triangles[:, 0]]
        return np.asarray(heights.max(axis=1) < plane_offsets + 0.01)


def sample_shape(volume: int, rng: np.random.Generator) -> Shape:
    family = _FAMILIES[volume]
    width, depth_ratio, taper, end_scale = (
        float(np.exp(rng.uniform(*np.log(bounds))))
        for bounds in (family.width, family.depth_ratio, family.taper, family.end_scale)
    )
    min_bend_deg, max_bend_deg = family.bend_deg
    return make_shape(
        volume,
        width,
        width * depth_ratio,
        taper,
        end_scale,
        min_bend_deg + (max_bend_deg - min_bend_deg) * rng.random() ** 1.7,
    )


def make_shape(
    volume: int, width: float, depth: float, taper: float = 1, end_scale: float = 1, bend_deg: float = 0
) -> Shape:
    """Before scaling, the axis has length 1 and lies along z. A bent axis runs along x, curved toward z."""
    section, side_indices = _build_cross_section(_FAMILIES[volume].is_round, is_bent=bend_deg > 0)
    axial_positions, sizes = _build_sweep_profile(taper, end_scale, is_bent=bend_deg > 0)
    x, y = (sizes[:, None] * section[:, axis] * size / 2 for axis, size in enumerate((width, depth)))
    rings = np.stack([x, y, np.broadcast_to(axial_positions[:, None], x.shape)], axis=2)
    vertices = np.vstack([rings.reshape(-1, 3), [[0, 0, axial_positions[0]], [0, 0, axial_positions[-1]]]])
    if bend_deg:
        vertices = _bend_vertices(vertices, np.radians(bend_deg), width)
    triangles, surface_indices = _triangulate_sweep(len(axial_positions), side_indices)
    vertices -= (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    vertices /= np.linalg.norm(vertices, axis=1).max()
    return Shape(volume, vertices, triangles, surface_indices * (end_scale > APEX * 2))


def _build_cross_section(is_round: bool, is_bent: bool) -> tuple[Floats, Ints]:
    """The section's points, counterclockwise, and the index of the side that starts at each."""
    if is_round:
        angles = np.arange(ROUND_SECTION_POINT_COUNT) * 2 * np.pi / ROUND_SECTION_POINT_COUNT
        return np.c_[np.cos(angles), np.sin(angles)], np.zeros(ROUND_SECTION_POINT_COUNT, int)
    corners, steps = np.array([[1.0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]]), 4 if is_bent else 1
    points = [np.linspace(corners[side], corners[side + 1], steps, endpoint=False) for side in range(4)]
    return np.vstack(points), np.arange(4).repeat(steps)


def _build_sweep_profile(taper: float, end_scale: float, is_bent: bool) -> tuple[Floats, Floats]:
    """The axial position and the scale of each ring."""
    if end_scale < 1:
        max_angle = np.arccos(end_scale)  # an arc of an ellipse, which is complete for the ellipsoid
        angles = np.linspace(-max_angle, max_angle, 17 if max_angle > 1.2 else 11)
        return np.sin(angles) / np.sin(max_angle) / 2, np.cos(angles)
    ring_count = 17 if is_bent else 2
    return np.linspace(-0.5, 0.5, ring_count), np.linspace(1, taper, ring_count)


def _bend_vertices(vertices: Floats, angle: float, width: float) -> Floats:
    radius = max(1 / angle, 0.8 * width)  # keeps the inner side from self-intersecting
    radii, angles = radius + vertices[:, 0], vertices[:, 2] * angle
    return np.asarray(np.c_[-radii * np.sin(angles), vertices[:, 1], radii * np.cos(angles)])


def _triangulate_sweep(ring_count: int, side_indices: Ints) -> tuple[Ints, Ints]:
    point_count = len(side_indices)
    indices = np.arange(ring_count * point_count).reshape(ring_count, point_count)
    next_indices = np.roll(indices, -1, axis=1)
    first, last = (np.full(point_count, ring_count * point_count + end) for end in (0, 1))
    corner_indices = [
        (indices[:-1], next_indices[:-1], next_indices[1:]),
        (indices[:-1], next_indices[1:], indices[1:]),
        (first, next_indices[0], indices[0]),
        (last, indices[-1], next_indices[-1]),
    ]
    triangles = np.vstack([np.stack(corners, axis=-1).reshape(-1, 3) for corners in corner_indices])
    return triangles, np.r_[
        np.tile(side_indices, 2 * (ring_count - 1)), [FIRST_END] * point_count, [LAST_END] * point_count
    ]
