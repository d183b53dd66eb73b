"""Frames of several instances: occlusion, labels, visible fractions and shading."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from msgspec import structs
from scipy.ndimage import binary_erosion
from scipy.spatial.transform import Rotation

from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses, normalize_vectors
from vacl_codegen.mesh.builtin import build_builtin_mesh
from vacl_codegen.mesh.faces import group_faces
from vacl_codegen.render import noise
from vacl_codegen.render.coverage import measure_visible_fractions
from vacl_codegen.render.distractors import make_surface, sample_solid
from vacl_codegen.render.instances import Instance
from vacl_codegen.render.random_frames import render_depth_frame, render_grey_image
from vacl_codegen.render.renderer import NO_INSTANCE, Channel, render_frames
from vacl_codegen.render.shading import Lighting
from vacl_codegen.render.views import Views

SENSOR = Sensor(120, 100, 200.0, 200.0, 59.5, 49.5, depth_unit_mm=0.1, max_slope_deg=90.0)
LENS_SENSOR = structs.replace(SENSOR, distortion=(-0.3, 0.05, 0.002, -0.001, 0.0))
PLANE = np.array([0, -0.6, -0.8, 720])
IDENTITY = np.eye(3)
LIGHT_DIRECTION = normalize_vectors(np.array([0.3, -0.4, -1]))
LIGHTING = Lighting(LIGHT_DIRECTION[None], np.ones(1), 0.2, np.array([0.9]), plane_albedo=0.5, background=0.1)


def build_instance(mesh, translation, matrix=IDENTITY):
    poses = Poses(matrix[None], np.array([translation], float))
    return Instance(Surface.from_arrays(mesh.vertices, mesh.faces, True), poses, group_faces(mesh))


def build_plate(columns, rows, depth):
    """A plate that covers exactly the pixel ranges `columns` and `rows` of SENSOR."""
    corners = np.column_stack([SENSOR.compute_rays(np.array([columns, rows]).T - 0.5) * depth, [depth, depth + 0.01]])
    return build_instance(trimesh.creation.box(bounds=corners), (0, 0, 0))


def compute_expected_intensities(normals, albedo):
    return 255 * albedo * (0.2 + 0.8 * np.maximum(normals @ LIGHT_DIRECTION, 0))


@pytest.fixture(scope="module")
def house_mesh():
    return build_builtin_mesh("house").apply_translation([-40, -34, -32])


@pytest.fixture(scope="module")
def pile(house_mesh):
    """15 houses and 5 distractors, in 4 frames."""
    rng, house = np.random.default_rng(0), build_instance(house_mesh, (0, 0, 0))
    solids = [make_surface(sample_solid(rng).scale([40] * 3)) for _ in range(5)]
    return [
        replace(
            instance,
            poses=Poses(
                Rotation.random(4, rng=rng).as_matrix(), rng.uniform([-130, -100, 550], [130, 100, 700], (4, 3))
            ),
        )
        for instance in [house] * 15 + [Instance(solid, house.poses) for solid in solids]
    ]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_nearer_instance_occludes_in_either_order(order):
    plates = build_plate((10, 50), (20, 60), 300), build_plate((30, 90), (40, 80), 400)
    rendering = render_frames([plates[index] for index in order], SENSOR)
    expected_indices, expected_depths = np.full(SENSOR.shape, NO_INSTANCE), np.zeros(SENSOR.shape)
    expected_indices[40:80, 30:90], expected_depths[40:80, 30:90] = order.index(1), 4000
    expected_indices[20:60, 10:50], expected_depths[20:60, 10:50] = order.index(0), 3000
    np.testing.assert_array_equal(rendering.instance_indices[0], expected_indices)
    np.testing.assert_array_equal(rendering.depths[0], expected_depths)


@pytest.mark.parametrize("sensor", [SENSOR, LENS_SENSOR], ids=["pinhole", "lens"])
def test_pile_shows_the_nearest_of_its_separately_rendered_instances(pile, sensor):
    rendering, singles = render_frames(pile, sensor), [render_frames([instance], sensor) for instance in pile]
    depths = np.array([np.where(single.depths, single.depths, np.inf) for single in singles])
    nearest, second_nearest = np.sort(depths, axis=0)[:2]
    is_unique, is_covered = nearest < second_nearest, np.isfinite(nearest)
    assert np.isfinite(second_nearest).mean() > 0.2
    np.testing.assert_array_equal(rendering.depths, np.where(is_covered, nearest, 0))
    np.testing.assert_array_equal(rendering.instance_indices != NO_INSTANCE, is_covered)
    np.testing.assert_array_equal(rendering.instance_indices[is_unique], depths.argmin(axis=0)[is_unique])
    for index, single in enumerate(singles):
        mask = rendering.instance_indices == index
        np.testing.assert_array_equal(rendering.face_indices[mask], single.face_indices[mask])


def test_frames_of_a_batch_are_independent(pile):
    parameters = noise.sample_noise_parameters(SENSOR, np.full(4, 600.0), np.random.default_rng(0))
    planes = np.array([PLANE, np.zeros(4), PLANE, np.zeros(4)])
    batch = render_frames(pile, SENSOR, planes, noise_parameters=parameters)
    for index in range(4):
        rows = slice(index, index + 1)
        instances = [replace(instance, poses=instance.poses[rows]) for instance in pile]
        single = render_frames(instances, SENSOR, planes[rows], noise_parameters=parameters[rows])
        np.testing.assert_array_equal(single.depths, batch.depths[rows])
        np.testing.assert_array_equal(single.instance_indices, batch.instance_indices[rows])


def test_labels_do_not_depend_on_artifacts_or_the_plane(pile):
    sensor = structs.replace(SENSOR, max_slope_deg=60.0)
    parameters = noise.sample_noise_parameters(sensor, np.full(4, 600.0), np.random.default_rng(0))
    noisy = render_frames(pile, sensor, np.tile(PLANE, (4, 1)), noise_parameters=parameters)
    clean = render_frames(pile, SENSOR, channels=Channel.LABELS)
    assert len(clean.depths) == 0 and np.mean(noisy.depths[clean.instance_indices != NO_INSTANCE] == 0) > 0.1
    np.testing.assert_array_equal(noisy.instance_indices, clean.instance_indices)
    np.testing.assert_array_equal(noisy.face_indices, clean.face_indices)


def test_plane_fills_the_pixels_that_show_no_instance():
    rendering = render_frames([build_plate((10, 50), (20, 60), 300)], SENSOR, PLANE[None])
    expected = -PLANE[3] / (SENSOR.pixel_rays @ PLANE[:2] + PLANE[2])
    expected[20:60, 10:50] = 300
    np.testing.assert_allclose(rendering.depths[0] * SENSOR.depth_unit_mm, expected, atol=0.051)


def test_flying_pixels_lie_between_two_instances():
    parameters = noise.make_zero_noise(SENSOR, 1)
    parameters[:, noise.FLYING] = 0.5
    plates = build_plate((10, 50), (20, 60), 300), build_plate((0, 120), (0, 100), 400)
    rendering = render_frames(plates, SENSOR, noise_parameters=parameters)
    mask, is_flying = rendering.instance_indices[0] == 0, (rendering.depths[0] > 3000) & (rendering.depths[0] < 4000)
    is_boundary = mask & ~binary_erosion(mask)
    assert is_flying[is_boundary].mean() == pytest.approx(0.5, abs=0.12) and not is_flying[~is_boundary].any()


def test_scaled_and_mirrored_pose_equals_the_transformed_mesh(house_mesh):
    sensor = structs.replace(SENSOR, max_slope_deg=60.0)
    matrix = Rotation.random(rng=1).as_matrix() @ np.diag([-1.5, 0.6, 1])
    transformed = house_mesh.copy().apply_transform(np.block([[matrix, np.zeros((3, 1))], [0, 0, 0, 1]]))
    actual = render_frames([build_instance(house_mesh, (5, -5, 400), matrix)], sensor).depths
    expected = render_frames([build_instance(transformed, (5, -5, 400))], sensor).depths
    assert np.count_nonzero(expected) > 400
    np.testing.assert_allclose(actual, expected, atol=1)


def test_visible_fraction_counts_occlusion_and_truncation():
    plates = [
        build_plate((10, 50), (20, 60), 300),
        build_plate((30, 90), (40, 80), 400),
        build_plate((110, 150), (0, 20), 400),
        build_plate((20, 30), (30, 40), 500),
        build_plate((900, 950), (0, 20), 400),
    ]
    fractions = measure_visible_fractions(plates, SENSOR, render_frames(plates, SENSOR).instance_indices)
    assert fractions[0] == pytest.approx([1, 1 - 400 / 2400, 0.25, 0, 0])


def test_visible_fraction_through_a_lens():
    plates = build_plate((0, 30), (5, 30), 300), build_plate((113, 133), (40, 60), 300)
    fractions = measure_visible_fractions(plates, LENS_SENSOR, render_frames(plates, LENS_SENSOR).instance_indices)
    # The barrel distortion moves the frame's edge from column 120 of the pinhole to 121.7.
    assert fractions[0, 0] == 1 and fractions[0, 1] == pytest.approx(8.7 / 20, abs=0.04)


@pytest.mark.parametrize("is_smooth", [False, True])
def test_each_flat_face_of_a_cad_part_has_its_lambertian_intensity(house_mesh, is_smooth):
    rotation = Rotation.from_euler("xz", [125, 20], degrees=True).as_matrix()
    instance = build_instance(house_mesh, (0, 0, 300), rotation)
    rendering = render_frames([instance], SENSOR, lightings=[replace(LIGHTING, is_smooth=is_smooth)])
    face_normals = house_mesh.face_normals[np.unique(instance.face_indices, return_index=True)[1]] @ rotation.T
    mask, faces = rendering.instance_indices == 0, rendering.face_indices
    assert len(np.unique(faces[mask])) >= 5
    expected = np.where(mask, compute_expected_intensities(face_normals[faces], 0.9), 25.5)
    np.testing.assert_allclose(rendering.intensities, expected, atol=0.01)


def test_smooth_shading_of_a_coarse_cylinder_follows_the_true_normals():
    rotation = Rotation.from_euler("x", 90, degrees=True).as_matrix()
    instance = build_instance(trimesh.creation.cylinder(400, 4000, 20), (0, 0, 5000), rotation)
    rays = SENSOR.pixel_rays[50, :, 0]
    is_inner = np.abs(rays) < 0.055
    ray_angles = np.arctan(rays[is_inner])
    angles = np.arcsin(5000 / 400 * np.sin(ray_angles)) - ray_angles
    expected = compute_expected_intensities(np.column_stack([np.sin(angles), 0 * angles, -np.cos(angles)]), 0.9)
    lightings = (replace(LIGHTING, is_smooth=is_smooth) for is_smooth in (True, False))
    smooth, flat = (render_frames([instance], SENSOR, lightings=[item]).intensities[0, 50] for item in lightings)
    assert np.abs(smooth[is_inner] - expected).max() < 6 < np.abs(flat[is_inner] - expected).max()


def test_supersampling_blends_an_edge_with_the_shaded_plane():
    lighting = replace(LIGHTING, is_smooth=False, supersampling=2)
    rendering = render_frames([build_plate((10.5, 50), (20, 60), 300)], SENSOR, PLANE[None], lightings=[lighting])
    plane, plate = compute_expected_intensities(np.array([PLANE[:3], [0, 0, -1]]), np.array([0.5, 0.9]))
    assert rendering.intensities[0, 40, 9:12] == pytest.approx([plane, (plane + plate) / 2, plate], abs=0.01)


@pytest.mark.parametrize("noise_level", ["none", "noise", "rough"])
def test_random_depth_and_grey_frames_of_a_pile_are_seeded_and_share_labels(pile, noise_level):
    instances = [replace(instance, poses=instance.poses[:1]) for instance in pile]

    def render_pair(seed):
        rng = np.random.default_rng(seed)
        depth = render_depth_frame(instances, SENSOR, 600, rng, noise_level, PLANE)
        return depth, render_grey_image(instances, SENSOR, rng, noise_level, PLANE)

    (depth, grey), (same_depth, same_grey), (other_depth, other_grey) = map(render_pair, (0, 0, 1))
    assert (depth.image.dtype, grey.image.dtype) == (np.uint16, np.uint8)
    assert np.array_equal(depth.instance_indices, grey.instance_indices)
    assert np.array_equal(depth.image, same_depth.image) and np.array_equal(grey.image, same_grey.image)
    assert np.array_equal(depth.image, other_depth.image) == (noise_level == "none")
    assert not np.array_equal(grey.image, other_grey.image)


def test_unpickled_views_render_their_instance(pile):
    house = pile[0]
    views = pickle.loads(pickle.dumps(Views(house.surface, SENSOR, house.poses, noise.make_zero_noise(SENSOR, 4))))
    np.testing.assert_array_equal(views.render(), render_frames([house], SENSOR).depths)


def test_inputs_with_mismatched_lengths_are_rejected(pile):
    house = pile[0]
    for instances, options, message in (
        ([], {}, "one or more instances"),
        ([house, replace(house, poses=house.poses[:1])], {}, r"counts are \[1, 4\]"),
        ([house], {"planes": PLANE[None]}, r"planes has shape \(1, 4\), expected \(4, 4\)"),
        ([house], {"noise_parameters": np.zeros((4, 3))}, "noise_parameters has shape"),
        ([house], {"lightings": [LIGHTING]}, "lightings has shape"),
        ([replace(house, face_indices=np.zeros(3, int))], {}, "face_indices has shape"),
    ):
        with pytest.raises(ValueError, match=message):
            render_frames(instances, SENSOR, **options)
