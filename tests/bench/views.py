"""Compares proposed camera moves with random ones, in closed loop, on parts that are often ambiguous."""

from bench.common import (
    OUTPUT_DIRECTORY,
    compile_firmware,
    count_next_view_instructions,
    create_locate_calls,
    get_tless_path,
    require_compiler_and_data,
)
from bench.markdown_tables import print_table_with_means
from shapes import convert_to_mesh, make_block, make_cylinder, make_pocketed_block, sample_held_out_views
from vacl.simulation.loop import measure_travel_deg
from vacl.simulation.parts import generate_part_worlds
from vacl.simulation.report import SUCCESS_MOVE_LIMIT, run_simulation

TRIAL_COUNT, PROFILED_FRAME_COUNT, SEED = 300, 50, 7
COLUMNS = {
    "Part": "",
    "Held out": "",
    "Ambiguous": ".0%",
    "Resolvable": ".0%",
    "Resolved": ".1%",
    "Incorrect": ".1%",
    "Travel": ".0f",
    "Random: resolved": ".1%",
    "Random: travel": ".0f",
    "Ratio": ".2f",
    "Ratio over two moves": ".2f",
    "Instructions": ",.0f",
}


def prepare_models():
    """Yields each part's name and mesh path. The move penalties were tuned on all of these parts."""
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    meshes = {
        "pocket": make_pocketed_block(),
        "peg": convert_to_mesh(make_block(60, 60, 36) + make_cylinder(7, 16, at=(14, 0, 22))),
    }
    for name, mesh in meshes.items():
        mesh.export(OUTPUT_DIRECTORY / f"{name}.stl")
        yield name, OUTPUT_DIRECTORY / f"{name}.stl"
    for object_id in (5, 13, 18):
        yield f"tless{object_id}", get_tless_path(object_id)


def measure_max_next_view_instructions(firmware):
    calls = create_locate_calls(firmware)
    results = map(calls.locate, sample_held_out_views(firmware, PROFILED_FRAME_COUNT).generate_frames())
    return max(count_next_view_instructions(calls, result.work, pose) for result in results for pose in result.poses)


def measure_row(label, firmware):
    """A row of COLUMNS, or None if no trial is resolvable."""
    simulation = run_simulation(generate_part_worlds(firmware, None, SEED), TRIAL_COUNT, SEED)
    report, trials = simulation.build_report(), [trial for trial in simulation.trials if trial.is_resolvable]
    if not trials:
        print(f"{label}: {report.ambiguous} of {report.scenes} views were ambiguous, and none is resolvable")
        return None
    proposed, random = report.proposed, report.random
    proposed_two_move_deg = sum(measure_travel_deg(trial.proposed[: SUCCESS_MOVE_LIMIT + 1]) for trial in trials)
    random_two_move_deg = sum(measure_travel_deg(trial.random[: SUCCESS_MOVE_LIMIT + 1]) for trial in trials)
    return [
        *(label, "no"),
        *(report.ambiguous / report.scenes, report.resolvable / report.ambiguous),
        *(proposed.success_rate, proposed.error_rate, proposed.travel_deg, random.success_rate, random.travel_deg),
        *(proposed.travel_deg / random.travel_deg, proposed_two_move_deg / random_two_move_deg),
        measure_max_next_view_instructions(firmware),
    ]


def main():
    require_compiler_and_data()
    rows = (
        measure_row(f"{name}, {scene}", compile_firmware(f"{name}-{scene}", path, scene=scene))
        for name, path in prepare_models()
        for scene in ("free", "table")
    )
    print_table_with_means(COLUMNS, list(filter(None, rows)))
