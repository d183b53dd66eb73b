"""Reference implementation of geons/shape.c and surface.c."""

from dataclasses import dataclass, replace
from math import isqrt
from typing import Any

import numpy as np

from vacl.reference.division import divide_saturated
from vacl.reference.geons.arithmetic import (
    Constants,
    Vector,
    approximate_length,
    clamp_magnitude,
    compute_integer_sqrt,
    compute_log2,
    divide_truncated,
    normalize_vector,
    project_onto_axis,
)
from vacl_codegen.arrays import Ints

ODD_HARMONICS = (0, 1, 4, 5)


@dataclass(frozen=True)
class RegionShape:
    x: int
    y: int
    size: int
    length: int
    width: int
    major_axis: Vector
    minor_axis: Vector

    def convert_to_disc(self, x: Any, y: Any) -> tuple[Any, Any]:
        x, y = x - self.x, y - self.y
        return (
            clamp_magnitude(divide_truncated(x * self.major_axis[0] + y * self.major_axis[1], self.length), 384),
            clamp_magnitude(divide_truncated(x * self.minor_axis[0] + y * self.minor_axis[1], self.width), 384),
        )


def _compute_shape_frame(contours: Ints) -> RegionShape:
    (ax, ay), (bx, by) = (value.reshape(-1, 2).T for value in (contours, np.roll(contours, -1, axis=1)))
    x, y = ax + bx, ay + by
    terms = 1, x, y, x * x - ax * bx, y * y - ay * by, x * y + ax * ay + bx * by
    area, sx, sy, sxx, syy, sxy = (int(np.sum((ax * by - ay * bx) * term)) for term in terms)
    cx, cy = (
        clamp_magnitude(divide_saturated(sx, 3 * area), 4096),
        clamp_magnitude(divide_saturated(sy, 3 * area), 4096),
    )
    xx = clamp_magnitude(divide_saturated(sxx - 4 * sx * cx + 6 * area * cx * cx, 6 * area), 1 << 24)
    yy = clamp_magnitude(divide_saturated(syy - 4 * sy * cy + 6 * area * cy * cy, 6 * area), 1 << 24)
    xy = clamp_magnitude(divide_saturated(sxy - 4 * (sx * cy + sy * cx) + 12 * area * cx * cy, 12 * area), 1 << 24)
    eigenvalue_gap = isqrt((xx - yy) ** 2 + 4 * xy * xy)
    cosine, sine = (xx - yy + eigenvalue_gap + 1, 2 * xy) if xx >= yy else (2 * xy, eigenvalue_gap - (xx - yy))
    scale = 1 + int(approximate_length(cosine >> 14, sine >> 14))
    major_axis = normalize_vector(divide_truncated(cosine, scale), divide_truncated(sine, scale))
    size, length, width = (
        max(compute_integer_sqrt(value), 16)
        for value in (area >> 1, 2 * (xx + yy + eigenvalue_gap), 2 * (xx + yy - eigenvalue_gap))
    )
    return RegionShape(cx, cy, size, length, width, major_axis, (-major_axis[1], major_axis[0]))


def describe_shape(contours: Ints) -> tuple[RegionShape, list[int]]:
    """`contours` is (n, POINTS, 2)."""
    shape = _compute_shape_frame(contours)
    bx, by = shape.convert_to_disc(contours[..., 0], contours[..., 1])
    ax, ay = np.roll(bx, 1, axis=1), np.roll(by, 1, axis=1)
    weights, x, y = clamp_magnitude(ax * by - ay * bx >> 7, 255), ax + bx >> 1, ay + by >> 1
    square, x2, y2 = x * x + y * y >> 8, x * x - y * y >> 8, x * y >> 7
    x3, y3 = x2 * x - y2 * y >> 8, x2 * y + y2 * x >> 8
    terms = (
        *(x3, y3, x * square >> 8, y * square >> 8, x2 * x2 - y2 * y2 >> 8, x2 * y2 >> 7, x2 * square >> 8),
        *(y2 * square >> 8, x3 * x2 - y3 * y2 >> 8, x3 * y2 + y3 * x2 >> 8, x3 * square >> 8, y3 * square >> 8),
        *(x3 * x3 - y3 * y3 >> 9, x3 * y3 >> 8, square * square >> 8),
    )
    means = [divide_truncated(int(np.sum(weights * term)), max(int(weights.sum()), 256)) for term in terms]
    flip_x, flip_y, features = -1 if means[0] + 3 * means[2] < 0 else 1, -1 if means[1] + means[3] < 0 else 1, []
    for index, (real, imaginary) in enumerate(zip(means[::2], means[1::2], strict=False)):
        signs = (flip_x, flip_y) if index in ODD_HARMONICS else (1, flip_x * flip_y)
        features += [
            real * signs[0],
            imaginary * signs[1],
            approximate_length(clamp_magnitude(real, 1023), clamp_magnitude(imaginary, 1023)),
        ]
    major_axis, minor_axis = (
        (shape.major_axis[0] * flip_x, shape.major_axis[1] * flip_x),
        (shape.minor_axis[0] * flip_y, shape.minor_axis[1] * flip_y),
    )
    features += [means[-1], compute_log2(shape.length) - compute_log2(shape.width), compute_log2(shape.size)]
    return replace(shape, major_axis=major_axis, minor_axis=minor_axis), features


@dataclass(frozen=True)
class RegionSurface:
    slopes: Vector
    curvatures: list[int]
    normal: list[int]


class _Cubic:
    def __init__(self, x: Ints, y: Ints, relief: Ints) -> None:
        xx, yy = x * x >> 8, y * y >> 8
        cubes = (
            clamp_magnitude(value >> 5, 2047) for value in (x * (xx - 96), y * (xx - 32), x * (yy - 32), y * (yy - 96))
        )
        self.rows = np.column_stack([0 * x + 256, 2 * x, 2 * y, 4 * xx - 160, x * y >> 6, 4 * yy - 160, *cubes, relief])
        self.products, self.weights = (
            divide_truncated(self.rows.T @ self.rows, max(len(x), 1)) >> 8,
            np.zeros(10, np.int64),
        )

    def fit(self, terms: int) -> int:
        for index in list(range(terms)) * 4:
            row, self.weights[index] = self.products[index], 0
            residual = row[-1] * 1024 - row[:terms] @ self.weights[:terms]
            self.weights[index] = clamp_magnitude(
                divide_truncated(residual, row[index] + (1 if index < 3 else 4 if index < 6 else 16)), 8191
            )
        errors = abs(self.rows[:, -1] - (self.rows[:, :terms] @ self.weights[:terms] >> 10))
        return compute_log2(4 * int(errors.sum()) // max(len(errors), 1))


def describe_surface(
    shape: RegionShape, samples: Ints, relief: Ints, constants: Constants
) -> tuple[RegionSurface, list[int]]:
    ray = [
        clamp_magnitude(divide_truncated(16 * value, constants.FOCAL), 1023)
        for value in (shape.x - constants.CENTER_X, shape.y - constants.CENTER_Y)
    ]
    per_length, per_width = (min(64 * shape.size // value, 1023) for value in (shape.length, shape.width))
    cubic = _Cubic(*shape.convert_to_disc(16 * samples[:, 0], 16 * samples[:, 1]), clamp_magnitude(relief, 2047))
    features = [cubic.fit(3)]
    slopes = (
        clamp_magnitude(cubic.weights[1] * per_length >> 7, 2047),
        clamp_magnitude(cubic.weights[2] * per_width >> 7, 2047),
    )
    x, y = (project_onto_axis(slopes, shape.major_axis[axis], shape.minor_axis[axis]) for axis in (0, 1))
    z = -256 - (ray[0] * x + ray[1] * y >> 8)
    normal = [divide_truncated(256 * value, max(compute_integer_sqrt(x * x + y * y + z * z), 1)) for value in (x, y, z)]
    features.append(cubic.fit(6))
    scales = (per_length, per_length), (per_length, per_width), (per_width, per_width)
    curvatures = [
        clamp_magnitude((weight * a >> 6) * b >> 8, 1023)
        for weight, (a, b) in zip(cubic.weights[3:6], scales, strict=True)
    ]
    features += [
        *curvatures,
        approximate_length(curvatures[0] - curvatures[2], curvatures[1]),
        cubic.fit(10),
        *cubic.weights[1:],
    ]
    features += [
        project_onto_axis(axis, *vector[:2])
        for vector in (normal, ray)
        for axis in (shape.major_axis, shape.minor_axis)
    ]
    return RegionSurface(slopes, curvatures, normal), features
