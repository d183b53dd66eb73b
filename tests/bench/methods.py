"""Compares the paper's method with the default one, on the same held-out frames.

PYTHONPATH=tests python -m bench.methods
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import vacl
from bench.common import COMPILER, create_classify_calls, require_compiler
from bench.markdown_tables import print_table
from vacl_codegen.evaluation.classifier_metrics import score_classifier
from vacl_codegen.ir.decision_tree import Leaf, NextStage
from vacl_codegen.ir.kernels.regions import REGION_KERNELS
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.classifier.paper_costs import ROW_OF, compute_paper_costs, measure_region_sizes
from vacl_codegen.passes.extract_features import extract_features
from vacl_codegen.passes.kernel_code import KernelCode
from vacl_codegen.render.sampling import RandomStream, sample_views

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CASES = {name: EXAMPLES / f"{name}-paper.toml" for name in ("polyhedron", "house", "airplane")}
CASES["house, default sensor"] = "house"
COLUMNS = (
    *("Model", "Method", "Aspects", "No prediction", "Accuracy", "Among candidates", "Of predicted", "Candidates"),
    *("Table 1 cost", "Instructions", "Flash", "RAM"),
)


def compute_table_1_cost(firmware, views):
    """The mean cost over frames that have an answer, each at its own region sizes A, B, a and b."""
    tree, kernel_code = firmware.program.tree, KernelCode(firmware.manifest.context, firmware.program.models[0].part)
    features = extract_features(kernel_code, views, list(REGION_KERNELS))
    costs = compute_paper_costs(
        measure_region_sizes(kernel_code.full_runner, features.views.render()), firmware.manifest.search.penalties
    )
    total_cost = 0
    for view_index in range(len(features.views)):
        node, computed_features = NextStage(0), set()
        while not isinstance(node, Leaf):
            if isinstance(node, NextStage):
                node = tree.stages[node.stage].root
            else:
                computed_features.add(ROW_OF[node.feature])
                node = node.lower if features.get_column(node.feature)[view_index] < node.threshold else node.upper
        total_cost += sum(costs[name][view_index] for name in computed_features)
    return total_cost / len(features.views)


def measure_method(firmware, frame_count, seed):
    program, context = firmware.program, firmware.manifest.context
    views = sample_views(
        program.models[0].part, context.sensor, context.scene, frame_count, seed, RandomStream.EVALUATE
    )
    runner = create_classify_calls(firmware)
    score = score_classifier(
        runner,
        [
            (
                views.generate_frames(),
                views.poses.compute_view_directions(program.models[0].part),
                program.models[0].aspects,
            )
        ],
    )
    metrics, prediction_rate = score.metrics, np.mean(score.statuses == Status.OK)
    rates = (
        1 - prediction_rate,
        metrics.accuracy,
        metrics.among_candidates,
        metrics.among_candidates / prediction_rate,
    )
    return (
        context.method,
        str(len(context.aspects)),
        *(f"{rate:.1%}" for rate in rates),
        f"{metrics.mean_candidates / prediction_rate:.2f}",
        f"{compute_table_1_cost(firmware, views):,.0f}" if context.method == "paper" else "-",
        *(f"{value:,.0f}" for value in (metrics.instructions, metrics.flash_bytes, metrics.ram_bytes)),
    )


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    require_compiler()
    rows = []
    for name, model in CASES.items():
        for method in ("paper", "measured"):
            with tempfile.TemporaryDirectory() as directory:
                firmware = vacl.compile(model, directory, method=method, locate=False, cc=COMPILER)
                rows.append([name, *measure_method(firmware, options.frames, options.seed)])
    print_table(dict.fromkeys(COLUMNS, ""), rows)


if __name__ == "__main__":
    main(None)
