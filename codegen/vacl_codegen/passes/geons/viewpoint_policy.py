"""Selects each aspect's arc, and fits the weights that identify its event contours among noisy contour segments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.geometry.geon_names import MAX_FACES, SURFACES, VOLUMES
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.geons.hierarchy import Hierarchy
from vacl_codegen.ir.geons.hierarchy_tables import HierarchyTables
from vacl_codegen.ir.geons.manifest import Arc
from vacl_codegen.ir.geons.tables import MOVE_FEATURE_COUNT, SIZES, Tables, make_lookup_table
from vacl_codegen.passes.geons.hierarchy_counts import (
    DIRECTIONS,
    HierarchyCounts,
    find_nearest_direction,
    list_view_directions,
)
from vacl_codegen.render.scene_generator import SceneObject

DEGREES = np.arange(20, 65, 4)
SMOOTHING_DEG = 7.0  # the angular width over which view statistics are smoothed
MIN_LIKELIHOOD_RATIO = 1.5
MIN_OBSERVATIONS, MAX_OBSERVATIONS = 12, 600
MIN_EVENT_RATE = 0.92
EVENT_BONUS = 0.25  # added to the success rate: a move that predicts no event cannot be confirmed
FAILURE_COST_DEG = 300  # the assumed cost of a failed move, in degrees of travel
NO_ARC = [-1, 0, 0, 0, *[0] * len(SURFACES)]


@dataclass(frozen=True)
class VolumeObservation:
    """A volume as the firmware interpreted it, and the ground-truth result of each move across its contour segments."""

    node: int  # the firmware's node index
    faces: Ints  # by move direction
    features: Floats  # the first half for a move across one segment, the second for a move across a corner
    end_directions: Ints  # by move direction and DEGREES: the index of the nearest sampled view direction
    visible_face_counts: Ints  # also by surface name: the number of visible faces


@dataclass(frozen=True)
class ViewResult:
    """The firmware's interpretation of a volume from one of the sampled view directions."""

    volume: int
    direction: int
    node: int | None  # the firmware's node index; None if no interpretation covered the whole volume


def observe_volume(
    calls: GeonCalls[HostRunner], work: Records, candidate: np.void, scene_object: SceneObject, counts: HierarchyCounts
) -> Iterator[VolumeObservation]:
    volume, rows = (
        np.zeros(1, calls.get_dtype("vacl_volume")),
        np.zeros((SIZES["MAX_SEGMENTS"], MOVE_FEATURE_COUNT + 2), np.int32),
    )
    volume["face_count"], volume["faces"]["region"] = MAX_FACES, candidate["regions"]
    moves: list[Floats] = []
    for face in np.flatnonzero(candidate["regions"] >= 0).tolist():
        segment_rows = rows[: calls.runner.call_function("harness_move_features", work, volume, face, rows).result]
        corner_rows = (segment_rows + np.roll(segment_rows, -1, axis=0)) / 2
        for is_corner, move_rows in enumerate([segment_rows, corner_rows] if len(segment_rows) > 2 else [segment_rows]):
            count = len(move_rows)
            features = np.zeros((count, 2, MOVE_FEATURE_COUNT))
            features[:, is_corner] = move_rows[:, :MOVE_FEATURE_COUNT]
            moves.append(
                np.c_[
                    features.reshape(count, 2 * MOVE_FEATURE_COUNT),
                    move_rows[:, MOVE_FEATURE_COUNT:],
                    np.full(count, face),
                ]
            )
    if len(all_moves := np.vstack(moves)):
        camera_direction = -scene_object.center / np.linalg.norm(scene_object.center)
        tangents = all_moves[:, -3:-1] @ (np.eye(3) - np.outer(camera_direction, camera_direction))[:2]
        tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-9
        angles = np.radians(DEGREES)[:, None]
        ends = find_nearest_direction(
            scene_object.transform_directions(np.cos(angles) * camera_direction + np.sin(angles) * tangents[:, None])
        )
        yield VolumeObservation(
            int(candidate["node"]),
            all_moves[:, -1].astype(int),
            all_moves[:, :-3].astype(np.float32),
            ends.astype(np.int16),
            counts.visible_face_counts[scene_object.shape_index, ends].astype(np.int8),
        )


def build_empty_moves(selection: HierarchyTables) -> Tables:
    weights = np.zeros((MAX_FACES, 2 * MOVE_FEATURE_COUNT), np.int16)
    return {"node_arcs": make_lookup_table([NO_ARC] * len(selection.nodes), np.int16), "move_weights": weights}


def build_move_tables(
    selection: HierarchyTables,
    arcs: Sequence[Arc],
    observations: Sequence[VolumeObservation],
    view_results: Sequence[ViewResult],
) -> Tables:
    hierarchy, by_node = selection.hierarchy, defaultdict(list)
    for observation in observations:
        by_node[observation.node].append(observation)
    counts = np.zeros((len(VOLUMES), len(hierarchy.nodes) + 1, DIRECTIONS))
    for view_result in view_results:
        node = -1 if view_result.node is None else selection.nodes[view_result.node]
        counts[view_result.volume, node, view_result.direction] += 1
    smoothing_weights = np.exp((list_view_directions() @ list_view_directions().T - 1) / np.radians(SMOOTHING_DEG) ** 2)
    counts = np.einsum("vnd,de->vne", counts, smoothing_weights)
    rows, weights = [], list[list[float]]()
    for index, source in enumerate(selection.nodes):
        goals = _list_goal_nodes(hierarchy, source)
        surfaces, volume_counts = hierarchy.nodes[source].surfaces, counts[hierarchy.nodes[source].volume]
        # A face in the hierarchy may still be too narrow, or its edge too shallow, for the firmware to recover.
        rates = volume_counts[goals].sum(axis=0) / (volume_counts.sum(axis=0) + 1)
        rates /= max(rates.max(), 1e-9)
        # With no better target aspect, another view of this one still helps an ambiguous match.
        choices = [arc for arc in arcs if arc.source == source and arc.target in goals] or [
            Arc(source, source, (), (), 30, 1)
        ]
        distinct = {
            _compute_surface_changes(arc): arc for arc in sorted(choices, key=lambda arc: arc.success_rate)
        }.values()
        best = max(
            (_fit_move(arc, rates, surfaces, by_node[index][:MAX_OBSERVATIONS]) for arc in distinct),
            key=_Move.compute_priority,
        )
        more_likely = (
            hierarchy.nodes[best.target].likelihood > MIN_LIKELIHOOD_RATIO * hierarchy.nodes[source].likelihood
        )
        rows.append([selection.nodes.index(best.target), best.degrees, more_likely, len(weights), *best.changes])
        weights += best.weights.tolist()
    return {"node_arcs": make_lookup_table(rows, np.int16), "move_weights": make_lookup_table(weights, np.int16)}


def _list_goal_nodes(hierarchy: Hierarchy, source: int) -> list[int]:
    """The unambiguous nodes. For an unambiguous `source`, only the more likely ones, if there are any."""
    node, nodes = hierarchy.nodes[source], hierarchy.nodes
    unambiguous = [index for index in hierarchy.list_nodes(node.volume) if not hierarchy.is_ambiguous(nodes[index])]
    more_likely = [index for index in unambiguous if nodes[index].likelihood > MIN_LIKELIHOOD_RATIO * node.likelihood]
    return unambiguous if source not in unambiguous else more_likely or [source]


def _compute_surface_changes(arc: Arc) -> tuple[int, ...]:
    counts = np.bincount(
        [event.surface for event in arc.events], [2 * event.appears - 1 for event in arc.events], len(SURFACES)
    )
    return tuple(np.sign(counts).astype(int).tolist())


@dataclass(frozen=True)
class _Move:
    target: int
    degrees: int
    changes: tuple[int, ...]
    weights: Floats
    success_rate: float

    def compute_priority(self) -> float:
        return self.success_rate + EVENT_BONUS * any(self.changes) - self.degrees / FAILURE_COST_DEG


def _fit_move(arc: Arc, rates: Floats, surfaces: tuple[int, ...], observations: list[VolumeObservation]) -> _Move:
    """`rates` is how often a goal node is recovered from each sampled view direction."""
    changes, face_count = np.array(_compute_surface_changes(arc)), len(surfaces)
    if len(observations) < MIN_OBSERVATIONS:
        return _Move(
            arc.target,
            arc.degrees,
            _compute_surface_changes(arc),
            np.zeros((face_count, 2 * MOVE_FEATURE_COUNT)),
            arc.success_rate,
        )
    face_indices, features, end_directions, visible_counts = (
        np.concatenate([getattr(observation, field) for observation in observations])
        for field in ("faces", "features", "end_directions", "visible_face_counts")
    )
    has_occurred = (np.sign(visible_counts - np.bincount(surfaces, minlength=len(SURFACES))) == changes) | (
        changes == 0
    )
    success_rates = rates[end_directions] * has_occurred.all(axis=2)
    weights = np.zeros((face_count, 2 * MOVE_FEATURE_COUNT))
    for face in range(face_count):
        rows = features[face_indices == face].astype(float) / 256
        normal_matrix = np.einsum("ni,nj->ij", rows, rows) + np.eye(2 * MOVE_FEATURE_COUNT)
        weights[face] = np.linalg.solve(
            normal_matrix, np.einsum("ni,n->i", rows, success_rates[face_indices == face].mean(axis=1))
        )
    weights = np.rint(weights * 4000 / max(np.abs(weights).max(), 1e-9))
    scores, starts = (
        (features * weights[face_indices]).sum(axis=1),
        np.cumsum([0, *(len(observation.faces) for observation in observations)]),
    )
    best_directions = [start + int(scores[start:end].argmax()) for start, end in pairwise(starts)]
    successes = success_rates[best_directions].mean(axis=0)
    step = int(np.argmax(successes - DEGREES / FAILURE_COST_DEG))
    fractions = has_occurred[best_directions, step].mean(axis=0) * (changes != 0)
    reliable_changes = changes * (fractions >= min(MIN_EVENT_RATE, fractions.max()))
    return _Move(arc.target, int(DEGREES[step]), tuple(reliable_changes.tolist()), weights, float(successes[step]))
