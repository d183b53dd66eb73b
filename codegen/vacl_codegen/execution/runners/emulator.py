"""Calls an ELF that was linked for a target, in the emulator."""

import numpy as np

from vacl_codegen.config.targets import TARGETS
from vacl_codegen.execution.elf_image import ElfImage
from vacl_codegen.execution.emulator import Emulator
from vacl_codegen.execution.runners.protocol import Argument
from vacl_codegen.ir.abi import Call


class EmulatorRunner:
    """Arrays are copied to the emulator's memory before a call, and back after it. Not thread-safe."""

    def __init__(self, elf: bytes, target: str) -> None:
        self.image = ElfImage.read(elf)
        self._emulator = Emulator(self.image, TARGETS[target])
        self.pointer_bytes = self._emulator.architecture.word_bytes
        self.calls: list[Call] = []  # all so far, in order
        self._buffers: dict[tuple[int, int], int] = {}  # addresses, by argument index and size

    def call_function(self, name: str, *arguments: Argument) -> Call:
        words, addresses, outputs = [], dict[int, int](), []
        for index, argument in enumerate(arguments):
            if not isinstance(argument, np.ndarray):
                words.append((argument or 0) % 2 ** (8 * self.pointer_bytes))
                continue
            if id(argument) not in addresses:  # an array that is passed twice has one address, as on the host
                address = addresses[id(argument)] = self._get_buffer(index, argument.nbytes)
                data = np.frombuffer(argument, np.uint8)
                self._emulator.write_memory(address, initial := data.tobytes())
                outputs.append((address, data, initial))
            words.append(addresses[id(argument)])
        self.calls.append(self._emulator.call(name, *words))
        for address, data, initial in outputs:
            if (final := self.read_memory(address, len(data))) != initial:
                data[:] = np.frombuffer(final, np.uint8)
        return self.calls[-1]

    def read_memory(self, address: int, size: int) -> bytes:
        return self._emulator.read_memory(address, size)

    def _get_buffer(self, index: int, size: int) -> int:
        if (index, size) not in self._buffers:
            self._buffers[index, size] = self._emulator.allocate_memory(size)
        return self._buffers[index, size]
