"""The passes from a spec of CAD parts to a program."""

from functools import partial

from vacl_codegen.config.options import Budgets, Spec
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.part_artifact import PartArtifact
from vacl_codegen.passes.analysis import PartAnalysis, analyze_parts
from vacl_codegen.passes.aspects.clustering import cluster_aspects
from vacl_codegen.passes.classifier.build import BuiltClassifier, build_classifier
from vacl_codegen.passes.derive_context import derive_context
from vacl_codegen.passes.emit_program import emit_program, package_program
from vacl_codegen.passes.kernel_code import KernelCode
from vacl_codegen.passes.load_models import load_models
from vacl_codegen.passes.pose.locator import BuiltLocator, build_locator
from vacl_codegen.passes.profile_kernels import BuildSettings, profile_kernels, resolve_build_settings
from vacl_codegen.passes.training_views import sample_training_views
from vacl_codegen.report.part_report import build_part_report
from vacl_codegen.workers import run_concurrently


def compile_parts(spec: Spec) -> PartArtifact:
    settings = resolve_build_settings(spec)
    analyses, costs = run_front_end(spec, settings)
    locator, classifier = _build_entry_points(spec, analyses, settings, costs)
    emitted = emit_program(spec, analyses, costs, classifier, locator)
    report = build_part_report(spec.budgets, analyses, classifier, emitted)
    return package_program(analyses, classifier, locator, emitted, report)


def run_front_end(spec: Spec, settings: BuildSettings) -> tuple[list[PartAnalysis], CostModel]:
    """The passes that precede the searches."""
    models = load_models(spec)
    aspect_maps = cluster_aspects(spec, models)
    views = sample_training_views(spec, models)
    code = KernelCode(derive_context(spec, models, aspect_maps, views), models[0].part)
    costs = profile_kernels(settings, models, views, code)
    return analyze_parts(spec, models, aspect_maps, views, code), costs


def _build_entry_points(
    spec: Spec, analyses: list[PartAnalysis], settings: BuildSettings, costs: CostModel
) -> tuple[BuiltLocator | None, BuiltClassifier]:
    """The two are independent, but a budget error should not wait for `locate` to build."""
    locator_pass = partial(build_locator, spec, analyses, settings, costs)
    classifier_pass = partial(build_classifier, spec, analyses, settings, costs)
    if spec.locates and spec.budgets == Budgets():
        return run_concurrently(locator_pass, classifier_pass)
    classifier = classifier_pass()
    return locator_pass() if spec.locates else None, classifier
