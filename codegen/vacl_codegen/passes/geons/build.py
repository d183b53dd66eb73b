"""Links the trained firmware for its target, measures it, and collects the files of its directory."""

from dataclasses import dataclass

from vacl_codegen.backend.banner import prepend_banners
from vacl_codegen.backend.geon_source import GeonContext
from vacl_codegen.config.options import Spec
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.linking import link_firmware
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.artifact import REPORT, serialize_arrays
from vacl_codegen.ir.entry_points import FIND, Library
from vacl_codegen.ir.geons.artifact import GeonArtifact
from vacl_codegen.ir.geons.manifest import GEONS_KIND, TABLES, Arc, FindMetrics, GeonManifest
from vacl_codegen.ir.geons.tables import Tables
from vacl_codegen.ir.manifest import FORMAT
from vacl_codegen.passes.geons.costs import measure_verification_costs
from vacl_codegen.passes.geons.library import emit_library, emit_library_files, emit_self_test_file, load_host_calls
from vacl_codegen.passes.geons.metrics import score_finder
from vacl_codegen.passes.geons.scenes import SceneStream, render_test_scenes
from vacl_codegen.passes.geons.training import count_training_scenes
from vacl_codegen.passes.progress import report_progress
from vacl_codegen.passes.provenance import record_provenance

MAX_REPORT_SCENES, TRAINING_SCENES_PER_REPORT_SCENE = 200, 25


@dataclass(frozen=True)
class LinkedFinder:
    context: GeonContext
    tables: Tables  # with the predictions ordered by `verification_costs`
    verification_costs: dict[int, float]
    library: Library
    elf: bytes
    compiler: str


def link_finder(context: GeonContext, trained_tables: Tables, toolchain: Toolchain, seed: int) -> LinkedFinder:
    report_progress("Linking, and running test scenes")
    costs = measure_verification_costs(context, trained_tables, toolchain, seed)
    tables = trained_tables | context.hierarchy_tables.build_tables(costs)
    library = emit_library(context, tables)
    elf = link_firmware(context.name, {**library.files, **emit_library_files(context, tables)}, toolchain, FIND)
    return LinkedFinder(context, tables, costs, library, elf, toolchain.read_version())


def measure_finder(spec: Spec, finder: LinkedFinder) -> FindMetrics:
    context, scene_count = finder.context, count_training_scenes(spec.options) // TRAINING_SCENES_PER_REPORT_SCENE
    scenes = render_test_scenes(
        context.grid, min(scene_count, MAX_REPORT_SCENES), spec.options.seed, SceneStream.REPORT
    )
    host = load_host_calls(context.hierarchy_tables, context.grid, finder.tables)
    emulated = GeonCalls(EmulatorRunner(finder.elf, context.target), finder.library)
    return score_finder(host, emulated, context.grid, context.hierarchy_tables.volumes, scenes)


def build_manifest(spec: Spec, finder: LinkedFinder, arcs: tuple[Arc, ...], metrics: FindMetrics) -> GeonManifest:
    selection = finder.context.hierarchy_tables
    return GeonManifest(
        format=FORMAT,
        kind=GEONS_KIND,
        name=spec.name,
        input=spec.options.input,
        sensor=spec.sensor,
        distance_mm=spec.distance,
        target=spec.options.target,
        compiler=finder.compiler,
        seed=spec.options.seed,
        scenes=count_training_scenes(spec.options),
        targets=tuple(selection.targets),
        hierarchy=selection.hierarchy,
        nodes=tuple(selection.nodes),
        arcs=arcs,
        verification_costs=finder.verification_costs,
        workspace_bytes=finder.library.workspace_bytes,
        metrics=metrics,
    )


def emit_artifact(spec: Spec, manifest: GeonManifest, finder: LinkedFinder, report: str) -> GeonArtifact:
    context, tables = finder.context, finder.tables
    sources = context.emit_files(tables, manifest.metrics) | emit_library_files(context, tables)
    sources = prepend_banners(sources | emit_self_test_file(context, tables), record_provenance(spec))
    binaries = {FIND.get_elf_path(context.name): finder.elf, TABLES: serialize_arrays(tables)}
    return GeonArtifact.from_files(manifest, {**sources, REPORT: report, **binaries})
