"""Builds the kernels for the user's target, and counts what each costs there."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from vacl_codegen.arrays import interleave_arrays
from vacl_codegen.backend.c_source import build_kernel_chain, emit_classifier_files
from vacl_codegen.config.options import Spec
from vacl_codegen.execution.profiling import count_costs
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY, SPARSE_KERNELS, resolve_prerequisites
from vacl_codegen.ir.manifest import CompileContext
from vacl_codegen.passes.cost_file import convert_to_cycles, read_cycles
from vacl_codegen.passes.derive_context import SIZING_VIEWS, make_visibility_error
from vacl_codegen.passes.extract_features import extract_features
from vacl_codegen.passes.kernel_code import KernelCode
from vacl_codegen.passes.load_models import Model
from vacl_codegen.passes.progress import report_progress
from vacl_codegen.render.views import Views

COSTING_VIEWS = 48


@dataclass(frozen=True)
class BuildSettings:
    """What distinguishes the user's firmware from the generic code that training runs."""

    name: str
    model_names: tuple[str, ...]
    target: str
    toolchain: Toolchain
    compiler: str  # the first line of its version
    cycles: dict[str, float]  # by kernel, from a cost file

    def specialize_context(self, context: CompileContext) -> CompileContext:
        records = tuple(replace(each, name=name) for each, name in zip(context.models, self.model_names, strict=True))
        return replace(context, name=self.name, models=records, target=self.target, compiler=self.compiler)


def resolve_build_settings(spec: Spec) -> BuildSettings:
    options, toolchain = spec.options, Toolchain.from_options(spec.options.target, spec.options.cc)
    cycles = {} if options.costs is None else read_cycles(Path(options.costs))
    return BuildSettings(spec.name, tuple(spec.models), options.target, toolchain, toolchain.read_version(), cycles)


def profile_kernels(settings: BuildSettings, models: list[Model], views: list[Views], code: KernelCode) -> CostModel:
    report_progress("Counting what each kernel costs")
    visible_views = [extract_features(code, each[:SIZING_VIEWS], ["part"]).views for each in views]
    for model, each in zip(models, visible_views, strict=True):
        if len(each) == 0:
            raise make_visibility_error(model)
    frames = interleave_arrays([each[: -(-COSTING_VIEWS // len(models))].render() for each in visible_views])
    context = replace(code.context, target=settings.target)
    kernels = resolve_prerequisites(SPARSE_KERNELS if context.streams else KERNEL_REGISTRY)
    files = emit_classifier_files(context, build_kernel_chain(kernels), None)
    costs = count_costs(context, files, kernels, settings.toolchain, frames)
    return convert_to_cycles(costs, settings.cycles) if settings.cycles else costs
