"""Reference implementation of geons/moves.c."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vacl.reference.geons.arithmetic import (
    POINTS,
    Vector,
    clamp_magnitude,
    divide_truncated,
    normalize_vector,
    project_onto_axis,
)
from vacl.reference.geons.edges import CODE_MASK, UNLABELED
from vacl.reference.geons.faces import FaceRegion
from vacl.reference.geons.regions import OCCLUDED
from vacl.reference.geons.search import MAX_ROOTS, NONE, AttentionSearch, Candidate, PartialMatch
from vacl.reference.geons.segments import ContourSegment
from vacl_codegen.arrays import Ints


@dataclass(frozen=True)
class Move:
    x: int
    y: int
    degrees: int
    aspect: int
    less_ambiguous: int
    more_likely: int
    face: int
    u: int
    v: int
    events: list[tuple[int, int, int]]  # the surface type, the expected change, and the count before the move


def _compute_move_features(
    region: FaceRegion, segment: ContourSegment, normal: Vector, inward: Vector, relative_area: int
) -> list[int]:
    shape, (xx_curvature, xy_curvature, yy_curvature) = region.shape, region.surface.curvatures
    x, y = project_onto_axis(shape.major_axis, *normal), project_onto_axis(shape.minor_axis, *normal)
    xx, yy, cross_term = x * x >> 8, y * y >> 8, xy_curvature * (x * y >> 8)
    normal_curvature, tangent_curvature = (
        abs(xx_curvature * xx + cross_term + yy_curvature * yy) >> 8,
        abs(xx_curvature * yy - cross_term + yy_curvature * xx) >> 8,
    )
    bend, inward_cosine, slope = (
        clamp_magnitude(segment.bend, 96),
        project_onto_axis(inward, *normal),
        project_onto_axis(region.surface.slopes, x, y),
    )
    return [
        *(bend, abs(bend), 4 * segment.count, 256 * (segment.contact == OCCLUDED), inward_cosine, abs(inward_cosine)),
        *(
            divide_truncated(256 * (tangent_curvature - normal_curvature), tangent_curvature + normal_curvature + 32),
            clamp_magnitude(slope, 256),
            min(abs(slope), 256),
        ),
        divide_truncated(xx * (shape.length - shape.width), shape.length),
        *(
            clamp_magnitude(region.features[3] * x + region.features[4] * y >> 6, 256),
            relative_area,
            relative_area * inward_cosine >> 8,
            256,
        ),
    ]


def _list_move_directions(
    region: FaceRegion, inward: Vector, relative_area: int, weights: Ints
) -> Iterator[tuple[int, Vector, Ints]]:
    """Yields each candidate move's score, its direction, and a point on its event contour."""
    sides = [(segment, segment.normal) for segment in region.segments]
    sides += [(segment, (-x, -y)) for segment, (x, y) in sides if len(sides) == 1]
    scores = [
        weights.reshape(2, -1) @ _compute_move_features(region, segment, normal, inward, relative_area)
        for segment, normal in sides
    ]
    for corner in range(1 + (len(sides) > 2)):
        for index, (segment, (x, y)) in enumerate(sides):
            other, point_index = (
                (index + corner) % len(sides),
                segment.first + (segment.count if corner else segment.count // 2),
            )
            score = int(scores[index][corner] + scores[other][corner])
            yield score, (x + sides[other][1][0], y + sides[other][1][1]), region.contour.points[point_index % POINTS]


def propose_move(search: AttentionSearch, candidate: Candidate) -> Move | None:
    target, degrees, more_likely, first_row, *changes = search.constants.node_arcs[candidate.node].tolist()
    ambiguous, moves = search.is_ambiguous(candidate), []
    shapes = [search.regions[index].shape for index in candidate.regions]
    area = sum(search.regions[index].area for index in candidate.regions)
    for face, index in enumerate(candidate.faces if target != NONE and (ambiguous or more_likely) else ()):
        if index != NONE:
            region = search.regions[index]
            x, y = sum(shape.x - region.shape.x for shape in shapes), sum(shape.y - region.shape.y for shape in shapes)
            context = normalize_vector(x >> 1, y >> 1), min(256 * len(shapes) * region.area // area - 256, 256)
            moves += [
                (*move, face)
                for move in _list_move_directions(region, *context, search.constants.move_weights[first_row + face])
            ]
    if not moves or (best := max(moves, key=lambda move: move[0]))[1] == (0, 0):
        return None
    x, y = (search.constants.frame_to_camera @ normalize_vector(*best[1])).tolist()
    observed = search.list_surfaces(candidate)
    is_default = observed == search.constants.node_surfaces[candidate.node, : len(observed)].tolist()
    events = [
        (surface, change, observed.count(surface)) for surface, change in enumerate(changes) if change and is_default
    ]
    return Move(
        x, y, degrees, target, int(ambiguous), more_likely, best[3], *search.convert_to_frame_pixel(*best[2]), events
    )


def confirm_move(search: AttentionSearch, move: Move, u: int, v: int) -> tuple[list[PartialMatch], list[int]]:
    """Returns at most one match, and whether each event is confirmed."""
    constants = search.constants
    codes = np.pad(search.graph.map & CODE_MASK, 4)[v // constants.STEP + 1 :: 3, u // constants.STEP + 1 :: 3][:3, :3]
    fixated = {code - 1 for code in codes.ravel().tolist() if 0 < code < UNLABELED}
    seeds = fixated.union(*(search.regions[index].joined for index in fixated))
    for best in search.rank_candidates(constants.node_volumes[move.aspect], seeds, search.all_regions, MAX_ROOTS):
        if best.regions & fixated:
            flags = [
                int((search.list_surfaces(best).count(surface) - observed) * change > 0)
                for surface, change, observed in move.events
            ]
            return [search.score_match({0: best}, 1)], flags
    return [], [0] * len(move.events)
