"""The table scene: stable poses, several objects in a frame, and frames with no plane."""

from dataclasses import replace

import numpy as np
import pytest
from manifold3d import Manifold
from msgspec import structs

import vacl
from programs import check_warnings
from sanitizers import run_under_sanitizers
from shapes import (
    TABLE_POSITIONS,
    apply_random_transform,
    convert_to_mesh,
    is_correct_pose,
    make_block,
    make_cylinder,
    render_table_scene,
    sample_held_out_views,
    sample_placement,
)
from vacl.reference.part import segment_frame
from vacl.reference.pose import pipeline
from vacl_codegen.config.scene import StablePose
from vacl_codegen.config.sensor import PRESETS
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.mesh.prepare import prepare_part
from vacl_codegen.mesh.stable_poses import find_stable_poses
from vacl_codegen.render.sampling import group_frames_by_stable_pose


def place_part(firmware, rng, x, y):
    return sample_placement(firmware.program.models[0], rng, x, y)


def place_distractor(solid, x, y):
    mesh = convert_to_mesh(solid)
    return (
        Surface.from_arrays(mesh.vertices, mesh.faces, True),
        np.zeros(3),
        StablePose((0, 0, 1), mesh.extents[2] / 2, 1),
        x,
        y,
        0.4,
    )


def is_correct(firmware, pose, ground_truths):
    return is_correct_pose(firmware, pose, firmware.program.models * len(ground_truths), ground_truths)


def test_stable_pose_probabilities_of_a_block_match_solid_angles():
    stable_poses = find_stable_poses(
        prepare_part(apply_random_transform(convert_to_mesh(make_block(80, 40, 20)).subdivide()))
    )
    solid_angles = [
        4 * np.arctan(a * b / (c * np.sqrt(8400))) for a, b, c in ((80, 40, 20), (80, 20, 40), (40, 20, 80))
    ]
    assert [stable_pose.height_mm for stable_pose in stable_poses] == pytest.approx([10, 20, 40], abs=0.01)
    assert [stable_pose.probability for stable_pose in stable_poses] == pytest.approx(
        np.array(solid_angles) / (2 * np.pi), abs=0.003
    )


def test_cylindrical_surface_is_one_stable_pose():
    assert sorted(
        round(stable_pose.height_mm)
        for stable_pose in find_stable_poses(prepare_part(convert_to_mesh(make_cylinder(20, 60))))
    ) == [20, 30]


def test_every_stable_pose_is_sampled_located_and_identified(house_on_table):
    views = sample_held_out_views(house_on_table, 300)
    frames_by_stable_pose = group_frames_by_stable_pose(views, house_on_table.manifest.context.scene)
    assert len(house_on_table.manifest.locate.models[0].stable_pose_recalls) == len(frames_by_stable_pose) > 3
    for stable_pose, frames in enumerate(frames_by_stable_pose):
        results = [house_on_table.locate(frame) for frame in views[frames].generate_frames()]
        assert len(frames) >= 0.25 * 300 / len(frames_by_stable_pose)
        assert np.mean([[pose.resting for pose in poses] == [stable_pose] for poses in results]) > 0.9
    assert (
        house_on_table.manifest.locate.models[0].metrics.recall > 0.97
        and house_on_table.manifest.metrics.accuracy > 0.9
    )


def test_generated_c_builds_without_warnings(house_on_table, tmp_path):
    for source in house_on_table.directory.glob("src/*.c"):
        check_warnings("zig", source, cwd=tmp_path)


def test_multiple_parts_are_sorted_and_match_the_reference(house_on_table):
    rng, correct_count, program = np.random.default_rng(0), 0, house_on_table.program
    for seed in range(20):
        frame, ground_truths = render_table_scene(
            house_on_table, [place_part(house_on_table, rng, *position) for position in TABLE_POSITIONS], seed
        )
        poses = house_on_table.locate(frame)
        correct_count += sum(is_correct(house_on_table, pose, ground_truths) for pose in poses)
        assert len(poses) <= 3 and poses == sorted(poses, key=lambda pose: (pose.ambiguous, -pose.score))
        expected = pipeline.locate(
            frame, program.manifest.context.constants, program.locate_tree, [program.models[0].pose_parameters]
        )
        assert [pose.t.tolist() for pose in poses] == [pose.t.tolist() for pose in expected.poses]
    assert correct_count >= 56
    assert house_on_table.track(frame, poses[-1]).t == pytest.approx(poses[-1].t, abs=2)


def test_distractors_beside_the_part_give_no_pose(house_on_table):
    rng, correct_count = np.random.default_rng(1), 0
    for seed in range(20):
        instances = [
            place_part(house_on_table, rng, *TABLE_POSITIONS[0]),
            place_distractor(make_cylinder(30, 60), *TABLE_POSITIONS[1]),
            place_distractor(make_block(60, 60, 35), *TABLE_POSITIONS[2]),
        ]
        frame, ground_truths = render_table_scene(house_on_table, instances, seed)
        poses = house_on_table.locate(frame)
        assert all(is_correct(house_on_table, pose, ground_truths[:1]) for pose in poses)
        correct_count += len(poses)
    assert correct_count >= 18


def test_touching_or_occluded_parts_give_only_correct_unflagged_poses(house_on_table):
    rng, correct_count = np.random.default_rng(2), 0
    for seed in range(60):
        gap = rng.uniform(65, 100)
        front = (
            place_part(house_on_table, rng, 0, -gap)
            if seed % 2
            else place_distractor(make_cylinder(20, 90), rng.uniform(-30, 30), -gap)
        )
        frame, ground_truths = render_table_scene(
            house_on_table, [place_part(house_on_table, rng, 0, 0), front], seed, tilt_deg=45
        )
        unflagged = [pose for pose in house_on_table.locate(frame) if not pose.ambiguous]
        assert all(is_correct(house_on_table, pose, ground_truths) for pose in unflagged)
        correct_count += len(unflagged)
    assert correct_count >= 5


def test_distinctive_part_is_located_in_contact_with_distractors(kit, tmp_path):
    rng, correct_count, program = np.random.default_rng(3), 0, kit.program
    for seed in range(20):
        clutter = [place_distractor(make_block(150, 30, 35), 0, -70), place_distractor(make_cylinder(25, 50), 75, 20)]
        frame, ground_truths = render_table_scene(
            kit, [place_part(kit, rng, 0, 0), *clutter], seed, tilt_deg=20, distance=420
        )
        poses = kit.locate(frame)
        correct_count += sum(is_correct(kit, pose, ground_truths[:1]) for pose in poses)
        assert all(pose.ambiguous or is_correct(kit, pose, ground_truths[:1]) for pose in poses)
        assert not kit.locate(render_table_scene(kit, clutter, seed, tilt_deg=20, distance=420)[0])
        if seed < 3:
            parameters = [model.pose_parameters for model in program.models]
            expected = pipeline.locate(frame, program.manifest.context.constants, program.locate_tree, parameters).poses
            assert [pose.t.tolist() for pose in poses] == [pose.t.tolist() for pose in expected]
    assert correct_count >= 11  # the others are rejected; without the clutter search, nearly all are
    assert "0" in run_under_sanitizers(kit, tmp_path, 10)


def test_block_is_not_matched_to_the_corner_of_a_larger_block(kit):
    for seed, height in enumerate((30, 45, 70) * 5):
        frame, _ = render_table_scene(
            kit, [place_distractor(make_block(150, 90, height), 0, 0)], seed, 4 * seed, distance=420
        )
        assert kit.locate(frame) == []


def test_missing_plane_and_crowded_frames_give_distinct_statuses(house_on_table):
    views, peg = sample_held_out_views(house_on_table, 1), Manifold.cube([40, 40, 30], True)
    pegs = [place_distractor(peg, x, y) for x in range(-140, 141, 70) for y in range(-105, 106, 70)]
    empty_table = replace(views, poses=Poses(views.poses.rotations, views.poses.translations + np.array([5000, 0, 0])))
    for frame, status in (
        (views.render()[0] * 0, vacl.Status.NO_PLANE),
        (np.random.default_rng(0).integers(300, 600, (128, 128)), vacl.Status.NO_PLANE),
        (views.render()[0] * 0 + 65535, vacl.Status.SATURATED),
        (empty_table.render()[0], vacl.Status.EMPTY),
        (render_table_scene(house_on_table, pegs, tilt_deg=0, distance=500)[0], vacl.Status.CROWDED),
    ):
        assert house_on_table.locate_with_status(frame) == (status, [])


def test_thin_wall_is_segmented_by_adjacent_missing_depth(house_on_table):
    constants = house_on_table.manifest.context.constants
    with_corners = structs.replace(constants.on_table, min_segment_cells=4)
    cell, results = 1 << with_corners.cell_shift, []
    frame = np.full((128, 128), 470, np.uint16)
    frame[16 * cell, 50:78], frame[16 * cell + 1 : 17 * cell, 50:78] = 430, 0
    for table in (with_corners, structs.replace(with_corners, cell_corners=0)):
        results.append(len(segment_frame(frame, structs.replace(constants, on_table=table)).segments))
    assert cell > 1 and results == [1, 0]


def test_fixed_plane_is_read_from_the_sensor_file(tmp_path):
    normal = [0, -np.sin(np.radians(25)), -np.cos(np.radians(25))]
    (tmp_path / "s.toml").write_text(
        f"{PRESETS['default'].format_toml()}\nplane = {np.append(normal, -normal[2] * 350).tolist()}"
    )
    firmware = vacl.compile("house", out=tmp_path / "out", scene="table", sensor=tmp_path / "s.toml", samples=3000)
    frame, ground_truths = render_table_scene(
        firmware, [place_part(firmware, np.random.default_rng(0), 10, 0)], distance=350
    )
    (pose,) = firmware.locate(frame)
    assert is_correct(firmware, pose, ground_truths)
    assert "count_plane_inliers" not in (tmp_path / "out/src/house.c").read_text()
    assert not firmware.program.models[0].pose_parameters["next_views"].any()  # the camera cannot move


def test_summary_reports_insufficient_sensor_resolution(command, tmp_path):
    (tmp_path / "s.toml").write_text("width=8\nheight=8\nfx=9.7\nfy=9.7\ncx=3.5\ncy=3.5\nnoise_mm=2")
    status, out, _ = command(
        "compile", "house", "-o", tmp_path, "--sensor", tmp_path / "s.toml", "--samples=3000", "--no-locate"
    )
    assert status == 0 and "Too coarse" in out and "pixels wide" in out
