"""Measures each function through each interface, by frame size and model count."""

from dataclasses import replace

import numpy as np

import vacl
from bench.common import (
    OUTPUT_DIRECTORY,
    SIMULATED_DIRECTORY,
    SIMULATED_DISTANCE,
    TLESS_MODELS_INFO,
    get_dataset_model,
    get_tless_path,
    require_compiler_and_data,
)
from bench.compiled_directories import compile_in_subprocess, compile_simulated_dataset
from bench.entry_point_calls import PartBenchmark, VolumeBenchmark
from bench.markdown_tables import print_table
from bench.timing import measure_command_seconds, measure_seconds
from interval_tables import make_class_sampler, sample_problem
from solids import sample_scene
from vacl.io.bop import read_symmetries
from vacl_codegen.render.sampling import RandomStream, sample_views

DATASET = SIMULATED_DIRECTORY / "angle-free"
TEN_PARTS = [get_tless_path(object_id) for object_id in (18, 4, 5, 9, 13, 19, 21, 23, 27, 29)]
TEN_PARTS_DISTANCE = "260:360"
FRAME_COUNT, SCENE_COUNT, SEED = 200, 8, 2027
CHECKED_FRAME_COUNT, CHECKED_SCENE_COUNT = 50, 5
REDUCED_VIEW_COUNT, TRAINING_SCENE_COUNT = 20_000, 2000
TABLE_ASPECT_COUNTS, TABLE_FEATURE_COUNT = (10, 100), 14
SMALL_FRAME = "128 x 128"
LARGE_FRAME = "640 x 480"
REDUCED_VIEWS = f"house, {REDUCED_VIEW_COUNT:,} views"
DEFAULT_VIEWS = f"house, {10 * REDUCED_VIEW_COUNT:,} views"
CALL_COLUMNS = {
    "Function": "",
    "Input": "",
    "Correct": ".0%",
    "Instructions": ",.0f",
    "C on the host, µs": ",.2f",
    "Python, µs": ",.1f",
    "Command, s": ".2f",
    "Per additional frame, µs": ",.0f",
}


def write_sensor_file(width, height):
    """The vertical field of view is that of the default sensor."""
    path, focal_length = OUTPUT_DIRECTORY / f"{width}x{height}.toml", 1.25 * height
    values = {
        "width": width,
        "height": height,
        "fx": focal_length,
        "fy": focal_length,
        "cx": width / 2 - 0.5,
        "cy": height / 2 - 0.5,
    }
    path.write_text("".join(f"{key} = {value}\n" for key, value in values.items()))
    return path


def compile_frame_sizes():
    def compile_frame_size(width, height):
        sensor = write_sensor_file(width, height)
        return compile_in_subprocess(
            f"{DATASET.name}-{sensor.stem}", get_dataset_model(DATASET), sensor=sensor, distance=SIMULATED_DISTANCE
        )

    return {
        "54 x 42": compile_frame_size(54, 42),
        SMALL_FRAME: compile_simulated_dataset(DATASET),
        LARGE_FRAME: compile_frame_size(640, 480),
        "1280 x 720": compile_frame_size(1280, 720),
    }


def compile_model_counts():
    return {
        "1 part": compile_in_subprocess("one-part", TEN_PARTS[0], distance=TEN_PARTS_DISTANCE),
        "10 parts": compile_in_subprocess("ten-parts", *TEN_PARTS, distance=TEN_PARTS_DISTANCE, name="ten"),
    }


def compile_view_counts():
    """The house is trained on 200,000 views by default."""
    return {
        REDUCED_VIEWS: compile_in_subprocess("house-fewer", "house", samples=REDUCED_VIEW_COUNT),
        DEFAULT_VIEWS: compile_in_subprocess("house", "house"),
    }


def compile_geon_frame_sizes():
    return {
        f"geons, {width} x {height}, {TRAINING_SCENE_COUNT:,} scenes": compile_in_subprocess(
            f"geons-{width}x{height}", "geons", sensor=write_sensor_file(width, height), samples=TRAINING_SCENE_COUNT
        )
        for width, height in ((128, 128), (640, 480))
    }


def sample_evaluation_views(firmware):
    models, view_count = firmware.program.models, FRAME_COUNT // len(firmware.parts)
    return [
        sample_views(model.part, firmware.sensor, model.scene, view_count, SEED + model.index, RandomStream.EVALUATE)
        for model in models
    ]


def measure_part_calls(firmware, views, symmetries):
    """Renders `views` with the firmware's sensor, so that every frame size has the same poses and noise parameters."""
    benchmark = PartBenchmark(
        firmware, [replace(model_views, sensor=firmware.sensor) for model_views in views], symmetries
    )
    return {
        "classify": benchmark.measure_classify(),
        "locate": benchmark.measure_locate(),
        "track": benchmark.measure_track(),
        "next view": benchmark.measure_next_view(),
    }


def measure_volume_calls(firmware, scenes):
    benchmark = VolumeBenchmark(firmware, scenes, np.random.default_rng(SEED))
    return {"find": benchmark.measure_find(), "next view": benchmark.measure_next_view()}


def print_calls(metrics):
    function_names = dict.fromkeys(
        function_name for input_metrics in metrics.values() for function_name in input_metrics
    )
    rows = [
        [name, label, *result[name]] for name in function_names for label, result in metrics.items() if name in result
    ]
    print_table(CALL_COLUMNS, rows, "One call. `vacl run` also calls `classify`. Instructions are not cycles.")


def print_compiles(compile_results):
    usages = {label: result.usage for label, result in compile_results.items() if result.usage}
    print_table(
        {"Compile": "", "Seconds": ".1f", "CPU seconds": ".1f", "Peak GB": ".2f"},
        [[label, *usage] for label, usage in usages.items()],
        "`vacl compile` with an empty cache. Options are the defaults, except for a stated view or scene count.",
    )


def measure_check(label, firmware):
    frame_count = CHECKED_SCENE_COUNT if isinstance(firmware, vacl.GeonFirmware) else CHECKED_FRAME_COUNT
    command_seconds = measure_command_seconds("check", firmware.directory, "--frames", frame_count, repeat_count=1)
    return [
        "check",
        f"{label}: {frame_count} frames",
        measure_seconds(firmware.check, frame_count, repeat_count=1),
        command_seconds,
    ]


def measure_solve(aspect_count):
    table = sample_problem(SEED, aspect_count, TABLE_FEATURE_COUNT, make_class_sampler(3))
    path = OUTPUT_DIRECTORY / f"table-{aspect_count}.toml"
    lines = ["[cost]", *(f"{name} = {cost}" for name, cost in table.aspects[0].costs.items())]
    for aspect in table.aspects:
        lines += [f"[aspect.{aspect.name}]", f"population = {aspect.population}"]
        lines += [f"{name} = {list(interval)}" for name, interval in aspect.intervals.items()]
    path.write_text("\n".join(lines))
    label = (
        f"{aspect_count} aspects, {TABLE_FEATURE_COUNT} features{'' if vacl.solve(path).optimal else ', not proven'}"
    )
    return ["solve", label, measure_seconds(vacl.solve, path), measure_command_seconds("solve", path)]


def print_scaling(compile_results, metrics):
    rows = []
    for small, large in ((SMALL_FRAME, LARGE_FRAME), ("1 part", "10 parts"), (REDUCED_VIEWS, DEFAULT_VIEWS)):
        usages = compile_results[large].usage, compile_results[small].usage
        counts = [
            metrics[large][name].instructions / metrics[small][name].instructions if small in metrics else None
            for name in ("classify", "locate", "track")
        ]
        rows.append([f"{large} over {small}", *(np.divide(*usages)[1:] if all(usages) else [None] * 2), *counts])
    columns = ["Compile, CPU time", "Compile, memory", "classify, instructions", "locate", "track"]
    print_table({"Ratio": "", **dict.fromkeys(columns, ".2f")}, rows, "Scaling")


def main():
    require_compiler_and_data()
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    sizes, parts, volumes = compile_frame_sizes(), compile_model_counts(), compile_geon_frame_sizes()
    compile_results = sizes | parts | volumes | compile_view_counts()
    print_compiles(compile_results)

    views, rng = sample_evaluation_views(sizes[SMALL_FRAME].firmware), np.random.default_rng(SEED)
    scenes = [sample_scene(sizes[SMALL_FRAME].firmware.sensor, rng) for _ in range(SCENE_COUNT)]
    metrics = {label: measure_part_calls(result.firmware, views, {}) for label, result in sizes.items()}
    # T-LESS poses are scored under the published symmetries, which include some near symmetries.
    symmetries = {path.stem: read_symmetries(TLESS_MODELS_INFO, int(path.stem[4:])) for path in TEN_PARTS}
    metrics |= {
        label: measure_part_calls(result.firmware, sample_evaluation_views(result.firmware), symmetries)
        for label, result in parts.items()
    }
    metrics |= {label: measure_volume_calls(result.firmware, scenes) for label, result in volumes.items()}
    print_calls(metrics)
    print_scaling(compile_results, metrics)

    rows = [measure_check(label, result.firmware) for label, result in (sizes | parts | volumes).items()]
    columns = {"Function": "", "Input": "", "Python, s": ".3f", "Command, s": ".2f"}
    print_table(columns, [*rows, *map(measure_solve, TABLE_ASPECT_COUNTS)], "Host-only commands")
