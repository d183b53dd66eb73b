"""OpenCV's lens distortion models, between rays (x / z, y / z) and normalized image points ((u - cx) / fx, ...)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from vacl_codegen.arrays import Floats

type DistortionModel = Literal["radial_tangential", "fisheye"]

COEFFICIENT_COUNTS = {"radial_tangential": (4, 5, 8), "fisheye": (4,)}
MAX_RAY_RADIUS, RADIUS_STEPS = 4.0, 16384  # 76 degrees off the axis
MIN_MAGNIFICATION = 0.08  # of the radius; a fitted polynomial is invalid beyond its monotonic range
TANGENTIAL_ITERATIONS = 12


@dataclass(frozen=True)
class Lens:
    model: DistortionModel
    coefficients: tuple[float, ...]

    @property
    def tangential(self) -> tuple[float, ...]:
        """p1 and p2."""
        return (0.0, 0.0) if self.model == "fisheye" else self.coefficients[2:4]

    @cached_property
    def radii(self) -> tuple[Floats, Floats]:
        """The radii of rays and of their image points, both increasing, over the radial model's invertible range."""
        rays = np.linspace(0, MAX_RAY_RADIUS, RADIUS_STEPS + 1)
        if self.model == "fisheye":
            angles = np.arctan(rays)
            points = angles * np.polyval([*self.coefficients[::-1], 1], angles**2)
            magnifications = np.diff(points) / np.diff(angles)
        else:
            k1, k2, _, _, k3, k4, k5, k6 = np.pad(self.coefficients, (0, 8 - len(self.coefficients)))
            with np.errstate(all="ignore"):
                points = rays * np.polyval([k3, k2, k1, 1], rays**2) / np.polyval([k6, k5, k4, 1], rays**2)
                magnifications = np.diff(points) / np.diff(rays)
        count = int(np.argmin(np.append(magnifications > MIN_MAGNIFICATION, False))) + 1
        return rays[:count], points[:count]

    def compute_tangential_offsets(self, rays: Floats) -> Floats:
        p1, p2 = self.tangential
        return np.asarray(2 * (rays @ [p2, p1])[..., None] * rays + np.sum(rays**2, axis=-1)[..., None] * [p2, p1])

    def distort_rays(self, rays: Floats) -> Floats:
        """(..., 2). Beyond the invertible radius the scale stays constant, so that no ray folds back into the image."""
        return _scale_radii(rays, *self.radii) + self.compute_tangential_offsets(rays)

    def undistort_points(self, points: Floats) -> Floats:
        """(..., 2): the inverse of distort_rays."""
        rays = _scale_radii(points, *self.radii[::-1])
        for _ in range(TANGENTIAL_ITERATIONS * any(self.tangential)):
            rays = _scale_radii(points - self.compute_tangential_offsets(rays), *self.radii[::-1])
        return rays


def _scale_radii(points: Floats, sources: Floats, targets: Floats) -> Floats:
    scales = np.append(1, targets[1:] / sources[1:])
    return np.asarray(points * np.interp(np.linalg.norm(points, axis=-1), sources, scales)[..., None])


def reorient_distortion(
    coefficients: list[float], is_transposed: bool, is_x_flipped: bool, is_y_flipped: bool
) -> list[float]:
    """The radial-tangential coefficients of an image that is transposed and then flipped."""
    p1, p2 = coefficients[2:4][:: -1 if is_transposed else 1]
    return [*coefficients[:2], 0.0 - p1 if is_y_flipped else p1, 0.0 - p2 if is_x_flipped else p2, *coefficients[4:]]
