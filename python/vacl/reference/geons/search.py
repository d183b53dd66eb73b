"""Reference implementation of geons/interpretation.c, attention.c and matches.c."""

from collections.abc import Iterator, Set
from dataclasses import dataclass

from vacl.reference.geons.arithmetic import POINTS, divide_truncated
from vacl.reference.geons.faces import Graph
from vacl_codegen.ir.geons.tables import SIZES

NONE, MAX_BRANCHES, MAX_ROOTS, OBJECT_ROOTS, CERTAIN = -1, 200, 8, 4, 1 << 24


@dataclass(frozen=True)
class Candidate:
    node: int
    faces: tuple[int, ...]  # the region index of other face
    aspect_score: int
    plausibility: int
    score: int

    @property
    def regions(self) -> frozenset[int]:
        return frozenset(self.faces) - {NONE}


@dataclass(frozen=True)
class PartialMatch:
    parts: dict[int, Candidate]  # in the order found
    score: int
    ambiguous: bool

    @property
    def regions(self) -> frozenset[int]:
        return frozenset().union(*(candidate.regions for candidate in self.parts.values()))


class AttentionSearch:
    """The search state of one call, to which the work limits apply."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.constants, self.regions = graph, graph.constants, graph.regions
        self.all_regions, self.verified, self.evaluated = frozenset(range(len(graph.regions))), 0, 0

    def _list_interpretations(
        self, node: int, order: list[int], assignment: list[int], allowed: Set[int]
    ) -> Iterator[list[int] | None]:
        """Yields the leaves of the interpretation tree, and None for other branch taken."""
        if len(assignment) == len(order):
            yield assignment
            return
        face_index, constants = order[len(assignment)], self.constants
        anchors = [
            r
            for r, index in zip(assignment, order, strict=False)
            if r != NONE and constants.node_joins[node, face_index] >> index & 1
        ]
        adjacent = set(allowed).intersection(*(self.regions[anchor].joined for anchor in anchors)) - {*assignment}
        likely = [
            r
            for r in sorted(adjacent)
            if self.regions[r].labels[constants.node_labels[node, face_index]] >= constants.MIN_LABEL_PROBABILITY
        ]
        for region in [*(likely if anchors else []), NONE]:
            yield None
            yield from self._list_interpretations(node, order, [*assignment, region], allowed)

    def verify_aspect(self, prediction: int, seed: int, allowed: Set[int]) -> tuple[tuple[int, ...], int]:
        """Returns other face's region, and the score from equation 5."""
        constants, node, best, branches = self.constants, self.constants.prediction_nodes[prediction], (-1, [seed]), 0
        order, self.verified = (
            constants.prediction_orders[prediction, : constants.node_face_counts[node]].tolist(),
            self.verified + 1,
        )
        for leaf in self._list_interpretations(node, order, [seed], allowed):
            branches += leaf is None
            if branches >= MAX_BRANCHES and best[0] >= 0:
                break
            if leaf is not None:
                pairs = zip(leaf[1:], order[1:], strict=True)
                total = sum(
                    self.regions[r].labels[constants.node_labels[node, index]] for r, index in pairs if r != NONE
                )
                best = (total, leaf) if total > best[0] else best
        faces = tuple(best[1][order.index(face_index)] for face_index in range(len(order)))
        matched = [
            (self.regions[r], constants.label_faces[constants.node_labels[node, index]])
            for index, r in enumerate(faces)
            if r != NONE
        ]
        total = sum(
            region.faces[face] * max(region.group_points[face], constants.MIN_GROUP_POINTS) for region, face in matched
        )
        return faces, int(total) * (32768 // 256 // POINTS) // len(faces)

    def rank_candidates(self, volume: int, seeds: Set[int], allowed: Set[int], max_matches: int) -> list[Candidate]:
        """Returns the plausible candidates, best first."""
        constants, candidates, tried = self.constants, dict[frozenset[int], Candidate](), dict[int, set[int]]()
        for prediction in range(constants.first_prediction[volume], constants.first_prediction[volume + 1]):
            node = int(constants.prediction_nodes[prediction])
            label, visited = (
                constants.node_labels[node, constants.prediction_orders[prediction, 0]],
                tried.setdefault(node, set()),
            )
            for negated_probability, seed in sorted((-self.regions[item].labels[label], item) for item in seeds):
                if (
                    max_matches == 0
                    or self.verified >= constants.MAX_VERIFICATIONS
                    or -negated_probability < constants.MIN_SEED_PROBABILITY
                ):
                    break
                if seed in allowed and seed not in visited:
                    faces, aspect_score = self.verify_aspect(prediction, seed, allowed)
                    visited.update(faces)
                    recorded = aspect_score >= constants.MIN_ASPECT_SCORE and self._record_interpretation(
                        candidates, node, faces, aspect_score
                    )
                    if recorded and self._is_confident(recorded):
                        allowed, max_matches = allowed - recorded.regions, max_matches - 1
        maximal = [
            item
            for item in candidates.values()
            if not any(
                item.regions < other.regions and other.plausibility >= item.plausibility
                for other in candidates.values()
            )
        ]
        return sorted(
            (item for item in maximal if item.plausibility >= constants.MIN_PLAUSIBILITY), key=lambda item: -item.score
        )

    def _is_confident(self, candidate: Candidate) -> bool:
        is_complete = NONE not in candidate.faces and all(
            self.regions[index].convex_neighbors <= candidate.regions for index in candidate.faces
        )
        return is_complete and bool(
            candidate.aspect_score * candidate.plausibility >> 15 >= self.constants.MIN_CONFIDENT_SCORE
        )

    def _record_interpretation(
        self, candidates: dict[frozenset[int], Candidate], node: int, faces: tuple[int, ...], aspect_score: int
    ) -> Candidate | None:
        regions, constants = frozenset(faces) - {NONE}, self.constants
        if regions in candidates:
            if candidates[regions].aspect_score >= aspect_score:
                return None
            plausibility = candidates[regions].plausibility
        elif len(candidates) == SIZES["CANDIDATES"] or self.evaluated == constants.MAX_SET_EVALUATIONS:
            return None
        else:
            plausibility, self.evaluated = (
                self.graph.compute_plausibility(regions, constants.node_volumes[node]),
                self.evaluated + 1,
            )
        score = aspect_score * int(constants.node_certainties[node]) * plausibility >> 21
        candidates[regions] = Candidate(node, faces, aspect_score, plausibility, score)
        return candidates[regions]

    def is_ambiguous(self, candidate: Candidate) -> bool:
        return bool(
            self.constants.node_ambiguous[candidate.node]
            or candidate.plausibility < self.constants.MIN_UNFLAGGED_PLAUSIBILITY
        )

    def list_surfaces(self, candidate: Candidate) -> list[int]:
        constants = self.constants
        faces = zip(
            candidate.faces,
            constants.node_surfaces[candidate.node],
            constants.node_ambiguous_labels[candidate.node] - 1,
            strict=False,
        )
        return [
            int(
                default
                if region == NONE or variant < 0
                else constants.ambiguous_labels[variant, 1 + self.regions[region].alternative_surfaces[variant]]
            )
            for region, default, variant in faces
        ]

    def convert_to_frame_pixel(self, x: int, y: int) -> tuple[int, int]:
        constants = self.constants
        u, v = (
            min(max(constants.STEP * (int(index) + 8) >> 4, 0), size - 1)
            for index, size in ((x, constants.WIDTH), (y, constants.HEIGHT))
        )
        return u, v

    def compute_center(self, candidate: Candidate) -> tuple[int, int]:
        regions = [self.regions[index] for index in candidate.regions]
        x, y = (
            sum(region.area * region.shape.x for region in regions),
            sum(region.area * region.shape.y for region in regions),
        )
        return self.convert_to_frame_pixel(
            divide_truncated(x, area := sum(region.area for region in regions)), divide_truncated(y, area)
        )

    def score_match(self, parts: dict[int, Candidate], count: int) -> PartialMatch:
        min_plausibility = min([candidate.plausibility << 9 for candidate in parts.values()][1:], default=CERTAIN)
        ambiguous = (
            all(map(self.is_ambiguous, parts.values()))
            or len(parts) < count
            or min_plausibility < self.constants.MIN_UNFLAGGED_PLAUSIBILITY << 9
        )
        return PartialMatch(
            parts, sum(candidate.score for candidate in parts.values()) // count * min_plausibility >> 24, ambiguous
        )

    def _extend_match(self, first: int, count: int, part: int, root: Candidate) -> PartialMatch:
        parts, order, constants = {part: root}, [part], self.constants
        for verified in order:
            part_regions = [self.regions[index] for index in parts[verified].regions]
            neighbors = {
                other
                for region in part_regions
                for other in region.adjacent
                if self.graph.are_depths_close(region, self.regions[other])
            }
            for other in range(count):
                if other not in parts and constants.part_attachments[first + other] >> verified & 1:
                    allowed = self.all_regions.difference(*(candidate.regions for candidate in parts.values()))
                    for best in self.rank_candidates(constants.part_volumes[first + other], neighbors, allowed, 1)[:1]:
                        parts[other] = best
                        order.append(other)
        return self.score_match(parts, count)

    def find(self, target: int, capacity: int) -> list[PartialMatch]:
        first, count = (
            int(self.constants.first_part[target]),
            int(self.constants.first_part[target + 1] - self.constants.first_part[target]),
        )
        root_count, matches = OBJECT_ROOTS if count > 1 else min(capacity, MAX_ROOTS), list[PartialMatch]()
        for part in range(count):
            if matches and not matches[0].ambiguous:
                break
            roots: list[Candidate] = []
            for candidate in self.rank_candidates(
                self.constants.part_volumes[first + part], self.all_regions, self.all_regions, root_count
            ):
                roots += [candidate] * all(candidate.regions.isdisjoint(other.regions) for other in roots)
            for match in [self._extend_match(first, count, part, root) for root in roots[:root_count]]:
                better = [other for other in matches if other.score >= match.score]
                is_accepted = count == 1 or (
                    2 * len(match.parts) > count and match.score >= self.constants.MIN_OBJECT_SCORE
                )
                if is_accepted and all(match.regions.isdisjoint(other.regions) for other in better):
                    worse = [other for other in matches[len(better) :] if match.regions.isdisjoint(other.regions)]
                    matches = [*better, match, *worse][:capacity]
        return matches
