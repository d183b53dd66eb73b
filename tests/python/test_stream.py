import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from manifold3d import Manifold

import vacl
from programs import COMPILERS, WARNINGS, check_warnings, require_program, run
from sanitizers import generate_corrupted_frames, generate_edge_case_frames
from shapes import sample_held_out_views
from vacl import Status, reference
from vacl_codegen.backend.artifact_writer import write_artifact
from vacl_codegen.backend.c_source import emit_classifier_files
from vacl_codegen.config.sensor import load_sensor
from vacl_codegen.execution.linking import link_firmware
from vacl_codegen.execution.part_builds import make_library
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.decision_tree import Leaf, NextStage, Split, Stage, Tree
from vacl_codegen.ir.kernels.decoding import derive_decoding
from vacl_codegen.ir.kernels.registry import resolve_prerequisites
from vacl_codegen.ir.kernels.streaming import convert_constants_for_stream
from vacl_codegen.ir.part_artifact import PartArtifact
from vacl_codegen.render.distractors import make_surface, scale_to_part, substitute_surface
from vacl_codegen.render.noise import sample_noise_parameters

VGA = "width = 640\nheight = 480\nfx = 570\nfy = 570\ncx = 319.5\ncy = 239.5\n"
ENCODED = """width = 120\nheight = 90\nfx = 110\nfy = 125\ncx = 50\ncy = 49
radial = true\ntranspose = true\nflip_x = true\nsample_bits = 10\ncode = [0.5, 20, 1]\ndepth_unit_mm = 0.25
invalid_samples = [1023]\nvalid_statuses = [5]"""
VGA_SAMPLES, ENCODED_SAMPLES = 3000, 10_000

# Reads a count of rows and then those rows, pass after pass. Each row is freed when its call returns.
DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "house.h"

typedef char size_is_as_stated[sizeof(house_stream) == HOUSE_CLASSIFY_WORKSPACE_BYTES ? 1 : -1];

int main(void)
{
    house_stream *stream = malloc(sizeof *stream);
    uint16_t rows;
    memset(stream, 0xA7, sizeof *stream);
    house_begin(stream);
    while (fread(&rows, 2, 1, stdin)) {
        vacl_view view;
        for (; rows > 0; rows--) {
            uint16_t *row = malloc(2 * HOUSE_FRAME_WIDTH);
            if (fread(row, 2, HOUSE_FRAME_WIDTH, stdin)) house_push_row(stream, row);
            free(row);
        }
        printf("%d ", house_end(stream, &view));
        printf("%d\\n", view.aspect);
    }
    free(stream);
    return 0;
}
"""


@pytest.fixture(scope="module")
def compile_house(compiled_once, tmp_path_factory):
    def compile_for_sensor(label, sensor_text, samples, **options):
        (sensor := tmp_path_factory.mktemp(label) / "sensor.toml").write_text(sensor_text)
        return compiled_once(label, "house", sensor=sensor, samples=samples, **options)

    return compile_for_sensor


@pytest.fixture(scope="module")
def vga(compile_house):
    return compile_house("vga_stream", VGA, VGA_SAMPLES, target="datacube")


@pytest.fixture(scope="module")
def encoded(compile_house):
    return compile_house("encoded_stream", ENCODED, ENCODED_SAMPLES, target="datacube")


@pytest.fixture(scope="module")
def multipass(encoded, tmp_path_factory):
    """The same sensor, with a tree that takes one, two or four passes."""
    tree = Tree(
        (
            Stage(("part", "moments_64"), Split("moments_64.xxx", -50, Leaf((0,)), NextStage(1)), 1.0),
            Stage(("probes_64",), Split("probes_64.height[10]", 0, Leaf((1,)), NextStage(2)), 0.7),
            Stage(("moments_256", "probes_256"), Split("probes_256.height[3]", 0, Leaf((2,)), NextStage(3)), 0.3),
            Stage((), Leaf((3, 1)), 0.1),
        )
    )
    context, kernels = encoded.manifest.context, resolve_prerequisites(tree.kernels)
    texts = emit_classifier_files(context, tree, encoded.manifest.costs)
    files = texts | {
        "house.elf": link_firmware(context.name, texts, Toolchain.from_options("datacube", None)),
        "check/tree.json": msgspec.json.encode(tree),
    }
    names, size = tuple(kernel.name for kernel in kernels), make_library(context, texts).workspace_bytes
    manifest = msgspec.structs.replace(encoded.manifest, kernels=names, workspace_bytes=size)
    directory = tmp_path_factory.mktemp("long")
    write_artifact(PartArtifact.from_files(manifest, encoded.program.files | files), directory)
    return vacl.load(directory)


@pytest.fixture(scope="module")
def push_passes(multipass):
    """Returns each pass's status and aspect, under the sanitizers."""
    directory = multipass.directory
    (directory / "driver.c").write_text(DRIVER)
    checks = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    run("gcc", "-std=c99", *checks, "-Isrc", "driver.c", "src/house.c", cwd=directory)

    def run_passes(passes):
        input_bytes = b"".join(np.append(len(rows), rows).astype(np.uint16).tobytes() for rows in passes)
        return [
            tuple(map(int, line.split()))
            for line in run(directory / "a.out", cwd=directory, input_bytes=input_bytes).splitlines()
        ]

    return run_passes


def test_vga_stream_meets_its_ram_and_pass_budgets_with_the_accuracy_of_a_frame_build(vga, compile_house):
    metrics, frame_metrics = (
        vga.manifest.metrics,
        compile_house("vga_frame", VGA, VGA_SAMPLES, locate=False).manifest.metrics,
    )
    assert metrics.ram_bytes + 2 * 640 < 8000 and 1 <= metrics.stream.passes <= 2
    assert metrics.accuracy >= frame_metrics.accuracy - 0.01
    assert metrics.stream.most_row_instructions < 20 * 640
    assert vga.manifest.search.proven


def test_sample_order_and_encoding_do_not_reduce_accuracy(encoded):
    assert encoded.manifest.metrics.accuracy > 0.94 and set(encoded.manifest.failure_counts) <= {"no_fit"}
    assert encoded.manifest.failure_counts.get("no_fit", 0) <= 0.005 * encoded.manifest.metrics.frames


@pytest.mark.parametrize("flips", ["flip_y = true", "flip_x = true\ntranspose = true"])
def test_mirrored_camera_measures_the_same_lengths(encoded, flips, tmp_path):
    optics = "\n".join(ENCODED.splitlines()[:7]) + "\ndepth_unit_mm = 0.25\n"
    sizes, base_constants = [], encoded.manifest.context.constants
    intrinsics = {
        "width": 120,
        "height": 90,
        "cx": 50 * 256,
        "cy": 49 * 256,
        "inverse_fx": base_constants.inverse_fy,
        "inverse_fy": base_constants.inverse_fx,
    }
    for text in (optics, optics + flips):
        (tmp_path / "s.toml").write_text(text)
        sensor = load_sensor(str(tmp_path / "s.toml"))
        constants = convert_constants_for_stream(
            msgspec.structs.replace(base_constants, **intrinsics, decoding=derive_decoding(sensor))
        )
        for frame in replace(sample_held_out_views(encoded, 40), sensor=sensor).render():
            work = reference.Workspace(frame, constants)
            work.run_kernel("part"), work.run_kernel("moments_1024")
            sizes.append([work.values[f"moments_1024.{name}"] for name in ("area", "spread", "depth_spread")])
    assert np.median(np.abs(np.divide(sizes[:40], sizes[40:]) - 1), axis=0).max() < 0.015


@pytest.fixture(scope="module")
def belt(compile_house):
    sensor = "width = 150\nheight = 110\nfx = 170\nfy = 170\ncx = 70\ncy = 57\ntranspose = true\nflip_y = true\n"
    sensor += 'sample_type = "int16"\nbyte_order = "big"\nrow_stride = 112\n'
    sensor += "distortion = [-0.2, 0.03, 0.002, -0.001, 0]\n"
    plane = "plane = [0.15, -0.4, -0.9, 310]"
    return compile_house("belt_stream", sensor + plane, 6000, target="datacube", scene="table")


def test_part_on_a_known_plane_is_classified_and_the_plane_alone_is_empty(belt):
    assert belt.manifest.metrics.accuracy > 0.95 and belt.manifest.metrics.stream.passes < 2
    views = sample_held_out_views(belt, 50)
    empty_views = replace(
        views, poses=replace(views.poses, translations=views.poses.translations + np.array([0, 0, 900]))
    )
    assert {belt.classify(frame).status for frame in empty_views.render() if frame.any()} == {Status.EMPTY}


def test_stream_rejects_a_sphere(encoded):
    part, rng = encoded.program.models[0].part, np.random.default_rng(0)
    ball = scale_to_part(make_surface(Manifold.sphere(1, 32)), part, 0.8)
    frames = substitute_surface(sample_held_out_views(encoded, 20), part, ball, rng).render()
    assert [encoded.classify(frame) for frame in frames].count((Status.NO_FIT, None, ())) >= 19


def test_every_pass_matches_the_reference(multipass):
    assert multipass.check(60).differences == ()
    assert {multipass.passes(frame) for frame in sample_held_out_views(multipass, 60).render()} == {1, 2, 4}


def test_streamed_rows_match_classify_on_any_frame(multipass, push_passes):
    constants, (v, u) = multipass.manifest.context.constants, np.indices(multipass.sensor.raw_shape, sparse=True)
    rng, views = np.random.default_rng(0), sample_held_out_views(multipass, 25).render()
    corrupted = (frame for view in views for frame in generate_corrupted_frames(view, constants, u, v, rng))
    frames = [frame.astype(np.uint16) & 1023 for frame in (*generate_edge_case_frames(constants, u, v), *corrupted)]
    passes, expected = [], []
    for frame in frames:
        view, count = multipass.classify(frame), multipass.passes(frame)
        passes += [frame] * count
        expected += [(Status.AGAIN, -1)] * (count - 1) + [(view.status, -1 if view.aspect is None else view.aspect)]
    assert push_passes(passes) == expected
    assert {status for status, _ in expected} >= {Status.OK, Status.EMPTY, Status.CLUTTERED, Status.CLIPPED}
    assert len(push_passes(frames)) == len(frames)  # a frame that changes between passes causes no sanitizer error


def test_later_pass_accepts_a_new_frame_of_a_static_part_and_rejects_a_moved_part(multipass, push_passes):
    views = sample_held_out_views(multipass, 150)
    views = views[np.array([multipass.passes(frame) == 2 for frame in views.render()])]
    noise = sample_noise_parameters(views.sensor, np.full(len(views), 250.0), np.random.default_rng(5))
    first_frames, second_frames = views.render(), replace(views, noise_parameters=noise).render()
    # The empty third pass resets the stream for the next case.
    static_results = push_passes(
        [rows for pair in zip(first_frames, second_frames, strict=True) for rows in (*pair, [])]
    )
    assert len(views) > 20 and np.mean([status == Status.MOVED for status, _ in static_results[1::3]]) < 0.05
    moved = push_passes([rows for frame in first_frames for rows in (frame, np.roll(frame, 5, 0))])
    assert {status for status, _ in moved[1::2]} <= {Status.MOVED, Status.CLIPPED, Status.CLUTTERED}
    assert push_passes([first_frames[0], 0 * first_frames[0]])[1] == (Status.EMPTY, -1)


def test_incorrect_row_count_returns_torn_and_resets_the_stream(multipass, push_passes):
    frame = next(frame for frame in sample_held_out_views(multipass, 40).render() if multipass.passes(frame) == 1)
    assert push_passes([frame[1:], np.vstack([frame, frame]), [], frame]) == [(Status.TORN, -1)] * 3 + [(Status.OK, 0)]


def test_isolated_outliers_rarely_change_the_prediction(vga):
    rng, frames = np.random.default_rng(0), sample_held_out_views(vga, 40).render()
    outliers = np.zeros_like(frames)
    outliers[:, 1:-1:2, 1:-1:2] = (rng.random((40, 239, 319)) < 2e-4) * vga.manifest.context.scene.geometric_mean_mm
    is_unchanged = [
        vga.classify(np.where(frame, frame, outlier)) == vga.classify(frame)
        for frame, outlier in zip(frames, outliers, strict=True)
    ]
    assert np.mean(is_unchanged) > 0.85


@pytest.mark.parametrize("compiler", COMPILERS)
def test_c_compiles_without_warnings(vga, multipass, belt, compiler, tmp_path):
    for directory in (vga.directory, multipass.directory, belt.directory):
        for source in ("src/house.c", "examples/camera_loop.c"):
            check_warnings(compiler, directory / source, "-I", directory / "src", cwd=tmp_path)
    run("g++", *WARNINGS, "-fsyntax-only", "-x", "c++", multipass.directory / "src/house_selftest.h", cwd=tmp_path)


def test_object_file_has_no_undefined_symbols_and_no_writable_data(multipass, tmp_path):
    run(*COMPILERS["arm-none-eabi-gcc"], "-O2", "-c", multipass.directory / "src/house.c", cwd=tmp_path)
    symbols = [line.split()[-2:] for line in run("arm-none-eabi-nm", "house.o", cwd=tmp_path).splitlines()]
    entries = "begin", "classify", "end", "mask_row", "push_row"
    assert [symbol for symbol in symbols if symbol[0] not in "tr"] == [["T", f"house_{entry}"] for entry in entries]


def test_stream_boots_and_passes_its_self_test(vga):
    require_program("qemu-system-arm")
    frames = sample_held_out_views(vga, 3).render()
    booted = vga.boot(frames)
    assert booted.self_test_passed and [result.view for result in booted.frames] == list(map(vga.classify, frames))


def test_run_eval_and_check_accept_a_stream(encoded, command, tmp_path):
    np.save(tmp_path / "frame.npy", frame := sample_held_out_views(encoded, 1).render()[0])
    line = json.loads(command("run", encoded.directory, tmp_path / "frame.npy", "--json")[1])
    assert (line["status"], line["aspect"], line["parts"]) == ("ok", encoded.classify(frame).aspect, [])
    assert json.loads(command("eval", encoded.directory, "--frames=200", "--json")[1])["classify"]["accuracy"] > 0.9
    assert command("check", encoded.directory, "--frames=30")[0] == 0
    with pytest.raises(vacl.InputError, match="a pose needs the whole frame"):
        encoded.locate(frame)


def test_stream_option_compiles_a_stream_for_another_core(encoded, command, tmp_path):
    (tmp_path / "sensor.toml").write_text(ENCODED)
    options = "--stream", "--target=rv32imc", f"--samples={ENCODED_SAMPLES}", "--sensor", tmp_path / "sensor.toml"
    status, out, _ = command("compile", "house", *options, "-o", tmp_path / "out")
    assert status == 0 and all(text in out for text in ("Passes", "excluding the row", "executed on rv32imc"))
    firmware = vacl.load(tmp_path / "out")
    assert firmware.manifest.locate is None and firmware.manifest.metrics.accuracy > 0.94
    assert firmware.manifest.metrics.instructions != encoded.manifest.metrics.instructions
    assert firmware.passes(sample_held_out_views(firmware, 1).render()[0]) >= 1


@pytest.mark.parametrize("input_mode", ["--target=datacube", "--stream"])
@pytest.mark.parametrize("option", ["--scene=table", "--method=paper", "--locate"])
def test_options_that_need_a_frame_buffer_are_rejected(command, input_mode, option, tmp_path):
    status, _, error = command("compile", "house", input_mode, option, "-o", tmp_path / "out")
    assert status == 2 and f"{input_mode} cannot take {option}: ".replace("=", " ") in error
