"""The comparison of geons: the face graph, matches, proposed moves and their confirmation."""

from collections.abc import Iterator
from dataclasses import asdict, astuple, dataclass
from itertools import chain, zip_longest
from typing import Any, cast

import numpy as np

from vacl.reference.geons import moves
from vacl.reference.geons.arithmetic import load_constants
from vacl.reference.geons.faces import Graph
from vacl.reference.geons.search import AttentionSearch, PartialMatch
from vacl.reference.samples import decode_samples
from vacl.verification.check import Case, Comparison, describe_first_mismatch, load_builds
from vacl.verification.edge_cases import generate_geon_edge_cases
from vacl_codegen.arrays import Frame
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.ir.abi import MAX_MATCHES, Records
from vacl_codegen.ir.entry_points import FIND
from vacl_codegen.ir.geons.artifact import GeonArtifact
from vacl_codegen.ir.geons.objects import list_target_volumes
from vacl_codegen.ir.geons.region_map import list_region_indices
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.geons.scenes import SceneStream, render_test_scenes

REGION_FIELDS = ("features", "group_points", "embedding", "labels", "faces")
MOVE_FIELDS = ("x", "y", "degrees", "aspect", "less_ambiguous", "more_likely", "face", "u", "v")


@dataclass(frozen=True)
class GeonInput:
    frame: Records
    targets: list[int]


class GeonComparison(Comparison[GeonInput]):
    def __init__(self, artifact: GeonArtifact) -> None:
        self.grid, self.targets, self.constants = (
            artifact.grid,
            artifact.manifest.targets,
            load_constants(artifact.tables),
        )
        self.builds = load_builds(artifact, FIND, GeonCalls)

    def generate_inputs(self, count: int, seed: int) -> Iterator[GeonInput]:
        """Each frame is searched for its visible volumes, and for one more target in round-robin order."""
        scenes, volumes = (
            render_test_scenes(self.grid, count, seed, SceneStream.CHECK, "rough"),
            list_target_volumes(self.targets),
        )
        edge_cases = generate_geon_edge_cases(scenes[0].frame, self.grid.frame_layout, seed)
        frames = chain(
            ((scene.frame, scene.visible_volumes) for scene in scenes), ((frame, frozenset()) for frame in edge_cases)
        )
        for index, (frame, visible_volumes) in enumerate(frames):
            targets = {volumes.index(volume) for volume in visible_volumes if volume in volumes}
            yield GeonInput(frame, sorted({*targets, index % len(self.targets)}))

    def generate_cases(self, item: GeonInput) -> Iterator[Case[GeonCalls[Any]]]:
        samples = item.frame if self.grid.grey else decode_samples(cast(Frame, item.frame), self.grid.decoding)
        expected = list(_list_expected_values(Graph(samples, self.grid.grey, self.constants), item.targets))

        def list_mismatches(calls: GeonCalls[Any]) -> list[str]:
            pairs = zip_longest(
                expected, _list_actual_values(calls, item.frame, item.targets), fillvalue=("a value", "absent")
            )
            return describe_first_mismatch((name, actual, value) for (name, value), actual in pairs)

        value_count = sum(value.size if isinstance(value, np.ndarray) else 1 for _, value in expected)
        yield Case("find", self.builds, list_mismatches, value_count)


def _list_expected_values(graph: Graph, targets: list[int]) -> Iterator[tuple[str, Any]]:
    """Each with a name, in computation order."""
    yield "the map", graph.map.ravel()
    yield "the number of regions", len(graph.regions)
    for index, region in enumerate(graph.regions):
        yield f"region {index}'s contour segments", list(map(astuple, region.segments))
        yield f"region {index}'s neighbors", (sorted(region.joined), sorted(region.adjacent))
        yield from ((f"region {index}'s {field}", np.array(getattr(region, field))) for field in REGION_FIELDS)
    for target in targets:
        matches = (search := AttentionSearch(graph)).find(target, MAX_MATCHES)
        yield (
            f"the status for target {target}",
            int(Status.NO_FIT if graph.status == Status.OK and not matches else graph.status),
        )
        yield f"the hypotheses for target {target}", (search.verified, search.evaluated)
        yield f"the match for target {target}", [_convert_reference_match(search, match) for match in matches]
        for volume in chain.from_iterable(match.parts.values() for match in matches):
            move = moves.propose_move(search, volume)
            yield f"the move for target {target}", move and (*(asdict(move)[key] for key in MOVE_FIELDS), move.events)
            if move:
                confirmed_matches, flags = moves.confirm_move(
                    AttentionSearch(graph), move, *search.compute_center(volume)
                )
                yield (
                    f"the confirmation for target {target}",
                    ([_convert_reference_match(search, match) for match in confirmed_matches], flags),
                )


def _convert_reference_match(search: AttentionSearch, match: PartialMatch) -> tuple[Any, ...]:
    constants, volumes = search.constants, []
    for part, candidate in match.parts.items():
        face_labels = (
            constants.face_indices[constants.label_faces[constants.node_labels[candidate.node]]].tolist(),
            search.list_surfaces(candidate),
        )
        indices = (
            part,
            int(constants.volume_indices[constants.node_volumes[candidate.node]]),
            candidate.node,
            candidate.score,
        )
        scores = candidate.aspect_score << 9, candidate.plausibility << 9, search.is_ambiguous(candidate)
        volumes.append(
            (
                *indices,
                *scores,
                *search.compute_center(candidate),
                list(zip(candidate.faces, *face_labels, strict=False)),
            )
        )
    return sorted(match.regions), match.score, match.ambiguous, volumes


def _list_actual_values(calls: GeonCalls[Any], frame: Records, targets: list[int]) -> Iterator[Any]:
    """In the order of `_list_expected_values`, which has the names."""
    for target in targets:
        result = calls.find_matches(frame, target)
        workspace, matches = result.work, result.matches
        if target == targets[0]:
            yield from _list_region_values(workspace[0])
        yield result.call.result
        yield workspace[["verified", "evaluated"]][0].tolist()
        yield list(map(_convert_match_record, matches))
        for volume in chain.from_iterable(match["volumes"][: match["volume_count"]] for match in matches):
            if (move := calls.propose_move(workspace, volume)) is None:
                yield None
                continue
            events = move["events"][0][: move["event_count"][0]]
            yield (*move[list(MOVE_FIELDS)][0].tolist(), events[["surface", "change", "seen"]].tolist())
            confirmed_matches = calls.confirm_move(workspace, move, int(volume["u"]), int(volume["v"]))
            yield (list(map(_convert_match_record, confirmed_matches)), events["confirmed"].tolist())


def _list_region_values(workspace: np.void) -> Iterator[Any]:
    yield workspace["map"]
    yield int(workspace["region_count"])
    for region in workspace["regions"][: workspace["region_count"]]:
        yield region["segments"][: region["segment_count"]].tolist()
        yield (list_region_indices(region["joined"]), list_region_indices(region["adjacent"]))
        yield from (region[field] for field in REGION_FIELDS)


def _convert_match_record(match: np.void) -> tuple[Any, ...]:
    keys = "part", "volume", "aspect", "score", "aspect_score", "plausibility", "ambiguous", "u", "v"
    volumes = [
        (*(int(volume[key]) for key in keys), volume["faces"][: volume["face_count"]].tolist())
        for volume in match["volumes"][: match["volume_count"]]
    ]
    return list_region_indices(match["regions"]), int(match["score"]), bool(match["ambiguous"]), volumes
