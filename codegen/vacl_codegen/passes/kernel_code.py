"""The kernels, built for the host so that training uses the firmware's own integers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from vacl_codegen.backend.c_source import build_kernel_chain, emit_classifier_files
from vacl_codegen.execution.part_builds import HostPartCalls, load_host_calls
from vacl_codegen.geometry.part import Part
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels.regions import REGION_KERNELS
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY, SPARSE_KERNELS, resolve_prerequisites
from vacl_codegen.ir.manifest import CompileContext
from vacl_codegen.passes.prototypes import draw_prototypes


def build_host_runner(context: CompileContext, names: Iterable[str]) -> HostPartCalls:
    """The kernels in `names` and their prerequisites."""
    kernels = resolve_prerequisites(names)
    files = emit_classifier_files(context, build_kernel_chain(kernels), None)
    return load_host_calls(context, files, tuple(each.name for each in kernels))


@dataclass(frozen=True)
class KernelCode:
    """Each library is built on first use. That of the region kernels is slow to build, and few searches need it."""

    context: CompileContext
    part: Part  # from which the prototypes of the pattern kernels are drawn

    @cached_property
    def sparse_runner(self) -> HostPartCalls:
        return build_host_runner(self.context, SPARSE_KERNELS)

    @cached_property
    def full_runner(self) -> HostPartCalls:
        return build_host_runner(self.context_with_prototypes, KERNEL_REGISTRY)

    @cached_property
    def context_with_prototypes(self) -> CompileContext:
        tables = draw_prototypes(build_host_runner(self.context, REGION_KERNELS), self.context, self.part)
        return replace(self.context, constants=replace(self.context.constants, tables=tables))

    def get_runner(self, kernel_names: Iterable[str]) -> HostPartCalls:
        return self.sparse_runner if REGION_KERNELS.keys().isdisjoint(kernel_names) else self.full_runner

    def get_context_for(self, tree: Tree) -> CompileContext:
        has_tables = any(KERNEL_REGISTRY[name].table for name in tree.kernels)
        return self.context_with_prototypes if has_tables else self.context
