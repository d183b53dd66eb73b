"""Compiles in a child process with an empty cache, and measures it. With REUSE=1, an existing directory is reused."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import platformdirs

import vacl
from bench.common import COMPILER, OUTPUT_DIRECTORY, get_dataset_model, get_simulated_options

VACL_COMMAND = (sys.executable, "-m", "vacl")


class ResourceUsage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gigabytes: float


class CompileResult(NamedTuple):
    firmware: vacl.Firmware | vacl.GeonFirmware
    usage: ResourceUsage | None  # None if the directory was reused


def measure_cold_usage(command):
    with tempfile.TemporaryDirectory() as empty_directory:
        return measure_usage(command, empty_directory)


def measure_usage(command, cache_directory):
    """Runs `command` with its own vacl cache. Zig's cache is kept, as it does not depend on the part."""
    arguments = [sys.executable, Path(__file__).with_name("resource_usage.py"), *command]
    zig_cache = str(platformdirs.user_cache_path("zig"))
    environment = os.environ | {"XDG_CACHE_HOME": cache_directory, "ZIG_GLOBAL_CACHE_DIR": zig_cache}
    process = subprocess.run(arguments, capture_output=True, text=True, env=environment)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} exited with status {process.returncode}:\n{process.stderr}")
    return ResourceUsage(*map(float, process.stdout.split()))


@cache
def compile_in_subprocess(label, *models, **options):
    directory, usage = OUTPUT_DIRECTORY / label, None
    if not (os.environ.get("REUSE") == "1" and (directory / "vacl.json").exists()):
        print(f"Compiling {label}", file=sys.stderr)
        flags = [f"--{key}={value}" for key, value in options.items()]
        usage = measure_cold_usage([*VACL_COMMAND, "compile", *models, "-o", directory, f"--cc={COMPILER}", *flags])
    return CompileResult(vacl.load(directory), usage)


def compile_simulated_dataset(dataset):
    """Uses the same directory name and options as the benchmarks `parts` and `scenes`."""
    return compile_in_subprocess(dataset.name, get_dataset_model(dataset), **get_simulated_options(dataset))
