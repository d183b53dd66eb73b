"""Runs a directory compiled from geons on the host."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from vacl.firmware.base import BaseFirmware
from vacl.io.frames import convert_to_frame
from vacl.io.grey_images import IMAGE_SUFFIXES, convert_to_grey, read_grey
from vacl.results.matches import ContourSegment, Event, Face, Match, Pixel, Region, Volume
from vacl_codegen.arrays import Ints
from vacl_codegen.config.units import Unit
from vacl_codegen.errors import InputError
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.geometry.geon_names import KIND_NAMES, RELATION_NAMES, SURFACES, VOLUMES
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.entry_points import FIND
from vacl_codegen.ir.geons.artifact import GeonArtifact
from vacl_codegen.ir.geons.manifest import FindMetrics, GeonManifest
from vacl_codegen.ir.geons.objects import find_target_index, list_target_volumes
from vacl_codegen.ir.geons.region_map import build_region_mask, list_region_indices, read_region_map
from vacl_codegen.ir.geons.tables import SIZES
from vacl_codegen.ir.status import Status
lazy from vacl.verification.geon_boot import GeonBootProgram
lazy from vacl.verification.geon_check import GeonComparison
lazy from vacl_codegen.execution.runners.emulator import EmulatorRunner
lazy from vacl_codegen.passes.geons.metrics import score_finder
lazy from vacl_codegen.passes.geons.scenes import SceneStream, generate_test_scenes

CERTAIN = 2**24  # VACL_CERTAIN: a score of 1
OCCLUDED_CONTACT = 2  # the `contact` of a contour segment that an occluding object or the frame's edge causes


class GeonFirmware(BaseFirmware[GeonArtifact]):
    """Finds simple volumes, and objects made of them."""

    manifest: GeonManifest
    default_check_frames = 100

    def __init__(self, program: GeonArtifact, directory: Path) -> None:
        super().__init__(program, directory)
        self.hierarchy, self.grey = self.manifest.hierarchy, program.grid.grey
        self.targets = [target.name for target in self.manifest.targets]

    @cached_property
    def calls(self) -> GeonCalls[HostRunner]:
        """The C functions, on the host."""
        library = self.program.libraries[FIND]
        return GeonCalls(HostRunner(library), library)

    @property
    def frame_suffixes(self) -> tuple[str, ...]:
        return tuple(IMAGE_SUFFIXES) if self.grey else super().frame_suffixes

    def read_frame(self, path: Path, units: Unit | None = None) -> Records:
        """Reads a depth file or a grey image, according to the firmware's input type."""
        if self.grey and units:
            raise InputError(f"--frame-units is for depth, and {self.directory} takes grey images")
        return read_grey(path, self.sensor) if self.grey else super().read_frame(path, units)

    def _convert_frame(self, frame: ArrayLike) -> Records:
        return convert_to_grey(frame, self.sensor) if self.grey else convert_to_frame(frame, self.sensor)

    def find(self, target: str, frame: ArrayLike) -> list[Match]:
        """Returns up to 8 matches for a volume or an object, best first."""
        return self.find_with_status(target, frame)[1]

    def find_with_status(self, target: str, frame: ArrayLike) -> tuple[Status, list[Match]]:
        """CROWDED means that only the largest regions were kept. The matches are valid."""
        target_index = find_target_index(target, self.manifest.targets)
        result = self.calls.find_matches(self._convert_frame(frame), target_index)
        region_map = read_region_map(result.work, self.program.grid)
        return Status(result.call.result), [
            self._convert_match(result.work, region_map, match) for match in result.matches
        ]

    def confirm(self, before: Match, frame: ArrayLike, at: Pixel | None = None) -> Match | None:
        """After `before`'s move, returns the volume at pixel `at` (default: on the optical axis), or None.

        Its `outcome` says which of the predicted events occurred.
        """
        if before.proposal is None or before.proposal["aspect"][0] >= len(self.manifest.nodes):
            raise InputError("the match has no move that this firmware proposed, so there is nothing to confirm")
        raw_sensor, move = self.program.grid.raw_sensor, before.proposal.copy()
        u, v = (round(coordinate) for coordinate in ((raw_sensor.cx, raw_sensor.cy) if at is None else at))
        if not (0 <= u < raw_sensor.width and 0 <= v < raw_sensor.height):
            raise InputError(
                f"column {u} and row {v} are outside the frame's {raw_sensor.width} x {raw_sensor.height} pixels"
            )
        workspace = self.calls.recover_faces(self._convert_frame(frame))
        for match in self.calls.confirm_move(workspace, move, u, v):
            flags = move["events"][0]["confirmed"]
            outcome = [event._replace(confirmed=bool(flag)) for event, flag in zip(before.events, flags, strict=False)]
            return replace(
                self._convert_match(workspace, read_region_map(workspace, self.program.grid), match), outcome=outcome
            )
        return None

    def faces(self, frame: ArrayLike) -> list[Region]:
        """Returns the face topology graph, largest region first."""
        workspace = self.calls.recover_faces(self._convert_frame(frame))
        region_map, face_indices = (
            read_region_map(workspace, self.program.grid),
            self.program.tables["face_indices"].tolist(),
        )
        graph = []
        for index, region in enumerate(workspace["regions"][0][: workspace["region_count"][0]]):
            segments = [
                ContourSegment(
                    KIND_NAMES[segment["kind"]],
                    RELATION_NAMES.get(segment["relation"]),
                    bool(segment["contact"] == OCCLUDED_CONTACT),
                    int(segment["count"]) / SIZES["POINTS"],
                )
                for segment in region["segments"][: region["segment_count"]]
            ]
            probabilities = sorted(
                zip(face_indices, (region["faces"] / 256).tolist(), strict=True), key=lambda item: -item[1]
            )
            graph.append(
                Region(
                    region_map == index,
                    segments,
                    [item for item in probabilities if item[1]],
                    list_region_indices(region["joined"]),
                )
            )
        return graph

    def _convert_match(self, workspace: Records, region_map: Ints, record: np.void) -> Match:
        target, records = self.manifest.targets[record["target"]], record["volumes"][: record["volume_count"]]
        volumes = [self._convert_volume(target.parts[volume["part"]].name, region_map, volume) for volume in records]
        mask = build_region_mask(region_map, record["regions"])
        match = Match(target.name, int(record["score"]) / CERTAIN, mask, bool(record["ambiguous"]), volumes)
        # The move for an object is proposed for its first ambiguous volume.
        proposal = self.calls.propose_move(workspace, records[int(records["ambiguous"].argmax())])
        if proposal is None:
            return match
        (move,) = proposal
        direction, at = np.array([move["x"], move["y"]], float), (int(move["u"]), int(move["v"]))
        return replace(
            match,
            move=direction / np.hypot(*direction),
            move_degrees=int(move["degrees"]),
            events=[
                Event("appears" if event["change"] > 0 else "disappears", SURFACES[event["surface"]], at)
                for event in move["events"][: move["event_count"]]
            ],
            next_aspect=self.hierarchy.nodes[self.manifest.nodes[move["aspect"]]].aspect,
            proposal=proposal,
        )

    def _convert_volume(self, part: str, region_map: Ints, record: np.void) -> Volume:
        node = self.hierarchy.nodes[self.manifest.nodes[record["aspect"]]]
        score, aspect_score, plausibility = (
            int(record[key]) / CERTAIN for key in ("score", "aspect_score", "plausibility")
        )
        faces = [
            Face(SURFACES[surface], face, region, region_map == region)
            for region, face, surface in record["faces"][: record["face_count"]].tolist()
            if region >= 0
        ]
        scores, center = (score, aspect_score, node.certainty, plausibility), (int(record["u"]), int(record["v"]))
        return Volume(part, VOLUMES[node.volume], node.aspect, *scores, bool(record["ambiguous"]), center, faces)

    def evaluate(self, frames: int = 400, seed: int = 1) -> FindMetrics:
        """Scores the firmware on new simulated scenes of 3 to 6 volumes."""
        artifact, manifest = self.program, self.manifest
        scenes = generate_test_scenes(artifact.grid, frames, seed, SceneStream.EVALUATE)
        emulated = GeonCalls(EmulatorRunner(artifact.elf, manifest.target), artifact.libraries[FIND])
        return score_finder(self.calls, emulated, artifact.grid, list_target_volumes(manifest.targets), scenes)

    def _create_comparison(self) -> GeonComparison:
        return GeonComparison(self.program)

    def _create_boot_program(self) -> GeonBootProgram:
        return GeonBootProgram(self.program)

    def classify(self, *arguments: object) -> NoReturn:
        raise InputError(f"{self.directory} finds volumes, not CAD parts: call find(target, frame)")

    locate = locate_with_status = track = aspect_of = classify
