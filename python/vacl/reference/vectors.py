"""Reference implementation of core/vectors.c, on arrays whose last axis has three items."""

import numpy as np
from numpy.typing import ArrayLike

from vacl_codegen.arrays import Ints

UNIT_LENGTH, MAX_COMPONENT = 4096, 16383


def divide_toward_zero(values: Ints, divisor: Ints | int) -> Ints:
    """C's division, by a positive number."""
    return np.asarray(np.sign(values) * (np.abs(values) // divisor))


def scale_to_unit_length(vectors: ArrayLike) -> Ints:
    vectors = np.asarray(vectors, np.int64)
    scaled = vectors << 14 >> np.frexp(np.abs(vectors).max(axis=-1, keepdims=True))[1]
    lengths = np.sqrt((scaled**2).sum(axis=-1, keepdims=True)).astype(np.int64)
    return divide_toward_zero(scaled * UNIT_LENGTH, np.maximum(lengths, 1))
