"""Measures how often `classify` accepts noise and unrelated shapes, and what its rejector costs.

ROWS selects rows by comma-separated substrings of their labels. SAMPLES sets --samples.
"""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from manifold3d import Manifold

from bench.common import (
    COMPILER,
    DATA_DIRECTORY,
    SIMULATED_DIRECTORY,
    compile_firmware,
    create_classify_calls,
    get_dataset_model,
    get_simulated_options,
    get_tless_path,
    read_dataset_frames,
    require_compiler_and_data,
)
from bench.markdown_tables import print_table_with_means
from shapes import sample_held_out_views
from vacl import Firmware
from vacl.io.bop import read_labeled_frames
from vacl_codegen.arrays import Floats, Frame
from vacl_codegen.backend.c_source import emit_classifier_files
from vacl_codegen.config.options import make_spec
from vacl_codegen.evaluation.classifier_metrics import measure_accept_rate, score_classifier
from vacl_codegen.execution.linking import link_firmware
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.geometry.part import Surface
from vacl_codegen.mesh.prepare import simplify_surface
from vacl_codegen.passes.load_models import load_models
from vacl_codegen.render.distractors import make_surface, render_noise, scale_to_part, substitute_surface

# These parts are held out: the rejector was not tuned on them.
MODELS = {f"T-LESS {object_id}": (get_tless_path(object_id), "mm") for object_id in (13, 23, 27, 29)} | {
    "extruder-idler": (DATA_DIRECTORY / "cad-parts/prusa-mk3/extruder-idler.stl", "mm"),
    "y-motor-holder": (DATA_DIRECTORY / "cad-parts/prusa-mk3/y-motor-holder.stl", "mm"),
    "angle_block": (DATA_DIRECTORY / "cad-parts/trimesh/angle_block.STL", "in"),
}
PRIMITIVES = (
    Manifold.sphere(1, 48),
    Manifold.cube([1, 1, 1]),
    Manifold.cube([1, 0.6, 0.3]),
    Manifold.cylinder(8, 1, 1, 32),
)
PART_FRAME_COUNT, DISTRACTOR_FRAME_COUNT = 2000, 100
COLUMNS = {
    "Part": "",
    "Noise accepted": ".1%",
    "Ball, boxes, rod": ".1%",
    "Other parts": ".1%",
    "All distractors, 0.5 to 1.2 diameters": ".1%",
    "Accuracy": ".1%",
    "Accuracy lost": ".2%",
    "Instructions": ",.0f",
    "Rejector instructions": ",.0f",
    "Flash": ",.0f",
    "Rejector flash": ",.0f",
}


def list_cases() -> Iterator[tuple[str, list[Path], dict[str, object], Path | None]]:
    """Each row's label, models, compile options and data set."""
    for label, (path, units) in MODELS.items():
        yield f"{label}, free", [path], {"units": units}, None
    for label in ("T-LESS 23", "T-LESS 27", "y-motor-holder"):
        yield f"{label}, table", [MODELS[label][0]], {"scene": "table"}, None
    yield "T-LESS 23, stream", [MODELS["T-LESS 23"][0]], {"target": "datacube"}, None
    yield "T-LESS 23, paper", [MODELS["T-LESS 23"][0]], {"method": "paper"}, None
    yield "T-LESS 23 and 29, together", [MODELS["T-LESS 23"][0], MODELS["T-LESS 29"][0]], {"name": "pair"}, None
    for dataset in sorted(SIMULATED_DIRECTORY.glob("*-*")):
        yield (
            f"{dataset.name}, independent renderer",
            [get_dataset_model(dataset)],
            get_simulated_options(dataset),
            dataset,
        )
    bunny = DATA_DIRECTORY / "bunny"
    options = {"sensor": bunny / "sensor.toml", "distance": "380:520"}
    yield "bunny, recorded frames, not held out", [get_dataset_model(bunny)], options, bunny


@cache
def load_surface(path: Path, units: str) -> Surface:
    return simplify_surface(load_models(make_spec(path, {"units": units}))[0].part.surface, 4000)


def link_without_rejector(firmware: Firmware) -> bytes:
    context, tree = firmware.manifest.context, msgspec.structs.replace(firmware.program.tree, rejector=None)
    return link_firmware(
        context.name, emit_classifier_files(context, tree, None), Toolchain.from_options(context.target, COMPILER)
    )


def load_part_frames(firmware: Firmware, dataset: Path | None) -> tuple[list[Frame], Floats]:
    """Frames of the first model, and their view directions."""
    part = firmware.program.models[0].part
    if dataset is None:
        views = sample_held_out_views(firmware, PART_FRAME_COUNT)
        return list(views.generate_frames()), views.poses.compute_view_directions(part)
    labeled_frames = read_labeled_frames(dataset, firmware.sensor)
    directions = [labeled_frame.poses.compute_view_directions(part)[0] for labeled_frame in labeled_frames]
    return read_dataset_frames(dataset, firmware.sensor), np.array(directions)


def measure_row(firmware: Firmware, models: list[Path], dataset: Path | None) -> list[float]:
    """Distractors have the first model's diameter, except in the column of scaled distractors."""
    model, rng = firmware.program.models[0], np.random.default_rng(1)
    runner = create_classify_calls(firmware)
    baseline = create_classify_calls(firmware, link_without_rejector(firmware))
    views, part = sample_held_out_views(firmware, DISTRACTOR_FRAME_COUNT), model.part

    def measure_surfaces(surfaces: list[Surface], scales: tuple[float, ...] = (1.0,)) -> float:
        batches = (
            substitute_surface(views[index :: len(scales)], part, scale_to_part(surface, part, scale), rng).render()
            for surface in surfaces
            for index, scale in enumerate(scales)
        )
        return measure_accept_rate(runner, (frame for batch in batches for frame in batch))

    noise = (frame for _, batch in render_noise(views, part, model.scene, rng) for frame in batch)
    primitives = list(map(make_surface, PRIMITIVES))
    other_parts = [load_surface(path, units) for path, units in MODELS.values() if path not in models]
    frames, directions = load_part_frames(firmware, dataset)
    metrics, baseline_metrics = (
        score_classifier(variant, [(frames, directions, model.aspects)]).metrics for variant in (runner, baseline)
    )
    return [
        measure_accept_rate(runner, noise),
        measure_surfaces(primitives),
        measure_surfaces(other_parts),
        measure_surfaces(primitives + other_parts, (0.5, 0.7, 0.85, 1.2)),
        metrics.accuracy,
        baseline_metrics.accuracy - metrics.accuracy,
        metrics.instructions,
        metrics.instructions - baseline_metrics.instructions,
        metrics.flash_bytes,
        firmware.program.tree.rejector.flash_bytes,
    ]


def main() -> None:
    require_compiler_and_data()
    patterns, rows = os.environ.get("ROWS", "").split(","), []
    for index, (label, models, options, dataset) in enumerate(list_cases()):
        if any(pattern in label for pattern in patterns):
            firmware = compile_firmware(f"rejection-{index}", models, locate=False, **options)
            rows.append([label, *measure_row(firmware, models, dataset)])
            print(*map(format, rows[-1], COLUMNS.values(), strict=True), sep=" | ", file=sys.stderr)
    print_table_with_means(COLUMNS, rows)
