"""Builds generated C for this machine, and calls it through cffi."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

import _cffi_backend  # type: ignore[import-untyped]

from vacl_codegen.execution.linking import flatten_files
from vacl_codegen.execution.runners.protocol import Argument
from vacl_codegen.execution.toolchain import build_host_library
from vacl_codegen.ir.abi import Call
from vacl_codegen.ir.c_types import HOST_POINTER_BYTES
from vacl_codegen.ir.entry_points import Library

# The FFI class of cffi's out-of-line modules. It is written in C, so its calls cost a fraction of those of cffi.FFI.
FFI = _cffi_backend.FFI()
NULL, get_buffer_pointer = FFI.NULL, FFI.from_buffer


class HostRunner:
    """Thread-safe. The library is built with its harness."""

    pointer_bytes = HOST_POINTER_BYTES

    def __init__(self, library: Library) -> None:
        files = flatten_files(library.files, library.entry.get_source_path(library.name), library.entry.harness)
        self._library = ctypes.CDLL(str(build_host_library(files, [PurePosixPath(library.entry.harness).name])))
        self._functions: dict[str, Callable[..., int]] = {}

    def call_function(self, name: str, *arguments: Argument) -> Call:
        function = self._functions.get(name) or self._bind_function(name, arguments)
        return Call(
            function(
                *[
                    item if type(item) is int else NULL if item is None else get_buffer_pointer(item)
                    for item in arguments
                ]
            )
        )

    def read_memory(self, address: int, size: int) -> bytes:
        return ctypes.string_at(address, size)

    def _bind_function(self, name: str, arguments: Sequence[Argument]) -> Callable[..., int]:
        """Every argument occupies one register or stack slot, so the prototype follows from the first call."""
        parameters = ", ".join("intptr_t" if type(item) is int else "void *" for item in arguments)
        address = ctypes.cast(self._library[name], ctypes.c_void_p).value
        return self._functions.setdefault(name, FFI.cast(f"int(*)({parameters})", address))
