"""The tests by which the firmware chooses among the poses of an approximately symmetric part.

A test asks whether the depth at a probe's pixel matches the probe. How often it does, under the true pose and under the
others, is counted on rendered frames for each bin of view directions. The weights are the log-likelihood ratios.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry import cube_map
from vacl_codegen.geometry.part import Part
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.passes.pose.probes import list_detail_probes
from vacl_codegen.passes.pose.resolution import Resolution
from vacl_codegen.passes.pose.sdf_model import SdfModel
from vacl_codegen.render.sampling import RandomStream, sample_views
from vacl_codegen.render.views import Views
from vacl_codegen.workers import map_concurrently

BIN_SIDE = 4
TESTS_PER_BIN, TESTS_PER_BIN_FOR_SPIN = 12, 28  # finding an angle takes more than telling a few poses apart
BIN_COUNT = 6 * BIN_SIDE**2
VIEW_RANGE, RENDERED_PIXELS = (1500, 5000), 3e8
SPIN_WEIGHT = 0.6  # so many tests share pixels, and are not independent
WRONG_POSES_PER_VIEW = 3
FINE_STEP = 0.7  # of the angle between adjacent poses about an axis of revolution
MATCH_STDDEVS, MATCH_PIXELS = 2.2, 0.3
POSE_ERROR_STEPS = 0.2  # the standard deviation of a refined pose along each axis, in patch steps
# Rates are kept this far from 0 and 1, as a real sensor differs from the renderer. A test must change one by this much.
MIN_RATE, MIN_RATE_DIFFERENCE, PRIOR_VIEWS = 0.08, 0.25, 4


def _count_matches(
    views: Views, part: Part, model: SdfModel, probes: Floats, rotations: Floats, errors: Floats, tolerance_mm: float
) -> Floats:
    """(2, bins, probes + 1): the matches under true poses and under incorrect ones, and last the number of poses.
    `rotations` (views, k, 3, 3) take each true pose to k poses, of which the first is true; `errors` are in mm."""
    sensor, depths, centers = views.sensor, views.render_depths(), views.poses.compute_centers(part)
    to_camera = (views.poses.rotations @ model.axes.T)[:, None] @ rotations
    points = probes * model.voxel_mm @ to_camera.swapaxes(2, 3) + (centers + errors)[:, None, None]
    pixels = np.clip(np.rint(sensor.project_points(points)), 0, (sensor.width - 1, sensor.height - 1))
    u, v = np.moveaxis(pixels.astype(int), -1, 0)
    measured = depths[np.arange(len(views))[:, None, None], v, u] * sensor.depth_unit_mm
    matches = np.pad(np.abs(measured - points[..., 2]) <= tolerance_mm, ((0, 0), (0, 0), (0, 1)), constant_values=True)
    bins = cube_map.find_direction_bins(np.einsum("nkij,ni->nkj", to_camera, centers).reshape(-1, 3), BIN_SIDE)
    counts = np.zeros((2, BIN_COUNT, len(probes) + 1))
    np.add.at(counts, (np.minimum(np.arange(rotations.shape[1]), 1), bins.reshape(len(views), -1)), matches)
    return counts


def _compute_test_weights(counts: Floats, test_count: int, scale: float) -> Ints:
    """(bins, test_count, 3) int8: a probe's index, and its Q4 weights if matched and if not; 0 after the last."""
    matches, totals = counts[..., :-1], counts[..., -1:]
    pooled = matches.sum(axis=0) / np.maximum(totals.sum(axis=0), 1)
    true, wrong = np.clip((matches + PRIOR_VIEWS * pooled) / (totals + PRIOR_VIEWS), MIN_RATE, 1 - MIN_RATE)
    weights = np.stack([np.log(true / wrong), np.log((1 - true) / (1 - wrong))], axis=2)
    weights[np.abs(true - wrong) < MIN_RATE_DIFFERENCE] = 0
    order = np.argsort((wrong - true) * (weights[..., 0] - weights[..., 1]), axis=1, kind="stable")[:, :test_count]
    tests = np.dstack([order, np.rint(16 * scale * np.take_along_axis(weights, order[..., None], axis=1))])
    return np.pad(tests, ((0, 0), (0, test_count - tests.shape[1]), (0, 0))).astype(np.int8)


def train_detail_tests(
    part: Part,
    model: SdfModel,
    resolution: Resolution,
    sensor: Sensor,
    scene: Scene,
    rotations: Floats,
    spin_count: int,
) -> ModelParameters:
    """`rotations` are those of the poses to choose among, the identity first."""
    tolerance_mm = (MATCH_STDDEVS * resolution.noise + MATCH_PIXELS * resolution.pixel) * model.voxel_mm
    test_count, scale = (TESTS_PER_BIN, 1.0) if spin_count == 1 else (TESTS_PER_BIN_FOR_SPIN, SPIN_WEIGHT)
    quaternions = Rotation.from_matrix(rotations).as_quat(canonical=True)
    parameters = {
        "detail_rotation_count": np.array(len(rotations), np.int32),
        "detail_spin_count": np.array(spin_count, np.int32),
        "detail_test_count": np.array(test_count, np.int32),
        "detail_tolerance": np.array(tolerance_mm / sensor.depth_unit_mm, np.float32),
        "detail_fine_step": np.array(FINE_STEP * quaternions[min(spin_count - 1, 1), 2], np.float32),
        "detail_rotations": quaternions.astype(np.float32),
    }
    if len(rotations) == 1:
        return parameters | {"detail_probes": np.zeros((1, 3), np.int8), "detail_tests": np.zeros((1, 1, 3), np.int8)}
    packed = model.pack_positions(list_detail_probes(model, resolution, rotations[1:]).positions)
    packed = np.pad(packed, ((0, len(packed) == 0), (0, 0)))
    probes, rng = packed * model.half_sides / 127 + model.box_center, np.random.default_rng(0)
    count = int(np.clip(RENDERED_PIXELS / (sensor.width * sensor.height), *VIEW_RANGE))
    views = replace(sample_views(part, sensor, scene, count, 0, RandomStream.BUILD), is_plane_dense=False)
    # The firmware holds any equivalent of a pose.
    equivalents = rng.choice(model.list_rotations(part.symmetry, 24), (count, 1))
    chosen = np.pad(rng.integers(1, len(rotations), (count, WRONG_POSES_PER_VIEW)), ((0, 0), (1, 0)))
    poses = rotations[chosen].swapaxes(2, 3) @ equivalents
    errors = rng.normal(0, POSE_ERROR_STEPS * resolution.step * model.voxel_mm, (count, 3))

    def count_chunk(rows: Ints) -> Floats:
        return _count_matches(views[rows], part, model, probes, poses[rows], errors[rows], tolerance_mm)

    counts = np.sum(map_concurrently(count_chunk, np.array_split(np.arange(count), len(views.split_chunks()))), axis=0)
    return parameters | {"detail_probes": packed, "detail_tests": _compute_test_weights(counts, test_count, scale)}
