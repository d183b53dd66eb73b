"""No pose that the frame contradicts, or leaves unconfirmed, goes unflagged. These run the generated C."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import vacl
from shapes import convert_to_mesh, make_block, make_cylinder, sample_held_out_views
from vacl.cli.summary import format_compile_summary
from vacl_codegen.evaluation.contradiction import find_contradicted
from vacl_codegen.evaluation.pose_error import compute_pose_errors, list_symmetry_transforms
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.passes.pose.safety import rotate_views, stack_poses
from vacl_codegen.render.sampling import remove_noise


def build_hub():
    return (
        make_cylinder(40, 10, at=(0, 0, 5))
        + make_cylinder(22, 34, at=(0, 0, 17))
        - make_cylinder(12, 80)
        - make_block(8, 8, 80, at=(12, 0, 0))
    )


@pytest.fixture(scope="module")
def hub(compiled_once, tmp_path_factory):
    """Round but for an 8 x 4 mm keyway."""
    convert_to_mesh(build_hub()).export(path := tmp_path_factory.mktemp("mesh") / "hub.stl")
    return compiled_once("hub", path, scene="table", distance="260:360", samples=6000)


def replace_surface(views, vertices, triangles):
    return replace(views, surface=Surface.from_arrays(vertices, triangles, False))


def locate_best(firmware, frames):
    """The indices of the frames that give a pose, and the best pose of each."""
    results = [firmware.locate(frame) for frame in frames]
    return np.flatnonzero(list(map(bool, results))), [poses[0] for poses in results if poses]


def measure_errors(firmware, poses, ground_truth):
    part = firmware.program.models[0].part
    return compute_pose_errors(part, list_symmetry_transforms(part), stack_poses(poses), ground_truth)


def list_unflagged(poses):
    return np.array([not pose.ambiguous for pose in poses], bool)


@pytest.mark.parametrize(
    "solid",
    [
        make_block(80, 50, 30),
        make_block(80, 50, 30) - make_block(20, 20, 20, at=(22, -8, 15)),
        make_block(80, 50, 30) - make_block(20, 20, 20, at=(22, 8, 15)) - make_cylinder(6, 40, at=(-20, 0, 0)),
        (make_block(80, 50, 30) - make_block(20, 20, 20, at=(22, 8, 15))).scale((1.15, 1, 1)),
    ],
    ids=["no pocket", "mirror image", "extra hole", "longer"],
)
def test_variant_gives_no_contradicted_unflagged_pose(pocket, solid):
    mesh = convert_to_mesh(solid)
    views = replace_surface(sample_held_out_views(pocket, 300), mesh.vertices, mesh.faces)
    rows, poses = locate_best(pocket, views.generate_frames())
    contradicted = find_contradicted(views[rows], pocket.program.models[0].part.surface, stack_poses(poses))
    assert np.sum(contradicted & list_unflagged(poses)) <= 6
    assert len(views) - len(rows) + sum("shape" in pose.reasons for pose in poses) >= 10


def test_find_contradicted_requires_a_full_block_of_differing_pixels(house):
    views, surface = sample_held_out_views(house, 20), house.program.models[0].part.surface
    for offset_mm, expected in ((0, False), (1, False), (12, True)):
        offset_poses = Poses(views.poses.rotations, views.poses.translations * (1 + offset_mm / 260))
        assert (find_contradicted(views, surface, offset_poses) == expected).all()


@pytest.mark.parametrize("factor", [0.92, 1.05, 1.08])
def test_wrong_scale_is_rejected_or_flagged_as_scale(house, factor):
    part, views = house.program.models[0].part, sample_held_out_views(house, 200)
    vertices = (part.surface.vertices - part.center) * factor + part.center
    _, poses = locate_best(house, replace_surface(views, vertices, part.surface.triangles).generate_frames())
    assert list_unflagged(poses).sum() <= 10
    scale_flag_count = sum("scale" in pose.reasons for pose in poses)
    assert scale_flag_count > 0 and len(poses) - scale_flag_count <= 20


def test_long_axis_stretch_at_constant_volume_is_flagged_as_scale(house):
    part = house.program.models[0].part
    vertices = (part.surface.vertices - part.center) * (1.07, 0.97, 0.97) + part.center
    _, poses = locate_best(
        house, replace_surface(sample_held_out_views(house, 200), vertices, part.surface.triangles).generate_frames()
    )
    assert sum("scale" in pose.reasons for pose in poses) > 80 and list_unflagged(poses).sum() <= 10


def test_occluder_is_flagged_and_lowers_the_visible_fraction(house):
    frames = sample_held_out_views(house, 100).render()
    assert min(pose.visible_fraction for pose in locate_best(house, frames[:30])[1]) > 0.9
    for frame in frames:
        row, column = np.argwhere(frame).mean(axis=0).astype(int)
        frame[row - 4 : row + 5, column - 4 : column + 5] = frame[frame > 0].min() - 15
    _, poses = locate_best(house, frames)
    assert len(poses) >= 30 and not list_unflagged(poses).any()
    assert np.mean(["occlusion" in pose.reasons and pose.visible_fraction < 0.99 for pose in poses]) > 0.7


@pytest.mark.parametrize("build", ["house", "house_on_table"])
def test_standard_deviations_are_calibrated(request, build):
    firmware = request.getfixturevalue(build)
    views = sample_held_out_views(firmware, 500)
    rows, poses = locate_best(firmware, views.generate_frames())
    errors, unflagged = measure_errors(firmware, poses, views.poses[rows]), list_unflagged(poses)
    for actual, name in ((errors.mm, "position_stddev_mm"), (errors.degrees, "rotation_stddev_deg")):
        predicted = np.array([getattr(pose, name) for pose in poses])[unflagged]
        ratios = actual[unflagged] / predicted
        # Both halves, so that one constant for all frames would not pass.
        for half in np.array_split(np.argsort(predicted), 2):
            assert 0.8 < np.sqrt(np.mean(ratios[half] ** 2)) < 1.25
        assert np.mean(ratios < 3) > 0.99 and np.quantile(predicted, 0.9) > 1.4 * np.quantile(predicted, 0.1)


def test_keyway_is_resolved_when_visible_and_flagged_otherwise(hub):
    views = sample_held_out_views(hub, 600)
    rows, poses = locate_best(hub, views.generate_frames())
    is_correct, unflagged = measure_errors(hub, poses, views.poses[rows]).diameters < 0.1, list_unflagged(poses)
    assert np.sum(unflagged & is_correct) > 300 and np.sum(unflagged & ~is_correct) <= 3
    assert np.mean(["symmetry" in pose.reasons for pose in poses if pose.ambiguous]) > 0.8
    assert len(hub.parts["hub"].rests) <= 4 and hub.manifest.locate.worst.flash_bytes <= 128_000
    assert "poses of hub are reported as one: none" in hub.program.sources["src/hub.h"]


def test_summary_suggests_symmetry_near_only_above_half_flagged(hub):
    safety = hub.manifest.locate.models[0].safety
    assert 0.1 < safety.flagged["symmetry"] < 0.5 and "--symmetry near" not in format_compile_summary(hub)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(safety.flagged, "symmetry", 0.6)
        assert "--symmetry near" in format_compile_summary(hub)


@pytest.mark.parametrize("degrees", [3, 10, 180])
@pytest.mark.parametrize("build", ["pocket", "hub"])
def test_track_gives_no_wrong_unflagged_pose_after_any_rotation(request, build, degrees):
    firmware = request.getfixturevalue(build)
    views, part = sample_held_out_views(firmware, 200), firmware.program.models[0].part
    previous_poses = rotate_views(views, part, degrees, np.random.default_rng(0))
    results = [
        firmware.track(frame, vacl.Pose(firmware.name, None, rotation, translation, 1.0, False))
        for frame, rotation, translation in zip(
            views.generate_frames(), previous_poses.rotations, previous_poses.translations, strict=True
        )
    ]
    rows = np.flatnonzero([pose is not None and not pose.ambiguous for pose in results])
    errors = measure_errors(firmware, [results[row] for row in rows], views.poses[rows])
    assert len(rows) > 60 and np.sum(errors.diameters >= 0.1) <= 1


def test_run_prints_flag_reasons(house, command, tmp_path):
    frame = remove_noise(sample_held_out_views(house, 1)).render()[0]
    Image.fromarray(np.rint(frame * 1.045).astype(np.uint16)).save(path := tmp_path / "frame.png")
    (pose,) = json.loads(command("run", house.directory, path, "--json")[1])["parts"]
    assert pose["ambiguous"] and "scale" in pose["reasons"] and 0 < pose["position_stddev_mm"] < 2
    assert "AMBIGUOUS (scale" in command("run", house.directory, path)[1]


def test_eval_and_report_list_tracking_errors_and_false_accepts(pocket, command):
    safety = json.loads(command("eval", pocket.directory, "--frames=100", "--json")[1])["safety"]
    assert list(safety["track_wrong_unflagged"]) == ["3", "10", "180"]
    assert list(safety["false_accepts"]) == ["mirror", "missing_feature", "longer", "larger", "unrelated"]
    assert max(rates["contradicted"] for rates in safety["false_accepts"].values()) <= 0.03
    for text in (format_compile_summary(pocket), (pocket.directory / "report.html").read_text()):
        assert "its mirror image" in text and "the part less one feature" in text


def test_pose_error_is_the_minimum_over_symmetries(house):
    """Of the two symmetries, the one that is nearer in rotation moves the vertices farther."""
    part, identity = house.program.models[0].part, Poses(np.eye(3)[None], np.zeros((1, 3)))
    estimate = rotate_views(replace(sample_held_out_views(house, 1), poses=identity), part, 2, np.random.default_rng(0))
    symmetries = Poses(np.concatenate([identity.rotations, estimate.rotations]), np.array([[0, 0, 0], [50.0, 0, 0]]))
    assert compute_pose_errors(part, symmetries, estimate, identity).diameters[0] < 0.02
