"""Encodes depths as the sensor's raw samples."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from vacl_codegen.arrays import Floats, Frame
from vacl_codegen.config.frame_layout import FrameLayout
from vacl_codegen.config.quantization import tabulate_nearest_samples
from vacl_codegen.config.sensor import Sensor


def encode_samples(sensor: Sensor, depths: Frame) -> Frame:
    """Encodes (n, height, width) oriented Z depths in the sensor's unit as C-contiguous `sensor.raw_shape` frames."""
    needs_recoding = sensor.radial or sensor.sample_bits < 16 or sensor.invalid_samples or sensor.source_type == "int16"
    if not (needs_recoding or sensor.transpose or sensor.flip_x or sensor.flip_y):
        return depths
    raw = np.zeros((len(depths), *sensor.raw_shape), np.uint16)
    _encode_depths(depths, _compute_range_scales(sensor), tabulate_nearest_samples(sensor), sensor.orient_frames(raw))
    return raw


@cache
def _compute_range_scales(sensor: Sensor) -> Floats:
    """The value that each pixel measures at a Z depth of 1."""
    return np.sqrt(1 + np.sum(sensor.pixel_rays**2, axis=-1)) if sensor.radial else np.ones(sensor.shape)


@njit(cache=True, nogil=True)
def _encode_depths(depths: Frame, range_scales: Floats, samples: Frame, out: Frame) -> None:
    for view in range(len(depths)):
        for v in range(depths.shape[1]):
            for u in range(depths.shape[2]):
                if depths[view, v, u]:
                    depth = int(depths[view, v, u] * range_scales[v, u] + 0.5)
                    if depth < len(samples):
                        out[view, v, u] = samples[depth]


def build_edge_case_frames(frame: Frame, layout: FrameLayout, rng: np.random.Generator) -> Iterator[NDArray[Any]]:
    """`frame` with the values of a signed or float type that the renderer never produces."""
    if layout.sample_type == "int16":
        yield np.where(frame == 0, rng.integers(-32768, 0, frame.shape), frame).astype(np.int16)
    elif layout.sample_type == "float":
        lengths = (frame + rng.integers(-2, 2, frame.shape) / 4) / layout.float_scale
        invalid = rng.choice([np.nan, np.inf, -np.inf, -0.0, -lengths.max(), 1e-40, 1e30], frame.shape)
        yield np.where(frame == 0, invalid, lengths).astype(np.float32)
