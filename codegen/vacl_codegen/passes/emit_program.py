"""Emits the final C, the self-test and the build files, and records them in a manifest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from vacl_codegen.backend.banner import prepend_banners
from vacl_codegen.backend.board_source import emit_library_files
from vacl_codegen.backend.c_source import emit_classifier_files
from vacl_codegen.backend.header_source import emit_header
from vacl_codegen.backend.locate_source import emit_locate_files
from vacl_codegen.config.options import Spec
from vacl_codegen.execution.part_builds import load_emulated_calls
from vacl_codegen.ir.artifact import REPORT, serialize_arrays
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.entry_points import CLASSIFY, LOCATE
from vacl_codegen.ir.manifest import FORMAT, Manifest
from vacl_codegen.ir.part_artifact import POSE_PARAMETERS, PartArtifact, build_part_artifact
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.classifier.build import BuiltClassifier
from vacl_codegen.passes.pose.locator import BuiltLocator
from vacl_codegen.passes.provenance import record_provenance
from vacl_codegen.passes.self_test import emit_on_board_files


@dataclass(frozen=True)
class EmittedProgram:
    manifest: Manifest
    sources: dict[str, str]  # by path in the output directory


def emit_program(
    spec: Spec,
    analyses: Sequence[PartAnalysis],
    costs: CostModel,
    classifier: BuiltClassifier,
    locator: BuiltLocator | None,
) -> EmittedProgram:
    linked, manifest = classifier.linked, _build_manifest(costs, classifier, locator)
    context, tree = linked.context, linked.result.tree
    sources, locate_runner = emit_classifier_files(context, tree, costs, manifest.metrics), None
    if locator:
        sources |= emit_locate_files(locator.code.context, locator.code.tree, costs, locator.code.parameters)
        header = emit_header(context, tree, manifest.metrics, locator.code.tree, locator.record.worst)
        sources[f"src/{context.name}.h"] = header
        locate_runner = locator.code.load_elf(locator.elf)
    classify_runner = load_emulated_calls(context, linked.elf, linked.workspace_bytes)
    sources |= emit_on_board_files(analyses, manifest, classify_runner, locate_runner)
    return EmittedProgram(manifest, prepend_banners(sources | emit_library_files(manifest), record_provenance(spec)))


def _build_manifest(costs: CostModel, classifier: BuiltClassifier, locator: BuiltLocator | None) -> Manifest:
    linked = classifier.linked
    failures = (Status(status).name.lower() for status in linked.score.statuses.tolist() if status != Status.OK)
    return Manifest(
        FORMAT,
        linked.context,
        linked.kernels,
        linked.workspace_bytes,
        costs,
        linked.result.statistics,
        linked.score.metrics,
        classifier.confusions,
        dict(Counter(failures)),
        locator.record if locator else None,
        classifier.accept_rates,
    )


def package_program(
    analyses: Sequence[PartAnalysis],
    classifier: BuiltClassifier,
    locator: BuiltLocator | None,
    emitted: EmittedProgram,
    report: str,
) -> PartArtifact:
    name, linked = emitted.manifest.context.name, classifier.linked
    files: dict[str, str | bytes | Tree] = {**emitted.sources, REPORT: report}
    files |= {CLASSIFY.get_elf_path(name): linked.elf, CLASSIFY.tree: linked.result.tree}
    if locator:
        files |= {LOCATE.get_elf_path(name): locator.elf, LOCATE.tree: locator.code.tree}
        files |= {POSE_PARAMETERS.format(k): serialize_arrays(each) for k, each in enumerate(locator.code.parameters)}
    parts = locator.parts if locator else [analysis.part for analysis in analyses]
    return build_part_artifact(emitted.manifest, parts, [analysis.aspects for analysis in analyses], files)
