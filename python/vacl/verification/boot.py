"""Runs a directory's C as a complete firmware under QEMU. Each algorithm supplies a BootProgram."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from vacl_codegen.backend.board_source import get_self_test_header_path
from vacl_codegen.execution.linking import flatten_files
from vacl_codegen.execution.qemu import boot_under_qemu, get_board
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.artifact import Artifact

BOARD_POINTER_BYTES = 4
SIMULATION_SEED = 1


class OutputReader(io.BytesIO):
    """Decodes what the firmware wrote to the host."""

    def read_word(self) -> int:
        return int.from_bytes(self.read(4), "little")

    def read_records(self, dtype: np.dtype[Any], count: int) -> Records:
        return np.frombuffer(self.read(count * dtype.itemsize), dtype)


class BootProgram[Result](Protocol):
    """A main program that writes the self-test's result as a word, and then a result for each frame that it reads."""

    def emit_main_source(self) -> str: ...

    def simulate_frames(self) -> Iterable[Records]: ...

    def read_frame_result(self, reader: OutputReader) -> Result: ...


@dataclass(frozen=True)
class BootResult[Result]:
    board: str
    self_test_passed: bool | None  # None if the directory has no self-test
    frames: list[Result]


def boot_firmware[Result](
    artifact: Artifact[Any], program: BootProgram[Result], frames: Iterable[Records] | None, cc: str | None
) -> BootResult[Result]:
    """`frames` have the sensor's raw shape. If it is None, they are simulated."""
    toolchain, sources = Toolchain.from_options(artifact.settings.target, cc), artifact.sources
    board, frame_layout = get_board(toolchain), next(iter(artifact.libraries.values())).frame_layout
    files = flatten_files(sources, *(path for path in sources if path.startswith("src/")))
    chunks = (
        frame_layout.pack_frames(frame).tobytes() for frame in (program.simulate_frames() if frames is None else frames)
    )
    output = boot_under_qemu(toolchain, files | {"main.c": program.emit_main_source()}, chunks)
    reader, results = OutputReader(output), []
    has_passed = reader.read_word() == 0
    while reader.tell() < len(output):
        results.append(program.read_frame_result(reader))
    has_self_test = get_self_test_header_path(artifact.settings.name) in sources
    return BootResult(board.name, has_passed if has_self_test else None, results)
