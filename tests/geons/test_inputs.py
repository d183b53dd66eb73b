"""Grey images, selected targets, and frames as real sensors send them."""

import json
import os

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import vacl
from programs import COMPILERS, STRICT, run
from sanitizers import run_finder_under_sanitizers
from solids import (
    Solid,
    evaluate_real_scenes,
    find_majority_index,
    render_depth_frame,
    render_sensor_frame,
    sample_scene,
)
from vacl_codegen.config.options import make_spec
from vacl_codegen.passes.geons.hierarchy_counts import count_hierarchy
from vacl_codegen.pipelines.geons import compile_geons
from vacl_codegen.render.encoding import encode_samples

SPECIAL_NAME = 'T */ <b>"piece"'


@pytest.fixture(scope="module")
def grey(compile_geons_once, tmp_path_factory):
    directory = tmp_path_factory.mktemp("grey")
    objects = f"[object.'{SPECIAL_NAME}']\nvolumes = {{ 'bar */' = 'Block', '<i>' = 'cylinder' }}\n"
    (directory / "objects.toml").write_text(objects, encoding="utf-8-sig")
    (directory / "model.toml").write_text(
        f"model = 'geons'\ninput = 'grey'\nobjects = 'objects.toml'\nfind = ['{SPECIAL_NAME}']"
    )
    return compile_geons_once("grey", directory / "model.toml", samples=1200, target="datacube")


def test_shaded_images_give_correct_matches(grey):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(20):
        frame, instance_map = render_sensor_frame(
            grey, sample_scene(grey.sensor, rng, ["block", "cylinder", "pyramid", "barrel"]), rng
        )
        outcomes += [
            any(find_majority_index(match.mask, instance_map) == index for match in grey.find(name, frame)[:1])
            for index, name in enumerate(grey.targets[:2])
        ]
    assert np.mean(outcomes) >= 0.85


def test_only_tables_of_selected_targets_are_emitted_and_names_are_escaped(grey, tmp_path):
    assert grey.targets == ["block", "cylinder", SPECIAL_NAME]
    assert (
        len(grey.program.tables["node_volumes"]) == 6 < len(grey.hierarchy.nodes)
        and grey.program.tables["FACE_COUNT"] == 3
    )
    with pytest.raises(vacl.InputError, match="unknown target 'cone'; known: block, cylinder, T"):
        grey.find("cone", np.zeros((128, 128), np.uint8))
    for source in ("src/geons.c", "examples/selftest.c", "examples/camera_loop.c"):
        run(*COMPILERS["gcc"], *STRICT, f"-I{grey.directory / 'src'}", "-c", grey.directory / source, cwd=tmp_path)
    assert "<i>" not in (page := (grey.directory / "report.html").read_text()) and "&lt;i&gt;" in page


def test_every_image_format_gives_the_same_match(grey, command, tmp_path):
    rng = np.random.default_rng(1)
    frame = render_sensor_frame(grey, sample_scene(grey.sensor, rng, ["block"]), rng)[0]
    for name, mode in (("a.png", "L"), ("b.PNG", "RGB"), ("c.bmp", "P"), ("d.pgm", "L"), ("e.tiff", "RGBA")):
        Image.fromarray(frame).convert(mode).save(tmp_path / name)
    np.save(tmp_path / "f.npy", frame.astype(float))
    status, out, _ = command("find", grey.directory, "block", tmp_path, "--json")
    scores = [json.loads(line)["matches"][0]["score"] for line in out.splitlines()]
    assert status == 0 and scores == [grey.find("block", frame.astype(np.uint16))[0].score] * 6


def test_invalid_grey_images_are_rejected(grey, tmp_path):
    Image.fromarray(np.full((128, 128), 400, np.uint16)).save(tmp_path / "depth.png")
    with pytest.raises(vacl.InputError, match="over 8 bits"):
        vacl.read_grey(tmp_path / "depth.png", grey.sensor)
    for frame, message in ((np.full((128, 128), 0.5), "whole numbers"), (np.zeros((128, 128, 3), "u1"), "shape")):
        with pytest.raises(vacl.InputError, match=message):
            grey.find("block", frame)


@pytest.fixture(scope="module")
def rotated_options(tmp_path_factory):
    path = tmp_path_factory.mktemp("rotated") / "sensor.toml"
    optics = "width = 100\nheight = 70\nfx = 110.0\nfy = 110.0\ncx = 52.0\ncy = 33.0\ndepth_unit_mm = 0.25\n"
    optics += "distortion = [-0.2, 0.03, 0.002, -0.001, 0]\n"
    buffer = 'sample_type = "float"\nfloat_unit_mm = 1000\nrow_stride = 72\n'
    path.write_text(optics + buffer + "transpose = true\nflip_x = true\nradial = true\n")
    return {"sensor": path, "find": "cylinder", "samples": 1000}


@pytest.fixture(scope="module")
def rotated(compile_geons_once, rotated_options):
    return compile_geons_once("rotated_geons", measures_costs=True, **rotated_options)


def test_rotated_radial_sensor_finds_the_volume_and_proposes_moves_in_camera_axes(rotated):
    firmware = rotated
    cylinder = Solid("cylinder", 130, 70, 70).apply_transform(
        Rotation.from_euler("xz", [90, 30], degrees=True), (20, 0, 400)
    )
    depths, instance_map = render_depth_frame([cylinder], firmware.sensor, np.random.default_rng(0))
    best = firmware.find("cylinder", encode_samples(firmware.sensor, depths[None])[0])[0]
    assert find_majority_index(best.mask.T[:, ::-1], instance_map) == 0
    assert abs(best.move @ cylinder.rotation.apply([0, 0, 1])[:2]) > 0.95


def test_another_core_and_name_reuse_the_training_and_match_a_cold_single_threaded_compile(
    rotated, rotated_options, monkeypatch
):
    spec = make_spec("geons", rotated_options | {"name": "other", "target": "cortex-m7"})
    monkeypatch.setattr("vacl_codegen.passes.geons.build.MAX_REPORT_SCENES", rotated.manifest.metrics.frames)
    with monkeypatch.context() as patch:
        for function in (
            "hierarchy_counts.compute_face_contours",
            "examples.render_scene",
            "scenes.render_scene",
            "network.Network.train_weights",
        ):
            patch.setattr(f"vacl_codegen.passes.geons.{function}", lambda *_: pytest.fail("a cached pass ran again"))
        warm = compile_geons(spec)
    counts = count_hierarchy(rotated.hierarchy.slope_limit_deg)  # test_hierarchy.py covers its determinism
    monkeypatch.setattr("vacl_codegen.pipelines.geons.count_hierarchy", lambda _: counts)
    monkeypatch.setattr("vacl_codegen.passes.cache.get_size_limit", lambda: 0)
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    assert compile_geons(spec) == warm


def test_boxes_and_cylinders_are_found_in_real_kinect_scenes(compile_geons_once, shared_data):
    sensor = shared_data / "solids/sensor.toml"
    firmware = compile_geons_once("kinect_geons", sensor=sensor, find="block,cylinder", samples=1000)
    results = evaluate_real_scenes(firmware, shared_data / "solids")
    assert np.mean(results["boxes"] + results["stacked boxes"] + results["cylindric objects"]) >= 0.85


def test_sanitizers_report_no_error_on_any_frame(grey, tmp_path):
    default_statuses, *limit_statuses = run_finder_under_sanitizers(grey, "grey", tmp_path)
    assert default_statuses >= {"0", "4"} and all(statuses & {"0", "4"} for statuses in limit_statuses)
