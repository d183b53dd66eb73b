"""The exact faces of a shape from each view direction. A contour segment is one edge of the shape, or one limb."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from vacl_codegen.arrays import Bools, Floats, Ints
from vacl_codegen.geometry.geon_names import (
    CONCAVE,
    CONVEX,
    MAX_GROUP_LENGTH,
    MAX_STRAIGHT_DEVIATION,
    MIN_SEGMENT_FRACTION,
    PARALLEL,
    PARALLEL_DEG,
    STRAIGHT,
    SYMMETRIC,
)
from vacl_codegen.geometry.geon_shapes import SURFACE_COUNT, Shape

MIN_FACE_FRACTION = 0.04  # of the silhouette
KIND, RELATION, ADJACENT_SURFACE = range(3)
MAX_SEGMENTS = MAX_GROUP_LENGTH + 1  # a face with this many segments is too complex to be a class


@dataclass(frozen=True)
class FaceContours:
    """Arrays indexed by direction and surface. A surface that is not visible has no contour segments."""

    # (..., MAX_SEGMENTS, 3): the kind or 0, the relation to the segment after next, and the adjacent surface
    attributes: Ints
    # (..., MAX_SEGMENTS, 3): each segment's outward normal in the image, as a vector in the shape's frame
    normals: Floats
    encloses: Ints  # the surface in its hole, or -1


@dataclass(frozen=True)
class PackedFaceContours:
    """`FaceContours` without the padding, which is most of their size."""

    counts: Ints  # by direction and surface: the number of contour segments
    adjacent_surfaces: Ints  # by segment, in the order of direction and surface
    normals: Floats  # likewise

    @classmethod
    def from_contours(cls, face_contours: FaceContours) -> PackedFaceContours:
        is_segment = face_contours.attributes[..., KIND] > 0
        adjacent_surfaces = face_contours.attributes[is_segment][:, ADJACENT_SURFACE].astype(np.int8)
        return cls(is_segment.sum(axis=2, dtype=np.int8), adjacent_surfaces, face_contours.normals[is_segment])

    def get_segments(self, direction: int, surface: int) -> tuple[Ints, Floats]:
        """The adjacent surface and the normal of each contour segment of one face."""
        start = int(self.counts.ravel()[: direction * SURFACE_COUNT + surface].sum())
        rows = slice(start, start + int(self.counts[direction, surface]))
        return self.adjacent_surfaces[rows], self.normals[rows]


def compute_face_contours(shape: Shape, directions: Floats, slope_limit_deg: float) -> FaceContours:
    size = len(directions), SURFACE_COUNT
    face_contours = FaceContours(
        np.zeros((*size, MAX_SEGMENTS, 3), np.int64), np.zeros((*size, MAX_SEGMENTS, 3)), np.full(size, -1)
    )
    mesh = (
        shape.vertices,
        shape.triangles,
        shape.normals,
        shape.is_on_hull,
        shape.surface_indices,
        _find_adjacent_triangles(shape.triangles),
    )
    _trace_boundaries(
        *mesh,
        directions,
        np.cos(np.radians(slope_limit_deg)),
        face_contours.attributes,
        face_contours.normals,
        face_contours.encloses,
    )
    return face_contours


def _find_adjacent_triangles(triangles: Ints) -> Ints:
    """The triangle across each edge."""
    starts, ends, count = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel(), triangles.max() + 1
    order = np.argsort(starts * count + ends)
    return np.asarray(order[np.searchsorted((starts * count + ends)[order], ends * count + starts)].reshape(-1, 3) // 3)


@njit(cache=True, nogil=True)
def _trace_boundaries(
    vertices: Floats,
    triangles: Ints,
    normals: Floats,
    is_on_hull: Bools,
    surface_indices: Ints,
    neighbors: Ints,
    directions: Floats,
    min_facing: float,
    attributes: Ints,
    segment_normals: Floats,
    encloses: Ints,
) -> None:
    for view, direction in enumerate(directions):
        right = np.array([-direction[1], direction[0], 0.0]) / np.hypot(direction[0], direction[1])
        up = np.cross(direction, right)
        x, y, z = (vertices * right).sum(axis=1), (vertices * up).sum(axis=1), (vertices * direction).sum(axis=1)
        facing = (normals * direction).sum(axis=1)
        is_visible = _find_visible_triangles(x, y, z, triangles, facing > 0, is_on_hull)
        areas, max_facing = np.zeros(SURFACE_COUNT), np.zeros(SURFACE_COUNT)
        for index in np.flatnonzero(is_visible):
            a, b, c = triangles[index]
            areas[surface_indices[index]] += _compute_cross_product(x[b] - x[a], y[b] - y[a], x[c] - x[a], y[c] - y[a])
            max_facing[surface_indices[index]] = max(max_facing[surface_indices[index]], facing[index])
        for surface in np.flatnonzero((areas >= MIN_FACE_FRACTION * areas.sum()) & (max_facing >= min_facing)):
            edges = _find_boundary_edges(
                triangles, neighbors, surface_indices, is_visible & (surface_indices == surface)
            )
            loop, encloses[view, surface] = _find_outer_loop(x, y, edges)
            segments = _split_segments(x, y, loop)[:MAX_SEGMENTS]
            _classify_segments(segments, attributes[view, surface])
            for segment_index, segment in enumerate(segments):
                normal = (
                    (segment[3] - segment[1]) * right - (segment[2] - segment[0]) * up if len(segments) > 1 else right
                )
                segment_normals[view, surface, segment_index] = normal / max(np.sqrt((normal**2).sum()), 1e-9)


@njit(cache=True, nogil=True, inline="always")
def _compute_cross_product(ax: float, ay: float, bx: float, by: float) -> float:
    return ax * by - ay * bx


@njit(cache=True, nogil=True)
def _find_visible_triangles(x: Floats, y: Floats, z: Floats, triangles: Ints, front: Bools, is_on_hull: Bools) -> Bools:
    """The front-facing triangles whose centers are not occluded."""
    is_visible, others = front.copy(), triangles[front]
    for index in np.flatnonzero(front & ~is_on_hull):
        a, b, c = triangles[index]
        u, v, w = (x[a] + x[b] + x[c]) / 3, (y[a] + y[b] + y[c]) / 3, (z[a] + z[b] + z[c]) / 3
        for other in range(len(others)):
            a, b, c = others[other, 0], others[other, 1], others[other, 2]
            if (
                min(z[a], z[b], z[c]) > w + 0.02
                and _compute_cross_product(x[b] - x[a], y[b] - y[a], u - x[a], v - y[a]) >= 0
                and _compute_cross_product(x[c] - x[b], y[c] - y[b], u - x[b], v - y[b]) >= 0
                and _compute_cross_product(x[a] - x[c], y[a] - y[c], u - x[c], v - y[c]) >= 0
            ):
                is_visible[index] = False
                break
    return is_visible


@njit(cache=True, nogil=True)
def _find_boundary_edges(triangles: Ints, neighbors: Ints, surface_indices: Ints, is_in_face: Bools) -> Ints:
    """(edges, 3): start vertex, end vertex and adjacent surface."""
    edges, count = np.empty((3 * len(triangles), 3), np.int64), 0
    for index in np.flatnonzero(is_in_face):
        for corner in range(3):
            if not is_in_face[neighbors[index, corner]]:
                adjacent_surface = surface_indices[neighbors[index, corner]]
                edges[count] = triangles[index, corner], triangles[index, (corner + 1) % 3], adjacent_surface
                count += 1
    return edges[:count]


@njit(cache=True, nogil=True)
def _find_outer_loop(x: Floats, y: Floats, edges: Ints) -> tuple[Ints, int]:
    """The boundary edges of the largest patch, in order, and the surface in its hole."""
    is_unvisited, order, count = np.ones(len(edges), np.bool_), np.empty(len(edges), np.int64), 0
    largest, hole, first, last, enclosed = 0.0, 0.0, 0, 0, -1
    while count < len(edges):
        edge, start, area = int(np.argmax(is_unvisited)), count, 0.0
        while edge >= 0:
            is_unvisited[edge], order[count], count = False, edge, count + 1
            a, b, edge = edges[edge, 0], edges[edge, 1], -1
            area += _compute_cross_product(x[a], y[a], x[b], y[b])
            for other in range(len(edges)):
                if is_unvisited[other] and edges[other, 0] == b:
                    edge = other
        if area > largest:
            largest, first, last = area, start, count
        if area < hole:
            hole, enclosed = area, edges[order[start], 2]
    return edges[order[first:last]], enclosed if -hole > MIN_FACE_FRACTION * largest else -1


@njit(cache=True, nogil=True)
def _split_segments(x: Floats, y: Floats, loop: Ints) -> Floats:
    """(segments, 7): both endpoints, the area between segment and chord, the length, and the adjacent surface."""
    segments, count, start = np.zeros((len(loop), 7)), 0, 0
    while start < len(loop) and loop[start, 2] == loop[start - 1, 2]:
        start += 1
    for step in range(len(loop)):
        a, b, adjacent_surface = loop[(start + step) % len(loop)]
        if step == 0 or adjacent_surface != segments[count - 1, 6]:
            segments[count, 0], segments[count, 1], segments[count, 6], count = x[a], y[a], adjacent_surface, count + 1
        segment = segments[count - 1]
        segment[2], segment[3] = x[b], y[b]
        segment[4] += (
            _compute_cross_product(x[a] - segment[0], y[a] - segment[1], x[b] - segment[0], y[b] - segment[1]) / 2
        )
    # The length comes from the chord and that area, because a limb follows the mesh's edges, which overestimates it.
    segments[:, 5] = np.sqrt(
        (segments[:, 2] - segments[:, 0]) ** 2 + (segments[:, 3] - segments[:, 1]) ** 2 + 4 * np.abs(segments[:, 4])
    )
    return np.asarray(segments[segments[:, 5] > MIN_SEGMENT_FRACTION * segments[:, 5].sum()])


@njit(cache=True, nogil=True, inline="always")
def _is_parallel(ax: float, ay: float, bx: float, by: float) -> bool:
    return bool(abs(np.arctan2(_compute_cross_product(ax, ay, bx, by), ax * bx + ay * by)) < np.radians(PARALLEL_DEG))


@njit(cache=True, nogil=True)
def _classify_segments(segments: Floats, attributes: Ints) -> None:
    for index, segment in enumerate(segments):
        straight = 1.5 * abs(segment[4]) < MAX_STRAIGHT_DEVIATION * (
            (segment[2] - segment[0]) ** 2 + (segment[3] - segment[1]) ** 2
        )
        attributes[index, KIND] = STRAIGHT if straight else CONVEX if segment[4] > 0 else CONCAVE
        attributes[index, ADJACENT_SURFACE] = int(segment[6])
    for index in range(len(segments) if len(segments) >= 4 else 0):
        other = (index + 2) % len(segments)
        a, b, kinds = segments[index], segments[other], (attributes[index, KIND], attributes[other, KIND])
        nested = kinds == (STRAIGHT, STRAIGHT) or kinds[0] + kinds[1] == CONVEX + CONCAVE
        if nested and _is_parallel(a[2] - a[0], a[3] - a[1], b[0] - b[2], b[1] - b[3]):
            attributes[index, RELATION] = PARALLEL
        elif kinds[0] == kinds[1] and _is_parallel(b[0] - a[2], b[1] - a[3], b[2] - a[0], b[3] - a[1]):
            attributes[index, RELATION] = SYMMETRIC
