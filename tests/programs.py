"""External programs that tests run. A test skips where its program is missing."""

import shutil
import subprocess

import pytest

from vacl_codegen.config.targets import TARGETS
from vacl_codegen.execution.toolchain import get_zig_command

WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
STRICT = ["-std=c99", "-O2", *WARNINGS]
COMPILERS = {
    "zig": get_zig_command(),
    "gcc": ["gcc"],
    "arm-none-eabi-gcc": ["arm-none-eabi-gcc", "-ffreestanding", *TARGETS["cortex-m4"].cc_flags],
}


def check_warnings(compiler, source, *flags, cwd):
    """Compiles `source` to an object file. Only GCC has warnings that depend on optimization."""
    run(*COMPILERS[compiler], *STRICT, *["-O0"] * (compiler == "zig"), *flags, "-c", source, cwd=cwd)


def require_program(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def run(*command, cwd, status=0, input_bytes=b""):
    require_program(command[0])
    process = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, input=input_bytes)
    assert process.returncode == status, (process.stdout + process.stderr).decode()
    return process.stdout.decode()
