"""The part of the hierarchy that the selected targets need, as the firmware's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from vacl_codegen.geometry.geon_names import MAX_FACES, SURFACES
from vacl_codegen.ir.geons.attention import list_neighbor_faces, list_predictions
from vacl_codegen.ir.geons.hierarchy import Hierarchy, Node
from vacl_codegen.ir.geons.objects import SearchTarget, list_target_volumes
from vacl_codegen.ir.geons.tables import Tables, make_lookup_table, make_macros

SEARCH_THRESHOLDS = make_macros(
    MIN_GROUP_POINTS=16,
    MIN_SEED_PROBABILITY=4,
    MIN_LABEL_PROBABILITY=2,
    MIN_ASPECT_SCORE=0.004 * 32768,
    MIN_CONFIDENT_SCORE=0.4 * 32768,
    MIN_UNFLAGGED_PLAUSIBILITY=0.5 * 32768,
    MIN_PLAUSIBILITY=0.005 * 32768,
    MIN_OBJECT_SCORE=0.0002 * 2**24,
    MAX_VERIFICATIONS=300,
    MAX_SET_EVALUATIONS=32,
)


@dataclass(frozen=True)
class HierarchyTables:
    """Each list maps an index in the firmware to one in the hierarchy."""

    hierarchy: Hierarchy
    targets: Sequence[SearchTarget]

    @cached_property
    def volumes(self) -> list[int]:
        return list_target_volumes(self.targets)

    @cached_property
    def nodes(self) -> list[int]:
        return [node for volume in self.volumes for node in self.hierarchy.list_nodes(volume)]

    @cached_property
    def labels(self) -> list[tuple[int, int]]:
        """Pairs of a volume and a face."""
        nodes = (self.hierarchy.nodes[index] for index in self.nodes)
        return sorted({(node.volume, face) for node in nodes for face in self.hierarchy.aspects[node.aspect].faces})

    @cached_property
    def faces(self) -> list[int]:
        return sorted({face for _, face in self.labels})

    def _list_surface_ambiguities(self, node: Node) -> list[tuple[int, int, int] | None]:
        face_surfaces = zip(
            self.hierarchy.aspects[node.aspect].faces, node.surfaces, node.alternative_surfaces, strict=True
        )
        return [
            None
            if alternative is None
            else (self.labels.index((node.volume, face)), min(primary, alternative), max(primary, alternative))
            for face, primary, alternative in face_surfaces
        ]

    @cached_property
    def surface_ambiguities(self) -> list[tuple[int, int, int]]:
        """Labels whose contours do not determine the surface, each with its two surfaces. Never empty."""
        surface_ambiguities = {
            ambiguity
            for node in self.nodes
            for ambiguity in self._list_surface_ambiguities(self.hierarchy.nodes[node])
            if ambiguity
        }
        return sorted({ambiguity[0]: ambiguity for ambiguity in sorted(surface_ambiguities)}.values()) or [
            (0, 0, len(SURFACES))
        ]

    @cached_property
    def classes(self) -> dict[tuple[int, int, int], int]:
        """The face network's output for each volume, face and surface. An alternative surface has a separate one."""
        classes = {
            (*label, surface): index for index, label in enumerate(self.labels) for surface in range(len(SURFACES))
        }
        for index, (label, _, second) in enumerate(self.surface_ambiguities):
            classes[*self.labels[label], second] = len(self.labels) + index
        return classes

    def build_tables(self, costs: Mapping[int, float]) -> Tables:
        sizes = make_macros(VOLUME_COUNT=len(self.volumes), FACE_COUNT=len(self.faces), LABEL_COUNT=len(self.labels))
        indices = make_macros(AMBIGUOUS_LABEL_COUNT=len(self.surface_ambiguities)) | {
            "ambiguous_labels": make_lookup_table(self.surface_ambiguities, np.uint8),
            "volume_indices": make_lookup_table(self.volumes, np.uint8),
            "face_indices": make_lookup_table(self.faces, np.uint8),
            "label_faces": make_lookup_table([self.faces.index(face) for _, face in self.labels], np.uint8),
        }
        return (
            sizes
            | SEARCH_THRESHOLDS
            | indices
            | self._build_group_tables()
            | self._build_node_tables()
            | self._build_prediction_tables(costs)
            | self._build_part_tables()
        )

    def _build_group_tables(self) -> Tables:
        faces, groups = self.hierarchy.faces, self.hierarchy.groups
        probabilities = np.hstack([np.eye(len(faces)), self.hierarchy.compute_upward_probabilities()[2]])[self.faces].T
        needed = np.flatnonzero(probabilities.any(axis=1))
        rows = {
            interpretation.code: row
            for row, index in enumerate(needed)
            for interpretation, _ in [*faces, *groups][index].list_interpretations()
        }
        return make_macros(GROUP_CODE_COUNT=len(rows)) | {
            "group_codes": make_lookup_table(sorted(rows), np.int32),
            "group_of_code": make_lookup_table([rows[code] for code in sorted(rows)], np.uint8),
            "group_faces": make_lookup_table(np.ceil(255 * probabilities[needed] - 1e-6), np.uint8),
        }

    def _build_node_tables(self) -> Tables:
        nodes = [self.hierarchy.nodes[index] for index in self.nodes]
        aspects = [self.hierarchy.aspects[node.aspect] for node in nodes]
        labels = [
            [self.labels.index((n.volume, face)) for face in a.faces] for n, a in zip(nodes, aspects, strict=True)
        ]
        rows = {ambiguity: row for row, ambiguity in enumerate(self.surface_ambiguities, 1)}
        surface_ambiguities = [
            [rows.get(ambiguity, 0) if ambiguity else 0 for ambiguity in self._list_surface_ambiguities(node)]
            for node in nodes
        ]
        joins = [
            [sum(1 << other for other in list_neighbor_faces(a, face_index)) for face_index in range(len(a.faces))]
            for a in aspects
        ]
        return {
            "node_volumes": make_lookup_table([self.volumes.index(node.volume) for node in nodes], np.uint8),
            "node_face_counts": make_lookup_table([len(aspect.faces) for aspect in aspects], np.uint8),
            "node_labels": make_lookup_table(_pad_rows(labels), np.uint8),
            "node_surfaces": make_lookup_table(_pad_rows([node.surfaces for node in nodes]), np.uint8),
            "node_ambiguous_labels": make_lookup_table(_pad_rows(surface_ambiguities), np.uint8),
            "node_joins": make_lookup_table(_pad_rows(joins), np.uint8),
            "node_certainties": make_lookup_table([32768 * node.certainty for node in nodes], np.uint16),
            "node_ambiguous": make_lookup_table(list(map(self.hierarchy.is_ambiguous, nodes)), np.uint8),
        }

    def _build_prediction_tables(self, costs: Mapping[int, float]) -> Tables:
        by_volume = [list_predictions(self.hierarchy, volume, costs) for volume in self.volumes]
        return {
            "first_prediction": make_lookup_table([0, *accumulate(map(len, by_volume))], np.uint16),
            "prediction_nodes": make_lookup_table(
                [self.nodes.index(node) for predictions in by_volume for node, _ in predictions], np.uint8
            ),
            "prediction_orders": make_lookup_table(
                _pad_rows([order for predictions in by_volume for _, order in predictions]), np.uint8
            ),
        }

    def _build_part_tables(self) -> Tables:
        parts = [part for target in self.targets for part in target.parts]
        return {
            "first_part": make_lookup_table([0, *accumulate(len(target.parts) for target in self.targets)], np.uint16),
            "part_volumes": make_lookup_table([self.volumes.index(part.volume) for part in parts], np.uint8),
            "part_attachments": make_lookup_table(
                [sum(1 << other for other in part.attached) for part in parts], np.uint8
            ),
        }


def _pad_rows(rows: Sequence[Sequence[int]]) -> list[list[int]]:
    return [[*row, *[0] * (MAX_FACES - len(row))] for row in rows]
