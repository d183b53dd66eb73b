"""The commands, for geons."""

import json
from collections.abc import Iterator

from vacl.cli.frontend import DatasetOptions, FrameOptions, Frontend
from vacl.cli.geon_summary import convert_match_to_json, format_find_metrics, format_finder_summary, format_matches
from vacl.firmware.geons import CERTAIN, GeonFirmware
from vacl.visualization.geon_overlay import render_match_overlay
from vacl.visualization.overlay import SOFTWARE_TAG, write_image
from vacl_codegen.errors import InputError
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.geons.objects import find_target_index
lazy from vacl.simulation.loop import World
lazy from vacl.simulation.volumes import generate_volume_worlds
lazy from vacl.verification.check import CheckReport

DEFAULT_EVALUATION_FRAMES = 400


class GeonFrontend(Frontend[GeonFirmware]):
    def format_compile_summary(self) -> str:
        return format_finder_summary(self.firmware)

    def format_check_counts(self, report: CheckReport) -> str:
        return f"{report.frames:,} frames, {report.values:,} values"

    def format_frame_result(self, frame_name: str, result: list[Records], as_json: bool) -> str:
        """`result` has the matches of each target, of which the best is shown."""
        best_matches = [
            {
                "name": name,
                "score": int(match["score"]) / CERTAIN,
                "ambiguous": bool(match["ambiguous"]),
                "centre": match["volumes"][0][["u", "v"]].tolist(),
            }
            for name, matches in zip(self.firmware.targets, result, strict=True)
            for match in matches[:1]
        ]
        best_matches.sort(key=lambda match: -match["score"])
        if as_json:
            return json.dumps({"frame": frame_name, "matches": best_matches})
        texts = [
            "{name} at {centre}, {score:.2f}".format_map(match) for match in best_matches if not match["ambiguous"]
        ]
        return f"{frame_name}: {'; '.join(texts) or 'no unambiguous match'}"

    def evaluate_firmware(self, frame_count: int | None, seed: int, options: DatasetOptions) -> tuple[object, str]:
        if options != DatasetOptions():
            raise InputError(
                f"{self.firmware.directory} finds volumes, not poses, so it is scored only on simulated scenes"
            )
        metrics = self.firmware.evaluate(frame_count or DEFAULT_EVALUATION_FRAMES, seed)
        return metrics, format_find_metrics(metrics, self.firmware.manifest.target)

    def generate_worlds(self, model: str | None, seed: int) -> Iterator[World]:
        return generate_volume_worlds(self.firmware, model, seed)

    def find_target(self, target: str, options: FrameOptions) -> None:
        firmware = self.firmware
        find_target_index(target, firmware.manifest.targets)  # validates `target` before any frame is read
        for path, frame, overlay_path in self._read_frames(options, "matches"):
            status, matches = firmware.find_with_status(target, frame)
            if options.as_json:
                json_matches = list(map(convert_match_to_json, matches))
                print(json.dumps({"frame": str(path), "status": status.name.lower(), "matches": json_matches}))
            else:
                print(f"{path}: {format_matches(status, matches, int(firmware.program.tables['MAX_REGIONS']))}")
            if overlay_path:
                write_image(overlay_path, render_match_overlay(firmware, frame, matches), SOFTWARE_TAG)
