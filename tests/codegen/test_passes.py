"""The passes of the parts pipeline, each on the front end's results for the house."""

from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pytest

from shapes import sample_held_out_views
from vacl_codegen.config.options import Budgets, make_spec
from vacl_codegen.errors import BudgetError
from vacl_codegen.ir.entry_points import LOCATE
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY, SPARSE_KERNELS
from vacl_codegen.passes.aspects.clustering import cluster_aspects
from vacl_codegen.passes.classifier.budgets import check_budgets
from vacl_codegen.passes.classifier.kernel_trees import train_aspect_trees
from vacl_codegen.passes.classifier.pareto_front import list_pareto_points
from vacl_codegen.passes.derive_context import derive_context
from vacl_codegen.passes.extract_features import extract_features
from vacl_codegen.passes.load_models import load_models
from vacl_codegen.passes.pose import emulation
from vacl_codegen.passes.pose.builds import LocateCode
from vacl_codegen.passes.pose.flash_search import ModelProfile, search_within_flash
from vacl_codegen.passes.pose.models import build_locator_model
from vacl_codegen.passes.pose.search import train_pose_trees
from vacl_codegen.passes.profile_kernels import resolve_build_settings
from vacl_codegen.passes.provenance import record_provenance
from vacl_codegen.passes.training_views import sample_training_views
from vacl_codegen.pipelines.parts import run_front_end

SPEC = make_spec("house", {"samples": 3000})


@pytest.fixture(scope="module")
def front_end():
    (analysis,), costs = run_front_end(SPEC, resolve_build_settings(SPEC))
    return analysis, costs


def derive_generic_context(**options):
    spec = make_spec("house", {"samples": 3000, **options})
    models = load_models(spec)
    return derive_context(spec, models, cluster_aspects(spec, models), sample_training_views(spec, models))


def test_generic_context_is_independent_of_name_target_and_budgets():
    expected = derive_generic_context()
    assert derive_generic_context(name="cabin", target="rv32imc", flash="10K", accuracy=0.9) == expected
    assert derive_generic_context(distance="300:400").constants != expected.constants
    assert derive_generic_context(target="datacube") == derive_generic_context(stream=True) != expected


def test_training_views_are_divided_among_models():
    spec = make_spec(["house", "polyhedron", "airplane"], {"samples": 1200})
    assert list(map(len, sample_training_views(spec, load_models(spec)))) == [1000] * 3


def test_build_settings_specialize_only_names_target_and_compiler(front_end):
    generic = front_end[0].context
    context = resolve_build_settings(make_spec("house", {"name": "cabin"})).specialize_context(generic)
    assert (context.name, context.models[0].name, context.target) == ("cabin", "cabin", "cortex-m4")
    assert "clang" in context.compiler and (context.constants, context.aspects) == (generic.constants, generic.aspects)


def test_extracted_features_omit_views_without_the_part(front_end):
    features = front_end[0].features
    views = features.views[:10]
    translations = views.poses.translations + np.outer(np.arange(10) % 2, [5000, 0, 0])
    extracted = extract_features(features.code, replace(views, poses=replace(views.poses, translations=translations)))
    assert len(extracted.views) == 5
    for feature in KERNEL_REGISTRY[SPARSE_KERNELS[-1]].features:
        assert np.array_equal(extracted.get_column(feature), features.get_column(feature)[:10:2])


def test_kernel_costs_increase_with_the_point_count(front_end):
    instructions = [front_end[1].sum_costs([f"moments_{count}"]) for count in (64, 256, 1024)]
    assert 5000 < instructions[0] < instructions[1] / 2 < instructions[2] / 3


def test_aspect_trees_fit_their_training_labels(front_end):
    trees = train_aspect_trees([front_end[0]])
    leaves = trees.get_tree(SPARSE_KERNELS[-1]).leaves
    label_sets = [[set(row) for row in trees.labels[leaves == leaf].tolist()] for leaf in np.unique(leaves)]
    assert np.mean([bool(set.intersection(*sets) - {-1}) for sets in label_sets]) > 0.75 and len(label_sets) < 1000


def test_pareto_points_trade_instructions_for_accuracy(front_end):
    cheapest, *_, costliest = list_pareto_points(train_aspect_trees([front_end[0]]), front_end[1], 1000)
    assert cheapest.cost < costliest.cost and 0.5 < cheapest.accuracy < costliest.accuracy


def test_pose_search_shrinks_the_tree_to_its_flash_budget(front_end):
    model = build_locator_model(front_end[0], "auto")
    trees, profile = train_pose_trees([model]), ModelProfile([model], [{}], 20_000.0, 50_000)
    large, small = (search_within_flash(trees, profile, [{}], front_end[1], budget) for budget in (10**6, 56_000))
    assert small.flash_estimate <= 56_000 < large.flash_estimate and 0 < small.tree.test_count < large.tree.test_count
    assert len(small.parameters[0]["first_initial_pose"]) == len(small.tree.list_leaves()) + 1


@pytest.mark.parametrize(
    ("field", "option"), [("flash_bytes", "flash"), ("ram_bytes", "ram"), ("accuracy", "accuracy")]
)
def test_budget_check_fails_only_past_the_budget(house, field, option):
    manifest = house.manifest
    arguments = manifest.context, manifest.costs, house.program.tree, manifest.metrics, manifest.confusions
    value = getattr(manifest.metrics, field)
    check_budgets(Budgets(**{option: value}), *arguments)
    with pytest.raises(BudgetError, match=f"--{option} "):
        check_budgets(Budgets(**{option: value + 0.001 if option == "accuracy" else value - 1}), *arguments)


def test_provenance_lists_options_without_directories_and_hashes_the_mesh(tmp_path):
    (tmp_path / "a b.stl").write_bytes(b"abc")
    options = {"distance": (400, 500), "locate": False, "faces": {"top": [1, 2, 3]}, "costs": tmp_path / "my c.toml"}
    provenance = record_provenance(make_spec(tmp_path / "a b.stl", options))
    assert provenance.options == ("--distance 400:500", "--costs 'my c.toml'", "--no-locate", "--face top=1,2,3")
    assert provenance.meshes == {"a b.stl": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}


def test_sampled_emulation_gives_the_same_poses_and_nearly_the_same_instruction_counts(house, monkeypatch):
    program, views = house.program, sample_held_out_views(house, 300)
    code = LocateCode(house.manifest.context, program.locate_tree, [program.models[0].pose_parameters])
    expected = emulation.run_frames(code, code.load_elf(program.get_elf(LOCATE)), views, [None] * len(views))
    monkeypatch.setattr(emulation, "MAX_MEAN_INSTRUCTIONS", 0)
    emulated = code.load_elf(program.get_elf(LOCATE))
    actual = emulation.run_frames(code, emulated, views, [None] * len(views))
    assert len(emulated.runner.calls) < 40
    np.testing.assert_equal([result.poses for result in actual], [result.poses for result in expected])
    for statistic in (np.mean, np.max):
        estimate, exact = (statistic([result.call.instructions for result in each]) for each in (actual, expected))
        assert estimate == pytest.approx(exact, rel=0.05)


def test_generated_c_starts_with_the_provenance_of_its_compile(house):
    digest = record_provenance(SPEC).meshes["house"]
    for path in ("src/house.h", "src/house.c", "src/house_locate.c"):
        banner = house.program.sources[path].partition("*/")[0]
        assert all(text in banner for text in (version("vacl"), "--samples 60000", digest, "SPDX-License-Identifier"))
