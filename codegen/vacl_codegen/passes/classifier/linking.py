"""Links a classify tree for the target, and measures it in the emulator on held-out frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from vacl_codegen.backend.c_source import emit_classifier_files
from vacl_codegen.evaluation.classifier_metrics import ClassifierScore, score_classifier
from vacl_codegen.execution.calls.parts import PartCalls
from vacl_codegen.execution.linking import link_firmware
from vacl_codegen.execution.part_builds import make_library
from vacl_codegen.execution.profiling import StreamProfiler
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.entry_points import Library
from vacl_codegen.ir.kernels.registry import resolve_prerequisites
from vacl_codegen.ir.manifest import CompileContext
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.profile_kernels import BuildSettings
from vacl_codegen.passes.progress import report_progress
from vacl_codegen.render.sampling import RandomStream
from vacl_codegen.search.budgets import SearchResult

ROW_BY_ROW_FRAMES = 12


@dataclass(frozen=True)
class LinkedClassifier:
    context: CompileContext
    result: SearchResult
    kernels: tuple[str, ...]
    workspace_bytes: int
    elf: bytes
    score: ClassifierScore


def link_classifier(
    analyses: Sequence[PartAnalysis], settings: BuildSettings, costs: CostModel, result: SearchResult, frame_count: int
) -> LinkedClassifier:
    report_progress("Linking classify, and running held-out frames")
    context = settings.specialize_context(analyses[0].features.code.get_context_for(result.tree))
    kernels = resolve_prerequisites(result.tree.kernels)
    files = emit_classifier_files(context, result.tree, costs)
    library = make_library(context, files, tuple(kernel.name for kernel in kernels))
    elf = link_firmware(context.name, files, settings.toolchain)
    score = _score_elf(analyses, context, library, elf, frame_count)
    return LinkedClassifier(context, result, tuple(library.kernels), library.workspace_bytes, elf, score)


@cache_pass
def _score_elf(
    analyses: Sequence[PartAnalysis], context: CompileContext, library: Library, elf: bytes, frame_count: int
) -> ClassifierScore:
    view_sets = [analysis.sample_views(frame_count // len(analyses), RandomStream.REPORT) for analysis in analyses]
    calls = (StreamProfiler if context.streams else PartCalls)(EmulatorRunner(elf, context.target), library)
    score = score_classifier(
        calls,
        [
            (views.generate_frames(), views.poses.compute_view_directions(analysis.part), analysis.aspects)
            for analysis, views in zip(analyses, view_sets, strict=True)
        ],
    )
    if not isinstance(calls, StreamProfiler):
        return score
    most_expensive = np.argsort(calls.pass_counts[: len(view_sets[0])], kind="stable")[-ROW_BY_ROW_FRAMES:]
    stream_metrics = calls.measure_stream(view_sets[0][most_expensive].generate_frames())
    return replace(score, metrics=structs.replace(score.metrics, stream=stream_metrics))
