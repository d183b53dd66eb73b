"""The compilers that build for a target, and for this machine."""

import hashlib
import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from vacl_codegen.config.targets import HOST_MACHINE, TARGETS, Target
from vacl_codegen.disk_cache import get_entry_path, read_entry, write_entry
from vacl_codegen.errors import InputError

COMMON_FLAGS = ("-std=c99", "-O2", "-ffp-contract=off")
BARE_FLAGS = (
    *("-ffreestanding", "-fomit-frame-pointer", "-fno-stack-protector", "-fno-asynchronous-unwind-tables"),
    *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"),
)
ERROR_LINE = re.compile(r"\berror:|undefined reference|will not fit")
MAX_OUTPUT_LINES = 30


def get_zig_command() -> list[str]:
    spec = importlib.util.find_spec("ziglang")
    assert spec is not None and spec.origin is not None, "ziglang is a dependency"
    return [str(Path(spec.origin).with_name("zig")), "cc"]


def _run(command: Sequence[str], files: Mapping[str, str], output: str) -> bytes:
    """Runs a compiler on `files` in a temporary directory, and returns the contents of the file `output`."""
    with tempfile.TemporaryDirectory(prefix="vacl-") as directory:
        for name, text in files.items():
            Path(directory, name).write_text(text, encoding="utf-8")
        program = Path(command[0]).name
        try:
            process = subprocess.run(
                [*command, "-o", output],
                cwd=directory,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise InputError(f"{command[0]} could not be run: {error.strerror}") from error
        if process.returncode or not Path(directory, output).exists():
            message = _abbreviate_output(process.stdout) or f"it printed nothing, and wrote no {output}"
            raise InputError(f"{program} could not build the C (exit status {process.returncode}):\n{message}")
        return Path(directory, output).read_bytes()


def _abbreviate_output(output: str) -> str:
    """Long output is truncated to start just before its first error, since warnings may precede that."""
    lines = output.strip().splitlines()
    first_error = next((index for index, line in enumerate(lines) if ERROR_LINE.search(line)), len(lines))
    start = max(min(first_error - 2, len(lines) - MAX_OUTPUT_LINES), 0)
    omitted = [f"({len(lines) - MAX_OUTPUT_LINES} more lines)"] if len(lines) > MAX_OUTPUT_LINES else []
    return "\n".join([*lines[start : start + MAX_OUTPUT_LINES], *omitted])


@dataclass(frozen=True)
class Toolchain:
    target: Target
    command: tuple[str, ...]
    libraries: tuple[str, ...]

    @classmethod
    def from_options(cls, target_name: str, cc: str | None) -> Toolchain:
        """`cc` is a compiler's name or path, with any user options, which override the default flags."""
        target = TARGETS[target_name]
        if cc is None:
            return cls(target, (*get_zig_command(), *target.zig_flags, *COMMON_FLAGS, *BARE_FLAGS, "-g0"), ())
        try:
            program, *options = [cc] if shutil.which(cc) else shlex.split(cc)
        except ValueError as error:
            raise InputError(f"--cc {cc!r} is not a command: {error}") from error
        if not (program_path := shutil.which(program)):
            raise InputError(f"--cc: no compiler '{program}' was found")
        # GCC generates code for the last of two such options, but selects libgcc by both.
        overridden = {option.partition("=")[0] for option in options}
        target_flags = [flag for flag in target.cc_flags if flag.partition("=")[0] not in overridden]
        flags = (*target_flags, *COMMON_FLAGS, *BARE_FLAGS, "-nostdlib", *options)
        return cls(target, (str(Path(program_path).absolute()), *flags), ("-lgcc",))

    def read_version(self) -> str:
        program = self.command[: 2 if self.command[1] == "cc" else 1]
        output = subprocess.run([*program, "--version"], capture_output=True, text=True, errors="replace").stdout
        return output.partition("\n")[0]

    def link_elf(self, files: Mapping[str, str], entry: str) -> bytes:
        """An ELF of the .c files among `files`, laid out by the .ld file if there is one."""
        scripts = [word for name in files if name.endswith(".ld") for word in ("-T", name)]
        sources = [name for name in files if name.endswith(".c")]
        command = [*self.command, f"-Wl,-e,{entry}", *scripts, *sources, *self.libraries]
        if self.command[0] != get_zig_command()[0]:  # the user's compiler may depend on files that no key covers
            return _run(command, files, "firmware.elf")
        path = get_entry_path(_hash_build(command[1:], files), ".elf")
        if (cached := read_entry(path)) is not None:
            return bytes(cached)
        elf = _run(command, files, "firmware.elf")
        with suppress(OSError):
            write_entry(path, elf)
        return elf


def _hash_build(flags: Sequence[str], files: Mapping[str, str]) -> str:
    zig_bytes = Path(get_zig_command()[0]).stat().st_size  # identifies its release faster than the package metadata
    return hashlib.sha256(
        repr((sys.platform, HOST_MACHINE, zig_bytes, flags, sorted(files.items()))).encode()
    ).hexdigest()


def build_host_library(files: Mapping[str, str], sources: Sequence[str]) -> Path:
    """A shared library of `sources` for this machine, kept in the user's cache under a hash of all `files`."""
    flags = [*COMMON_FLAGS, "-mcpu=baseline", "-shared", "-fPIC", "-s", *sources]
    path = get_entry_path(_hash_build(flags, files), ".so")
    # Loading a truncated library kills the process with SIGBUS, so a damaged one is built again.
    if read_entry(path) is None:
        with _report_cache_errors(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()  # before zig fails to write its own cache beside it
        library = _run([*get_zig_command(), *flags], files, "library.so")
        with _report_cache_errors(path.parent):
            write_entry(path, library)
    return path


@contextmanager
def _report_cache_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{directory}: cannot write to the cache directory: {error.strerror}; "
            "make it writable, or set XDG_CACHE_HOME to a directory that is"
        ) from error
