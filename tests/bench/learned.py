"""Compares `classify` with models that are trained on the same views. Needs the optional dependencies `peers`."""

import sys
import time
from collections import defaultdict

import numpy as np

from bench import cnn, forests
from bench.common import (
    COMPILER,
    SIMULATED_DIRECTORY,
    create_classify_calls,
    get_dataset_model,
    get_simulated_options,
    require_compiler_and_data,
)
from bench.compiled_directories import compile_simulated_dataset
from bench.markdown_tables import print_table
from shapes import sample_held_out_views
from vacl.io.bop import read_labeled_frames
from vacl_codegen.config.options import make_spec
from vacl_codegen.evaluation.classifier_metrics import score_classifier
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.kernels.registry import SPARSE_KERNELS
from vacl_codegen.passes.profile_kernels import resolve_build_settings
from vacl_codegen.pipelines.parts import run_front_end
from vacl_codegen.workers import map_concurrently

FRAME_COUNT, SEED = 1000, 2027
FOREST_FLASH_BYTES = 224 * 1024
# The 256-point models represent a manual choice of a single sampling stride.
MODELS = {
    "Tree, all features": (forests.create_tree, SPARSE_KERNELS),
    "Forest, all features": (forests.create_forest, SPARSE_KERNELS),
    "Tree, 256-point features": (forests.create_tree, ["probes_256"]),
    "Forest, 256-point features": (forests.create_forest, ["probes_256"]),
}
CNN_INSTRUCTIONS, CNN_FLASH_BYTES = 2_760_000, 55_000
CNN_NOTE = (
    "The CNN's accuracy is measured here, in float. Its instructions and flash are quoted: they were counted once, "
    "for the same layers in int8 on CMSIS-NN. vacl's CPU time is a whole compile, with `locate`; that of the trees "
    "and forests is training alone, without feature extraction; the CNN's is rendering and training."
)
COLUMNS = {
    "Model": "",
    "Accuracy, independent renderer": ".1%",
    "Accuracy, vacl's renderer": ".1%",
    "Instructions": ",.0f",
    "Flash": ",.0f",
    "Training, CPU s": ".0f",
}


def load_test_sets(firmware, dataset):
    """Returns two pairs of frames and view directions: from `dataset`, and from vacl's renderer."""
    part, labeled_frames = firmware.program.models[0].part, read_labeled_frames(dataset, firmware.sensor)
    poses = Poses(
        np.concatenate([labeled_frame.poses.rotations for labeled_frame in labeled_frames]),
        np.concatenate([labeled_frame.poses.translations for labeled_frame in labeled_frames]),
    )
    views = sample_held_out_views(firmware, FRAME_COUNT, SEED)
    independent_frames = np.array([labeled_frame.read_frame(firmware.sensor) for labeled_frame in labeled_frames])
    return [
        (independent_frames, poses.compute_view_directions(part)),
        (views.render(), views.poses.compute_view_directions(part)),
    ]


def score_on_emulator(runner, test_sets, aspects):
    """The instruction count is the mean over the frames from vacl's renderer."""
    independent_metrics, rendered_metrics = (
        score_classifier(runner, [(frames, directions, aspects)]).metrics for frames, directions in test_sets
    )
    return [
        independent_metrics.accuracy,
        rendered_metrics.accuracy,
        rendered_metrics.instructions,
        rendered_metrics.flash_bytes,
    ]


def reproduce_analysis(firmware, dataset):
    """Returns the PartAnalysis, CostModel and BuildSettings of `firmware`, whose front end is deterministic."""
    spec = make_spec(get_dataset_model(dataset), get_simulated_options(dataset) | {"cc": COMPILER})
    settings = resolve_build_settings(spec)
    (analysis,), costs = run_front_end(spec, settings)
    if len(analysis.features.views) != firmware.manifest.search.views or analysis.aspects.aspects != firmware.aspects:
        sys.exit(f"{firmware.directory} was trained on other views: run the benchmark without REUSE")
    return analysis, costs, settings


def compare_models(dataset):
    firmware, usage = compile_simulated_dataset(dataset)
    manifest = firmware.manifest
    analysis, costs, settings = reproduce_analysis(firmware, dataset)
    test_sets = load_test_sets(firmware, dataset)
    runner = create_classify_calls(firmware)
    rows = {"vacl": [*score_on_emulator(runner, test_sets, analysis.aspects), usage.cpu_seconds if usage else np.nan]}

    def build_baseline(name):
        create_model, kernels = MODELS[name]
        flash_bytes = FOREST_FLASH_BYTES if create_model is forests.create_forest else manifest.metrics.flash_bytes
        start = time.thread_time()
        model = forests.train_model(create_model, analysis, costs, kernels, flash_bytes)
        return time.thread_time() - start, forests.link_model(model, analysis, settings, kernels)

    for name, (seconds, runner) in zip(MODELS, map_concurrently(build_baseline, list(MODELS)), strict=True):
        rows[name] = [*score_on_emulator(runner, test_sets, analysis.aspects), seconds]
    start = time.process_time()
    model, seconds = cnn.train_network(analysis), time.process_time() - start
    accuracies = [
        analysis.aspects.is_accepted(directions, cnn.predict_aspects(model, frames, analysis)).mean()
        for frames, directions in test_sets
    ]
    rows["CNN"] = [*accuracies, CNN_INSTRUCTIONS, CNN_FLASH_BYTES, seconds]
    view_count = len(analysis.features.views)
    epochs = cnn.STEP_COUNT * cnn.BATCH_SIZE / view_count
    frame_counts = " and ".join(f"{len(frames):,}" for frames, _ in test_sets)
    print_results(f"{dataset.name}: {view_count:,} views, {epochs:.1f} epochs for the CNN; {frame_counts} frames", rows)
    return rows


def print_results(title, rows):
    print_table(COLUMNS, [[name, *row] for name, row in rows.items()], title)


def main():
    require_compiler_and_data()
    results = defaultdict(list)
    for dataset in sorted(SIMULATED_DIRECTORY.glob("*-free")):
        for name, row in compare_models(dataset).items():
            results[name].append(row)
    print_results("Means over those parts", {name: np.mean(rows, axis=0) for name, rows in results.items()})
    print(f"\n{CNN_NOTE}")
