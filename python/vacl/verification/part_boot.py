"""The boot program of CAD parts, which classifies and locates each frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vacl.results.poses import FrameResult, Pose, convert_pose, convert_view
from vacl.verification.boot import BOARD_POINTER_BYTES, SIMULATION_SEED, OutputReader
from vacl_codegen.arrays import Frame
from vacl_codegen.backend.board_source import emit_boot_source
from vacl_codegen.ir.abi import PoseLayout
from vacl_codegen.ir.c_types import build_dtype
from vacl_codegen.ir.entry_points import LOCATE
from vacl_codegen.ir.part_artifact import PartArtifact
from vacl_codegen.ir.status import Status
lazy from vacl_codegen.render.sampling import RandomStream, sample_views

SIMULATED_FRAMES = 4


@dataclass(frozen=True)
class PartBootProgram:
    artifact: PartArtifact

    def emit_main_source(self) -> str:
        return emit_boot_source(self.artifact.manifest, self.artifact.sources)

    def simulate_frames(self) -> Iterator[Frame]:
        sensor, count = self.artifact.settings.sensor, -(-SIMULATED_FRAMES // len(self.artifact.models))
        for model in self.artifact.models:
            yield from sample_views(
                model.part, sensor, model.scene, count, SIMULATION_SEED, RandomStream.EVALUATE
            ).generate_frames()

    def read_frame_result(self, reader: OutputReader) -> FrameResult:
        view = convert_view(reader.read_word(), tuple(reader.read(reader.read_word())))
        if LOCATE not in self.artifact.libraries:
            return FrameResult(view.status, view, [])
        return FrameResult(
            Status(reader.read_word()), view, [self._read_pose(reader) for _ in range(reader.read_word())]
        )

    def _read_pose(self, reader: OutputReader) -> Pose:
        layout = PoseLayout(build_dtype(self.artifact.libraries[LOCATE].declarations, "vacl_pose", BOARD_POINTER_BYTES))
        (estimate,), has_next_view = layout.unpack_poses(reader.read_records(layout.dtype, 1)), reader.read_word()
        next_view = reader.read_records(np.dtype("<f4"), 3).astype(float)
        name = self.artifact.settings.models[estimate.part].name
        return convert_pose(name, estimate, next_view if has_next_view else None)
