"""The C functions that find geons, against exact or double-precision results."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import label
from scipy.special import softmax

from runtime.c_functions import CFunctions
from runtime.configurations import get_configuration
from vacl_codegen.backend.amalgamation import amalgamate

DRIVER = """/* Passes a workspace to the functions that need one. */
#include "geons/arithmetic.c"
#include "geons/components.c"
#include "geons/network.c"
#include "geons/shape.c"

static vacl_work work;

static void measure_component_areas(const uint8_t *map, int32_t threshold, int32_t *areas)
{
    int16_t *parents = work.scratch.parents;
    int32_t u, v;
    for (u = 0; u < VACL_ROWS * VACL_COLUMNS; u++) {
        work.map[u] = map[u];
    }
    link_runs(&work, threshold);
    for (v = 0; v < VACL_ROWS; v++) {
        for (u = 0; u < VACL_COLUMNS; u++) {
            const int32_t start = u, end = find_run_end(map + v * VACL_COLUMNS, u, threshold);
            for (; u < end; u++) {
                areas[v * VACL_COLUMNS + u] = -parents[find_root(parents, get_run_index(start, v))];
            }
        }
    }
}

static void measure_contour(const vacl_point *points, vacl_shape *shape)
{
    compute_shape_frame(&points, 1, shape);
}
"""
FUNCTIONS = """
    approximate_length compute_integer_sqrt compute_log2 wrap_angle compute_angle normalize_vector make_single_bit
    quantize_feature apply_layer apply_softmax measure_component_areas measure_contour
"""
TYPEDEFS = "typedef uint64_t vacl_set; typedef struct { int16_t x, y; } vacl_point;"
VECTORS = [[0, 1], [-1, 0], [9, -9], *np.random.default_rng(0).integers(-20_000, 20_000, (300, 2)).tolist()]


@pytest.fixture(scope="module")
def c():
    configuration = get_configuration("geons_small")
    source = amalgamate(replace(configuration.unit, source=DRIVER))
    return CFunctions(source, configuration.public_headers, FUNCTIONS.split(), TYPEDEFS)


def test_the_approximate_length_is_within_about_4_percent(c):
    for x, y in VECTORS:
        assert c.approximate_length(x, y) == pytest.approx(math.hypot(x, y), rel=0.041, abs=1)


def test_the_integer_square_root_rounds_down(c):
    squares = [*range(300), *(root**2 + offset for root in range(17, 46_340, 97) for offset in (-1, 0)), 2**31 - 1]
    assert list(map(c.compute_integer_sqrt, squares)) == list(map(math.isqrt, squares))
    assert c.compute_integer_sqrt(-5) == 0


def test_the_logarithm_is_exact_at_powers_of_2_and_saturates(c):
    assert [c.compute_log2(2**power - 1) for power in range(25)] == [32 * power for power in range(25)]
    for value in range(0, 2**24, 40_009):
        assert 0 <= 32 * math.log2(value + 1) - c.compute_log2(value) < 4
    assert c.compute_log2(2**31 - 1) == 32 * 24


def test_angles_match_atan2(c):
    for x, y in VECTORS:
        assert c.compute_angle(x, y) == pytest.approx(math.atan2(y, x) * 512 / math.pi, abs=3)
    assert [c.wrap_angle(angle) for angle in (0, 511, 512, -512, -513, 3000)] == [0, 511, -512, -512, 511, -72]


def test_vectors_are_normalized_to_q8(c):
    for x, y in VECTORS[3:]:
        unit = c.normalize_vector(x, y)
        assert [unit.x, unit.y] == pytest.approx(256 * np.array([x, y]) / math.hypot(x, y), abs=1.5)
    assert ((zero := c.normalize_vector(0, 0)).x, zero.y) == (0, 0)


def test_region_sets_have_64_bits_and_features_saturate(c):
    assert [c.make_single_bit(index) for index in range(64)] == [2**index for index in range(64)]
    assert [c.quantize_feature(value) for value in (-70_000, -1023, 5, 1024)] == [-1023, -1023, 5, 1023]


@pytest.mark.parametrize("min_output", [0, -1023])
def test_a_layer_is_a_clamped_matrix_product(c, min_output):
    rng, outputs = np.random.default_rng(0), np.zeros(32, np.int16)
    inputs = rng.integers(-1023, 1024, 256) * rng.integers(2, size=256)
    weights, biases = rng.integers(-8191, 8192, (256, 32)), rng.integers(-99, 99, 32)
    packed = np.ascontiguousarray(weights.reshape(256, 8, 4).swapaxes(0, 1), np.int16)
    c.apply_layer(inputs.astype(np.int16), 256, packed, biases.astype(np.int32), 15, min_output, outputs, 32)
    assert outputs.tolist() == np.clip((inputs @ weights >> 15) + biases, min_output, 1023).tolist()
    assert (outputs.min(), outputs.max()) == (min_output, 1023)


def test_softmax_matches_scipy(c):
    for logits in np.random.default_rng(0).integers(-60, 60, (20, 11)):
        c.apply_softmax(values := logits.astype(np.int16), len(logits))
        assert values / 32767 == pytest.approx(softmax(logits / 16), abs=1e-3)


@pytest.mark.parametrize("threshold", [2, 6, 9])
def test_connected_components_match_scipy(c, threshold):
    config = get_configuration("geons_small").unit.config
    cells = np.random.default_rng(0).integers(0, 9, (config["VACL_ROWS"], config["VACL_COLUMNS"]), np.uint8)
    labels = label((cells > 0) & (cells < threshold))[0]
    c.measure_component_areas(cells, threshold, areas := np.zeros(cells.shape, np.int32))
    assert np.array_equal(areas, np.bincount(labels.ravel())[labels] * (labels > 0))


@pytest.mark.parametrize("angle", [0, 0.5, 2])
def test_the_frame_of_an_ellipse_has_its_center_and_axes(c, angle):
    phases, major_axis = np.arange(64) * np.pi / 32, np.exp(1j * angle)
    points = 900 + 700j + major_axis * (400 * np.cos(phases) + 150j * np.sin(phases))
    c.measure_contour(np.rint(np.c_[points.real, points.imag]).astype(np.int16), shape := np.zeros(9, np.int16))
    assert shape[:5] == pytest.approx([900, 700, math.sqrt(math.pi * 400 * 150), 400, 150], abs=2)
    assert abs((complex(*shape[5:7]) / 256 / major_axis).real) == pytest.approx(1, abs=0.01)
