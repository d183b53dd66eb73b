"""From a spec to a firmware that finds volumes."""

from vacl_codegen.backend.geon_source import GeonContext
from vacl_codegen.config.options import Spec
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.geons.artifact import GeonArtifact
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.hierarchy_tables import HierarchyTables
from vacl_codegen.passes.geons.build import build_manifest, emit_artifact, link_finder, measure_finder
from vacl_codegen.passes.geons.hierarchy_counts import count_hierarchy, get_slope_limit
from vacl_codegen.passes.geons.metrics import check_budgets
from vacl_codegen.passes.geons.prediction import build_prediction_arcs
from vacl_codegen.passes.geons.targets import resolve_targets
from vacl_codegen.passes.geons.training import count_training_scenes, train_tables
from vacl_codegen.report.geon_report import build_geon_report


def compile_geons(spec: Spec) -> GeonArtifact:
    options, grid = spec.options, Grid(spec.sensor, spec.options.input == "grey", spec.distance)
    targets, toolchain = resolve_targets(options), Toolchain.from_options(options.target, options.cc)
    counts = count_hierarchy(get_slope_limit(grid))
    selection = HierarchyTables(counts.hierarchy, targets)
    arcs = build_prediction_arcs(counts, selection.nodes)
    tables = train_tables(counts, selection, arcs, grid, count_training_scenes(options), options.seed)
    finder = link_finder(GeonContext(spec.name, options.target, grid, selection), tables, toolchain, options.seed)
    metrics = measure_finder(spec, finder)
    check_budgets(spec.budgets, metrics)
    manifest = build_manifest(spec, finder, arcs, metrics)
    return emit_artifact(spec, manifest, finder, build_geon_report(manifest, counts, finder.tables))
