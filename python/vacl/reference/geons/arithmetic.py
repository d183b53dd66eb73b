"""Reference implementation of geons/arithmetic.c."""

from math import isqrt
from types import SimpleNamespace
from typing import Any

import numpy as np

from vacl_codegen.ir.geons.tables import Tables

Vector = tuple[int, int]
Constants = SimpleNamespace
POINTS = 64


def load_constants(tables: Tables) -> Constants:
    return SimpleNamespace(
        **{key: array.astype(np.int64) if array.ndim else int(array) for key, array in tables.items()}
    )


def divide_truncated(value: Any, divisor: Any) -> Any:
    """Division toward zero, by a positive number."""
    return abs(value) // divisor * (1 - 2 * (value < 0))


def clamp_magnitude(value: Any, limit: int) -> Any:
    return np.clip(value, -limit, limit) if isinstance(value, np.ndarray) else int(min(max(value, -limit), limit))


def approximate_length(x: Any, y: Any) -> Any:
    return (np.maximum(abs(x), abs(y)) * 123 + np.minimum(abs(x), abs(y)) * 51) >> 7


def compute_integer_sqrt(square: int) -> int:
    return isqrt(max(square, 0))


def compute_log2(value: int) -> int:
    scaled = (min(int(value), 1 << 24) + 1) << 5
    shift = scaled.bit_length() - 6
    return 32 * (shift - 1) + (scaled >> shift)


def wrap_angle(angle: int) -> int:
    return (angle + 512) % 1024 - 512


def compute_angle(x: int, y: int) -> int:
    ratio = 256 * min(abs(x), abs(y)) // max(abs(x), abs(y), 1)
    octant_angle = ratio // 2 + (45 * ratio * (256 - ratio) >> 16)
    quadrant_angle = 256 - octant_angle if abs(y) > abs(x) else octant_angle
    return (512 - quadrant_angle if x < 0 else quadrant_angle) * (-1 if y < 0 else 1)


def normalize_vector(x: int, y: int) -> Vector:
    length = max(compute_integer_sqrt(x * x + y * y), 1)
    return clamp_magnitude(divide_truncated(256 * x, length), 256), clamp_magnitude(
        divide_truncated(256 * y, length), 256
    )


def project_onto_axis(axis: Vector, x: int, y: int) -> int:
    return (x * axis[0] + y * axis[1]) >> 8
