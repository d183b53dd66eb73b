"""`locate` and `track` in the free scene, through Python and the command line."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from manifold3d import Manifold
from PIL import Image

import vacl
from shapes import apply_random_transform, convert_to_mesh, make_block, make_cylinder, sample_held_out_views, write_bop
from vacl.visualization.overlay import UNFLAGGED_COLOR
from vacl_codegen.evaluation.pose_error import compute_pose_errors, list_symmetry_transforms
from vacl_codegen.execution.elf_image import ElfImage as Elf
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.symmetry import build_axis_rotations
from vacl_codegen.geometry.transforms import Poses, build_view_poses, normalize_vectors
from vacl_codegen.mesh.builtin import build_builtin_mesh
from vacl_codegen.passes.pose.safety import stack_poses


def compile_mesh(tmp_path, mesh, **options):
    mesh.export(tmp_path / "part.stl")
    return vacl.compile(tmp_path / "part.stl", out=tmp_path / "out", samples=6000, **options)


def locate_views(firmware, views):
    """The best pose of each view that has one, and its errors against the ground truth."""
    results = [firmware.locate(frame) for frame in views.generate_frames()]
    estimates, part = [poses[0] for poses in results if poses], firmware.program.models[0].part
    return estimates, compute_pose_errors(
        part, list_symmetry_transforms(part), stack_poses(estimates), views.poses[np.array(list(map(bool, results)))]
    )


def test_house_poses_meet_recall_error_and_cost_bounds(house):
    views = sample_held_out_views(house, 300)
    estimates, errors = locate_views(house, views)
    assert len(estimates) >= 291 and errors.diameters.max() < 0.1
    assert np.median(errors.mm) < 0.5 and np.median(errors.degrees) < 0.7
    assert sum(pose.ambiguous for pose in estimates) < 10
    assert all(pose.name == "house" and 0.5 <= pose.score <= 1 for pose in estimates)
    assert sum(pose.aspect != house.aspect_of(pose.R, pose.t) for pose in estimates) <= 1
    assert max(np.abs(pose.R @ pose.R.T - np.eye(3)).max() for pose in estimates) < 1e-4
    metrics = house.manifest.locate.models[0].metrics
    assert metrics.instructions < 260_000 and metrics.flash_bytes <= 128_000 and metrics.ram_bytes <= 16 * 1024


def test_pose_errors_of_a_known_rotation(house):
    part, ground_truth = house.program.models[0].part, sample_held_out_views(house, 1).poses
    rotations = ground_truth.rotations @ build_axis_rotations(np.array([0.0, 0, 1]), np.radians([10]))
    errors = compute_pose_errors(
        part,
        list_symmetry_transforms(part),
        Poses(rotations, ground_truth.compute_centers(part) - rotations @ part.center),
        ground_truth,
    )
    radius_mm = np.linalg.norm((part.surface.vertices - part.center)[:, :2], axis=1).max()
    assert (errors.degrees[0], errors.mm[0]) == pytest.approx((10, 0), abs=1e-6)
    assert errors.diameters[0] * part.diameter == pytest.approx(2 * radius_mm * np.sin(np.radians(5)))


@pytest.mark.parametrize(
    "mesh", [build_builtin_mesh("polyhedron"), build_builtin_mesh("airplane"), convert_to_mesh(make_cylinder(30, 70))]
)
def test_distractor_gives_no_pose(house, mesh):
    vertices = mesh.vertices - mesh.bounds.mean(axis=0) + house.program.models[0].part.center
    views = replace(sample_held_out_views(house, 200), surface=Surface.from_arrays(vertices, mesh.faces, True))
    assert sum(bool(house.locate(frame)) for frame in views.generate_frames()) <= 2


def test_frames_without_a_complete_part_give_an_error_status(house):
    rng, blank = np.random.default_rng(0), np.zeros((128, 128), np.uint16)
    line, patch, noise = blank.copy(), blank.copy(), blank.copy()
    line[64, 40:90], patch[44:84, 44:84], noise[44:84, 44:84] = 260, 260, rng.integers(230, 300, (40, 40))
    frames = [blank, blank + 260, line, line.T, patch, noise, rng.integers(0, 65536, blank.shape)]
    for frame in sample_held_out_views(house, 20).render():
        frames.append(np.pad(frame, ((0, 0), (0, 128)))[:, int(np.nonzero(frame)[1].mean()) :][:, :128])
    for frame in frames:
        status, poses = house.locate_with_status(frame)
        assert status != vacl.Status.OK and poses == []


def test_track_handles_continuous_rotation_and_a_discontinuity(house):
    part, steps = house.program.models[0].part, np.linspace(0, 2, 50)
    directions = normalize_vectors(np.column_stack([np.cos(steps), np.sin(steps), 0.6 + 0 * steps]))
    poses = build_view_poses(part, directions, np.array([0, 0, 260]))
    poses = Poses(
        np.concatenate([poses.rotations[:25], poses.rotations[:24:-1]]),
        np.concatenate([poses.translations[:25], poses.translations[:24:-1]]),
    )
    estimates = [None]
    for frame in replace(sample_held_out_views(house, 50), poses=poses).generate_frames():
        estimates.append(house.track(frame, estimates[-1]))
    assert (
        compute_pose_errors(part, list_symmetry_transforms(part), stack_poses(estimates[1:]), poses).diameters.max()
        < 0.05
    )
    assert house.track(frame * 0, estimates[-1]) is None
    assert house.track(frame, estimates[-1]._replace(t=np.array([1e30, 0, 0]))).t == pytest.approx(
        estimates[-1].t, abs=2
    )


@pytest.mark.parametrize("solid", [make_block(70, 40, 25), Manifold.cylinder(60, 30, 12, 64)])
def test_symmetric_part_with_offset_origin_gives_a_canonical_pose(tmp_path, solid):
    firmware = compile_mesh(tmp_path, apply_random_transform(convert_to_mesh(solid)))
    part, views = firmware.program.models[0].part, sample_held_out_views(firmware, 60)
    estimates, errors = locate_views(firmware, views)
    assert sum(not pose.ambiguous for pose in estimates) >= 54
    assert errors.diameters[[not pose.ambiguous for pose in estimates]].max() < 0.1
    # The same views, as a symmetric equivalent and with other noise.
    symmetry = part.symmetry.list_discretized_rotations(5)[1]
    rotations = views.poses.rotations @ symmetry
    equivalent_views = replace(
        sample_held_out_views(firmware, 60, seed=5),
        poses=Poses(rotations, views.poses.compute_centers(part) - rotations @ part.center),
    )
    pairs = [
        (firmware.locate(a), firmware.locate(b))
        for a, b in zip(views.generate_frames(), equivalent_views.generate_frames(), strict=True)
    ]
    assert sum(bool(a and b) and np.abs(a[0].R - b[0].R).max() < 0.15 for a, b in pairs) >= 54


def test_classify_firmware_links_no_pose_code(house, tmp_path):
    symbols = Elf.read(house.program.elf).addresses
    assert "house_classify" in symbols and not {"house_locate", "models"} & set(symbols)
    assert {"house_locate", "house_track", "models"} <= set(Elf.read(house.program.locate_elf).addresses)
    firmware = vacl.compile("house", out=tmp_path, samples=3000, locate=False)
    assert not list(tmp_path.rglob("*locate*"))
    with pytest.raises(vacl.InputError, match="--no-locate"):
        firmware.locate(np.zeros((128, 128), np.uint16))


def test_run_prints_the_pose_and_writes_its_overlay(house, command, tmp_path):
    frame = sample_held_out_views(house, 1).render()[0]
    Image.fromarray(frame).save(tmp_path / "frame.png")
    status, out, _ = command("run", house.directory, tmp_path / "frame.png", "--json", "--overlay", tmp_path / "drawn")
    (pose,) = json.loads(out)["parts"]
    assert status == 0 and list(pose) == [
        "name",
        "aspect",
        "R",
        "t",
        "score",
        "ambiguous",
        "resting",
        "next_view",
        "reasons",
        "visible_fraction",
        "position_stddev_mm",
        "rotation_stddev_deg",
    ]
    assert pose["R"] == house.locate(frame)[0].R.tolist()
    overlay_pixels = (
        np.argwhere((np.array(Image.open(tmp_path / "drawn/frame.overlay.png")) == UNFLAGGED_COLOR).all(axis=2)) / 6
    )
    assert np.ptp(overlay_pixels, axis=0) == pytest.approx(np.ptp(np.argwhere(frame), axis=0), rel=0.2)
    assert overlay_pixels.mean(axis=0) == pytest.approx(np.argwhere(frame).mean(axis=0), abs=5)

    status, _, error = command("run", house.directory, tmp_path / "frame.png", "--overlay", tmp_path / "frame.png")
    assert status == 2 and "holds something else" in error
    assert np.array_equal(Image.open(tmp_path / "frame.png"), frame)


def test_eval_scores_poses_and_writes_bop_csv(house, command, tmp_path):
    views = sample_held_out_views(house, 30)
    matching = json.loads(
        command("eval", house.directory, write_bop(tmp_path / "a", views), "--json", "--csv", tmp_path / "r.csv")[1]
    )
    shuffled = json.loads(command("eval", house.directory, write_bop(tmp_path / "b", views, shuffle=1), "--json")[1])
    assert matching["locate"]["recall"] > 0.9 and matching["locate"]["median_mm"] < 1
    assert shuffled["locate"]["recall"] == 0 and shuffled["locate"]["wrong_sure"] > 0.9
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert len(rows) == round(30 * matching["locate"]["recall"])
    for row in rows:
        assert (row["scene_id"], row["obj_id"]) == ("1", "7")
        assert np.array(row["R"].split(), float) == pytest.approx(
            views.poses.rotations[int(row["im_id"])].ravel(), abs=0.06
        )
        assert np.array(row["t"].split(), float) == pytest.approx(views.poses.translations[int(row["im_id"])], abs=4)
