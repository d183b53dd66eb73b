"""Calls functions of an ELF image under unicorn, and counts the instructions that they execute."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import unicorn
from numba import types
from unicorn.unicorn_py3.unicorn import uclib

from vacl_codegen.config.targets import Target
from vacl_codegen.errors import CheckError, InputError
from vacl_codegen.execution.architectures import ARCHITECTURES
from vacl_codegen.execution.elf_image import ElfImage
from vacl_codegen.ir.abi import Call

PAGE_BYTES = 0x1000
DATA_START = 0x2000_0000
STACK_BYTES = 0x8000
RETURN_ADDRESS = 0x1000_0000
STACK_FILL_BYTE = b"\xa5"


@cache
def _compile_hook(callback: Callable[..., None]) -> Any:
    """A native callback, a hundred times faster than Python's."""
    signature = types.void(types.voidptr, types.uint64, types.uint32, types.CPointer(types.uint64))
    return numba.cfunc(signature, cache=True)(callback)


def _count_block(engine: Any, address: int, size: int, memory: Any) -> None:
    """Per-instruction hooks are slow, and miss IT-block instructions whose condition fails.

    `memory` is the count, the code's address, then a bit for each halfword: whether it would start a long instruction.
    """
    halfword_index = (np.int64(address) - np.int64(memory[1])) >> 1
    end = halfword_index + (np.int64(size) >> 1)
    while halfword_index < end:
        halfword_index += 1 + ((np.int64(memory[2 + (halfword_index >> 6)]) >> (halfword_index & 63)) & 1)
        memory[0] += np.uint64(1)


def _count_instruction(engine: Any, address: int, size: int, memory: Any) -> None:
    memory[0] += np.uint64(1)


class Emulator:
    def __init__(self, image: ElfImage, target: Target) -> None:
        self.image, self.architecture = image, ARCHITECTURES[target.architecture]
        if image.machine != self.architecture.elf_name:
            raise InputError(f"the firmware was built for {image.machine}, not {target.core}: check --cc and --target")
        self._is_thumb = self.architecture.arch == unicorn.UC_ARCH_ARM
        self._engine: Any = unicorn.Uc(self.architecture.arch, self.architecture.mode)
        if target.emulator_cpu:
            self._engine.ctl_set_cpu_model(getattr(self.architecture.constants, target.emulator_cpu))
        start = min(image.sections) // PAGE_BYTES * PAGE_BYTES
        end = _round_up_to_pages(max(address + len(data) for address, data in image.sections.items()))
        self._engine.mem_map(start, end - start, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        for address, data in image.sections.items():
            self._engine.mem_write(address, data)
        self._engine.mem_map(RETURN_ADDRESS, PAGE_BYTES)
        self._next_address = DATA_START
        self._stack = self.allocate_memory(STACK_BYTES)
        halfwords = np.frombuffer(self.read_memory(start, end - start), "<u2")
        is_long = np.packbits(halfwords >= 0xE800 if self._is_thumb else halfwords & 3 == 3, bitorder="little")
        self._counter = np.concatenate([np.array([0, start], np.uint64), is_long.view(np.uint64)])
        counts_blocks = self.architecture.word_bytes == 4
        hook_type = unicorn.UC_HOOK_BLOCK if counts_blocks else unicorn.UC_HOOK_CODE
        hook = _compile_hook(_count_block if counts_blocks else _count_instruction)
        handle, counter = ctypes.c_size_t(), ctypes.c_void_p(self._counter.ctypes.data)
        bounds = ctypes.c_uint64(start), ctypes.c_uint64(end - 1)
        if uclib.uc_hook_add(
            self._engine._uch, ctypes.byref(handle), hook_type, ctypes.c_void_p(hook.address), counter, *bounds
        ):
            raise RuntimeError("unicorn rejected the counting hook")

    def allocate_memory(self, size: int) -> int:
        """Allocates `size` bytes that end at an unmapped guard page, so that an overrun faults."""
        mapped_bytes = _round_up_to_pages(size)
        self._engine.mem_map(self._next_address, mapped_bytes, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self._next_address += mapped_bytes + PAGE_BYTES
        return (self._next_address - PAGE_BYTES - size) // 8 * 8

    def write_memory(self, address: int, data: bytes) -> None:
        self._engine.mem_write(address, data)

    def read_memory(self, address: int, size: int) -> bytes:
        return bytes(self._engine.mem_read(address, size))

    def call(self, function: str, *arguments: int) -> Call:
        architecture, engine, stack_top = self.architecture, self._engine, self._stack + STACK_BYTES
        if function not in self.image.addresses:
            raise CheckError(f"the firmware has no function {function}")
        self.write_memory(self._stack, STACK_FILL_BYTE * STACK_BYTES)
        for register, argument in zip(architecture.argument_registers, arguments, strict=False):
            engine.reg_write(register, argument)
        stack_words = (
            [RETURN_ADDRESS]
            if architecture.link_register is None
            else arguments[len(architecture.argument_registers) :]
        )
        if architecture.link_register is not None:
            engine.reg_write(architecture.link_register, RETURN_ADDRESS | self._is_thumb)
        self.write_memory(
            stack_top - 8 * len(stack_words),
            b"".join(word.to_bytes(architecture.word_bytes, "little") for word in stack_words),
        )
        engine.reg_write(architecture.stack_pointer, stack_top - 8 * len(stack_words))
        self._counter[0] = 0
        try:
            engine.emu_start(self.image.addresses[function] | self._is_thumb, RETURN_ADDRESS)
        except unicorn.UcError as error:
            raise CheckError(f"{function} crashed in the emulator: {error}") from error
        used_bytes = len(self.read_memory(self._stack, STACK_BYTES).lstrip(STACK_FILL_BYTE))
        result = ctypes.c_int32(engine.reg_read(architecture.result_register)).value
        return Call(result, int(self._counter[0]), -(-used_bytes // 8) * 8)


def _round_up_to_pages(size: int) -> int:
    return -(-size // PAGE_BYTES) * PAGE_BYTES
