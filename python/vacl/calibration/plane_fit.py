"""Robust fit of the dominant plane to depth samples."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Bools, Floats

TRIAL_COUNT, TRIAL_POINT_COUNT = 200, 500
REFINEMENT_COUNT = 5
INLIER_STDDEVS = 4
MAD_TO_STDDEV = 1.4826


@dataclass(frozen=True)
class PlaneFit:
    slopes: Floats  # 1 / z = ray . slopes, for a ray (x / z, y / z, 1)
    inliers: Bools
    rays: Floats  # (inliers, 3)
    depths: Floats  # of the plane along those rays, in mm
    errors: Floats  # the measured depths minus those depths
    median_error: float  # over all samples, as a fraction of depth

    @property
    def rms_error_mm(self) -> float:
        return compute_rms(self.errors)

    @property
    def plane(self) -> tuple[float, float, float, float]:
        distance = 1 / float(np.linalg.norm(self.slopes))
        x, y, z = (-distance * self.slopes).tolist()
        return x, y, z, distance


def compute_rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def compute_fitted_values(columns: Floats, values: Floats) -> Floats:
    """The least-squares fit of `values` by the columns."""
    return np.asarray(columns @ np.linalg.lstsq(columns, values)[0])


def fit_plane(rays: Floats, depths: Floats, steps: Floats) -> PlaneFit:
    """Least median of errors, then least squares on that plane's inliers. `steps` is the depth resolution."""
    rng, points = np.random.default_rng(0), rays * depths[:, None]
    trials = np.linalg.pinv(points[rng.integers(len(rays), size=(TRIAL_COUNT, 3))]).sum(axis=2)
    trial_errors = np.abs(trials @ rng.choice(points, TRIAL_POINT_COUNT).T - 1)
    slopes = trials[np.median(trial_errors, axis=1).argmin()]
    for _ in range(REFINEMENT_COUNT):
        relative_errors = np.abs(points @ slopes - 1)
        median_error = float(np.median(relative_errors))
        tolerance = np.maximum(INLIER_STDDEVS * MAD_TO_STDDEV * median_error, steps / depths)
        inliers = relative_errors <= np.minimum(tolerance, max(0.5, median_error))
        plane_depths = 1 / np.maximum(rays[inliers] @ slopes, 0.1 / depths[inliers])
        # Noise lies along the ray, so the errors to minimize are those of depth and not of its inverse.
        slopes = slopes - np.linalg.lstsq(rays[inliers] * plane_depths[:, None] ** 2, depths[inliers] - plane_depths)[0]
    return PlaneFit(slopes, inliers, rays[inliers], plane_depths, depths[inliers] - plane_depths, median_error)
