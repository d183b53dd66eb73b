"""Artifacts of real sensors that no sensor file specifies. Trees train on them, so as not to overfit clean frames."""

from dataclasses import replace

import numpy as np

from vacl_codegen.geometry.part import Part
from vacl_codegen.render import noise
from vacl_codegen.render.views import Views

# A surface's color and finish bias its depth: the standard deviation, as a fraction of the depth.
RELATIVE_BIAS = 0.003
# Dark and specular patches give no depth.
PATCH_VIEW_FRACTION, MAX_PATCH_FRACTION, PATCH_DIAMETERS = 0.04, 0.15, 0.2
# Sensors of at least this size use block matching. A whole block drops out at a discontinuity or steep slope.
MIN_BLOCK_MATCHING_PIXELS = 320 * 240
RIM_VIEW_FRACTION, MAX_RIM_PIXELS, MAX_RIM_DIAMETERS, MAX_SLOPE_REDUCTION_DEG = 0.5, 8.0, 0.035, 10.0


def augment_views(views: Views, part: Part, seed: int) -> Views:
    rng, sensor, parameters, count = (
        np.random.default_rng([seed, 0, 2]),
        views.sensor,
        views.noise_parameters.copy(),
        len(views),
    )
    depths = views.poses.compute_centers(part)[:, 2]
    diameter_px = part.diameter * sensor.fx / depths

    def sample_severities(view_fraction: float) -> np.ndarray:
        return np.maximum(1 - rng.random(count) / view_fraction, 0)

    parameters[:, noise.BIAS_MM] = RELATIVE_BIAS * depths * rng.standard_normal(count)
    parameters[:, noise.PATCH_FRACTION] = MAX_PATCH_FRACTION * sample_severities(PATCH_VIEW_FRACTION)
    parameters[:, noise.PATCH_SCALE] = noise.PATCH_WIDTH / (PATCH_DIAMETERS * diameter_px)
    if sensor.width * sensor.height >= MIN_BLOCK_MATCHING_PIXELS:
        rim_severities = sample_severities(RIM_VIEW_FRACTION)
        parameters[:, noise.RIM_PIXELS] = rim_severities * np.minimum(MAX_RIM_PIXELS, MAX_RIM_DIAMETERS * diameter_px)
        slope_reduction = np.radians(MAX_SLOPE_REDUCTION_DEG) * np.sqrt(rim_severities) * rng.random(count)
        parameters[:, noise.SLOPE_COSINE] = np.cos(np.arccos(parameters[:, noise.SLOPE_COSINE]) - slope_reduction)
    return replace(views, noise_parameters=parameters)
