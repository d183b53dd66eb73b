"""The commands that take a compiled directory, as far as they are the same for every kind of firmware."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from vacl.firmware.base import BaseFirmware
from vacl.io.frames import list_frame_paths
from vacl.visualization.overlay import list_overlay_paths
from vacl_codegen.config.units import Unit
from vacl_codegen.errors import CheckError, InputError
from vacl_codegen.ir.abi import Records
lazy from vacl.simulation.loop import World
lazy from vacl.verification.check import CheckReport


@dataclass(frozen=True)
class FrameOptions:
    paths: list[Path]  # of files, or of directories of them
    units: Unit | None
    as_json: bool
    overlay: Path | None = None


@dataclass(frozen=True)
class DatasetOptions:
    """The options of `vacl eval` that only CAD parts take."""

    dataset: Path | None = None
    object_id: int | None = None
    csv: Path | None = None
    part: str | None = None
    camera: str | None = None


class Frontend[AnyFirmware: BaseFirmware[Any]](ABC):
    """A subclass formats the results of one kind of firmware, and overrides the one of `run` and `find` that it has."""

    def __init__(self, firmware: AnyFirmware) -> None:
        self.firmware = firmware

    @abstractmethod
    def format_compile_summary(self) -> str: ...

    @abstractmethod
    def format_check_counts(self, report: CheckReport) -> str: ...

    @abstractmethod
    def format_frame_result(self, frame_name: str, result: Any, as_json: bool) -> str: ...

    @abstractmethod
    def evaluate_firmware(self, frame_count: int | None, seed: int, options: DatasetOptions) -> tuple[object, str]:
        """The metrics, and their text."""

    @abstractmethod
    def generate_worlds(self, model: str | None, seed: int) -> Iterator[World]:
        """For `vacl simulate`."""

    def run_frames(self, options: FrameOptions) -> None:
        raise InputError(f"{self.firmware.directory} finds volumes, not CAD parts: use vacl find DIR TARGET FRAME")

    def find_target(self, target: str, options: FrameOptions) -> None:
        raise InputError(
            f"{self.firmware.directory} holds CAD parts, which vacl run finds; for volumes, compile the model geons"
        )

    def boot_firmware(self, options: FrameOptions, cc: str | None) -> None:
        firmware = self.firmware
        paths = list_frame_paths(options.paths, firmware.frame_suffixes) if options.paths else []
        result = firmware.boot((firmware.read_frame(path, options.units) for path in paths) if paths else None, cc)
        platform = f"{firmware.program.settings.target} on QEMU's {result.board}"
        if result.self_test_passed is False:
            raise CheckError(f"{platform}: the self-test failed")
        print(f"{platform}{': the self-test passed' if result.self_test_passed else ''}", file=sys.stderr)
        for index, frame_result in enumerate(result.frames):
            name = str(paths[index]) if paths else f"simulated frame {index + 1}"
            print(self.format_frame_result(name, frame_result, options.as_json))

    def _read_frames(self, options: FrameOptions, results_key: str) -> Iterator[tuple[Path, Records, Path | None]]:
        """Yields each frame with its path and its overlay's path.

        An unreadable frame is reported, with an empty `results_key`. The command then fails after the last frame.
        """
        paths, exit_status = list_frame_paths(options.paths, self.firmware.frame_suffixes), 0
        overlay_paths = list_overlay_paths(options.overlay, paths) if options.overlay else {}
        for path in paths:
            try:
                frame = self.firmware.read_frame(path, options.units)
            except InputError as error:
                exit_status = error.exit_status
                print(f"vacl: {error}", file=sys.stderr)
                if options.as_json:
                    print(json.dumps({"frame": str(path), "status": "error", "error": str(error), results_key: []}))
            else:
                yield path, frame, overlay_paths.get(path)
        raise typer.Exit(exit_status)
