from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from manifold3d import Manifold

import vacl
from shapes import convert_to_mesh, sample_held_out_views
from vacl_codegen.config.named_values import UNIT_COSTS
from vacl_codegen.config.options import make_spec
from vacl_codegen.ir.decision_tree import Leaf, Split, Stage, Tree
from vacl_codegen.ir.kernels.regions import REGION_KERNELS
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY
from vacl_codegen.passes.classifier import build, paper_search
from vacl_codegen.passes.classifier.paper_costs import ROW_OF, compute_paper_costs, measure_region_sizes
from vacl_codegen.passes.profile_kernels import resolve_build_settings
from vacl_codegen.pipelines.parts import run_front_end
from vacl_codegen.search.budgets import SearchResult

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
HOUSE = EXAMPLES / "house-paper.toml"
SAMPLES = 15_000


@pytest.fixture(scope="module")
def paper_house(tmp_path_factory):
    return vacl.compile(HOUSE, tmp_path_factory.mktemp("paper"), samples=SAMPLES, locate=False)


@pytest.fixture(scope="module")
def analysis(paper_house):
    spec = make_spec(HOUSE, {"samples": SAMPLES})
    return run_front_end(spec, resolve_build_settings(spec))[0][0]


def list_tested_features(tree):
    return {node.feature for node in tree.list_nodes() if isinstance(node, Split)}


def test_paper_costs_match_table_one():
    assert sorted(ROW_OF) == sorted(feature for kernel in REGION_KERNELS.values() for feature in kernel.features)
    R, X, Y, Z, S, T = UNIT_COSTS.values()
    A, B, a, b = sizes = np.array([1009.0, 1511, 613, 211])
    inertia, curvature, types = (
        6 * Y + 3 * Z,
        5 * R + 19 * Y + 25 * Z + 3 * S,
        8 * R + 3 * X + 28 * Y + 32 * Z + 3 * S + 4 * T,
    )
    target = {1: a * Y, 2: a * inertia, 3: a * inertia, 11: a * curvature, 13: A * (R + X) + a * types}
    brother = {8: b * Y, 9: b * inertia, 10: b * inertia, 12: b * curvature, 14: B * (R + X) + b * types}
    brother |= {4: 0, 5: (a + b) * 3 * Y, 6: (a + b) * inertia, 7: (a + b) * (2 * R + 3 * Y)}
    expected = {f"F{n}": box * (R + X) + rest for box, rows in ((A, target), (B, brother)) for n, rest in rows.items()}
    assert compute_paper_costs(sizes, UNIT_COSTS) == expected


def test_region_sizes_are_bounding_boxes_and_areas_in_pixels(analysis):
    frame = np.zeros((1, 128, 128), np.uint16)
    frame[0, 40:80, 40:70], frame[0, 50:70, 70:90] = 2600, 2800
    sizes = measure_region_sizes(analysis.features.code.full_runner, frame)[0]
    assert sizes == pytest.approx([40 * 30, 40 * 50, 40 * 30, 20 * 20], rel=0.16)  # the step costs a line of nodes


def test_candidates_contain_the_true_aspect(paper_house):
    views, program = sample_held_out_views(paper_house, 3000), paper_house.program
    results = [paper_house.classify(frame) for frame in views.generate_frames()]
    ground_truths = program.models[0].aspects.find_aspects(views.poses.compute_view_directions(program.models[0].part))
    assert (
        np.mean(
            [ground_truth in result.candidates for ground_truth, result in zip(ground_truths, results, strict=True)]
        )
        >= 0.99
    )
    assert np.mean([len(result.candidates) for result in results]) < 0.7 * len(paper_house.aspects)
    assert set() < list_tested_features(program.tree) <= set(ROW_OF)
    assert paper_house.manifest.search.proven


def test_leaf_is_parallel_only_if_no_feature_separates_its_aspects(analysis, paper_house, monkeypatch):
    solved, solve = [], paper_search.solve_problem

    def record_solution(table, limit):
        solved.append((table, solve(table, limit)))
        return solved[-1][1]

    monkeypatch.setattr(paper_search, "solve_problem", record_solution)
    search_result = paper_search.run_paper_search(analysis, paper_house.manifest.costs, UNIT_COSTS)
    table = next(table for table, each in solved if round(each.expected_cost, 1) == search_result.statistics.objective)
    intervals = {int(aspect.name): aspect.intervals for aspect in table.aspects}
    pairs = {pair for leaf in search_result.tree.list_leaves() for pair in combinations(leaf.candidates, 2)}
    assert pairs and all(len(each) == len(ROW_OF) for each in intervals.values())
    for one, other in pairs:
        for feature in ROW_OF:
            lows, highs = zip(intervals[one][feature], intervals[other][feature], strict=True)
            assert max(lows) <= min(highs)


def test_objective_scales_with_unit_costs(analysis, paper_house):
    plain = paper_search.run_paper_search(analysis, paper_house.manifest.costs, UNIT_COSTS).statistics
    doubled = paper_search.run_paper_search(
        analysis, paper_house.manifest.costs, {name: 2 * cost for name, cost in UNIT_COSTS.items()}
    ).statistics
    assert plain.objective > 0 and doubled.objective == pytest.approx(2 * plain.objective, abs=0.2)
    assert make_spec(HOUSE, {"unit_costs": ["root=7"]}).unit_costs == UNIT_COSTS | {"root": 7}


def test_prototypes_are_distinct_and_match_training_views(analysis):
    prototypes = analysis.features.code.context_with_prototypes.constants.tables
    assert all(len(set(table)) == len(table) > 2 for table in prototypes.values())
    matches = [analysis.features.get_column(feature) for feature in KERNEL_REGISTRY["target_pattern"].features]
    assert np.median(np.max(matches, axis=0)) > 700


def test_stored_directory_matches_the_reference_on_all_features(analysis, paper_house, monkeypatch, tmp_path):
    test = Split("target_pattern.match[0]", 600, Leaf((0,)), Leaf((1,)))
    search_result = SearchResult(Tree((Stage(("part", *REGION_KERNELS), test, 1.0),)), paper_house.manifest.search, 0)
    monkeypatch.setattr(build, "run_paper_search", lambda analysis, costs, unit_costs: search_result)
    monkeypatch.setattr(build, "REPORT_FRAMES", 50)
    firmware = vacl.load(vacl.compile(HOUSE, tmp_path, samples=SAMPLES, locate=False).directory)
    assert firmware.manifest.context.constants.tables == analysis.features.code.context_with_prototypes.constants.tables
    assert firmware.check(30).differences == ()
    assert {firmware.classify(frame).aspect for frame in sample_held_out_views(firmware, 50).generate_frames()} >= {
        0,
        1,
    }


def test_check_detects_an_edited_normal_map(paper_house):
    program = paper_house.program
    source = program.files["src/house_paper.c"].replace(b"NORMAL_LENGTH + 2048", b"NORMAL_LENGTH + 2000")
    changed = vacl.Firmware(
        replace(program, files={**program.files, "src/house_paper.c": source}), paper_house.directory
    )
    assert "host C: needles.normal[" in changed.check(10).differences[0]


def test_congruent_faces_give_a_parallel_leaf(tmp_path):
    """A prism whose two ends are congruent triangles, though no rotation swaps them. Its base is a long strip."""
    corners = [(x, y, z) for x in (0, 100) for y, z in ((0, 0), (24, 0), (15, 50))]
    convert_to_mesh(Manifold.hull_points(np.array(corners, float))).export(tmp_path / "prism.stl")
    faces = {"near": (0, 13, 15), "far": (100, 13, 15), "side": (50, 7.5, 25)}
    options = {"method": "paper", "sensor": "paper", "symmetry": "exact", "samples": 8000}
    firmware = vacl.compile(tmp_path / "prism.stl", tmp_path / "out", faces=faces, locate=False, **options)
    aspect_indices = {aspect.name: index for index, aspect in enumerate(firmware.aspects)}
    views, program = sample_held_out_views(firmware, 1500), firmware.program
    end_on = np.abs(views.poses.compute_view_directions(program.models[0].part)[:, 0]) > 0.9
    leaves = {firmware.classify(frame).candidates for frame in views[end_on].generate_frames()}
    assert leaves and all({aspect_indices["near"], aspect_indices["far"]} <= set(leaf) for leaf in leaves)
    assert not any(aspect_indices["side"] in leaf for leaf in leaves)
    assert all(Leaf(leaf) in program.tree.list_leaves() for leaf in leaves)
    assert firmware.manifest.failure_counts["empty"] > 0  # from some sides every face is too steep


def test_infeasible_ram_budget_is_named_in_the_error(command, tmp_path):
    arguments = ["compile", "polyhedron", "--method", "paper", "--unit-cost", "add=2", "--samples", 2000]
    status, _, error = command(*arguments, "--ram", "8K", "-o", tmp_path / "out")
    assert status == 1 and "--ram 8192 cannot be met: the tree takes" in error
    assert not (tmp_path / "out").exists()
