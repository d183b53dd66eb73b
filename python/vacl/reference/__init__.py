"""Bit-exact NumPy reference implementations of the C kernels, and a decision tree traversal that runs them."""

import importlib
from dataclasses import dataclass

import numpy as np

from vacl.reference.boosted_trees import is_accepted
from vacl.reference.part_mask import FrameRejectedError, Result
from vacl.reference.samples import decode_depths
from vacl_codegen.arrays import Frame, Ints
from vacl_codegen.ir.abi import PoseEstimate
from vacl_codegen.ir.decision_tree import Leaf, Tree
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY
from vacl_codegen.ir.status import Status


class Workspace:
    """The kernels' results for one frame."""

    def __init__(self, frame: Frame, constants: Constants) -> None:
        self.frame, self.constants = decode_depths(frame, constants), constants
        self.results: dict[str, Result] = {}
        self.values: dict[str, int] = {}  # keyed by the field names of the C workspace
        self.maps: dict[tuple[str, str], Ints] = {}  # by kernel and output

    def run_kernel(self, name: str) -> None:
        if name in self.results:
            return
        kernel = KERNEL_REGISTRY[name]
        function = getattr(
            importlib.import_module(f"{__name__}.{kernel.implementation.name}"), kernel.implementation.function
        )
        leading_arguments = (self.frame, self.constants) if kernel.reads_frame else (self.constants,)
        inputs = (self.results[required] for required in kernel.inputs)
        tables = [self.constants.get_prototypes(kernel.table)] if kernel.table else []
        self.store_result(name, function(*leading_arguments, *inputs, *kernel.arguments, *tables))

    def reset_to_segment(self, segment: Result) -> None:
        self.results, self.values, self.maps = {}, {}, {}
        self.store_result("part", segment)

    def store_result(self, name: str, result: Result) -> None:
        self.results[name] = result
        for output in KERNEL_REGISTRY[name].implementation.outputs:
            if output.is_map:
                self.maps[name, output.name] = np.ravel(result[output.name])
            else:
                items = np.ravel(result[output.name]) if output.name in result else [result[i] for i in output.items]
                self.values |= {f"{name}.{item}": int(value) for item, value in zip(output.items, items, strict=True)}


@dataclass(frozen=True)
class Expected:
    status: Status
    work: Workspace  # holds every kernel on the path to the leaf
    leaf: Leaf | None = None
    poses: tuple[PoseEstimate, ...] = ()
    table: Result | None = None  # the support plane of the poses


def classify(frame: Frame, constants: Constants, tree: Tree) -> Expected:
    workspace = Workspace(frame, constants)
    try:
        leaf = tree.predict_leaf(workspace.values, workspace.run_kernel)
    except FrameRejectedError as rejection:
        return Expected(rejection.status, workspace)
    if tree.rejector and not is_accepted(tree.rejector, workspace.values, workspace.run_kernel):
        return Expected(Status.NO_FIT, workspace)
    return Expected(Status.OK, workspace, leaf)
