"""Reference implementation of geons/segments.c and boundary_groups.c."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vacl.reference.geons.arithmetic import (
    POINTS,
    Constants,
    Vector,
    approximate_length,
    clamp_magnitude,
    compute_angle,
    compute_integer_sqrt,
    divide_truncated,
    normalize_vector,
    wrap_angle,
)
from vacl.reference.geons.regions import FREE, OCCLUDED, Contour
from vacl.reference.geons.shape import RegionShape
from vacl_codegen.arrays import Ints
from vacl_codegen.geometry.geon_names import CONCAVE, CONVEX, PARALLEL, STRAIGHT, SYMMETRIC, UNRELATED
from vacl_codegen.ir.geons.hierarchy import Contours
from vacl_codegen.ir.geons.tables import SIZES

MAX_COLLINEAR_ANGLE, MAX_TANGENT_ERROR = 57, 90


@dataclass(frozen=True)
class ContourSegment:
    normal: Vector
    bend: int
    first: int
    count: int
    kind: int
    relation: int
    contact: int
    neighbor: int


class _Polyline:
    def __init__(self, contour: Contour, first: int, end: int) -> None:
        indices = np.arange(first, end + 1) % POINTS
        x, y = (contour.points[indices] - contour.points[first % POINTS]).T
        self.first, self.count, self.dx, self.dy = first, end - first, int(x[-1]), int(y[-1])
        self.start, self.heading = contour.points[first % POINTS].tolist(), compute_angle(self.dx, self.dy)
        self.chord = max(compute_integer_sqrt(self.dx**2 + self.dy**2), 1)
        self.width = 2 * clamp_magnitude(
            divide_truncated(int(np.sum(x[:-1] * y[1:] - y[:-1] * x[1:] >> 1)), self.chord), 1 << 19
        )
        self.is_occluded = 2 * int(np.sum(contour.contacts[indices[:-1]] >= OCCLUDED)) > self.count

    def is_continued_by(self, after: _Polyline) -> bool:
        angle = wrap_angle(after.heading - self.heading)
        sagittas = [
            divide_truncated((-1 if angle < 0 else 1) * 489 * polyline.width, polyline.chord)
            for polyline in (self, after)
        ]
        curved = min(sagittas) > abs(angle) // 6 and abs(abs(angle) - sum(sagittas)) < MAX_TANGENT_ERROR
        return self.is_occluded == after.is_occluded and (abs(angle) < MAX_COLLINEAR_ANGLE or curved)


def _find_farthest_point(points: Ints, x: int, y: int) -> int:
    return int(np.argmax(((points - (x, y)) ** 2).sum(axis=1)))


def _find_corners(points: Ints, first: int, end: int, tolerance: int) -> list[int]:
    """Returns the corner indices strictly between `first` and `end`."""
    dx, dy = points[end % POINTS] - points[first % POINTS]
    offsets = abs((points[np.arange(first + 1, end) % POINTS] - points[first % POINTS]) @ (dy, -dx))
    if offsets.max(initial=0) <= tolerance * approximate_length(dx, dy):
        return []
    farthest = first + 1 + int(offsets.argmax())
    return [
        *_find_corners(points, first, farthest, tolerance),
        farthest,
        *_find_corners(points, farthest, end, tolerance),
    ]


def _split_contour(contour: Contour, shape: RegionShape, constants: Constants) -> list[_Polyline]:
    points, tolerance, corners = contour.points, max(shape.size // 25, 13), list[int]()
    start = _find_farthest_point(points, shape.x, shape.y)
    midpoint, end = start + max((_find_farthest_point(points, *points[start]) - start) % POINTS, 1), start + POINTS
    while not 0 < len(corners) <= SIZES["MAX_SEGMENTS"]:
        corners = [
            start,
            *_find_corners(points, start, midpoint, tolerance),
            midpoint,
            *_find_corners(points, midpoint, end, tolerance),
        ]
        tolerance *= 2
    sides = [_Polyline(contour, *ends) for ends in pairwise([*corners, end])]
    cuts = [side.first for index, side in enumerate(sides) if not sides[index - 1].is_continued_by(side)] or [start]
    return [
        _Polyline(contour, a, b) for a, b in pairwise([*cuts, cuts[0] + POINTS]) if b - a > constants.MIN_SEGMENT_POINTS
    ]


def _build_segment(contour: Contour, shape: RegionShape, polyline: _Polyline, constants: Constants) -> ContourSegment:
    midpoint, is_closed = (polyline.first + polyline.count // 2) % POINTS, polyline.count == POINTS
    bend = 255 if is_closed else clamp_magnitude(divide_truncated(192 * polyline.width, polyline.chord), 255)
    is_straight = abs(bend) < constants.MAX_STRAIGHT_BEND or (abs(polyline.width) < 13 and not is_closed)
    contact = (
        OCCLUDED
        if polyline.is_occluded
        else FREE
        if contour.contacts[midpoint] >= OCCLUDED
        else int(contour.contacts[midpoint])
    )
    normal = normalize_vector(*shape.minor_axis) if is_closed else normalize_vector(polyline.dy, -polyline.dx)
    kind, neighbor = STRAIGHT if is_straight else CONVEX if bend > 0 else CONCAVE, int(contour.neighbors[midpoint]) + 1
    return ContourSegment(normal, bend, polyline.first % POINTS, polyline.count, kind, UNRELATED, contact, neighbor)


def _classify_relation(a: _Polyline, b: _Polyline, kinds: set[int], constants: Constants) -> int:
    dx, dy = b.start[0] - a.start[0], b.start[1] - a.start[1]
    if (
        kinds in ({STRAIGHT}, {CONVEX, CONCAVE})
        and abs(wrap_angle(a.heading - b.heading + 512)) < constants.MAX_PARALLEL_ANGLE
    ):
        return PARALLEL
    chord_angle = compute_angle(dx - a.dx, dy - a.dy) - compute_angle(dx + b.dx, dy + b.dy)
    return SYMMETRIC if len(kinds) == 1 and abs(wrap_angle(chord_angle)) < constants.MAX_PARALLEL_ANGLE else UNRELATED


def describe_segments(
    contour: Contour, shape: RegionShape, constants: Constants
) -> tuple[list[ContourSegment], list[int]]:
    polylines = _split_contour(contour, shape, constants)
    segments, features = [_build_segment(contour, shape, polyline, constants) for polyline in polylines], [0] * 14
    for index in range(len(segments)) if len(segments) >= 4 else ():
        other = (index + 2) % len(segments)
        relation = _classify_relation(
            polylines[index], polylines[other], {segments[index].kind, segments[other].kind}, constants
        )
        segments[index] = replace(segments[index], relation=relation)
    visible = [
        (segment, polyline.heading)
        for segment, polyline in zip(segments, polylines, strict=True)
        if segment.contact != OCCLUDED
    ]
    for index, (segment, heading) in enumerate(visible):
        features[0] += 32
        features[segment.kind] += 4 * segment.count
        features[4 + segment.relation] += 4 * segment.count
        sagitta = divide_truncated(segment.bend * segment.count, 16)
        features[7:10] = map(
            max, features[7:10], (4 * segment.count * (segment.kind == STRAIGHT), sagitta, -sagitta), strict=True
        )
        for earlier, earlier_heading in visible[:index]:
            if (angle_difference := abs(wrap_angle(heading - earlier_heading + 512))) < 160:
                features[10 + angle_difference // 40] += 4 * min(segment.count, earlier.count)
    return segments, features


def match_groups(segments: list[ContourSegment], has_hole: bool, constants: Constants) -> tuple[Ints, Ints]:
    """Returns the length of each face's longest group, and the face probabilities given the longest group overall."""
    groups = []
    if len(segments) <= constants.MAX_GROUP_SEGMENTS and all(segment.contact != OCCLUDED for segment in segments):
        kinds, relations = tuple(segment.kind for segment in segments), tuple(segment.relation for segment in segments)
        groups.append((Contours(kinds, relations, True, has_hole), POINTS))
    for start in range(len(segments)):
        for size in range(1, min(len(segments), constants.MAX_GROUP_SEGMENTS) + 1):
            run = (segments * 2)[start : start + size]
            if run[-1].contact == OCCLUDED:
                break
            relations = (*(segment.relation for segment in run[:-2]), UNRELATED, UNRELATED)[:size]
            groups.append(
                (Contours(tuple(segment.kind for segment in run), relations, False), sum(p.count for p in run))
            )
    rows = dict(zip(constants.group_codes.tolist(), constants.group_of_code, strict=True))
    lengths, probabilities = np.zeros((2, constants.FACE_COUNT), np.int64)
    for group, points in sorted(groups, key=lambda item: -item[1]):
        if group.code in rows:
            row = constants.group_faces[rows[group.code]]
            probabilities = probabilities if lengths.any() else row * points // POINTS
            lengths = np.maximum(lengths, (row > 0) * points)
    return lengths, probabilities
