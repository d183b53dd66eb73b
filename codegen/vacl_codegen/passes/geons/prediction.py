"""The aspect prediction graph of each volume: the target aspect and visual events of a move across each contour."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.geometry.geon_shapes import SURFACE_COUNT, Shape
from vacl_codegen.ir.geons.manifest import Arc, ArcEvent, Contour
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.geons.hierarchy_counts import (
    UNSEEN,
    HierarchyCounts,
    find_nearest_direction,
    list_view_directions,
)

DEGREES = (20, 30, 45, 60)
VIEWS_PER_NODE = 40
MIN_SUCCESS_RATE = 0.2
MoveDirection = tuple[Contour, ...]
Outcome = tuple[int, MoveDirection, tuple[ArcEvent, ...], int]  # the target, the contours, the events and the degrees


@cache_pass
def build_prediction_arcs(counts: HierarchyCounts, nodes: list[int]) -> tuple[Arc, ...]:
    rng, mirrors = np.random.default_rng(0), list(map(_map_mirrored_surfaces, counts.shapes))
    arcs = []
    for source in nodes:
        views = rng.permutation(np.argwhere(counts.bin_nodes == source))[:VIEWS_PER_NODE]
        reached, outcome_counts = Counter[int](), defaultdict[int, Counter[Outcome]](Counter)
        for shape, view in views.tolist():
            outcomes = set(_generate_outcomes(counts, shape, view, mirrors[shape]))
            reached.update({outcome[0] for outcome in outcomes})
            for outcome in outcomes:
                outcome_counts[outcome[0]][outcome] += 1
        for target, count in sorted(reached.items()):
            if target != source and count >= MIN_SUCCESS_RATE * len(views):
                # The move that succeeds most often, unless a shorter one is nearly as reliable.
                _, contours, events, degrees = max(
                    outcome_counts[target], key=lambda move: _score_outcome(move, outcome_counts[move[0]][move])
                )
                arcs.append(Arc(source, target, contours, events, degrees, count / len(views)))
    return tuple(arcs)


def _score_outcome(outcome: Outcome, count: int) -> tuple[float, int, Outcome]:
    return count * (1 - outcome[3] / 200), -len(outcome[1]), outcome


def _map_mirrored_surfaces(shape: Shape) -> Ints:
    """[x is mirrored, y is mirrored, surface]: the surface that it maps to."""
    centroids = shape.vertices[shape.triangles].mean(axis=1)
    centers = np.array(
        [centroids[shape.surface_indices == surface_index].sum(axis=0) for surface_index in range(SURFACE_COUNT)]
    )
    signs = np.array([[[1, 1, 1], [1, -1, 1]], [[-1, 1, 1], [-1, -1, 1]]])
    distances = np.linalg.norm(centers[:, None] * signs[:, :, None, None] - centers, axis=-1)
    return np.asarray(np.argmin(distances - 1e-6 * np.eye(SURFACE_COUNT), axis=-1))


def _generate_outcomes(counts: HierarchyCounts, shape: int, view: int, mirrors: Ints) -> Iterator[Outcome]:
    shape_view, face_contours, roles = (
        counts.views[counts.view_of[shape, view]],
        counts.face_contours[shape],
        counts.shapes[shape].roles,
    )
    normals: dict[MoveDirection, Floats] = {}
    contours_by_neighbor: dict[int, list[Contour]] = defaultdict(list)
    for face_index, (surface, order) in enumerate(zip(shape_view.surfaces, shape_view.orders, strict=True)):
        adjacent_surfaces, segment_normals = face_contours.get_segments(view, surface)
        for contour_index, segment in enumerate(order):
            next_index = (contour_index + 1) % len(order)
            normal, next_normal = segment_normals[[segment, order[next_index]]]
            contours_by_neighbor[int(adjacent_surfaces[segment])].append((face_index, contour_index))
            normals[(face_index, contour_index),] = normal
            if len(order) > 2:
                normals[(face_index, contour_index), (face_index, next_index)] = normal + next_normal
    tangents, angles = np.array(list(normals.values())), np.radians(DEGREES)[:, None, None]
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-9
    ends = np.cos(angles) * list_view_directions()[view] + np.sin(angles) * tangents
    for degrees, end_points, end_directions in zip(DEGREES, ends, find_nearest_direction(ends), strict=True):
        for move, (x, y, _), end_direction in zip(
            normals, (end_points < 0).astype(int).tolist(), end_directions, strict=True
        ):
            if (target := int(counts.bin_nodes[shape, end_direction])) != UNSEEN:
                visible = set(mirrors[x, y, face_contours.counts[end_direction] > 0].tolist())
                changed = visible.symmetric_difference(shape_view.surfaces)
                events = (
                    ArcEvent(
                        int(roles[surface_index]), surface_index in visible, tuple(contours_by_neighbor[surface_index])
                    )
                    for surface_index in changed
                )
                yield target, move, tuple(sorted(events)), degrees
