"""What every kind of firmware does with its compiled directory."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from vacl.io.frame_formats import DECODERS
from vacl.io.frames import read_frame
from vacl_codegen.config.units import Unit
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.artifact import Artifact
lazy from vacl.verification.boot import BootProgram, BootResult, boot_firmware
lazy from vacl.verification.check import CheckReport, Comparison, run_check


class BaseFirmware[AnyArtifact: Artifact[Any]](ABC):
    """Thread-safe. The C is built for the host on first use, and the renderer and the emulator are imported lazily."""

    default_check_frames: ClassVar[int]

    def __init__(self, program: AnyArtifact, directory: Path) -> None:
        self.program, self.directory, self.manifest = program, directory, program.manifest
        self.name, self.sensor = program.settings.name, program.settings.sensor

    @property
    def frame_suffixes(self) -> tuple[str, ...]:
        """Of the files that `read_frame` takes."""
        return tuple(DECODERS)

    def read_frame(self, path: Path, units: Unit | None = None) -> Records:
        """`units` is for a file that holds lengths, not raw samples."""
        return read_frame(path, self.sensor, units)

    def check(self, frames: int | None = None, seed: int = 1) -> CheckReport:
        """Compares the host C and the target's ELF with the Python reference on that many new frames."""
        return run_check(self._create_comparison(), frames or self.default_check_frames, seed)

    def boot(self, frames: Iterable[Records] | None = None, cc: str | None = None) -> BootResult[Any]:
        """Builds the current src/ with `cc`, and runs its self-test and `frames` (by default simulated) under QEMU."""
        return boot_firmware(self.program, self._create_boot_program(), frames, cc)

    @abstractmethod
    def _create_comparison(self) -> Comparison[Any]: ...

    @abstractmethod
    def _create_boot_program(self) -> BootProgram[Any]: ...
