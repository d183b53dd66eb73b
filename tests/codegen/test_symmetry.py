"""Exact and approximate symmetries, and the stable poses of parts that roll."""

import numpy as np
import pytest
import trimesh
from manifold3d import CrossSection, Manifold

from shapes import apply_random_transform, convert_to_mesh, make_block, make_cylinder
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry import cube_map
from vacl_codegen.mesh.prepare import prepare_part
from vacl_codegen.mesh.stable_poses import find_stable_poses
from vacl_codegen.passes.aspects.view_graph import compute_view_weights
from vacl_codegen.render.sampling import RandomStream, group_frames_by_stable_pose, sample_views

CONTINUOUS = "continuous about one axis"
CONTINUOUS_WITH_FLIP = "continuous about one axis, and end for end"
KEYWAY = make_block(8, 8, 100, at=(12, 0, 0))


def build_hub(side_count=48):
    return (
        make_cylinder(40, 14, side_count)
        + make_cylinder(22, 30, side_count, at=(0, 0, 12))
        - make_cylinder(12, 100, side_count)
    )


def build_gear(tooth_count):
    angles = np.arange(4 * tooth_count) * np.pi / (2 * tooth_count)
    radii = np.tile([40, 40, 37, 37], tooth_count)
    return CrossSection([np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])]).extrude(10)


def build_irregular_cone():
    """Its two rims have different, unevenly spaced vertices."""
    rng = np.random.default_rng(0)
    rims = []
    for radius, height, count in ((40, 0, 44), (25, 30, 31)):
        angles = (np.arange(count) + rng.uniform(-0.35, 0.35, count)) * 2 * np.pi / count
        rims.append(np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(count, height)]))
    return Manifold.hull_points(np.vstack(rims))


SOLIDS = {
    "24-sided hub": (build_hub(24), CONTINUOUS, CONTINUOUS),
    "irregular cone": (build_irregular_cone(), CONTINUOUS, CONTINUOUS),
    "24-sided sphere": (Manifold.sphere(30, 24), "spherical", "spherical"),
    "pin hole": (build_hub(24) - make_cylinder(0.75, 4, 12, at=(30, 0, 7)), "none", CONTINUOUS),
    "shallow flat": (build_hub() - make_block(10, 40, 100, at=(44.5, 0, 0)), "none", CONTINUOUS),
    "opposite keyways": (build_hub(45) - KEYWAY - KEYWAY.rotate((0, 0, 180)), "2-fold", CONTINUOUS),
    "keyway in a ring": (
        make_cylinder(40, 20) - make_cylinder(12, 30) - KEYWAY.rotate((0, 0, 17.3)),
        "2-fold",
        CONTINUOUS_WITH_FLIP,
    ),
    "corner chamfer": (make_block(80, 50, 30).trim_by_plane((-1, -1, -1), -79 / 3**0.5), "none", "4-fold"),
    "drilled sphere": (Manifold.sphere(30, 48) - make_cylinder(1, 10, 24, at=(0, 0, 30)), CONTINUOUS, "spherical"),
    "coarse gear": (build_gear(20), "40-fold", "40-fold"),
    "gear": (build_gear(47), "94-fold", CONTINUOUS_WITH_FLIP),
}


@pytest.mark.parametrize("name", SOLIDS)
def test_features_break_a_symmetry_and_tessellation_does_not(name):
    solid, expected, expected_approximate = SOLIDS[name]
    mesh = apply_random_transform(convert_to_mesh(solid))
    part = prepare_part(trimesh.Trimesh(mesh.vertices.round(2), mesh.faces, process=False))
    assert (part.symmetry.describe(), part.approximate_symmetry.describe()) == (expected, expected_approximate)


def test_feature_does_not_displace_the_approximate_symmetry():
    transform = trimesh.transformations.random_rotation_matrix(np.array([0.1, 0.5, 0.8]))
    part = prepare_part(
        convert_to_mesh(make_cylinder(20, 80) - make_block(8, 8, 40, at=(20, 0, 30))).apply_transform(transform)
    )
    assert np.linalg.norm(np.cross(part.approximate_symmetry.axes[0], transform[:3, 2])) < 3e-4
    assert np.linalg.norm(part.center) < 0.02

    part = prepare_part(
        convert_to_mesh(make_block(80, 50, 30) - make_block(10, 10, 10, at=(38, 23, 13))).apply_transform(transform)
    )
    rotations = transform[:3, :3].T @ part.approximate_symmetry.rotations @ transform[:3, :3]
    assert np.abs(rotations) == pytest.approx(np.tile(np.eye(3), (4, 1, 1)), abs=5e-4)
    assert np.linalg.norm(part.center) < 0.02


def test_rolling_side_is_one_stable_pose_sampled_at_every_angle():
    part = prepare_part(
        convert_to_mesh(
            make_cylinder(20, 40) - make_cylinder(1, 10, at=(10, 0, 20)) - make_block(10, 40, 100, at=(0, 39, 0))
        )
    )
    stable_poses = find_stable_poses(part)
    assert sorted(
        (round(stable_pose.height_mm), stable_pose.roll_axis is not None) for stable_pose in stable_poses
    ) == [
        (19, False),
        (20, False),
        (20, False),
        (20, True),
    ]
    (index,) = [index for index, stable_pose in enumerate(stable_poses) if stable_pose.roll_axis]
    assert stable_poses[index].list_up_vectors(8)[:, 2] == pytest.approx(np.zeros(8), abs=1e-3)
    assert stable_poses[index].list_up_vectors(8).sum(axis=0) == pytest.approx(np.zeros(3), abs=1e-2)
    assert stable_poses[index - 1].list_up_vectors(8).tolist() == [list(stable_poses[index - 1].up)]

    scene = Scene(250, 350, stable_poses=stable_poses)
    views = sample_views(part, Sensor(64, 64, 100, 100, 32, 32, 0.1, 0.0, 80), scene, 2000, 0, RandomStream.BUILD)
    up_vectors = np.einsum("nij,ni->nj", views.poses.rotations, views.planes[:, :3])
    for stable_pose, frames in zip(stable_poses, group_frames_by_stable_pose(views, scene), strict=True):
        assert len(frames) > 200
        assert (up_vectors[frames] @ stable_pose.list_up_vectors(360).T).max(axis=1).min() > 0.9999
        if stable_pose.roll_axis:
            assert (
                np.histogram(np.arctan2(up_vectors[frames, 1], up_vectors[frames, 0]), 12, (-np.pi, np.pi))[0].min()
                > 20
            )
    weights = (
        compute_view_weights(Scene(250, 350, stable_poses=(stable_poses[index],)))
        / cube_map.compute_bin_area_fractions()
    )
    equator = weights[np.abs(cube_map.compute_bin_directions()[:, 2]) < 0.1]
    assert equator.min() > 0.8 * equator.max()
