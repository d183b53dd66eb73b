"""Frames compressed to fit in flash: each row is piecewise linear. shared/test_vectors.j2 decodes them."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Frame, Ints


@dataclass(frozen=True)
class TestVector:
    segments: Ints  # (n, 2): each segment's length and last sample; a row starts from 0
    frame: Frame  # the decoded frame

    @property
    def flash_bytes(self) -> int:
        return 2 * self.segments.size


def encode_test_vector(frame: Frame, tolerance: int) -> TestVector:
    """Changes no sample by more than `tolerance`, and keeps those that are 0. Frames without noise compress well."""
    samples = np.pad(frame.astype(np.int32), ((0, 0), (1, 0)))
    is_knot = np.zeros(samples.shape, bool)
    is_knot[:, [0, -1]] = True
    edges = (samples[:, 1:] == 0) != (samples[:, :-1] == 0)
    is_knot[:, 1:] |= edges
    is_knot[:, :-1] |= edges
    decoded, rows = samples.copy(), np.flatnonzero(samples.any(axis=1))
    while len(rows):  # Douglas-Peucker, on all segments at once
        decoded[rows], worst_indices = _interpolate_segments(samples[rows], is_knot[rows], tolerance)
        is_knot[rows[worst_indices // samples.shape[1]], worst_indices % samples.shape[1]] = True
        rows = rows[np.unique(worst_indices // samples.shape[1])]
    lengths = np.diff(np.nonzero(is_knot)[1])
    segments = np.column_stack([lengths, samples[is_knot][1:]])[lengths > 0]
    return TestVector(segments, np.ascontiguousarray(decoded[:, 1:], np.uint16))


def _interpolate_segments(samples: Ints, is_knot: np.ndarray, tolerance: int) -> tuple[Ints, Ints]:
    """Interpolates between knots. Also returns the flat index of each segment's maximum error, if over `tolerance`."""
    flat, knots, segment_indices = samples.ravel(), np.flatnonzero(is_knot), np.cumsum(is_knot) - 1
    start, end = knots[segment_indices], knots[np.minimum(segment_indices + 1, len(knots) - 1)]
    indices = np.arange(len(flat))
    interpolated = flat[start] + np.trunc(
        (flat[end] - flat[start]) * (indices - start) / np.maximum(end - start, 1)
    ).astype(int)
    errors = np.abs(interpolated - flat)
    worst_indices = np.flatnonzero(
        (errors == np.maximum.reduceat(errors, knots)[segment_indices]) & (errors > tolerance)
    )
    return interpolated.reshape(samples.shape), worst_indices[
        np.unique(segment_indices[worst_indices], return_index=True)[1]
    ]


def select_within_budget(frames: list[TestVector], flash_bytes: int) -> list[TestVector]:
    """The longest prefix of `frames` that fits in `flash_bytes`, but at least one frame."""
    return frames[: max(int((np.cumsum([frame.flash_bytes for frame in frames]) <= flash_bytes).sum()), 1)]
