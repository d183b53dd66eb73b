"""Frames that exercise the code paths that simulated frames never reach."""

from collections.abc import Iterator

import numpy as np

from vacl_codegen.arrays import Frame
from vacl_codegen.config.frame_layout import FrameLayout
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.manifest import CompileContext
from vacl_codegen.render.encoding import build_edge_case_frames, encode_samples


def generate_part_edge_cases(depths: Frame, context: CompileContext, seed: int) -> Iterator[Frame]:
    yield np.full(context.sensor.raw_shape, 65535, np.uint16)
    samples = encode_samples(context.sensor, depths[None])[0]
    yield from build_edge_case_frames(samples, context.sensor.frame_layout, np.random.default_rng(seed))
    for frame in _generate_edge_case_depths(depths, context.constants, seed):
        yield encode_samples(context.sensor, frame[None].copy())[0]


def _generate_edge_case_depths(frame: Frame, constants: Constants, seed: int) -> Iterator[Frame]:
    """An empty frame, a constant one, noise, and the part clipped by each edge."""
    yield np.zeros_like(frame)
    yield np.full_like(frame, (constants.min_depth + constants.max_depth) // 2)
    noise = np.random.default_rng(seed).integers(constants.min_depth, constants.max_depth + 1, frame.shape, np.uint16)
    yield noise * (frame > 0)
    for axis in (0, 1):
        lines = np.flatnonzero(frame.any(axis=1 - axis))
        if len(lines):
            shifted = np.roll(frame, -lines[len(lines) // 2], axis)
            yield shifted
            yield shifted * (np.indices(frame.shape)[axis] < len(lines))


def generate_geon_edge_cases(frame: Records, layout: FrameLayout, seed: int) -> Iterator[Records]:
    """An empty frame, a saturated one, noise, more regions than the workspace holds, and the layout's edge cases."""
    rng, median = np.random.default_rng(seed), int(np.median(frame[frame > 0])) if frame.any() else 1
    v, u = np.indices(frame.shape) * 12 // min(frame.shape)
    yield np.zeros_like(frame)
    yield np.full_like(frame, np.iinfo(frame.dtype).max)
    yield rng.integers(0, np.iinfo(frame.dtype).max, frame.shape, frame.dtype, endpoint=True)
    yield rng.integers(median // 2, median + 1, (v.max() + 1, u.max() + 1), frame.dtype)[v, u]
    yield from build_edge_case_frames(frame.astype(np.uint16), layout, np.random.default_rng(seed))
