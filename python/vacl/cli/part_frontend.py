"""The commands, for CAD parts."""

import sys
from collections.abc import Iterator

from vacl.cli.empty_frame import explain_empty_frame
from vacl.cli.frontend import DatasetOptions, FrameOptions, Frontend
from vacl.cli.summary import format_compile_summary, format_evaluation, format_frame_json, format_frame_result
from vacl.firmware.parts import Firmware
from vacl.results.poses import FrameResult
from vacl.visualization.overlay import write_overlay
from vacl_codegen.ir.status import Status
lazy from vacl.simulation.loop import World
lazy from vacl.simulation.parts import generate_part_worlds
lazy from vacl.verification.check import CheckReport

DEFAULT_EVALUATION_FRAMES = 2000


class PartFrontend(Frontend[Firmware]):
    def format_compile_summary(self) -> str:
        return format_compile_summary(self.firmware)

    def format_check_counts(self, report: CheckReport) -> str:
        lines = [f"{report.frames:,} frames, {report.located:,} of them located too"]
        if report.located and not report.poses_by_reference:
            lines.append("An earlier vacl wrote this pose code, so the target's poses were compared with the host's.")
        return "\n".join([*lines, f"{report.values:,} values, {report.thresholds:,} thresholds"])

    def format_frame_result(self, frame_name: str, result: FrameResult, as_json: bool) -> str:
        return (
            format_frame_json(frame_name, *result)
            if as_json
            else f"{frame_name}: {format_frame_result(self.firmware, *result)}"
        )

    def evaluate_firmware(self, frame_count: int | None, seed: int, options: DatasetOptions) -> tuple[object, str]:
        evaluation = self.firmware.evaluate(frames=frame_count or DEFAULT_EVALUATION_FRAMES, seed=seed, **vars(options))
        return evaluation, format_evaluation(self.firmware, evaluation)

    def generate_worlds(self, model: str | None, seed: int) -> Iterator[World]:
        return generate_part_worlds(self.firmware, model, seed)

    def run_frames(self, options: FrameOptions) -> None:
        firmware, scene = self.firmware, self.firmware.manifest.context.scene
        radius = max(model.part.radius for model in firmware.program.models)
        depth_range_mm = max(scene.near_mm - radius, 0), scene.far_mm + radius
        for path, frame, overlay_path in self._read_frames(options, "parts"):
            view = firmware.classify(frame)
            status, poses = firmware.locate_with_status(frame) if firmware.manifest.locate else (view.status, [])
            print(self.format_frame_result(str(path), FrameResult(status, view, poses), options.as_json))
            if status == Status.EMPTY and (explanation := explain_empty_frame(frame, firmware.sensor, depth_range_mm)):
                if options.as_json:
                    print(f"vacl: {path}: {explanation}", file=sys.stderr)
                else:
                    print(f"  {explanation}")
            if overlay_path:
                write_overlay(overlay_path, firmware, frame, poses)
