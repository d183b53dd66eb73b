import numpy as np
import pytest
import trimesh
from msgspec.structs import replace
from scipy.ndimage import distance_transform_edt

from shapes import apply_random_transform, convert_to_mesh, make_block
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.mesh.prepare import prepare_part
from vacl_codegen.render import noise
from vacl_codegen.render.augmentation import augment_views
from vacl_codegen.render.noise import make_zero_noise
from vacl_codegen.render.sampling import RandomStream, remove_noise, sample_views
from vacl_codegen.render.views import Views

SENSOR = Sensor(96, 64, 110.0, 120.0, 45.2, 33.1, depth_unit_mm=0.05, noise_mm=0.5, max_slope_deg=60.0)


@pytest.fixture(scope="module")
def part():
    return prepare_part(apply_random_transform(convert_to_mesh(make_block(60, 40, 20))))


@pytest.mark.parametrize("closed", [True, False])
def test_sphere_depths_match_its_equation_up_to_the_slope_limit(closed):
    sphere, center = trimesh.creation.icosphere(5, 40), np.array([25.0, -10, 300])
    poses = Poses(np.eye(3)[None], center[None])
    frame = Views(
        Surface.from_arrays(sphere.vertices, sphere.faces, closed), SENSOR, poses, make_zero_noise(SENSOR, 1)
    ).render()[0]
    v, u = np.indices(SENSOR.shape)
    rays = np.dstack([(u - SENSOR.cx) / SENSOR.fx, (v - SENSOR.cy) / SENSOR.fy, np.ones(SENSOR.shape)])
    lengths = np.linalg.norm(rays, axis=2)
    ray_distances = np.linalg.norm(np.cross(rays, center), axis=2) / lengths
    depth = (rays @ center / lengths - np.sqrt(np.maximum(40**2 - ray_distances**2, 0))) / lengths
    slope = np.degrees(np.arcsin(np.minimum(ray_distances / 40, 1)))
    assert np.sum(slope < 58) > 400
    assert np.abs(frame * SENSOR.depth_unit_mm - depth)[slope < 58].max() < 0.06
    assert not frame[slope > 62].any()


def test_noise_stddev_matches_the_sensor(part):
    views = sample_views(part, SENSOR, Scene(250, 300), 200, 0, RandomStream.BUILD)
    noisy, clean = views.render().astype(float), remove_noise(views).render()
    errors = (noisy - clean)[(noisy > 0) & (clean > 0)] * SENSOR.depth_unit_mm
    assert errors[np.abs(errors) < 2.5].std() == pytest.approx(0.5, rel=0.1)  # the rest are flying pixels
    assert abs(errors.mean()) < 0.05


def test_views_cover_the_scene_range_and_stay_in_the_frame(part):
    views = sample_views(part, SENSOR, Scene(250, 300, (0.6, 0.0, 0.8), 40), 2000, 0, RandomStream.BUILD)
    angles = np.degrees(np.arccos(views.poses.compute_view_directions(part) @ [0.6, 0, 0.8]))
    depths = (views.poses.rotations @ part.center + views.poses.translations)[:, 2]
    frames = views.render()
    assert 39.5 < angles.max() <= 40.001
    assert (depths.min(), depths.max()) == pytest.approx((250, 300), abs=0.5)
    assert np.linalg.det(views.poses.rotations) == pytest.approx(1)
    assert not frames[:, [0, -1]].any() and not frames[:, :, [0, -1]].any()
    assert frames[:, :, 3].any() and frames[:, :, -4].any()


def test_frames_depend_on_seed_and_stream_but_not_on_chunking(part):
    def sample_stream(seed, stream):
        return sample_views(part, replace(SENSOR, max_slope_deg=80.0), Scene(250, 300), 20, seed, stream)

    unchunked = sample_stream(0, RandomStream.BUILD).render()
    assert np.array_equal(
        unchunked, np.concatenate([chunk.render() for chunk in sample_stream(0, RandomStream.BUILD).split_chunks(1)])
    )
    for other in (
        sample_stream(1, RandomStream.BUILD),
        *(sample_stream(0, stream) for stream in list(RandomStream)[1:]),
    ):
        assert (unchunked != other.render()).any(axis=(1, 2)).all()


def render_with_noise(views, **columns):
    views = remove_noise(views)
    for name, value in columns.items():
        views.noise_parameters[:, getattr(noise, name)] = value
    return views.render().astype(float)


def test_rim_dropout_patches_and_bias_match_their_parameters(part):
    views = sample_views(part, SENSOR, Scene(250, 300), 100, 0, RandomStream.BUILD)
    clean, field_offsets = render_with_noise(views), np.arange(100) * 5
    edge_distances = np.array([distance_transform_edt(frame) for frame in clean])
    rim_frames = render_with_noise(views, RIM_PIXELS=2.5, PATCH_SCALE=4, FIELD_ROW=field_offsets)
    assert not rim_frames[edge_distances == 1].any() and 0.03 < np.mean(rim_frames[edge_distances == 2] > 0) < 0.6
    assert np.mean((rim_frames == clean)[edge_distances > 4]) > 0.99
    patch_frames = render_with_noise(
        views, PATCH_FRACTION=0.2, PATCH_SCALE=4, FIELD_ROW=field_offsets, FIELD_COLUMN=3 * field_offsets
    )
    is_dropped = (clean > 0) & (patch_frames == 0)
    assert is_dropped.sum() / np.count_nonzero(clean) == pytest.approx(0.2, abs=0.05)
    assert (is_dropped[:, 1:] & is_dropped[:, :-1]).sum() > 0.6 * is_dropped.sum()  # dropouts are spatially correlated
    assert (render_with_noise(views, BIAS_MM=2) - clean)[clean > 0] * SENSOR.depth_unit_mm == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize(("zoom", "expected_fraction"), [(1, 0), (5, 0.5)])
def test_rim_dropout_applies_only_to_block_matching_sensors(part, zoom, expected_fraction):
    sensor = Sensor(96 * zoom, 64 * zoom, 110.0 * zoom, 110.0 * zoom, 48.0 * zoom, 32.0 * zoom)
    augmented = augment_views(sample_views(part, sensor, Scene(250, 300), 2000, 0, RandomStream.BUILD), part, 0)
    assert np.mean(augmented.noise_parameters[:, noise.RIM_PIXELS] > 0) == pytest.approx(expected_fraction, abs=0.04)
    assert (
        augmented.noise_parameters[:, noise.PATCH_FRACTION].any() and augmented.noise_parameters[:, noise.BIAS_MM].all()
    )
