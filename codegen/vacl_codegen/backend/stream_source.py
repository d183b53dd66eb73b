"""Assigns a tree's kernels and stages to passes over a stream."""

from dataclasses import dataclass, field

from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels.entries import Kernel
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY


@dataclass(frozen=True)
class Pass:
    kernel: Kernel | None  # in addition to the scan for the part's ROI, which every pass runs
    stages: list[int] = field(default_factory=list)  # 1-based: the stages that can run once this pass ends


def list_passes(tree: Tree) -> list[Pass]:
    """The tree must be a chain, as the measured splitter's are."""
    passes = list[Pass]()
    for number, stage in enumerate(tree.stages, 1):
        passes += [Pass(KERNEL_REGISTRY[name]) for name in stage.kernels if name != "part"]
        passes = passes or [Pass(None)]
        passes[-1].stages.append(number)
    return passes
