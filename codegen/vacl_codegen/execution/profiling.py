"""Measures the cost of kernels and of row streaming in the emulator."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from vacl_codegen.arrays import Frame
from vacl_codegen.execution.calls.parts import PartCalls
from vacl_codegen.execution.calls.rows import stream_frame
from vacl_codegen.execution.elf_image import ElfImage
from vacl_codegen.execution.linking import link_harness
from vacl_codegen.execution.part_builds import make_library
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.abi import Call, ClassifyResult
from vacl_codegen.ir.cost_model import CostModel, KernelCost
from vacl_codegen.ir.kernels.entries import Kernel
from vacl_codegen.ir.kernels.regions import REGION_KERNELS
from vacl_codegen.ir.manifest import CompileContext, StreamMetrics
from vacl_runtime import read_runtime_file

# The region map kernels are slow to emulate, so their cost is measured on fewer frames.
REGION_KERNEL_FRAMES = 8


def _count_code_bytes(context: CompileContext, kernel: Kernel, image: ElfImage) -> int:
    """Includes the lookup table, and the helpers that the compiler did not inline because other kernels call them."""
    directories = ("kernels", "stream") if context.streams else ("kernels",)
    text = "".join(read_runtime_file(f"{directory}/{kernel.implementation.name}.c") for directory in directories)
    called = set(re.findall(r"(\w+)\(", text))
    code_bytes = sum(size for symbol, size in image.sizes.items() if symbol.partition(".")[0] in called)
    return code_bytes + (context.constants.get_prototypes(kernel.table).size if kernel.table else 0)


def count_costs(
    context: CompileContext, files: Mapping[str, str], kernels: list[Kernel], toolchain: Toolchain, frames: Frame
) -> CostModel:
    """Runs each kernel of the harness in `files` on `frames`, which all show the part."""
    elf = link_harness(context.name, files, toolchain, "harness_run")
    runner = EmulatorRunner(elf, context.target)
    harness = PartCalls(runner, make_library(context, files))
    calls: list[list[Call]] = [[] for _ in kernels]
    for frame_index, frame in enumerate(frames):
        work = harness.create_workspace()
        for index, kernel in enumerate(kernels):
            if frame_index < REGION_KERNEL_FRAMES or kernel.name not in REGION_KERNELS:
                calls[index].append(harness.run_kernel(frame, work, index))
    costs = {
        kernel.name: KernelCost(
            implementation=kernel.implementation.name,
            mean_cost=round(float(np.mean([call.instructions for call in kernel_calls])), 1),
            code_bytes=_count_code_bytes(context, kernel, runner.image),
            result_bytes=kernel.result_bytes,
            stack_bytes=max(call.stack_bytes for call in kernel_calls),
        )
        for kernel, kernel_calls in zip(kernels, calls, strict=True)
    }
    return CostModel(costs, toolchain.target.test_instructions, toolchain.target.test_bytes)


class StreamProfiler(PartCalls[EmulatorRunner]):
    """Records the pass count of every frame that it classifies."""

    @cached_property
    def pass_counts(self) -> list[int]:
        return []

    def classify(self, frame: Frame) -> ClassifyResult:
        result = super().classify(frame)
        self.pass_counts.append(self.count_passes(result.work))
        return result

    def measure_stream(self, frames: Iterable[Frame]) -> StreamMetrics:
        """Summarizes `pass_counts`, and measures the most expensive single calls on `frames`."""
        view = np.zeros(1, self.get_dtype("vacl_view"))
        passes = [item for frame in frames for item in stream_frame(self, frame, self.create_workspace(), view)]
        return StreamMetrics(
            round(float(np.mean(self.pass_counts)), 3),
            max(self.pass_counts),
            max(call.instructions for item in passes for call in item.rows),
            max(item.end.instructions for item in passes),
        )
