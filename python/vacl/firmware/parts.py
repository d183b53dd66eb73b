"""Runs a directory compiled from CAD parts on the host."""

import math
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from vacl.firmware.base import BaseFirmware
from vacl.io.frames import convert_to_frame
from vacl.results.poses import STATUSES, Pose, View, convert_pose, convert_view
from vacl_codegen.errors import InputError
from vacl_codegen.execution.calls.parts import PartCalls
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.abi import LocateResult, PoseEstimate
from vacl_codegen.ir.aspect_map import NO_ASPECT, Aspect
from vacl_codegen.ir.entry_points import CLASSIFY, LOCATE
from vacl_codegen.ir.manifest import Manifest, ModelRecord
from vacl_codegen.ir.part_artifact import PartArtifact
from vacl_codegen.ir.status import Status
lazy from vacl.verification.evaluation import Evaluation, evaluate_model
lazy from vacl.verification.part_boot import PartBootProgram
lazy from vacl.verification.part_check import PartComparison


class Firmware(BaseFirmware[PartArtifact]):
    """Classifies views of CAD parts, and finds their poses."""

    manifest: Manifest
    default_check_frames = 1000

    @property
    def aspects(self) -> tuple[Aspect, ...]:
        return self.program.settings.aspects

    @cached_property
    def parts(self) -> dict[str, ModelRecord]:
        return {model.name: model for model in self.program.settings.models}

    @cached_property
    def _classify_calls(self) -> PartCalls[HostRunner]:
        library = self.program.libraries[CLASSIFY]
        return PartCalls(HostRunner(library), library)

    @cached_property
    def _locate_calls(self) -> PartCalls[HostRunner]:
        if (library := self.program.libraries.get(LOCATE)) is None:
            raise InputError(f"{self.directory} was compiled with --no-locate, so it finds no poses")
        return PartCalls(HostRunner(library), library)

    def classify(self, frame: ArrayLike) -> View:
        """Runs the generated C on a (height, width) array of raw samples."""
        result = self._classify_calls.classify(convert_to_frame(frame, self.sensor))
        return convert_view(result.call.result, result.candidates)

    def locate(self, frame: ArrayLike) -> list[Pose]:
        """Returns the verified poses in `frame`, best first."""
        return self.locate_with_status(frame)[1]

    def locate_with_status(self, frame: ArrayLike) -> tuple[Status, list[Pose]]:
        """The status says why there is no pose."""
        result = self._locate_calls.locate(convert_to_frame(frame, self.sensor))
        return STATUSES[result.call.result], self._convert_poses(result)

    def track(self, frame: ArrayLike, last: Pose | None) -> Pose | None:
        """Refines the last frame's pose, and searches as `locate` does if that fails."""
        if last is None:
            return next(iter(self.locate(frame)), None)
        calls, start, part = self._locate_calls, validate_pose(last.R, last.t), self.program.get_model(last.name).index
        estimate = PoseEstimate(None, start.rotations[0], start.translations[0], last.score, last.ambiguous, part=part)
        return next(iter(self._convert_poses(calls.track(convert_to_frame(frame, self.sensor), estimate))), None)

    def _convert_poses(self, result: LocateResult) -> list[Pose]:
        calls, models = self._locate_calls, self.manifest.context.models
        return [
            convert_pose(
                models[pose.part].name, pose, calls.find_next_view(result.work, pose) if pose.ambiguous else None
            )
            for pose in result.poses
        ]

    def aspect_of(self, R: ArrayLike, t: ArrayLike, part: str | None = None) -> int | None:
        """The ground-truth aspect of the pose p_cam = R @ p_cad + t; None outside the compiled range of views."""
        pose, model = validate_pose(R, t), self.program.get_model(part)
        camera_position = pose.camera_positions - model.part.center
        if not camera_position.any():
            raise InputError("the pose puts the camera at the part's centre")
        aspect = int(model.aspects.find_aspects(pose.compute_view_directions(model.part))[0])
        return None if aspect == NO_ASPECT else aspect

    def find(self, *arguments: object) -> NoReturn:
        raise InputError(f"{self.directory} holds CAD parts, which locate finds; for volumes, compile the model geons")

    def evaluate(
        self,
        dataset: str | Path | None = None,
        frames: int = 2000,
        seed: int = 1,
        object_id: int | None = None,
        csv: str | Path | None = None,
        part: str | None = None,
        camera: str | None = None,
    ) -> Evaluation:
        """Scores the target's ELF on a BOP dataset, or on new simulated frames. Writes BOP results to `csv`."""
        return evaluate_model(
            self.program.get_model(part),
            Path(dataset) if dataset else None,
            frames,
            seed,
            object_id,
            Path(csv) if csv else None,
            camera,
        )

    def _create_comparison(self) -> PartComparison:
        return PartComparison(self.program)

    def _create_boot_program(self) -> PartBootProgram:
        return PartBootProgram(self.program)


def validate_pose(R: ArrayLike, t: ArrayLike) -> Poses:
    try:
        rotation, translation = np.array(R, float).reshape(1, 3, 3), np.array(t, float).reshape(1, 3)
    except (TypeError, ValueError) as error:
        raise InputError(f"a pose is a 3 x 3 rotation R and three numbers t: {error}") from error
    if not all(map(math.isfinite, translation[0].tolist())):
        raise InputError("t is not finite")
    if not _is_rotation(*rotation.ravel().tolist()):
        raise InputError("R is not a rotation matrix")
    return Poses(rotation, translation)


def _is_rotation(*entries: float) -> bool:
    """Uses Python floats: on nine numbers, NumPy's calls take longer than all of `track` does in C."""
    a, b, c, d, e, f, g, h, i = entries
    lengths = a * a + b * b + c * c - 1, d * d + e * e + f * f - 1, g * g + h * h + i * i - 1
    angles = a * d + b * e + c * f, a * g + b * h + c * i, d * g + e * h + f * i
    determinant = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    return determinant > 0 and max(map(abs, lengths + angles)) < 0.02
