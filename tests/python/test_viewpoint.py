import json
from dataclasses import replace

import numpy as np
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

import vacl
from shapes import apply_random_transform, convert_to_mesh, make_cylinder, make_pocketed_block, sample_held_out_views
from vacl.cli.simulate_command import simulate_command
from vacl.simulation.camera import Camera, measure_angle_deg
from vacl.simulation.parts import generate_part_worlds
from vacl.simulation.report import run_simulation
from vacl.simulation.strip import ARROW_COLOR
from vacl_codegen.evaluation.pose_error import compute_pose_errors, list_symmetry_transforms
from vacl_codegen.execution.part_builds import load_emulated_calls
from vacl_codegen.geometry.transforms import Poses, build_view_poses, normalize_vectors


def export_mesh(directory, mesh):
    mesh.export(directory / "part.stl")
    return directory / "part.stl"


@pytest.fixture(scope="module")
def cup_on_table(compiled_once, tmp_path_factory):
    """Its open end cannot be identified from the side. It is symmetric, and far from its CAD origin."""
    cup = apply_random_transform(convert_to_mesh(make_cylinder(22, 80) - make_cylinder(13, 40, at=(0, 0, 30))))
    return compiled_once("cup", export_mesh(tmp_path_factory.mktemp("mesh"), cup), scene="table", samples=3000)


def locate_from_pole(firmware, height):
    """Estimated and ground-truth poses for views near the CAD frame's z axis, on the side of `height`."""
    part, rng, views = firmware.program.models[0].part, np.random.default_rng(0), sample_held_out_views(firmware, 100)
    directions = normalize_vectors(np.column_stack([rng.uniform(-0.6, 0.6, (100, 2)), np.full(100, height)]))
    views = replace(
        views, poses=build_view_poses(part, directions, views.poses.compute_centers(part), rng.uniform(0, 6, 100))
    )
    results = [firmware.locate(frame) for frame in views.generate_frames()]
    return [poses[0] for poses in results if poses], views.poses[np.array(list(map(bool, results)))]


def test_view_of_the_distinguishing_feature_is_unambiguous_and_has_no_next_view(pocket):
    part, (estimates, ground_truth) = pocket.program.models[0].part, locate_from_pole(pocket, 1)
    poses = Poses(np.array([pose.R for pose in estimates]), np.array([pose.t for pose in estimates]))
    is_correct = compute_pose_errors(part, list_symmetry_transforms(part), poses, ground_truth).diameters < 0.1
    assert np.sum(is_correct & [not pose.ambiguous for pose in estimates]) >= 90
    assert all(pose.next_view is None for pose in estimates if not pose.ambiguous)


def test_view_that_occludes_the_feature_is_ambiguous_and_next_view_faces_it(pocket):
    estimates, ground_truth = locate_from_pole(pocket, -1)
    assert len(estimates) >= 95 and all(pose.ambiguous for pose in estimates)
    views = np.einsum("nij,ni->nj", ground_truth.rotations, [pose.next_view for pose in estimates])
    assert np.linalg.norm(views, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.mean(views[:, 2] > 0.2) > 0.9


@pytest.mark.parametrize("case", ["pocket", "cup_on_table"])
def test_two_proposed_moves_disambiguate_with_half_the_rotation_of_random_moves(request, case):
    report = run_simulation(generate_part_worlds(request.getfixturevalue(case), None, 3), 100, 3).build_report()
    assert report.resolvable > 90 and report.proposed.success_rate >= 0.95 and report.proposed.error_rate <= 0.01
    assert report.proposed.travel_deg <= 0.5 * report.random.travel_deg and report.random.success_rate < 0.9


def test_next_view_on_a_table_is_within_the_tilt_and_cost_limits_and_matches_track(cup_on_table):
    views, record, tilts = sample_held_out_views(cup_on_table, 150), cup_on_table.manifest.locate, []
    emulator = load_emulated_calls(
        cup_on_table.manifest.context, cup_on_table.program.locate_elf, record.workspace_bytes
    )
    for frame, plane in zip(views.generate_frames(), views.planes, strict=True):
        for pose in (pose for pose in cup_on_table.locate(frame) if pose.next_view is not None):
            tilts.append(measure_angle_deg(pose.next_view, plane[:3]))
            assert cup_on_table.track(frame, pose).next_view.tolist() == pose.next_view.tolist()
            result = emulator.locate(frame)
            (estimate,) = result.poses
            view, instructions = emulator.find_next_view(result.work, estimate), emulator.runner.calls[-1].instructions
            assert view == pytest.approx(pose.next_view) and instructions < 10_000
    assert len(tilts) > 20 and 45 < max(tilts) < 60
    for invalid_fields in (
        {"resting": 99},
        {"resting": None},
        {"part": 1},
        {"R": estimate.R * np.nan},
        {"ambiguous": False},
    ):
        assert emulator.find_next_view(result.work, estimate._replace(**invalid_fields)) is None


def test_no_view_is_proposed_if_no_allowed_view_disambiguates(tmp_path):
    model = export_mesh(tmp_path, make_pocketed_block())
    firmware = vacl.compile(model, tmp_path / "out", views="0,0,-1:60", symmetry="exact", samples=1000)
    estimates, _ = locate_from_pole(firmware, -1)
    assert len(estimates) > 90 and all(pose.ambiguous and pose.next_view is None for pose in estimates)


def test_camera_orbits_to_the_requested_view_direction():
    rng, fixation_point = np.random.default_rng(0), np.array([30.0, -20, 300])
    for view_direction in (
        *normalize_vectors(rng.standard_normal((20, 3))),
        normalize_vectors(fixation_point),
        -normalize_vectors(fixation_point),
    ):
        camera = Camera(np.eye(3), np.zeros(3)).orbit_target(fixation_point, view_direction)
        assert camera.rotation @ fixation_point + camera.translation == pytest.approx([0, 0, 300])
        assert -camera.translation @ camera.rotation == pytest.approx(fixation_point + 300 * view_direction)
        assert np.linalg.det(camera.rotation) == pytest.approx(1)


def test_simulate_prints_each_step_and_draws_it(pocket, tmp_path):
    app = typer.Typer()
    app.command()(simulate_command)

    def run_simulate(*arguments):
        return CliRunner().invoke(
            app, [str(pocket.directory), "--trials=3", f"--strip={tmp_path / 'strip.png'}", *arguments]
        )

    text, report = run_simulate().stdout, json.loads(run_simulate("--json").stdout)
    assert text.count("start: ambiguous") == 3 and text.count(": settled") == 3 and "Random moves" in text
    assert [steps[-1]["verdict"] for steps in report["trials"]] == ["settled"] * 3
    assert run_simulate().stdout == text != run_simulate("--seed=2").stdout
    strip = np.array(Image.open(tmp_path / "strip.png"))
    assert all((row == ARROW_COLOR).all(axis=2).any() for row in np.split(strip, 3))
    (tmp_path / "strip.png").write_text("user content")
    assert (
        isinstance(run_simulate().exception, vacl.InputError) and (tmp_path / "strip.png").read_text() == "user content"
    )
