"""Counts the hierarchy over the viewing sphere of each volume, at many proportions."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.geometry.geon_names import MAX_FACES, MAX_GROUP_LENGTH, SURFACES, VOLUMES
from vacl_codegen.geometry.geon_shapes import SURFACE_COUNT, Shape, sample_shape
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.hierarchy import Contours, Hierarchy, Node, VolumeAspect
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.geons.face_contours import (
    ADJACENT_SURFACE,
    KIND,
    RELATION,
    PackedFaceContours,
    compute_face_contours,
)
from vacl_codegen.passes.progress import report_progress
from vacl_codegen.workers import map_concurrently

SHAPES_PER_VOLUME = 32
DIRECTIONS = 192
MIN_ASPECT_FRACTION = 0.012  # of a volume's views
MIN_ALTERNATIVE_FRACTION = 0.08  # of an aspect's views, for an alternative surface
MAX_SLOPE_DEG = 80.0  # steeper faces are too thin to recover with any sensor
UNSEEN = -1


@cache
def list_view_directions() -> Floats:
    """Uniform over the quarter sphere where x and y are positive; the shapes' mirror planes give the rest."""
    steps = np.arange(DIRECTIONS) + 0.5
    z, azimuth = 1 - 2 * steps / DIRECTIONS, steps * (np.sqrt(5) - 1) / 2 % 1 * np.pi / 2
    return np.asarray(np.c_[np.sqrt(1 - z * z) * np.cos(azimuth), np.sqrt(1 - z * z) * np.sin(azimuth), z])


def find_nearest_direction(directions: Floats) -> Ints:
    folded = np.concatenate([np.abs(directions[..., :2]), directions[..., 2:]], axis=-1)
    return np.asarray(np.argmax(folded @ list_view_directions().T, axis=-1))


@dataclass(frozen=True)
class ShapeView:
    """One view of first shape."""

    faces: tuple[Contours, ...]
    joins: tuple[tuple[int, int], ...]
    surfaces: tuple[int, ...]  # the surface that each face lies on
    orders: tuple[tuple[int, ...], ...]  # for each face, the boundary segment index of each of its contours


@dataclass(frozen=True)
class HierarchyCounts:
    """Arrays are indexed by shape and direction."""

    hierarchy: Hierarchy
    shapes: list[Shape]
    face_contours: list[PackedFaceContours]
    views: list[ShapeView]  # the distinct ones
    view_of: Ints  # an index into `views`
    bin_nodes: Ints  # UNSEEN for an aspect too rare to keep
    face_indices: Ints  # also indexed by surface
    visible_face_counts: Ints  # also indexed by surface name


def get_slope_limit(grid: Grid) -> float:
    return MAX_SLOPE_DEG if grid.grey else min(grid.sensor.max_slope_deg, MAX_SLOPE_DEG)


@cache_pass
def count_hierarchy(slope_limit_deg: float) -> HierarchyCounts:
    report_progress("Counting the aspects of the ten volumes")
    rng = np.random.default_rng(0)
    shapes = [sample_shape(volume, rng) for volume in range(len(VOLUMES)) for _ in range(SHAPES_PER_VOLUME)]

    def trace_shape(shape: Shape) -> tuple[PackedFaceContours, list[ShapeView]]:
        face_contours = compute_face_contours(shape, list_view_directions(), slope_limit_deg)
        return PackedFaceContours.from_contours(face_contours), [
            _build_shape_view(segments.tobytes(), tuple(holes))
            for segments, holes in zip(face_contours.attributes, face_contours.encloses.tolist(), strict=True)
        ]

    traced = map_concurrently(trace_shape, shapes)
    shape_views = [views for _, views in traced]
    hierarchy = _build_hierarchy(shapes, shape_views, slope_limit_deg)
    faces = {face: index for index, face in enumerate(hierarchy.faces)}
    nodes = {(node.volume, hierarchy.aspects[node.aspect]): index for index, node in enumerate(hierarchy.nodes)}
    distinct_views = dict[ShapeView, int]()
    view_of = np.array(
        [[distinct_views.setdefault(view, len(distinct_views)) for view in views] for views in shape_views]
    )
    bin_nodes = np.full(view_of.shape, UNSEEN, np.int16)
    face_id_by_face = np.full((*view_of.shape, SURFACE_COUNT), UNSEEN, np.int16)
    face_counts = np.zeros((*view_of.shape, len(SURFACES)), np.int8)
    for index, shape in enumerate(shapes):
        for view in set(shape_views[index]):
            rows, surfaces = np.flatnonzero(view_of[index] == distinct_views[view]), list(view.surfaces)
            face_indices = tuple(faces.get(face, UNSEEN) for face in view.faces)
            bin_nodes[index, rows] = nodes.get((shape.volume, VolumeAspect(face_indices, view.joins)), UNSEEN)
            face_id_by_face[index, rows[:, None], surfaces] = face_indices
            face_counts[index, rows] = np.bincount(shape.roles[surfaces], minlength=len(SURFACES))
    face_contours = [packed for packed, _ in traced]
    return HierarchyCounts(
        hierarchy, shapes, face_contours, list(distinct_views), view_of, bin_nodes, face_id_by_face, face_counts
    )


@cache
def _build_shape_view(packed: bytes, encloses: tuple[int, ...]) -> ShapeView:
    """In canonical (minimum) order, so that topologically equal aspects compare equal."""
    interpretations, adjacent = {}, {}
    for surface, rows in enumerate(np.frombuffer(packed, np.int64).reshape(SURFACE_COUNT, -1, 3)):
        if len(segments := rows[rows[:, KIND] > 0]):
            kinds, relations = tuple(segments[:, KIND].tolist()), tuple(segments[:, RELATION].tolist())
            interpretations[surface] = min(
                Contours(kinds, relations, True, encloses[surface] >= 0).list_interpretations()
            )
            adjacent[surface] = {*segments[:, ADJACENT_SURFACE].tolist(), encloses[surface]}
    faces = tuple(sorted(face for face, _ in interpretations.values()))

    def list_adjacencies(order: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
        pairs = ((first, second) for second in range(len(order)) for first in range(second))
        return tuple((a, b) for a, b in pairs if order[a] in adjacent[order[b]] or order[b] in adjacent[order[a]])

    orders = (
        order
        for order in permutations(interpretations)
        if tuple(interpretations[surface][0] for surface in order) == faces
    )
    best = min(orders, key=list_adjacencies)
    return ShapeView(faces, list_adjacencies(best), best, tuple(interpretations[surface][1] for surface in best))


def _build_hierarchy(shapes: list[Shape], shape_views: list[list[ShapeView]], slope_limit_deg: float) -> Hierarchy:
    role_counts: dict[tuple[int, tuple[Contours, ...], tuple[tuple[int, int], ...]], Counter[tuple[int, ...]]]
    role_counts = defaultdict(Counter)
    for shape, views_of_shape in zip(shapes, shape_views, strict=True):
        for shape_view, count in Counter(views_of_shape).items():
            if 0 < len(shape_view.faces) <= MAX_FACES and all(
                len(face.kinds) <= MAX_GROUP_LENGTH for face in shape_view.faces
            ):
                face_roles = tuple(shape.roles[list(shape_view.surfaces)].tolist())
                role_counts[shape.volume, shape_view.faces, shape_view.joins][face_roles] += count
    view_count = SHAPES_PER_VOLUME * DIRECTIONS
    frequent = {key: roles for key, roles in role_counts.items() if roles.total() >= MIN_ASPECT_FRACTION * view_count}
    faces = sorted({face for _, aspect_faces, _ in frequent for face in aspect_faces})
    aspect_of = {key: VolumeAspect(tuple(map(faces.index, key[1])), key[2]) for key in frequent}
    aspects, totals = sorted(set(aspect_of.values())), Counter[VolumeAspect]()
    for key, roles in frequent.items():
        totals[aspect_of[key]] += roles.total()
    nodes = [
        Node(
            key[0],
            aspects.index(aspect_of[key]),
            roles.total() / view_count,
            roles.total() / totals[aspect_of[key]],
            *_select_face_surfaces(roles),
        )
        for key, roles in frequent.items()
    ]
    nodes.sort(key=lambda node: (node.volume, -node.likelihood, node.aspect))
    return Hierarchy(view_count * len(VOLUMES), slope_limit_deg, tuple(faces), tuple(aspects), tuple(nodes))


def _select_face_surfaces(role_counts: Counter[tuple[int, ...]]) -> tuple[tuple[int, ...], tuple[int | None, ...]]:
    most_common, alternatives = role_counts.most_common(1)[0][0], []
    for index, surface in enumerate(most_common):
        others = Counter(roles[index] for roles in role_counts.elements() if roles[index] != surface).most_common(1)
        alternatives.append(
            others[0][0] if others and others[0][1] >= MIN_ALTERNATIVE_FRACTION * role_counts.total() else None
        )
    return most_common, tuple(alternatives)
