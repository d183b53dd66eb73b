"""Measures `find` on depth frames and grey images, from an independent ray caster and from a real sensor."""

import time
from collections import defaultdict
from functools import cache

import numpy as np

from bench.common import DATA_DIRECTORY, compile_firmware, create_find_calls, require_compiler_and_data
from bench.markdown_tables import print_table
from solids import evaluate_real_scenes, run_object_queries, run_volume_queries
from vacl.reference.geons.arithmetic import load_constants
from vacl.reference.geons.faces import Graph
from vacl.reference.geons.search import AttentionSearch
from vacl.simulation.report import run_simulation
from vacl.simulation.volumes import generate_volume_worlds

SCENE_COUNT, OBJECT_SCENE_COUNT, PROFILED_SEARCH_COUNT, TRIAL_COUNT = 300, 100, 150, 500
SEED = 2027


@cache
def compile_geons(input_kind, sensor=None):
    return compile_firmware(f"geons-{input_kind}{'-kinect' * bool(sensor)}", "geons", input=input_kind, sensor=sensor)


def count_hypotheses(firmware, frame, target, rng):
    """Counts verified hypotheses, or returns None if there is no match.

    The first three counts are up to the best match: in attention order, in a random order of all (face, region)
    pairs, and in a random order of the pairs whose labels agree. The last two are for all matches: in attention
    order, and over all pairs.
    """
    constants = load_constants(firmware.program.tables)
    graph, verified = Graph(frame, firmware.grey, constants), []

    class RecordingSearch(AttentionSearch):
        def verify_aspect(self, prediction, seed, allowed):
            faces, score = super().verify_aspect(prediction, seed, allowed)
            verified.append((constants.prediction_nodes[prediction], set(faces)))
            return faces, score

    def count_until(expected):
        hypothesis = expected.node, set(expected.faces)
        return verified.index(hypothesis) + 1 if hypothesis in verified else len(verified)

    for match in RecordingSearch(graph).find(target, 8)[:1]:
        counts, rows = [count_until(match.parts[0])], range(*constants.first_prediction[target : target + 2])
        pairs = [(row, region) for row in rows for region in range(len(graph.regions))]
        predicted_faces = constants.label_faces[
            constants.node_labels[constants.prediction_nodes, constants.prediction_orders[:, 0]]
        ]
        labeled_pairs = [(row, region) for row, region in pairs if graph.regions[region].faces[predicted_faces[row]]]
        for candidate_pairs in (pairs, labeled_pairs):
            verified.clear()
            for row, region in rng.permutation(candidate_pairs).tolist():
                RecordingSearch(graph).verify_aspect(row, region, frozenset(range(len(graph.regions))))
            counts.append(count_until(match.parts[0]))
        full_search = AttentionSearch(graph)
        full_search.find(target, 8)
        return [*counts, full_search.verified, len(pairs)]


def measure_simulated_scenes(input_kind):
    firmware, rng = compile_geons(input_kind), np.random.default_rng(SEED)
    results, by_volume = list(run_volume_queries(firmware, SCENE_COUNT, rng)), defaultdict(list)
    for name, _, is_correct in results:
        by_volume[name].append(is_correct)
    calls = create_find_calls(firmware)
    profiled_searches = [
        (firmware.targets.index(name), frame) for name, frame, _ in results[:: len(results) // PROFILED_SEARCH_COUNT]
    ]
    for target, frame in profiled_searches:
        calls.find_matches(frame, target)
    hypothesis_counts = (count_hypotheses(firmware, frame, target, rng) for target, frame in profiled_searches)
    counts = np.mean(list(filter(None, hypothesis_counts)), axis=0)
    objects = {
        name: [is_correct for _, is_correct in run_object_queries(firmware, name, OBJECT_SCENE_COUNT, rng)]
        for name in firmware.targets[10:]
    }
    start = time.perf_counter()
    for name, frame, _ in results:
        firmware.find(name, frame)
    seconds, metrics = (time.perf_counter() - start) / len(results), firmware.manifest.metrics
    worst_volume = min(by_volume, key=lambda name: np.mean(by_volume[name]))
    instructions = [call.instructions for call in calls.runner.calls]
    return {
        "Best match correct": f"{np.mean([is_correct for *_, is_correct in results]):.1%} of {len(results):,}",
        "Worst volume": f"{worst_volume}, {np.mean(by_volume[worst_volume]):.1%}",
        "On vacl's own scenes": f"{metrics.accuracy:.1%}",
        "Unflagged match of an absent volume, own scenes": f"{metrics.absent_sure:.1%}",
        **{name.capitalize(): f"{np.mean(outcomes):.0%} of {len(outcomes)}" for name, outcomes in objects.items()},
        "Hypotheses until the best match: attention": f"{counts[0]:.1f}",
        "... in a random order": f"{counts[1]:.1f}",
        "... in a random order, where labels agree": f"{counts[2]:.1f}",
        "Hypotheses for all matches: attention, unordered": f"{counts[3]:.1f}, {counts[4]:.1f}",
        "Instructions: mean, maximum": f"{np.mean(instructions):,.0f}, {max(instructions):,}",
        "Flash, RAM (bytes)": f"{metrics.flash_bytes:,}, {metrics.ram_bytes:,}",
        "`find` from Python": f"{1e3 * seconds:.2f} ms",
    }


def measure_recorded_scenes(input_kind):
    dataset = DATA_DIRECTORY / "solids"
    results = evaluate_real_scenes(compile_geons(input_kind, dataset / "sensor.toml"), dataset)
    return {f"Recorded: {category}": f"{sum(outcomes)} of {len(outcomes)}" for category, outcomes in results.items()}


def measure_camera_moves(input_kind):
    firmware = compile_geons(input_kind)
    report = run_simulation(generate_volume_worlds(firmware, None, SEED), TRIAL_COUNT, SEED).build_report()
    return {
        "Ambiguous views": f"{report.ambiguous} of {report.scenes:,}",
        "Resolved within two moves: proposed, random": (
            f"{report.proposed.success_rate:.1%}, {report.random.success_rate:.1%}"
        ),
        "Travel in degrees: proposed, random": f"{report.proposed.travel_deg:.0f}, {report.random.travel_deg:.0f}",
        "Predicted events occur": f"{report.confirmed:.1%}",
        "Maximum instructions to propose": f"{firmware.manifest.metrics.move_instructions:,}",
    }


def main():
    require_compiler_and_data()
    for measure in (measure_simulated_scenes, measure_recorded_scenes, measure_camera_moves):
        depth, grey = measure("depth"), measure("grey")
        print_table(dict.fromkeys(["", "Depth", "Grey"], ""), [[key, depth[key], grey[key]] for key in depth])
