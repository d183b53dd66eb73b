"""Boots a complete firmware on one of QEMU's boards."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from vacl_codegen.backend.packaging import emit_board_files
from vacl_codegen.config.targets import ARM_FLASH, ARM_RAM, QemuBoard
from vacl_codegen.errors import CheckError, InputError
from vacl_codegen.execution.linking import flatten_files
from vacl_codegen.execution.toolchain import Toolchain
from vacl_runtime import read_runtime_file

HEADLESS_OPTIONS = ("-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none")
# The timeout of a run: a base for startup, plus an increment per megabyte of input.
TIMEOUT_S, TIMEOUT_S_PER_MB = 120, 60


def get_board(toolchain: Toolchain) -> QemuBoard:
    if (board := toolchain.target.qemu_board) is None:
        raise InputError("the host target has no board to boot; `vacl run` runs its C on this machine")
    if not shutil.which(board.program):
        raise InputError(f"{board.program} was not found; install QEMU (on Debian, {board.debian_package})")
    return board


def boot_under_qemu(toolchain: Toolchain, files: Mapping[str, str], input_chunks: Iterable[bytes]) -> bytes:
    """Links the .c files among `files`, which share one directory, boots them and returns their output.

    One of them includes "semihosting.h", and has a `main` that calls `host_read`, `host_write` and finally `host_exit`.
    """
    board, board_files = get_board(toolchain), emit_board_files(toolchain.target)
    board_files["board/link.ld"] = (
        board_files["board/link.ld"].replace(ARM_FLASH, board.flash).replace(ARM_RAM, board.ram)
    )
    board_files["board/semihosting.h"] = read_runtime_file("board/semihosting.h")
    elf = toolchain.link_elf({**files, **flatten_files(board_files, *board_files)}, "reset")
    with tempfile.TemporaryDirectory(prefix="vacl-") as temporary_directory:
        Path(temporary_directory, "firmware.elf").write_bytes(elf)
        Path(temporary_directory, "output").touch()
        with Path(temporary_directory, "input").open("wb") as file:
            file.writelines(input_chunks)
            timeout = TIMEOUT_S + TIMEOUT_S_PER_MB * file.tell() / 1e6
        command = [
            board.program,
            "-M",
            board.name,
            *board.options,
            *HEADLESS_OPTIONS,
            "-semihosting",
            "-kernel",
            "firmware.elf",
        ]
        try:
            process = subprocess.run(
                command,
                cwd=temporary_directory,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise CheckError(f"the firmware timed out on QEMU's {board.name}") from None
        if process.returncode:
            raise CheckError(f"the firmware crashed on QEMU's {board.name}\n{process.stderr}".strip())
        return Path(temporary_directory, "output").read_bytes()
