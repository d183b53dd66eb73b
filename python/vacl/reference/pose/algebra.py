"""Reference implementation of pose/algebra.c and pose/cube_map.c."""

from typing import Any

import numpy as np

F = np.float32
Array = Any  # of float32; scalars and arrays mix too freely here for NumPy's types to help


def dot3(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def cross3(a: Array, b: Array) -> Array:
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def rotate_vector(m: Array, vectors: Array) -> Array:
    return dot3(m, vectors[..., None, :])


def multiply_matrices(left: Array, right: Array) -> Array:
    return rotate_vector(right.T, left)


def sum_in_order(values: Array) -> Array:
    """Sums sequentially along the first axis; np.sum would sum pairwise."""
    return np.cumsum(values, axis=0, dtype=F)[-1]


def inverse_sqrt(a: Array) -> Array:
    guess = (np.uint32(0x5F3759DF) - (F(a).view(np.uint32) >> np.uint32(1))).view(F)
    for _ in range(3):
        guess *= 1.5 - 0.5 * a * guess * guess
    return guess


def normalize_vector(vector: Array) -> Array:
    return vector * inverse_sqrt(dot3(vector, vector) + F(1e-30))


def orthonormalize_rotation(m: Array) -> Array:
    first, third = normalize_vector(m[0]), normalize_vector(cross3(m[0], m[1]))
    return np.array([first, cross3(third, first), third])


def convert_quaternion(x: Array, y: Array, z: Array, w: Array) -> Array:
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)],
        ]
    )


def find_direction_bin(direction: Array, edges: Array, side: int) -> int:
    axis, edges = int(np.argmax(np.abs(direction))), edges[36 // side - 1 :: 36 // side]
    main, first, second = np.roll(direction, -axis)
    row, column = (np.sum(component / abs(main) >= edges) for component in (first, second))
    return int(((2 * axis + (main < 0)) * side + row) * side + column)
