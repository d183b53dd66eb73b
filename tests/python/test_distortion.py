"""Lens distortion in the renderer and in the generated C."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from msgspec import structs
from scipy.spatial.transform import Rotation

import vacl
from sanitizers import run_under_sanitizers
from shapes import sample_held_out_views
from vacl.reference.lens import compute_lens_ray, evaluate_plane
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import PRESETS, Sensor
from vacl_codegen.evaluation.pose_error import compute_pose_errors, list_symmetry_transforms
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.kernels.constants import derive_kernel_constants
from vacl_codegen.ir.kernels.streaming import convert_constants_for_stream
from vacl_codegen.passes.pose.safety import stack_poses
from vacl_codegen.render.noise import make_zero_noise
from vacl_codegen.render.views import Views

OPTICS = 128, 112, 120.0, 124.0, 66.0, 53.5
LENSES = {
    "barrel": Sensor(*OPTICS, distortion=(-0.25, 0.04, 0.002, -0.003, 0.0)),
    "pincushion": Sensor(*OPTICS, distortion=(0.2, 0.05, 0.0, 0.0, 0.0)),
    "fisheye": Sensor(*OPTICS, distortion=(-0.02, 0.01, 0.0, 0.0), distortion_model="fisheye"),
    "vl53l9cx": PRESETS["vl53l9cx"],
}


@pytest.fixture(scope="module")
def barrel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("barrel")
    (directory / "s.toml").write_text(LENSES["barrel"].format_toml())
    options = {"scene": "table", "sensor": directory / "s.toml", "distance": "280:340", "samples": 5000}
    return vacl.compile("house", directory / "out", **options)


@pytest.mark.parametrize("name", LENSES)
def test_renderer_matches_ray_box_intersections(name):
    sensor, half_sides = structs.replace(LENSES[name], depth_unit_mm=0.02, max_slope_deg=90.0), np.array([130, 60, 8])
    box, rng = trimesh.creation.box(2 * half_sides), np.random.default_rng(0)
    poses = Poses(Rotation.random(30, rng=rng).as_matrix(), rng.uniform((-150, -150, 250), (150, 150, 350), (30, 3)))
    actual = (
        Views(
            Surface.from_arrays(box.vertices, box.faces, True), sensor, poses, make_zero_noise(sensor, 30)
        ).render_depths()
        * 0.02
    )
    directions = np.dstack([sensor.pixel_rays, np.ones(sensor.shape)]) @ poses.rotations[:, None]
    crossings = np.array([(side * half_sides - poses.camera_positions[:, None, None]) / directions for side in (-1, 1)])
    entries, exits = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
    assert np.mean(actual > 0) > 0.05
    assert np.sum(np.abs(actual - np.where(entries < exits, entries, 0)) > 0.05) <= 2


@pytest.mark.parametrize("layout", [{}, {"flip_x": True}, {"transpose": True, "flip_y": True}])
@pytest.mark.parametrize("name", LENSES)
def test_integer_lens_tables_match_exact_rays_in_every_layout(name, layout):
    sensor = structs.replace(LENSES[name], **layout)
    constants = convert_constants_for_stream(derive_kernel_constants(100, 50, sensor, Scene(300, 400), np.array([500])))
    v, u = map(sensor.orient_frames, np.indices(sensor.raw_shape))
    # From the stream's columns and rows to the oriented camera's x and y.
    axes = np.linalg.inv([[np.diff(each, axis=axis)[0, 0] for axis in (1, 0)] for each in (u, v)])
    pixels = zip(u[::5, ::5].ravel().tolist(), v[::5, ::5].ravel().tolist(), strict=True)
    rays = np.array([compute_lens_ray(constants, constants.lens, 256 * a, 256 * b) for a, b in pixels]) / 2**24
    assert np.abs(rays @ axes.T - sensor.pixel_rays[::5, ::5].reshape(-1, 2)).max() * sensor.fx < 0.25
    columns = evaluate_plane(constants, (0, 2**16, 0), u, v)[::5, ::5].ravel() / 2**16
    assert np.abs(columns - rays[:, 0] * 2**28 / constants.inverse_fx - constants.cx / 256).max() < 0.3


def test_part_near_image_corner_is_located_in_warped_pinhole_frames(barrel):
    part, views = barrel.program.models[0].part, sample_held_out_views(barrel, 1500)
    centers = views.poses.compute_centers(part)
    views = views[np.argsort(-np.hypot(*centers.T[:2]) / centers[:, 2])[:100]]
    pinhole = Sensor(700, 700, 450.0, 450.0, 349.5, 349.5)
    u, v = np.rint(barrel.sensor.pixel_rays * 450 + 349.5).astype(int).transpose(2, 0, 1)
    results = [barrel.locate(frame[v, u]) for frame in replace(views, sensor=pinhole).generate_frames()]
    rows = np.flatnonzero([any(not pose.ambiguous for pose in poses) for poses in results])
    errors = compute_pose_errors(
        part, list_symmetry_transforms(part), stack_poses([results[row][0] for row in rows]), views.poses[rows]
    )
    assert len(rows) >= 92 and errors.diameters.max() < 0.1
    assert np.median(errors.mm) < 0.5 and np.median(errors.degrees) < 0.9


def test_lens_c_matches_the_reference_and_passes_sanitizers(barrel, tmp_path):
    assert barrel.check(30).differences == ()
    assert len(run_under_sanitizers(barrel, tmp_path, 20)) >= 3


def test_pinhole_sensor_emits_no_lens_tables(house, barrel):
    assert "lens_gains[] =" in barrel.program.sources["src/house.c"]
    assert not any("lens_gains[] =" in source for source in house.program.sources.values())
