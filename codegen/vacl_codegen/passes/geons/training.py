"""Trains the two networks and the viewpoint policy. The result depends on neither the name nor the target."""

from collections import defaultdict

from vacl_codegen.config.options import Options
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.hierarchy_tables import HierarchyTables
from vacl_codegen.ir.geons.manifest import Arc
from vacl_codegen.ir.geons.tables import Tables, make_macros
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.geons.examples import ExampleCollector
from vacl_codegen.passes.geons.hierarchy_counts import HierarchyCounts
from vacl_codegen.passes.geons.library import load_host_calls
from vacl_codegen.passes.geons.network import EXPONENTIALS, build_face_network, build_face_set_network
from vacl_codegen.passes.geons.viewpoint_policy import build_empty_moves, build_move_tables
from vacl_codegen.passes.progress import report_progress

DEFAULT_SCENE_COUNT = 16_000
# The other scenes train the set network, which must see the face network's errors on new scenes.
FACE_SCENE_FRACTION = 0.6
FACE_EPOCHS, SET_EPOCHS = 30, 20


def count_training_scenes(options: Options) -> int:
    return options.samples or DEFAULT_SCENE_COUNT


@cache_pass
def train_tables(
    counts: HierarchyCounts, selection: HierarchyTables, arcs: tuple[Arc, ...], grid: Grid, scene_count: int, seed: int
) -> Tables:
    """All of the firmware's tables, with predictions ordered as if every verification had the same cost."""
    face_network, set_network = build_face_network(selection), build_face_set_network(selection)
    tables = (
        grid.build_tables()
        | selection.build_tables(defaultdict(lambda: 1))
        | build_empty_moves(selection)
        | EXPONENTIALS
    )
    tables |= make_macros(
        FACE_WIDTH=face_network.widths[0],
        FACE_OUTPUT_COUNT=face_network.padded_class_count,
        SET_WIDTH=set_network.widths[0],
        SET_OUTPUT_COUNT=set_network.padded_class_count,
    )
    tables |= face_network.initialize_weights() | set_network.initialize_weights()
    collector = ExampleCollector(counts, selection, grid, seed)
    face_scene_count = round(FACE_SCENE_FRACTION * scene_count)

    report_progress("Training the face classifier for this sensor")
    features, labels = collector.collect_face_examples(_load_cell_calls(selection, grid, tables), face_scene_count)
    tables |= face_network.train_weights(features, labels, FACE_EPOCHS, seed)

    report_progress("Training the volume classifier and the viewpoint policy")
    features, labels, observations, view_results = collector.collect_face_set_examples(
        _load_cell_calls(selection, grid, tables), scene_count - face_scene_count
    )
    tables |= set_network.train_weights(features, labels, SET_EPOCHS, seed)
    return tables | build_move_tables(selection, arcs, observations, view_results)


def _load_cell_calls(selection: HierarchyTables, grid: Grid, tables: Tables) -> GeonCalls[HostRunner]:
    """For frames with one pixel to a cell of `grid`, which are much faster to render than large frames."""
    sensor = grid.cell_sensor
    sizes = make_macros(WIDTH=sensor.width, HEIGHT=sensor.height, STEP=1)
    return load_host_calls(selection, Grid(sensor, grid.grey, grid.distance_mm), tables | sizes)
