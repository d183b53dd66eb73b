"""The parameters with which the pose code projects a point through a lens."""

import numpy as np

from vacl_codegen.config.sensor import Sensor
from vacl_codegen.ir.kernels.lens_constants import tabulate_gains
from vacl_codegen.ir.pose.model_fields import ModelParameters

RADIUS_MARGIN = 1.02  # so that the lookup table extends past the frame's corners


def list_lens_parameters(sensor: Sensor) -> ModelParameters:
    """Empty for a pinhole. Rays are scaled so that their squared length, rounded down, indexes lens_scales."""
    if (lens := sensor.lens) is None:
        return {}
    max_radius = RADIUS_MARGIN * float(np.linalg.norm(sensor.pixel_rays, axis=2).max())
    per_square, gains = tabulate_gains(*lens.radii, max_radius, max(sensor.fx, sensor.fy))
    ray_scale, (p1, p2) = np.sqrt(per_square), lens.tangential
    reals = {
        "lens_ray_scale": ray_scale,
        "lens_scale_count": len(gains) - 1,
        "lens_aspect": sensor.fy / sensor.fx,
        "lens_tangential": np.outer([2, 1], [p2, p1]) * sensor.fx / per_square,
        "lens_scales": (gains[1:] + gains[:-1]) / 2 * sensor.fx / ray_scale,
    }
    parameters = {name: np.array(value, np.float32) for name, value in reals.items()}
    return parameters | {"has_tangential": np.array(any(lens.tangential), np.int32)}
