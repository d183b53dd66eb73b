"""Measures `locate` on independent and recorded frames. Only the sensor, the scene and the distance are set."""

import numpy as np

import vacl
from bench.common import (
    DATA_DIRECTORY,
    OUTPUT_DIRECTORY,
    SIMULATED_DIRECTORY,
    SIMULATED_DISTANCE,
    compile_dataset,
    compile_firmware,
    get_tless_path,
    has_unflagged_pose,
    measure_frame_microseconds,
    read_dataset_frames,
    require_compiler_and_data,
)
from bench.markdown_tables import print_table
from shapes import TABLE_POSITIONS, is_correct_pose, render_table_scene, sample_placement

RECORDED_DATASET_OPTIONS = {"bunny": {"distance": "380:520"}, "driller": {"scene": "table", "distance": "850:1150"}}
MULTI_MODEL_IDS, SCENE_COUNT, PARTS_PER_SCENE = (11, 19, 21, 25, 29), 100, 3
WIDE_SENSOR = "width = 256\nheight = 256\nfx = 280\nfy = 280\ncx = 127.5\ncy = 127.5\n"
COLUMNS = {
    "Set": "",
    "Held out": "",
    "Recall": ".1%",
    "Unflagged recall": ".1%",
    "Incorrect, unflagged": ".1%",
    "Instructions": ",.0f",
    "RAM": ",.0f",
    "Python, µs": ",.0f",
}


def measure_dataset(dataset, firmware):
    metrics = firmware.evaluate(dataset).locate
    return [
        *(dataset.name, "no"),
        *(metrics.recall, metrics.sure_recall, metrics.wrong_sure, metrics.instructions, metrics.ram_bytes),
        measure_frame_microseconds(firmware.locate, read_dataset_frames(dataset, firmware.sensor)),
    ]


def benchmark_datasets():
    simulated = {
        dataset: compile_dataset(dataset, scene="table", distance=SIMULATED_DISTANCE)
        for dataset in sorted(SIMULATED_DIRECTORY.glob("*-table"))
    }
    recorded = {
        DATA_DIRECTORY / name: compile_dataset(DATA_DIRECTORY / name, **options)
        for name, options in RECORDED_DATASET_OPTIONS.items()
    }
    print_table(COLUMNS, [measure_dataset(dataset, firmware) for dataset, firmware in (simulated | recorded).items()])
    print()
    for dataset, firmware in simulated.items():
        frames = [
            frame for other in simulated.keys() - {dataset} for frame in read_dataset_frames(other, firmware.sensor)
        ]
        false_accept_rate = np.mean([has_unflagged_pose(firmware, frame) for frame in frames])
        print(f"{dataset.name}: {false_accept_rate:.1%} of the other sets' frames accepted")


def benchmark_multiple_models():
    sensor_path = OUTPUT_DIRECTORY / "wide.toml"
    sensor_path.write_text(WIDE_SENSOR)
    paths = list(map(get_tless_path, MULTI_MODEL_IDS))
    firmware = compile_firmware("five", paths, scene="table", sensor=sensor_path, distance="350:520")
    rng, correct_count, incorrect_count, frames = np.random.default_rng(0), 0, 0, []
    for seed in range(SCENE_COUNT):
        models = [firmware.program.models[index] for index in rng.choice(len(paths), PARTS_PER_SCENE, replace=False)]
        scene_objects = [
            sample_placement(model, rng, *position) for model, position in zip(models, TABLE_POSITIONS, strict=True)
        ]
        frame, ground_truths = render_table_scene(
            firmware, scene_objects, seed, tilt_deg=rng.uniform(0, 35), distance=460
        )
        for pose in firmware.locate(frame):
            is_correct = is_correct_pose(firmware, pose, models, ground_truths)
            correct_count += is_correct
            incorrect_count += not (is_correct or pose.ambiguous)
        frames.append(frame)
    print(
        f"\n{len(paths)} models, {PARTS_PER_SCENE} per scene: {correct_count} of {SCENE_COUNT * PARTS_PER_SCENE} "
        f"identified and located, {incorrect_count} incorrect and unflagged; "
        f"{measure_frame_microseconds(firmware.locate, frames):.0f} µs per frame."
    )


def benchmark_absent_part():
    dataset = DATA_DIRECTORY / "solids"
    firmware = compile_firmware("absent", "house", sensor=dataset / "sensor.toml", scene="table", distance="550:1100")
    frames = [vacl.read_frame(path, firmware.sensor) for path in sorted(dataset.glob("depth/*.png"))]
    detection_count = sum(bool(firmware.locate(frame)) for frame in frames)
    print(f"\nThe house is found in {detection_count} of {len(frames)} recorded scenes that do not contain it.")


def main():
    require_compiler_and_data()
    benchmark_datasets()
    benchmark_multiple_models()
    benchmark_absent_part()
