"""The augmented aspect hierarchy: volumes, aspects, faces and boundary groups, with their conditional probabilities."""

from typing import Self

import numpy as np
from msgspec import Struct, field

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.geon_names import KIND_NAMES, RELATION_NAMES, UNRELATED, VOLUMES

# An aspect is ambiguous if Pr(volume | aspect) is higher by this margin for a common aspect of the same volume.
AMBIGUITY_MARGIN = 0.05
MIN_RELATIVE_LIKELIHOOD = 0.25  # of a common aspect, relative to the volume's most likely one
CLOSED, HAS_HOLE = 1 << 28, 1 << 29


class Contours(Struct, frozen=True, order=True):
    """A face if it is closed, and otherwise a boundary group."""

    kinds: tuple[int, ...]
    relations: tuple[int, ...]  # of each segment to the one after next
    closed: bool
    has_hole: bool = field(default=False, name="holed")

    def list_interpretations(self) -> list[tuple[Self, tuple[int, ...]]]:
        """The same contours from each start and in each direction, each with its segments' original indices."""
        count, interpretations = len(self.kinds), []
        for step in (1, -1):
            for start in range(count) if self.closed else [0 if step == 1 else count - 1]:
                order = tuple((start + step * index) % count for index in range(count))
                relations = [self.relations[index if step == 1 else (index - 2) % count] for index in order]
                kinds = tuple(self.kinds[index] for index in order)
                interpretations.append((type(self)(kinds, tuple(relations), self.closed, self.has_hole), order))
        return interpretations

    def list_boundary_groups(self) -> list[Contours]:
        """Every contiguous run of a face's segments, which is what remains visible under occlusion."""
        count, groups = len(self.kinds), []
        for start in range(count):
            for size in range(1, count + 1):
                order = [(start + index) % count for index in range(size)]
                relations = (
                    self.relations[segment] if index + 2 < size else UNRELATED for index, segment in enumerate(order)
                )
                group = Contours(tuple(self.kinds[segment] for segment in order), tuple(relations), False)
                groups.append(min(group.list_interpretations())[0])
        return groups

    @property
    def code(self) -> int:
        """The bit-packed key of the firmware's group_codes table."""
        segments = (kind | relation << 2 for kind, relation in zip(self.kinds, self.relations, strict=True))
        return (
            sum(segment << 4 * index for index, segment in enumerate(segments))
            | CLOSED * self.closed
            | HAS_HOLE * self.has_hole
        )

    def __str__(self) -> str:
        pairs = {
            (*sorted((index, (index + 2) % len(self.kinds))), RELATION_NAMES[relation])
            for index, relation in enumerate(self.relations)
            if relation
        }
        notes = [f"{first} and {second} {relation}" for first, second, relation in sorted(pairs)] + [
            "holed"
        ] * self.has_hole
        return "; ".join([", ".join(KIND_NAMES[kind] for kind in self.kinds), *notes])


class VolumeAspect(Struct, frozen=True, order=True):
    faces: tuple[int, ...]
    joins: tuple[tuple[int, int], ...]  # the indices in `faces` of each pair that share a contour


class Node(Struct, frozen=True):
    """An aspect of one volume."""

    volume: int
    aspect: int
    likelihood: float  # Pr(aspect | volume)
    certainty: float  # Pr(volume | aspect)
    surfaces: tuple[int, ...]  # the most frequent surface of each face
    # a frequent alternative surface, such as a cone's side for its base
    alternative_surfaces: tuple[int | None, ...] = field(default=(), name="rivals")


class Hierarchy(Struct, frozen=True):
    """The prior over volumes is uniform."""

    views: int
    slope_limit_deg: float
    faces: tuple[Contours, ...]
    aspects: tuple[VolumeAspect, ...]
    nodes: tuple[Node, ...]  # by volume, then by decreasing likelihood

    def list_nodes(self, volume: int) -> list[int]:
        return [index for index, node in enumerate(self.nodes) if node.volume == volume]

    def is_ambiguous(self, node: Node) -> bool:
        volume_nodes = [self.nodes[index] for index in self.list_nodes(node.volume)]
        return (
            node.certainty
            < max(
                other.certainty
                for other in volume_nodes
                if other.likelihood > MIN_RELATIVE_LIKELIHOOD * volume_nodes[0].likelihood
            )
            - AMBIGUITY_MARGIN
        )

    @property
    def groups(self) -> list[Contours]:
        return sorted({group for face in self.faces for group in face.list_boundary_groups()})

    def count_occurrences(self) -> tuple[Floats, Floats, Floats]:
        """Occurrences of aspects in volumes, faces in aspects and boundary groups in faces, as [higher, lower]."""
        aspects = np.zeros((len(VOLUMES), len(self.aspects)))
        for node in self.nodes:
            aspects[node.volume, node.aspect] = node.likelihood
        faces = np.array([np.bincount(aspect.faces, minlength=len(self.faces)) for aspect in self.aspects], float)
        groups = self.groups
        group_counts = np.array(
            [[runs.count(group) for group in groups] for runs in map(Contours.list_boundary_groups, self.faces)], float
        )
        return aspects, faces, group_counts

    def compute_downward_probabilities(self) -> list[Floats]:
        """Pr(aspect | volume), Pr(face | aspect) and Pr(group | face), each indexed [higher, lower]."""
        return [counts / counts.sum(axis=1, keepdims=True) for counts in self.count_occurrences()]

    def compute_upward_probabilities(self) -> list[Floats]:
        """Pr(volume | aspect), Pr(aspect | face) and Pr(face | group), each indexed [higher, lower]."""
        marginal, tables = np.ones(len(VOLUMES)), list[Floats]()
        for counts in self.count_occurrences():
            joint = marginal[:, None] * counts
            marginal = joint.sum(axis=0)
            tables.append(joint / marginal)
        return tables

    def compute_uncertainties(self, base: float = np.e) -> tuple[float, float]:
        """Equations 2 and 1: the mean entropy of the volume, given a face and given a boundary group."""
        volumes, aspects, faces = self.compute_upward_probabilities()
        posteriors = volumes @ aspects, volumes @ aspects @ faces
        face_entropy, group_entropy = (
            -(table * np.log(np.where(table > 0, table, 1))).sum(axis=0).mean() for table in posteriors
        )
        return float(face_entropy / np.log(base)), float(group_entropy / np.log(base))
