"""The boot program of geons, which searches each frame for every target."""

from collections.abc import Iterator
from dataclasses import dataclass

from vacl.verification.boot import BOARD_POINTER_BYTES, SIMULATION_SEED, OutputReader
from vacl_codegen.backend.geon_source import get_frame_values
from vacl_codegen.backend.templates import render_template
from vacl_codegen.ir.abi import MAX_MATCHES, Records
from vacl_codegen.ir.c_types import build_dtype
from vacl_codegen.ir.entry_points import FIND
from vacl_codegen.ir.geons.artifact import GeonArtifact
lazy from vacl_codegen.passes.geons.scenes import SceneStream, generate_test_scenes

SIMULATED_FRAMES = 3


@dataclass(frozen=True)
class GeonBootProgram:
    artifact: GeonArtifact

    def emit_main_source(self) -> str:
        name = self.artifact.manifest.name
        values = {"name": name, "NAME": name.upper(), "max_matches": MAX_MATCHES}
        return render_template("geons/boot.c.j2", values | get_frame_values(self.artifact.grid))

    def simulate_frames(self) -> Iterator[Records]:
        scenes = generate_test_scenes(self.artifact.grid, SIMULATED_FRAMES, SIMULATION_SEED, SceneStream.EVALUATE)
        return (scene.frame for scene in scenes)

    def read_frame_result(self, reader: OutputReader) -> list[Records]:
        """The vacl_match records of each target."""
        dtype = build_dtype(self.artifact.libraries[FIND].declarations, "vacl_match", BOARD_POINTER_BYTES)
        return [reader.read_records(dtype, reader.read_word()) for _ in self.artifact.manifest.targets]
