"""The interface that the host and the emulator share."""

from typing import Protocol

from vacl_codegen.ir.abi import Call, Records

type Argument = int | Records | None


class Runner(Protocol):
    pointer_bytes: int

    def call_function(self, name: str, *arguments: Argument) -> Call:
        """An array is passed by address and may be modified; it must be C-contiguous. None is NULL.

        Arguments are not validated. The result is the function's as a C int, and is undefined for a void function.
        """

    def read_memory(self, address: int, size: int) -> bytes:
        """Reads through a pointer that a function returned."""
