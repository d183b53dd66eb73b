"""Measures the duration of a call from C, from Python and from the command line."""

import ctypes
import math
import subprocess
import time
from pathlib import Path, PurePosixPath

import imagecodecs
import numpy as np

from bench.common import measure_frame_microseconds
from bench.compiled_directories import VACL_COMMAND
from vacl_codegen.execution.linking import flatten_files
from vacl_codegen.execution.toolchain import build_host_library

MIN_CALL_COUNT = 300
MAX_ARGUMENT_COUNT = 6  # the row length in call_loop.c


def measure_seconds(function, *arguments, repeat_count=3):
    """The minimum duration of `function(*arguments)` over `repeat_count` calls."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function(*arguments)
        durations.append(time.perf_counter() - start)
    return min(durations)


def repeat_to_min_count(calls):
    return calls * math.ceil(MIN_CALL_COUNT / len(calls))


def measure_command_seconds(*arguments, repeat_count=3):
    command = [*VACL_COMMAND, *map(str, arguments)]
    return measure_seconds(
        lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True), repeat_count=repeat_count
    )


def measure_command_times(arguments, frames, directory):
    """Returns the command's seconds for one PNG file, and its microseconds per additional file."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{index:03d}.png" for index in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        path.write_bytes(imagecodecs.png_encode(frame))
    batch = repeat_to_min_count(paths)
    single_seconds = measure_command_seconds(*arguments, paths[0])
    batch_seconds = measure_command_seconds(*arguments, *batch, repeat_count=1)
    return single_seconds, 1e6 * (batch_seconds - single_seconds) / (len(batch) - 1)


def load_host_function(library, name):
    """Returns the function NAME_`name` from the same shared library that the Python API loads."""
    files = flatten_files(library.files, library.entry.get_source_path(library.name), library.entry.harness)
    path = build_host_library(files, [PurePosixPath(library.entry.harness).name])
    return ctypes.CDLL(str(path))[f"{library.name}_{name}"]


def measure_c_microseconds(function, calls):
    """The mean duration in a C loop. Each of `calls` lists the arguments: integers, or arrays passed by address."""
    loop_source = (Path(__file__).parent / "c/call_loop.c").read_text()
    library = ctypes.CDLL(str(build_host_library({"call_loop.c": loop_source}, ["call_loop.c"])))
    calls = repeat_to_min_count(calls)
    rows = np.zeros((len(calls), MAX_ARGUMENT_COUNT), np.uintp)
    for row, call in zip(rows, calls, strict=True):
        row[: len(call)] = [value.ctypes.data if isinstance(value, np.ndarray) else value for value in call]
    arguments = function, ctypes.c_void_p(rows.ctypes.data), ctypes.c_size_t(len(rows))
    return 1e6 * measure_seconds(library.run_call_loop, *arguments) / len(rows)


def measure_python_microseconds(function, calls):
    """The mean duration in a Python loop. Each of `calls` lists the arguments."""
    return measure_frame_microseconds(lambda arguments: function(*arguments), repeat_to_min_count(calls))
