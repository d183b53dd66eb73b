import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import vacl
from programs import COMPILERS, WARNINGS, check_warnings, require_program, run
from sanitizers import run_finder_under_sanitizers
from solids import Solid, find_majority_index, render_sensor_frame, run_object_queries, run_volume_queries
from vacl.cli.geon_frontend import GeonFrontend
from vacl.reference.geons.arithmetic import load_constants
from vacl.verification.check import HOST
from vacl.verification.geon_check import GeonComparison
from vacl_codegen.backend.packaging import emit_board_files
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.calls.rows import stream_frame
from vacl_codegen.execution.linking import link_firmware
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.entry_points import FIND

BLOCK, CYLINDER = Solid("block", 110, 70, 85), Solid("cylinder", 110, 60, 60)


def transform_solid(solid, *angles, center=(0, 0, 400)):
    return solid.apply_transform(Rotation.from_euler("zxz", angles, degrees=True), center)


def render_solids(firmware, *solids):
    return render_sensor_frame(firmware, solids, np.random.default_rng(0))


@pytest.fixture(scope="module")
def two_solids(geons):
    return render_solids(
        geons,
        transform_solid(BLOCK, 40, 55, 0, center=(-70, -30, 400)),
        transform_solid(CYLINDER, 0, 50, 20, center=(75, 40, 400)),
    )


def test_best_match_is_correct_in_scenes_from_another_renderer(geons):
    outcomes = [is_correct for *_, is_correct in run_volume_queries(geons, 25, np.random.default_rng(0))]
    assert len(outcomes) > 70 and np.mean(outcomes) >= 0.9


def test_match_names_the_surface_of_each_face_and_is_scored_by_equation_6(geons, two_solids):
    frame, instance_map = two_solids
    for index, (name, surfaces) in enumerate([("block", ["side"] * 3), ("cylinder", ["side", "end"])]):
        best = geons.find(name, frame)[0]
        assert (best.name, best.ambiguous, [face.surface for face in best.faces]) == (name, False, surfaces)
        assert np.sum(best.mask & (instance_map == index)) > 0.85 * np.sum(best.mask | (instance_map == index))
        assert np.array_equal(sum(face.mask for face in best.faces), best.mask)
        (volume,) = best.volumes
        assert best.score == pytest.approx(volume.aspect_score * volume.certainty * volume.plausibility, abs=1e-3)
    side, end = geons.find("cylinder", frame)[0].faces
    assert side.mask.sum() > end.mask.sum()
    assert all(match.ambiguous for match in geons.find("Truncated Cone", frame))


@pytest.mark.parametrize(("tilt", "surface"), [(8, "base"), (172, "side")])
def test_find_distinguishes_the_base_of_a_cone_from_its_side(geons, tilt, surface):
    frame = render_solids(geons, transform_solid(Solid("cone", 110, 110, 110, end=0), 0, tilt, 0))[0]
    assert [face.surface for face in geons.find("cone", frame)[0].faces] == [surface]


def test_matches_are_sorted_by_score_and_have_disjoint_masks(geons):
    frame, instance_map = render_solids(
        geons, *(transform_solid(BLOCK, 40, 55, x, center=(x, y, 520)) for x in (-100, 100) for y in (-100, 100))
    )
    matches = geons.find("block", frame)
    assert sorted(find_majority_index(match.mask, instance_map) for match in matches[:4]) == [0, 1, 2, 3]
    assert [match.score for match in matches] == sorted((match.score for match in matches), reverse=True)
    assert sum(match.mask for match in matches).max() == 1


def test_occluded_face_is_labeled_from_its_visible_segments(geons):
    plate, cylinder = (
        Solid("block", 20, 190, 130, center=(0, 0, 480)),
        transform_solid(CYLINDER, 0, 90, 45, center=(65, 45, 350)),
    )
    frame, instance_map = render_solids(geons, plate, cylinder)
    (region,) = (region for region in geons.faces(frame) if find_majority_index(region.mask, instance_map) == 0)
    visible = [segment for segment in region.pieces if not segment.occluded]
    assert len(visible) < len(region.pieces) and {segment.kind for segment in visible} == {"straight"}
    assert str(geons.hierarchy.faces[region.labels[0][0]]).endswith("0 and 2 parallel; 1 and 3 parallel")


@pytest.mark.parametrize("name", ["mug", "hammer", "lamp"])
def test_object_is_found_next_to_a_separate_instance_of_one_of_its_volumes(geons, name):
    results = list(run_object_queries(geons, name, 16, np.random.default_rng(0)))
    assert np.mean([is_correct for _, is_correct in results]) >= 0.6
    assert all(len(match.volumes) >= 2 for frame, _ in results for match in geons.find(name, frame))


def test_detached_volumes_do_not_match_an_object(geons, two_solids):
    assert geons.find("hammer", two_solids[0]) == []
    separated = render_solids(
        geons,
        transform_solid(BLOCK, 40, 55, 0, center=(-25, 0, 350)),
        transform_solid(CYLINDER, 0, 50, 20, center=(55, 0, 650)),
    )
    assert geons.find("hammer", separated[0]) == []


@pytest.mark.parametrize(("solid", "surface"), [(BLOCK, "side"), (CYLINDER, "end")], ids=["block", "cylinder"])
@pytest.mark.parametrize("roll", [0, 65, 200])
def test_proposed_move_disambiguates_the_views_of_the_paper(geons, solid, surface, roll):
    solid = transform_solid(solid, 42, 90, roll)
    before = geons.find(solid.kind, frame := render_solids(geons, solid)[0])[0]
    assert before.ambiguous and [event[:2] for event in before.events] == [("appears", surface)]
    rotation = Rotation.from_rotvec(np.radians(before.move_degrees) * np.array([-before.move[1], before.move[0], 0]))
    after = geons.confirm(before, moved := render_solids(geons, replace(solid, rotation=rotation * solid.rotation))[0])
    assert not after.ambiguous and after.volumes[0].aspect == before.next_aspect
    assert [event.confirmed for event in after.outcome] == [True]
    assert [event.confirmed for event in geons.confirm(before, frame).outcome] == [False]
    assert geons.confirm(before, moved, at=(3, 3)) is None


def test_proposed_moves_need_less_travel_than_random_moves(geons, command, tmp_path):
    status, out, _ = command("simulate", geons.directory, "--trials=40", "--json", "--strip", tmp_path / "strip.png")
    report = json.loads(out)
    assert status == 0 and report["proposed"]["settled"] >= 0.75 and report["confirmed"] >= 0.75
    assert report["proposed"]["travel_deg"] < report["random"]["travel_deg"] / 2
    assert Image.open(tmp_path / "strip.png").height > 2000


def test_crowded_frame_keeps_its_largest_regions_and_returns_crowded(geons, two_solids):
    frame, (v, u) = two_solids[0] * (two_solids[1] == 0).astype(np.uint16), np.indices(two_solids[0].shape)
    frame[(u > 70) & (u % 9 < 6) & (v % 9 < 6)] = 400
    status, matches = geons.find_with_status("block", frame)
    assert status == vacl.Status.CROWDED and find_majority_index(matches[0].mask, two_solids[1]) == 0
    assert geons.find_with_status("block", 0 * frame) == (vacl.Status.EMPTY, [])


def test_streamed_rows_match_the_frame_and_an_incorrect_row_count_returns_torn(geons, two_solids):
    def stream_rows(rows):
        work = geons.calls.create_workspace()
        statuses = [item.end.result for item in stream_frame(geons.calls, rows, work)]
        return statuses, geons.calls.rank_candidates(work, 0).tobytes()

    frame = two_solids[0]
    assert stream_rows(frame) == (
        [vacl.Status.AGAIN, vacl.Status.OK],
        geons.calls.find_matches(frame, 0).matches.tobytes(),
    )
    assert stream_rows(frame[1:]) == stream_rows(np.vstack([frame, frame[:1]])) == ([vacl.Status.TORN], b"")


def test_find_prints_matches_writes_overlays_and_continues_after_an_invalid_frame(geons, two_solids, command, tmp_path):
    Image.fromarray(two_solids[0]).save(tmp_path / "2.png")
    (tmp_path / "1.png").write_text("not an image")
    status, out, err = command("find", geons.directory, "cylinder", tmp_path, "--json", "--overlay", tmp_path / "drawn")
    invalid, valid = map(json.loads, out.splitlines())
    assert (status, invalid["status"], valid["status"]) == (2, "error", "ok") and "1.png" in err
    assert valid["matches"][0]["score"] == geons.find("cylinder", two_solids[0])[0].score
    assert (np.array(Image.open(tmp_path / "drawn/2.overlay.png")) == (0, 230, 80)).all(axis=2).sum() > 300
    assert "showing side, end" in command("find", geons.directory, "cylinder", tmp_path / "2.png")[1]
    status, _, err = command("find", geons.directory, "cube", tmp_path / "2.png")
    assert status == 2 and "known: block, truncated_pyramid" in err
    assert "use vacl find" in command("run", geons.directory, tmp_path / "2.png")[2]


def test_find_does_not_import_the_compiler(geons, two_solids, tmp_path):
    np.save(tmp_path / "frame.npy", two_solids[0])
    command_line = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "vacl",
        "find",
        geons.directory,
        "block",
        tmp_path / "frame.npy",
    ]
    modules = {
        line.split()[-1]
        for line in subprocess.run(command_line, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "cffi" in modules and not {"numba", "scipy", "trimesh", "jinja2", "sklearn"} & modules


@pytest.mark.parametrize(
    ("table", "stage"),
    [
        ("discontinuity_thresholds", "the map"),
        ("MAX_STRAIGHT_BEND", "contour segments"),
        ("face_biases_2", "labels"),
        ("node_certainties", "the match"),
        ("move_weights", "the move"),
    ],
)
def test_check_reports_the_first_stage_that_differs(geons, table, stage):
    comparison = GeonComparison(geons.program)
    comparison.constants = load_constants(geons.program.tables | {table: geons.program.tables[table] * 0})
    differences = (
        difference
        for item in comparison.generate_inputs(5, 1)
        for case in comparison.generate_cases(item)
        for difference in case.list_mismatches(case.builds[HOST])
    )
    assert stage in next(differences)


def test_check_fails_for_edited_c(geons, command, tmp_path):
    source = shutil.copytree(geons.directory, tmp_path / "copy") / "src/geons.c"
    wrapper = """
int geons_propose(const geons_find_workspace *work, const vacl_volume *volume, vacl_move *out)
{
    const int result = unedited_propose(work, volume, out);
    out->degrees++;
    return result;
}
"""
    source.write_text(source.read_text().replace("geons_propose(", "unedited_propose(") + wrapper)
    status, out, _ = command("check", tmp_path / "copy", "--frames=2")
    assert status == 1 and "host C: the move" in out and "ELF" not in out


def test_eval_scores_simulated_scenes_only(geons, command, tmp_path):
    metrics = json.loads(command("eval", geons.directory, "--frames=4", "--json")[1])
    assert metrics["frames"] == 4 and metrics["accuracy"] > 0.7
    assert "only on simulated scenes" in command("eval", geons.directory, tmp_path)[2]


def test_instruction_count_and_ram_are_within_budget(geons):
    metrics = geons.manifest.metrics
    assert metrics.instructions < 5_000_000 and metrics.ram_bytes < 64_000 and 0 < metrics.move_instructions < 10_000


@pytest.mark.parametrize(("target", "cc"), [("cortex-m0plus", "arm-none-eabi-gcc"), ("rv32imc", None), ("host", None)])
def test_other_cores_return_the_matches_of_the_host(geons, two_solids, target, cc):
    if cc:
        require_program(cc)
    toolchain = Toolchain.from_options(target, cc)
    elf = link_firmware("geons", geons.program.sources | emit_board_files(toolchain.target), toolchain, FIND)
    emulated = GeonCalls(EmulatorRunner(elf, target), geons.program.libraries[FIND])
    actual, expected = (calls.find_matches(two_solids[0], 4).matches.tobytes() for calls in (emulated, geons.calls))
    assert actual == expected != b""


def test_boot_passes_the_self_test_and_prints_the_matches_of_the_host(geons, two_solids):
    require_program("qemu-system-arm")
    result = geons.boot([two_solids[0]])
    (by_target,) = result.frames
    assert result.self_test_passed
    assert by_target[0].tobytes() == geons.calls.find_matches(two_solids[0], 0).matches.tobytes() != b""
    line = json.loads(GeonFrontend(geons).format_frame_result("frame", by_target, as_json=True))
    assert {match["name"]: match["score"] for match in line["matches"]}["block"] == geons.find("block", two_solids[0])[
        0
    ].score


@pytest.mark.parametrize("compiler", COMPILERS)
def test_c_compiles_without_warnings(geons, compiler, tmp_path):
    for source in ("src/geons.c", "examples/camera_loop.c", "board/main.c"):
        check_warnings(compiler, geons.directory / source, f"-I{geons.directory / 'src'}", cwd=tmp_path)


def test_header_compiles_as_cpp_and_cmake_runs_the_self_test(geons, tmp_path):
    run("g++", *WARNINGS, "-fsyntax-only", "-x", "c++", geons.directory / "src/geons_selftest.h", cwd=tmp_path)
    run("cmake", geons.directory, cwd=tmp_path)
    run("cmake", "--build", ".", cwd=tmp_path)
    assert "100% tests passed" in run("ctest", cwd=tmp_path)


def test_generated_c_starts_with_the_version_and_the_options(geons):
    banner = (geons.directory / "src/geons.c").read_text().partition("*/")[0]
    assert version("vacl") in banner and "--samples 2500" in banner


def test_report_draws_the_graph_of_each_volume(geons):
    page = (geons.directory / "report.html").read_text()
    assert re.findall(r"<h3>(\w+)</h3>", page) == geons.targets[:10]
    assert page.count("<image ") >= 45 and page.count('class="taken"') >= 20


def test_sanitizers_report_no_error_on_any_frame(geons, tmp_path):
    default_statuses, *limit_statuses = run_finder_under_sanitizers(geons, "geons", tmp_path)
    assert default_statuses >= {"0", "4"} and all(statuses & {"0", "4"} for statuses in limit_statuses)
