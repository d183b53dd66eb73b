"""Measures `classify`, `locate` and `track` in the `free` scene."""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.common import (
    DATA_DIRECTORY,
    SIMULATED_DIRECTORY,
    SIMULATED_DISTANCE,
    TLESS_MODELS_INFO,
    compile_dataset,
    compile_firmware,
    create_locate_calls,
    format_held_out,
    get_tless_path,
    has_unflagged_pose,
    measure_frame_microseconds,
    read_dataset_frames,
    require_compiler_and_data,
    split_poses,
)
from bench.markdown_tables import print_table_with_means
from shapes import sample_held_out_views
from vacl import Firmware
from vacl.io.bop import read_symmetries
from vacl_codegen.evaluation.pose_metrics import score_poses
from vacl_codegen.geometry.part import Surface
from vacl_codegen.ir.manifest import FalseAccepts
from vacl_codegen.passes.pose.safety import TRACKED_DEGREES

TLESS_IDS = (13, 18, 23, 27, 29)
STL_UNITS = {
    "prusa-mk3/extruder-idler.stl": "mm",
    "prusa-mk3/y-motor-holder.stl": "mm",
    "trimesh/idler_riser.STL": "in",
    "trimesh/angle_block.STL": "in",
    "trimesh/plate_holes.STL": "mm",
}
FRAME_COUNT, TIMED_FRAME_COUNT, DISTRACTOR_FRAME_COUNT = 1000, 200, 50
CLASSIFY_COLUMNS = {
    "Part": "",
    "Held out": "",
    "Aspects": ".0f",
    "Accuracy": ".1%",
    "Instructions": ",.0f",
    "Flash": ",.0f",
    "RAM": ",.0f",
    "Python, µs": ".1f",
}
LOCATE_COLUMNS = {
    "Part": "",
    "Held out": "",
    "Recall": ".1%",
    "Unflagged recall": ".1%",
    "Incorrect, unflagged": ".2%",
    "Other parts accepted": ".2%",
    "mm": ".2f",
    "Degrees": ".2f",
    "Instructions": ",.0f",
    "Track": ",.0f",
    "Flash": ",.0f",
    "RAM": ",.0f",
    "Python, µs": ".0f",
}
SAFETY_COLUMNS = {
    "Part": "",
    "Held out": "",
    "Contradicted: mirror image": ".1%",
    "Missing feature": ".1%",
    "15% longer": ".1%",
    "Unflagged: 8% larger": ".1%",
    "Incorrect, unflagged: locate": ".2%",
    **{f"track, {degrees} degrees": ".2%" for degrees in TRACKED_DEGREES},
}


class CompiledPart(NamedTuple):
    label: str
    firmware: Firmware
    dataset: Path | None = None  # None if the part is scored on vacl's own rendered frames
    tless_id: int | None = None

    @property
    def label_cells(self):
        """The cells of the columns "Part" and "Held out"."""
        return self.label, "no" if self.dataset else format_held_out(self.label)


def compile_mesh_parts(scene):
    """Yields a CompiledPart for each part that has no dataset."""
    for object_id in TLESS_IDS:
        firmware = compile_firmware(f"tless{object_id}-{scene}", get_tless_path(object_id), scene=scene)
        yield CompiledPart(f"T-LESS {object_id}", firmware, tless_id=object_id)
    for name, units in STL_UNITS.items():
        path = DATA_DIRECTORY / "cad-parts" / name
        yield CompiledPart(path.stem, compile_firmware(f"{path.stem}-{scene}", path, scene=scene, units=units))


def compile_all_parts():
    for dataset in sorted(SIMULATED_DIRECTORY.glob("*-free")):
        yield CompiledPart(dataset.name, compile_dataset(dataset, distance=SIMULATED_DISTANCE), dataset)
    yield from compile_mesh_parts("free")


def measure_false_accept_rate(firmware, other_firmwares):
    """On frames of the other firmwares' parts, scaled to this part's diameter so that size cannot reject them."""
    part, is_accepted = firmware.program.models[0].part, []
    for seed, distractor in enumerate(other.program.models[0].part for other in other_firmwares):
        vertices = (distractor.surface.vertices - distractor.center) * part.diameter / distractor.diameter + part.center
        surface = Surface.from_arrays(vertices, distractor.surface.triangles, False)
        views = replace(sample_held_out_views(firmware, DISTRACTOR_FRAME_COUNT, seed), surface=surface)
        is_accepted += [has_unflagged_pose(firmware, frame) for frame in views.generate_frames()]
    return np.mean(is_accepted)


def compute_pose_metrics(compiled_part, evaluation):
    """A T-LESS part is rescored under its published symmetries, which include some near symmetries."""
    if compiled_part.tless_id is None:
        return evaluation.locate
    firmware = compiled_part.firmware
    runner, views = create_locate_calls(firmware), sample_held_out_views(firmware, FRAME_COUNT, seed=1)
    symmetries = read_symmetries(TLESS_MODELS_INFO, compiled_part.tless_id)
    results = list(map(runner.locate, views.generate_frames()))
    return score_poses(runner, results, split_poses(views), firmware.program.models[0].part, symmetries, 0)


def build_safety_row(compiled_part, evaluation):
    """A row of SAFETY_COLUMNS, under the part's true symmetry. An inapplicable kind of distractor counts as 0."""
    rates = defaultdict(lambda: FalseAccepts(0, 0), evaluation.safety.false_accepts)
    return [
        *compiled_part.label_cells,
        *(rates[kind].contradicted for kind in ("mirror", "missing_feature", "longer")),
        rates["larger"].unflagged,
        evaluation.locate.wrong_sure,
        *evaluation.safety.track_wrong_unflagged.values(),
    ]


def build_classify_row(compiled_part, metrics, frames):
    return [
        *compiled_part.label_cells,
        len(compiled_part.firmware.aspects),
        *(metrics.accuracy, metrics.instructions, metrics.flash_bytes, metrics.ram_bytes),
        measure_frame_microseconds(compiled_part.firmware.classify, frames),
    ]


def build_locate_row(compiled_part, metrics, frames, other_firmwares):
    firmware = compiled_part.firmware
    return [
        *compiled_part.label_cells,
        *(metrics.recall, metrics.sure_recall, metrics.wrong_sure),
        measure_false_accept_rate(firmware, other_firmwares),
        *(metrics.median_mm, metrics.median_degrees, metrics.instructions),
        firmware.manifest.locate.models[0].track_instructions,
        *(metrics.flash_bytes, metrics.ram_bytes),
        measure_frame_microseconds(firmware.locate, frames),
    ]


def main():
    require_compiler_and_data()
    compiled_parts, classify_rows, locate_rows, safety_rows = list(compile_all_parts()), [], [], []
    for compiled_part in compiled_parts:
        print(compiled_part.label, file=sys.stderr)
        firmware, dataset = compiled_part.firmware, compiled_part.dataset
        evaluation = firmware.evaluate(dataset, frames=FRAME_COUNT)
        if dataset:
            frames = read_dataset_frames(dataset, firmware.sensor)
        else:
            frames = sample_held_out_views(firmware, TIMED_FRAME_COUNT).render()
            safety_rows.append(build_safety_row(compiled_part, evaluation))
        other_firmwares = [other.firmware for other in compiled_parts if other is not compiled_part]
        pose_metrics = compute_pose_metrics(compiled_part, evaluation)
        classify_rows.append(build_classify_row(compiled_part, evaluation.classify, frames))
        locate_rows.append(build_locate_row(compiled_part, pose_metrics, frames, other_firmwares))
    print_table_with_means(CLASSIFY_COLUMNS, classify_rows)
    print_table_with_means(LOCATE_COLUMNS, locate_rows)
    print_table_with_means(SAFETY_COLUMNS, safety_rows)
