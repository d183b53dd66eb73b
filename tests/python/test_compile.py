"""Whole compiles: metrics, budgets, reproducibility and invalid options."""

import json
import os
import shutil

import numpy as np
import pytest

import vacl
from shapes import (
    apply_random_transform,
    convert_to_mesh,
    make_block,
    make_cylinder,
    read_directory,
    sample_held_out_views,
)


def test_house_meets_accuracy_instruction_and_memory_bounds(house):
    metrics, views = house.manifest.metrics, sample_held_out_views(house, 1000)
    predictions = np.array([house.classify(frame).aspect for frame in views.generate_frames()])
    accuracy = (
        house.program.models[0]
        .aspects.is_accepted(views.poses.compute_view_directions(house.program.models[0].part), predictions)
        .mean()
    )
    assert accuracy > 0.97
    assert metrics.accuracy == pytest.approx(accuracy, abs=0.015)
    assert metrics.instructions == pytest.approx(house.manifest.search.instructions, rel=0.1)
    assert metrics.instructions < 23_000 and metrics.flash_bytes < 48_000 and metrics.ram_bytes < 8000
    assert house.manifest.search.proven


def test_output_is_independent_of_worker_count_and_cache(risc_v, tmp_path, monkeypatch):
    worker_count = 3 if os.cpu_count() == 1 else 1
    monkeypatch.setattr(os, "cpu_count", lambda: worker_count)
    monkeypatch.setattr("vacl_codegen.passes.cache.get_size_limit", lambda: 0)
    vacl.compile("house", out=tmp_path, target="rv32imc", samples=3000)
    assert read_directory(tmp_path) == read_directory(risc_v.directory)


def test_stated_budgets_are_met_and_lower_accuracy_takes_fewer_instructions(house, tmp_path):
    metrics = vacl.compile(
        "house", out=tmp_path, locate=False, samples=60_000, accuracy=0.85, flash="18K", ram=1300
    ).manifest.metrics
    assert metrics.accuracy >= 0.85 and metrics.flash_bytes <= 18 * 1024 and metrics.ram_bytes <= 1300
    assert metrics.instructions < house.manifest.metrics.instructions


@pytest.mark.parametrize("budget", ["--flash=2000", "--ram=300"])
def test_infeasible_budget_fails_and_preserves_previous_output(house_copy, command, budget):
    previous_contents = read_directory(house_copy)
    status, out, error = command("compile", "house", "-o", house_copy, "--samples=3000", budget)
    assert (status, out) == (1, "")
    assert f"{budget.replace('=', ' ')} cannot be met" in error
    assert read_directory(house_copy) == previous_contents


@pytest.fixture(scope="module")
def pocketed_block(tmp_path_factory):
    """A pocket breaks its 180-degree symmetry, but is hidden from most view directions."""
    path = tmp_path_factory.mktemp("block") / "block.stl"
    convert_to_mesh(make_block(80, 50, 30) - make_block(16, 16, 16, at=(22, 8, 15))).export(path)
    return path


def test_infeasible_accuracy_lists_confused_aspects(pocketed_block, tmp_path):
    with pytest.raises(vacl.BudgetError, match=r"out of reach[^$]*\d+ \(\w+\) taken for \d+ \(\w+\).*look alike"):
        vacl.compile(pocketed_block, out=tmp_path, locate=False, samples=10_000, accuracy=0.99, symmetry="exact")


def test_unresolvable_approximate_symmetry_merges_aspects(pocketed_block, tmp_path):
    firmware = vacl.compile(pocketed_block, out=tmp_path, locate=False, samples=10_000)
    assert "but for small details" in firmware.manifest.context.models[0].symmetry
    assert firmware.manifest.metrics.accuracy > 0.95


def test_custom_sensor_offset_origin_inch_units_and_view_range(tmp_path):
    mesh = apply_random_transform(convert_to_mesh(make_cylinder(20, 50) + make_block(70, 16, 12, at=(20, 0, 19))))
    mesh.copy().apply_scale(1 / 25.4).export(tmp_path / "part.stl")
    (tmp_path / "s.toml").write_text(
        "width=320\nheight=240\nfx=300\nfy=310\ncx=150\ncy=125\ndepth_unit_mm=0.1\nnoise_mm=0.4\nmax_slope_deg=70"
    )
    options = {"sensor": tmp_path / "s.toml", "distance": (300, 450), "units": "in", "views": "0,0,1:70"}
    firmware = vacl.compile(tmp_path / "part.stl", out=tmp_path / "out", locate=False, samples=10_000, **options)
    assert firmware.manifest.context.models[0].size_mm == pytest.approx(mesh.extents, rel=0.001)
    assert firmware.manifest.metrics.accuracy > 0.95
    from_below, from_above = np.eye(3), np.diag([1.0, -1, -1])
    assert firmware.aspect_of(from_below, [0, 0, 350] - from_below @ mesh.centroid) is None
    assert firmware.aspect_of(from_above, [0, 0, 350] - from_above @ mesh.centroid) is not None


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="Arm's GCC is not installed")
def test_user_compiler_is_used_for_costs_and_linking(house, tmp_path):
    manifest = vacl.compile("house", out=tmp_path, locate=False, samples=3000, cc="arm-none-eabi-gcc").manifest
    assert manifest.context.compiler.startswith("arm-none-eabi-gcc")
    assert manifest.costs.kernels["part"].code_bytes != house.manifest.costs.kernels["part"].code_bytes


@pytest.mark.parametrize(
    ("arguments", "causes"),
    [
        (["nowhere.stl"], ["nowhere.stl", "No such file"]),
        (["huose"], ["did you mean 'house'"]),
        (["house", "--distance=9000:9900"], ["pixels wide", "--units", "--distance 228:307"]),
        (["house", "--distance=60:100"], ["overflow", "--units", "--distance"]),
        (["house", "--units=m", "--distance=260:360"], ["overflow", "--units mm"]),
        (["house", "--cc=no-such-compiler"], ["no-such-compiler"]),
        (["house", "--scene=belt"], ["scene 'belt'"]),
    ],
)
def test_invalid_input_exits_with_status_2_and_one_message(command, tmp_path, arguments, causes):
    status, out, error = command("compile", *arguments, "-o", tmp_path / "out")
    message = error.splitlines()[-1]
    assert (status, out) == (2, "")
    assert all(cause in message for cause in causes), message
    assert not (tmp_path / "out").exists()


def test_mesh_in_meters_is_rejected_with_a_unit_suggestion(tmp_path):
    convert_to_mesh(make_block(0.08, 0.04, 0.035)).export(tmp_path / "part.stl")
    with pytest.raises(vacl.InputError, match=r"0\.08 x 0\.04 x 0\.035 mm.*--units m "):
        vacl.compile(tmp_path / "part.stl", out=tmp_path / "out")


def test_unknown_format_version_is_rejected(house_copy):
    manifest = json.loads((house_copy / "vacl.json").read_text())
    (house_copy / "vacl.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(vacl.InputError, match="format version 99"):
        vacl.load(house_copy)


def test_accuracy_on_frames_from_an_independent_renderer(shared_data, tmp_path):
    dataset = shared_data / "simulated/angle-free"
    options = {"sensor": dataset / "sensor.toml", "distance": "260:360", "samples": 40_000}
    firmware = vacl.compile(dataset / "models/obj_000001.ply", out=tmp_path, **options)
    evaluation = firmware.evaluate(dataset)
    assert evaluation.classify.accuracy >= 0.95
    assert evaluation.locate.sure_recall >= 0.9 and evaluation.locate.wrong_sure <= 0.01
