"""The noise parameters of simulated depth frames, and the random fields that all frames read."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import ndtr

from vacl_codegen.arrays import Floats
from vacl_codegen.config.sensor import Sensor

# The columns of a frame's row of noise parameters.
NOISE_MM, SLOPE_COSINE, DROPOUT, EROSION, FLYING, FIELD_ROW, FIELD_COLUMN = range(7)
BIAS_MM, RIM_PIXELS, PATCH_FRACTION, PATCH_SCALE, PARAMETER_COUNT = range(7, 12)
FIELD_SIDE = 512

# No sensor matches its file exactly, so each frame samples its noise parameters from these ranges.
NOISE_SCALE = (0.6, 1.4)
SLOPE_TOLERANCE_DEG = 1.5
MAX_DROPOUT = 0.03
MAX_EROSION = 0.25
MAX_FLYING = 0.5
SMOOTH_NOISE_VARIANCE = 0.4
PATCH_WIDTH = 32  # approximate, in pixels of the random fields


class RandomFields(NamedTuple):
    """Periodic in FIELD_SIDE. Frames read them at random offsets, which is far faster than sampling each pixel."""

    normal: Floats  # unit variance, partly correlated between neighbors
    uniform: Floats  # independent
    smooth: Floats  # uniform, and correlated over about PATCH_WIDTH


@cache
def _generate_random_fields() -> RandomFields:
    rng = np.random.default_rng(0)
    white, source_noise = rng.standard_normal((2, FIELD_SIDE, FIELD_SIDE))
    smooth = gaussian_filter(source_noise, 1.5, mode="wrap")
    normal = np.sqrt(1 - SMOOTH_NOISE_VARIANCE) * white + np.sqrt(SMOOTH_NOISE_VARIANCE) * smooth / smooth.std()
    uniform, patches = rng.random(white.shape), gaussian_filter(source_noise, PATCH_WIDTH / 4, mode="wrap")
    return RandomFields(*(field.astype(np.float32) for field in (normal, uniform, ndtr(patches / patches.std()))))


@lru_cache(maxsize=8)
def get_random_fields(width: int) -> RandomFields:
    """The fields with `width` more columns, so that a frame's row reads them without wrapping."""
    return RandomFields(*(np.pad(field, ((0, 0), (0, width)), "wrap") for field in _generate_random_fields()))


def make_zero_noise(sensor: Sensor, count: int) -> Floats:
    parameters = np.zeros((count, PARAMETER_COUNT))
    parameters[:, SLOPE_COSINE] = np.cos(np.radians(sensor.max_slope_deg))
    return parameters


def sample_noise_parameters(sensor: Sensor, depths_mm: Floats, rng: np.random.Generator) -> Floats:
    """A row of noise parameters for the frame of a scene at each of `depths_mm`."""
    count = len(depths_mm)
    parameters = make_zero_noise(sensor, count)
    slopes = sensor.max_slope_deg + rng.uniform(-SLOPE_TOLERANCE_DEG, SLOPE_TOLERANCE_DEG, count)
    parameters[:, SLOPE_COSINE] = np.cos(np.radians(slopes))
    parameters[:, NOISE_MM] = sensor.compute_unquantized_noise(depths_mm) * rng.uniform(*NOISE_SCALE, count)
    for column, max_value in (
        (DROPOUT, MAX_DROPOUT),
        (EROSION, MAX_EROSION),
        (FLYING, MAX_FLYING),
    ):
        parameters[:, column] = max_value * rng.random(count) ** 2
    parameters[:, [FIELD_ROW, FIELD_COLUMN]] = rng.integers(0, FIELD_SIDE, (count, 2))
    return parameters
