"""The C functions of the classifier and the pose search, against exact or double-precision results."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from runtime.c_functions import CFunctions, make_floats
from runtime.configurations import PINHOLE, build_context, build_placeholder_model, configure_locator
from vacl_codegen.backend.amalgamation import amalgamate
from vacl_codegen.geometry.cube_map import SIDE, compute_bin_directions, find_direction_bins

ONE = 1 << 24
INT32_MAX = 2**31 - 1
# The model is a box about the center node of its SDF. Lengths are in voxels.
GRID_SIDE, HALF_SIDES = 28, np.array([9.0, 7.0, 5.0])
VIEW_RAY = -np.ones(3) / math.sqrt(3)  # in the model

DRIVER = """/* Passes the model and the search state to the functions that need them. */
#include "core/boosted_trees.c"
#include "core/division.c"
#include "core/fixed_point.c"
#include "core/sqrt64.c"
#include "core/vectors.c"
#include "kernels/moments.c"
#include "pose/cube_map.c"
#include "pose/icp.c"
#include "pose/symmetry.c"
#include "scene/segmentation.c"

static vacl_search_state state;

static int32_t find_bin(const float *direction, int32_t side)
{
    return find_direction_bin(models, direction, side);
}

static float interpolate_box(const float *position)
{
    return interpolate_sdf(models, position);
}

static int is_behind_box(const float *position, const float *ray)
{
    return is_self_occluded(models, position, ray, 0);
}

static void load_cloud(const float *points, int32_t count, const float *ray)
{
    for (state.cloud.count = 0; state.cloud.count < count; state.cloud.count++) {
        set_point(&state.cloud.points[state.cloud.count], points + 3 * state.cloud.count, 128.0f);
    }
    copy_words(state.cloud.ray, ray, sizeof state.cloud.ray);
}

static void sample_box(const vacl_transform *transform, int32_t index, vacl_sdf_sample *out)
{
    vacl_sdf_transform quantized;
    quantize_transform(models, transform, &state.cloud, &quantized);
    sample_sdf(models, &quantized, &state.cloud.points[index], out);
}

static vacl_icp_result register_box(vacl_transform *transform, float inlier_threshold)
{
    const vacl_context context = {.state = &state, .model = models};
    return run_icp_iteration(&context, transform, VACL_MAX_POINTS, inlier_threshold);
}

static void find_equivalent(const float *rotations, int32_t count, int32_t free_axes, const vacl_transform *transform,
                            const float *target, vacl_transform *out)
{
    const vacl_symmetry_group group = {.rotations = rotations, .count = count, .free_axes = free_axes};
    find_nearest_equivalent(&group, transform, target, out);
}
"""
FUNCTIONS = """
    mul_q24 mul_add_q24 dot_q24 add_q24 sub_q24 compute_reciprocal compute_sqrt compute_sqrt64 divide_saturated
    scale_to_unit_length find_principal_axis find_lowest_bit find_plane is_accepted inverse_sqrt convert_quaternion
    premultiply_matrix rotate_vector rotate_vector_inverse orthonormalize_rotation solve_system compute_inverse_form
    find_bin interpolate_box is_behind_box load_cloud sample_box register_box find_equivalent
"""
TYPEDEFS = (
    "typedef int vacl_status; typedef struct { float mean_residual, outlier_score, step_squared; } vacl_icp_result;"
)


def compute_box_distances(positions):
    excess = np.abs(positions) - HALF_SIDES
    return np.linalg.norm(np.maximum(excess, 0), axis=-1) + np.minimum(excess.max(axis=-1), 0)


NODES = np.moveaxis(np.indices((GRID_SIDE,) * 3), 0, -1) - GRID_SIDE // 2
DISTANCES_Q4 = np.clip(np.rint(16 * compute_box_distances(NODES)), -128, 127).astype(np.int8)
CONTEXT = build_context(PINHOLE, has_table=True)


@pytest.fixture(scope="module")
def c():
    model = build_placeholder_model() | {
        **dict.fromkeys(("grid_x", "grid_y", "grid_z"), np.array(GRID_SIDE)),
        "distances": DISTANCES_Q4,
        "grid_origin": make_floats([GRID_SIDE // 2] * 3),
        "grid_pivot": make_floats([0] * 3),
        "radius_squared": np.array(HALF_SIDES @ HALF_SIDES / 2, np.float32),
        "search_free_axes": np.array(0),
        "cube_edges": make_floats(np.tan(np.linspace(-np.pi / 4, np.pi / 4, SIDE + 1)[1:-1])),
    }
    configuration = configure_locator(CONTEXT, model)
    source = amalgamate(replace(configuration.unit, source=DRIVER))
    return CFunctions(source, configuration.public_headers, FUNCTIONS.split(), TYPEDEFS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def wrap_int32(value):
    return (value + 2**31) % 2**32 - 2**31


def sample_logarithmically(rng, low, high, count=500):
    return [int(value) for value in np.exp(rng.uniform(math.log(low), math.log(high), count))]


def test_fixed_point_arithmetic_is_exact_and_wraps(c, rng):
    extremes = [[INT32_MAX] * 6, [-(2**31)] * 6, [ONE, -1, 0, 1, -ONE, 1]]
    for values in [*extremes, *rng.integers(-(2**31), 2**31, (300, 6)).tolist()]:
        a, b, x, y, p, q = values
        assert c.mul_q24(a, b) == wrap_int32(a * b // ONE)
        assert c.mul_add_q24(a, b, x, y) == wrap_int32((a * b + x * y) // ONE)
        assert c.dot_q24(np.int32([a, x, p]), np.int32([b, y, q])) == wrap_int32((a * b + x * y + p * q) // ONE)
        assert (c.add_q24(a, b), c.sub_q24(a, b)) == (wrap_int32(a + b), wrap_int32(a - b))


def test_the_fixed_point_square_root_has_14_bits(c, rng):
    for value in [1, ONE, INT32_MAX, *sample_logarithmically(rng, 1, 2**31)]:
        assert c.compute_sqrt(value) == pytest.approx(math.sqrt(value * ONE), rel=2**-14, abs=1)
    assert [c.compute_sqrt(value) for value in (0, -1, -(2**31))] == [0, 0, 0]


def test_the_fixed_point_reciprocal_saturates_at_64(c, rng):
    for value in sample_logarithmically(rng, ONE // 64, 64 * ONE):
        assert c.compute_reciprocal(value) == pytest.approx(ONE**2 / value, rel=2**-8)
    assert {c.compute_reciprocal(value) for value in (ONE // 64, 1, 0, -ONE)} == {64 * ONE}


def test_the_64_bit_square_root_rounds_down(c, rng):
    for root in [1, INT32_MAX, *sample_logarithmically(rng, 1, 2**31)]:
        assert [c.compute_sqrt64(root**2 + offset) for offset in (-1, 0, 2 * root)] == [root - 1, root, root]


def test_division_truncates_toward_zero_and_saturates(c, rng):
    for dividend, divisor in zip(*(sample_logarithmically(rng, 1, 2**62) for _ in range(2)), strict=True):
        expected = min(dividend // divisor, INT32_MAX)
        assert (c.divide_saturated(dividend, divisor), c.divide_saturated(-dividend, divisor)) == (expected, -expected)
    assert [c.divide_saturated(7, divisor) for divisor in (0, -1)] == [0, 0]


def test_an_integer_vector_of_any_magnitude_is_scaled_to_unit_length(c, rng):
    for magnitude in sample_logarithmically(rng, 2, 2**31, 200):
        vector = np.int32([magnitude, *rng.integers(-magnitude, magnitude, 2)])
        expected = 4096 * (vector / np.linalg.norm(vector))
        c.scale_to_unit_length(vector)
        assert vector == pytest.approx(expected, abs=2)
    c.scale_to_unit_length(zero := np.zeros(3, np.int32))
    assert not zero.any()


def test_the_principal_axis_is_the_major_eigenvector(c, rng):
    cosine, sine = np.zeros((2, 1), np.int32)
    for factor in rng.normal(0, 0.1, (100, 2, 2)):
        covariance = np.rint(ONE * factor @ factor.T).astype(int)
        c.find_principal_axis(covariance[0, 0], covariance[0, 1], covariance[1, 1], cosine, sine)
        assert np.abs(np.r_[cosine, sine] / ONE @ np.linalg.eigh(covariance)[1]) == pytest.approx([0, 1], abs=1e-3)


def test_the_lowest_bit_of_every_neighborhood_mask(c):
    assert [c.find_lowest_bit(mask) for mask in range(1, 512)] == [(m & -m).bit_length() - 1 for m in range(1, 512)]


def test_the_plane_fit_ignores_outliers(c):
    v, u = np.indices(PINHOLE.shape)
    inverse_depths = (1 + 0.001 * (u - 64) - 0.002 * (v - 64)) / 480
    frame, plane = np.rint(1 / inverse_depths).astype(np.uint16), np.zeros(3, np.int32)
    frame[30:90, 30:90] -= 60
    assert c.find_plane(frame, plane) == 0
    fitted_depths = 256 * CONTEXT.constants.on_table.inverse_depth_scale / (plane[0] + plane[1] * u + plane[2] * v)
    assert fitted_depths == pytest.approx(1 / inverse_depths, abs=0.5)
    assert c.find_plane(np.zeros_like(frame), plane) != 0


def test_boosted_trees_accept_at_the_first_sufficient_sum(c, rng):
    dtype = [("features", "u1", 15), ("scores", "i1", 16), ("thresholds", "i2", 15), ("accept_score", "i2")]
    trees, outcomes = np.zeros(4, np.dtype(dtype, align=True)), set()
    trees["features"], trees["accept_score"] = rng.integers(0, 8, (4, 15)), 10
    trees["scores"], trees["thresholds"] = rng.integers(-9, 10, (4, 16)), rng.integers(-3, 4, (4, 15))
    for work in rng.integers(-4, 5, (200, 10)).astype(np.int32):
        nodes, indices, total = np.zeros(4, int), np.arange(4), np.zeros(1, np.int32)
        for _ in range(4):
            nodes = 2 * nodes + 1 + (work[2 + trees["features"][indices, nodes]] >= trees["thresholds"][indices, nodes])
        sums = np.cumsum(trees["scores"][indices, nodes - 15])
        outcomes.add(is_accepted := c.is_accepted(trees, 4, work, 2 * work.itemsize, total))
        assert is_accepted == (sums.max() >= 10) and (is_accepted or total[0] == sums[-1])
    assert outcomes == {0, 1}


def test_the_inverse_square_root_has_single_precision(c):
    for value in np.logspace(-30, 30, 200, dtype=np.float32):
        assert c.inverse_sqrt(value) == pytest.approx(float(value) ** -0.5, rel=3e-7, abs=0)


def test_rotations_match_scipy(c, rng):
    for quaternion, other, vector in zip(*(rng.normal(size=(50, size)) for size in (4, 4, 3)), strict=True):
        rotation, matrix, rotated = Rotation.from_quat(quaternion), np.zeros(9, np.float32), np.zeros(3, np.float32)
        c.convert_quaternion(*quaternion, matrix)
        assert matrix == pytest.approx(rotation.as_matrix().ravel(), abs=1e-6)
        c.rotate_vector(matrix, make_floats(vector), rotated)
        assert rotated == pytest.approx(rotation.apply(vector), abs=1e-5)
        c.rotate_vector_inverse(matrix, make_floats(vector), rotated)
        assert rotated == pytest.approx(rotation.apply(vector, inverse=True), abs=1e-5)
        c.premultiply_matrix(make_floats(Rotation.from_quat(other).as_matrix()), matrix)
        assert matrix == pytest.approx((Rotation.from_quat(other) * rotation).as_matrix().ravel(), abs=1e-6)


def test_orthonormalization_repairs_rounding_and_rejects_other_matrices(c, rng):
    rotation = Rotation.random(rng=rng).as_matrix()
    assert c.orthonormalize_rotation(matrix := make_floats(rotation + rng.normal(0, 0.003, (3, 3))))
    assert matrix.reshape(3, 3) @ matrix.reshape(3, 3).T == pytest.approx(np.eye(3), abs=1e-6)
    assert matrix == pytest.approx(rotation.ravel(), abs=0.02)
    for invalid in (-rotation, 1.2 * rotation, rotation * np.nan):
        assert not c.orthonormalize_rotation(make_floats(invalid))


def test_the_normal_equations_are_solved_from_their_upper_triangle(c, rng):
    jacobian, residuals, vector = rng.normal(size=(40, 6)), rng.normal(size=40), rng.normal(size=6)
    information, right_side = jacobian.T @ jacobian, jacobian.T @ residuals
    system = make_floats(np.c_[np.triu(information), right_side]).reshape(6, 7)
    solution, (remaining_squares,), *_ = np.linalg.lstsq(jacobian, residuals)
    assert c.solve_system(system) == pytest.approx(residuals @ residuals - remaining_squares, rel=1e-4)
    assert system[:, 6] == pytest.approx(solution, abs=1e-5)
    expected_form = vector @ np.linalg.solve(information, vector)
    assert c.compute_inverse_form(system, make_floats(vector)) == pytest.approx(expected_form, rel=1e-4)


@pytest.mark.parametrize("side", [4, 6, 9, 18, 36])
def test_direction_bins_match_the_compilers_cube_map(c, rng, side):
    directions = np.r_[compute_bin_directions(side)[::7], rng.normal(size=(300, 3))]
    bins = [c.find_bin(make_floats(direction), side) for direction in directions]
    assert bins == find_direction_bins(directions, side).tolist()


def test_sdf_interpolation_is_trilinear_and_grows_outside_the_grid(c, rng):
    positions = np.rint(64 * rng.uniform(-12, 12, (300, 3))) / 64
    expected = map_coordinates(DISTANCES_Q4 / 16, (positions + GRID_SIDE // 2).T, order=1)
    assert [c.interpolate_box(make_floats(position)) for position in positions] == pytest.approx(expected, abs=1e-5)
    assert c.interpolate_box(make_floats([-40, 0, 0])) == pytest.approx(40 - HALF_SIDES[0], abs=0.1)


def test_only_the_far_side_of_the_box_is_self_occluded(c):
    ray = make_floats([0, 0, -1])
    assert [c.is_behind_box(make_floats([1, 2, z]), ray) for z in (HALF_SIDES[2], -HALF_SIDES[2])] == [0, 1]


def sample_visible_faces(rng, count):
    """Points on the three faces that VIEW_RAY sees, away from the edges, and their normals."""
    normals = np.eye(3)[np.arange(count) % 3]
    return np.where(normals > 0, HALF_SIDES, rng.uniform(2.5 - HALF_SIDES, HALF_SIDES - 2.5, (count, 3))), normals


def load_cloud(c, rng, points):
    """Loads the model's `points` in a random camera frame. Returns the rotation and translation back to the model."""
    rotation, translation = Rotation.random(rng=rng), rng.uniform(-3, 3, 3)
    c.load_cloud(
        make_floats(rotation.apply(points - translation, inverse=True)),
        len(points),
        make_floats(rotation.apply(VIEW_RAY, inverse=True)),
    )
    return rotation, translation


def test_sdf_samples_give_the_distance_and_normal_of_the_nearest_face(c, rng):
    (points, normals), heights = sample_visible_faces(rng, 60), rng.uniform(-0.5, 2, 60)
    rotation, translation = load_cloud(c, rng, points + heights[:, None] * normals)
    samples = np.zeros((60, 7), np.int32)  # node, Q5 normal, Q12 distance
    for index, sample in enumerate(samples):
        c.sample_box(make_floats(rotation.as_matrix(), translation), index, sample)
    assert samples[:, 3:6] / 32 == pytest.approx(normals)
    assert samples[:, 6] / 4096 == pytest.approx(heights, abs=0.03)


@pytest.mark.parametrize("outlier_count", [0, 20])
def test_icp_converges_to_the_true_pose(c, rng, outlier_count):
    points, normals = sample_visible_faces(rng, 201)
    points[:outlier_count] += 4 * normals[:outlier_count]
    rotation, translation = load_cloud(c, rng, points)
    perturbation = Rotation.from_rotvec([4, -3, 5], degrees=True)
    transform = make_floats((perturbation * rotation).as_matrix(), translation + np.array([0.6, -0.4, 0.5]))
    results = [c.register_box(transform, 1.0) for _ in range(10)]
    rotation_error = Rotation.from_matrix(transform[:9].reshape(3, 3)) * rotation.inv()
    assert np.degrees(rotation_error.magnitude()) < 0.3
    assert transform[9:] == pytest.approx(translation, abs=0.04)
    assert results[0].step_squared > 0.1 > 1e-4 > results[-1].step_squared
    assert results[-1].mean_residual == pytest.approx(outlier_count / len(points), abs=0.005)


@pytest.mark.parametrize(
    ("rotations", "free_axes", "equivalents"),
    [
        (Rotation.create_group("D4"), 0, Rotation.create_group("D4")),
        (Rotation.identity(1), 1, Rotation.create_group("C3600")),
    ],
)
def test_the_nearest_equivalent_pose_matches_an_exhaustive_search(c, rng, rotations, free_axes, equivalents):
    for pose, target in zip(Rotation.random(10, rng=rng), Rotation.random(10, rng=rng), strict=True):
        translation, nearest = rng.normal(size=3), np.zeros(12, np.float32)
        transform, group = make_floats(pose.as_matrix(), translation), make_floats(rotations.as_matrix())
        c.find_equivalent(group, len(rotations), free_axes, transform, make_floats(target.as_matrix()), nearest)
        best = equivalents[int(np.argmin((equivalents * pose * target.inv()).magnitude()))]
        assert nearest == pytest.approx(make_floats((best * pose).as_matrix(), best.apply(translation)), abs=0.005)
