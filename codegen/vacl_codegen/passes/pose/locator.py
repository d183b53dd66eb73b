"""From part analyses to a linked, calibrated and measured `locate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from vacl_codegen.config.options import Spec
from vacl_codegen.execution.elf_image import ElfImage
from vacl_codegen.geometry.part import Part
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.manifest import Locator
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.pose.builds import LocateCode
from vacl_codegen.passes.pose.calibrate_verifier import calibrate_verifier
from vacl_codegen.passes.pose.flash_search import profile_models, search_within_flash
from vacl_codegen.passes.pose.measure_locator import measure_model_safety, measure_models
from vacl_codegen.passes.pose.models import build_locator_model
from vacl_codegen.passes.pose.search import train_pose_trees
from vacl_codegen.passes.profile_kernels import BuildSettings
from vacl_codegen.passes.progress import report_progress
from vacl_codegen.workers import run_concurrently

FLASH = 128_000  # for each model
ESTIMATE_HEADROOM = 1500  # bytes by which the linker's count may exceed the estimate without a second search


@dataclass(frozen=True)
class BuiltLocator:
    record: Locator
    parts: list[Part]  # with the symmetry under which poses are equivalent
    code: LocateCode
    elf: bytes


def build_locator(
    spec: Spec, analyses: Sequence[PartAnalysis], settings: BuildSettings, costs: CostModel
) -> BuiltLocator:
    report_progress("Searching for the cheapest locate tree")
    context, max_flash = settings.specialize_context(analyses[0].context), FLASH * len(analyses)
    models = [build_locator_model(analysis, spec.options.symmetry) for analysis in analyses]
    trees, profile = run_concurrently(
        partial(train_pose_trees, models), partial(profile_models, models, settings, costs, max_flash)
    )
    models, parameters, budget = profile.models, profile.parameters, max_flash - ESTIMATE_HEADROOM
    while True:
        result = search_within_flash(trees, profile, parameters, costs, budget)
        parameters, calibrated = calibrate_verifier(models, result.tree, result.parameters)
        report_progress("Linking locate, and running held-out frames")
        code = LocateCode(context, result.tree, parameters)
        safety, elf = run_concurrently(
            partial(measure_model_safety, models, calibrated), partial(code.link_elf, settings.toolchain)
        )
        if (excess := ElfImage.read(elf).flash_bytes - max_flash) <= 0 or result.tree.test_count == 0:
            break
        budget = result.flash_estimate - excess - ESTIMATE_HEADROOM
    record = Locator(code.kernels, code.workspace_bytes, result.statistics, measure_models(models, code, elf, safety))
    return BuiltLocator(record, [model.part for model in models], code, elf)
