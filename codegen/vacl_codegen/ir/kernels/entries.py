"""The types of the kernel registry's entries."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

Quantity = Literal["length", "area", "ratio", "height", "count", "angle", "curvature", "gaussian", "carried"]


@dataclass(frozen=True)
class Output:
    """One field of a kernel function's result, or an array of them. Trees test all but `carried` ones.

    An array of another type than int32 is a map. It fills whole words, and only as many items as its reference gives
    are defined.
    """

    name: str
    quantity: Quantity
    description: str
    size: int = 1
    type: str = "int32"

    @property
    def is_map(self) -> bool:
        return self.type != "int32"

    @property
    def words(self) -> int:
        return self.size * np.dtype(self.type).itemsize // 4

    @property
    def items(self) -> list[str]:
        """A name for each of its words."""
        if self.is_map:
            return [f"{self.name}@{word}" for word in range(self.words)]
        return [self.name] if self.size == 1 else [f"{self.name}[{index}]" for index in range(self.size)]


@dataclass(frozen=True)
class KernelFunction:
    """`function` in kernels/NAME.c fills a `vacl_NAME`. Its reference is `function` in vacl.reference.NAME."""

    name: str
    function: str
    outputs: tuple[Output, ...]
    returns_status: bool = False
    parameters: tuple[str, ...] = ()  # the C names of Kernel.arguments

    @cached_property
    def items(self) -> dict[str, Output]:
        return {item: output for output in self.outputs for item in output.items}


@dataclass(frozen=True)
class Kernel:
    """A kernel function with its arguments, called as function(*inputs, *arguments, table, result)."""

    name: str
    implementation: KernelFunction
    requires: tuple[str, ...] = ()  # all prerequisites, each after its own
    arguments: tuple[int, ...] = ()
    reads: tuple[str, ...] | None = None  # if it does not read the frame, the results that it takes
    table: str | None = None  # its key among the constants' tables

    @property
    def reads_frame(self) -> bool:
        return self.reads is None

    @property
    def inputs(self) -> tuple[str, ...]:
        """The results that it takes, after the frame if it reads that."""
        return self.requires if self.reads is None else self.reads

    @property
    def result_bytes(self) -> int:
        return 4 * len(self.implementation.items)

    @cached_property
    def stored_outputs(self) -> list[str]:
        """The outputs that the compiler stores for each view: the features, then the other scalars."""
        carried = (
            output for output in self.implementation.outputs if output.quantity == "carried" and output.size == 1
        )
        return [*self.features, *(f"{self.name}.{output.name}" for output in carried)]

    @cached_property
    def features(self) -> dict[str, Output]:
        items = self.implementation.items.items()
        return {f"{self.name}.{item}": output for item, output in items if output.quantity != "carried"}


def declare_outputs(quantity: Quantity, **descriptions: str) -> tuple[Output, ...]:
    return tuple(Output(name, quantity, description) for name, description in descriptions.items())
