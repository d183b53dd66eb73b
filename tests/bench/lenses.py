"""Compares a lens with barrel distortion to a pinhole of the same focal length."""

import numpy as np
from msgspec.structs import replace

from bench.common import (
    DATA_DIRECTORY,
    OUTPUT_DIRECTORY,
    compile_firmware,
    create_locate_calls,
    require_compiler_and_data,
    split_poses,
)
from bench.markdown_tables import print_table
from shapes import sample_held_out_views
from vacl_codegen.config.sensor import PRESETS
from vacl_codegen.evaluation.pose_error import list_symmetry_transforms
from vacl_codegen.evaluation.pose_metrics import score_poses

MODEL = DATA_DIRECTORY / "cad-parts/prusa-mk3/y-motor-holder.stl"
SENSORS = {
    "pinhole": PRESETS["default"],
    "k1 = -0.25": replace(PRESETS["default"], distortion=(-0.25, 0, 0, 0, 0)),
}
DISTANCE, VIEW_COUNT, CORNER_VIEW_COUNT = "190:240", 10_000, 500
COLUMNS = {
    "Scene, lens": "",
    "Recall": ".1%",
    "Unflagged recall": ".1%",
    "Incorrect, unflagged": ".2%",
    "mm": ".2f",
    "Degrees": ".2f",
    "Instructions": ",.0f",
    "Overhead": "+.1%",
}


def score_corner_views(firmware):
    """Scores the CORNER_VIEW_COUNT views in which the part is farthest from the optical axis."""
    part, views = firmware.program.models[0].part, sample_held_out_views(firmware, VIEW_COUNT)
    centers = views.poses.compute_centers(part)
    views = views[np.argsort(-np.hypot(*centers.T[:2]) / centers[:, 2])[:CORNER_VIEW_COUNT]]
    runner = create_locate_calls(firmware)
    results = list(map(runner.locate, views.generate_frames()))
    return score_poses(runner, results, split_poses(views), part, list_symmetry_transforms(part), 0)


def main():
    require_compiler_and_data()
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    rows, sensor_path = [], OUTPUT_DIRECTORY / "lens.toml"
    for scene in ("free", "table"):
        metrics_by_lens = {}
        for label, sensor in SENSORS.items():
            sensor_path.write_text(sensor.format_toml())
            firmware = compile_firmware("lens", MODEL, sensor=sensor_path, scene=scene, distance=DISTANCE, units="mm")
            metrics = metrics_by_lens[label] = score_corner_views(firmware)
            rates = metrics.recall, metrics.sure_recall, metrics.wrong_sure
            errors = metrics.median_mm, metrics.median_degrees
            overhead = metrics.instructions / metrics_by_lens["pinhole"].instructions - 1
            rows.append([f"{scene}, {label}", *rates, *errors, metrics.instructions, overhead])
    print_table(COLUMNS, rows)
