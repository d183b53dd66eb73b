"""A sensor's intrinsics and lens, as the arrays that the rasterizer reads."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.config.lens import Lens
from vacl_codegen.config.sensor import Sensor

# Indices into a packed camera, after fx, fy, cx and cy. A pinhole camera has only those four.
PINHOLE_SIZE = 4
P1, P2, CURVATURE, MAX_RADIUS, SCALES = range(PINHOLE_SIZE, PINHOLE_SIZE + 5)
SCALE_COUNT, RADIUS_MARGIN = 512, 1.25


class Optics(NamedTuple):
    # fx, fy, cx and cy. With a lens: also its tangential coefficients, a bound on its second derivative, and its
    # scale by ray radius.
    camera: Floats
    rays: Floats  # (3, height, width): x / z, y / z and the length of each pixel's ray


@lru_cache(maxsize=16)
def get_optics(sensor: Sensor, is_padded: bool = False) -> Optics:
    """If `is_padded`, the frame is extended by its own size on each side."""
    rays, padding = sensor.pixel_rays, np.array([sensor.width, sensor.height]) * is_padded
    if is_padded:
        rays = sensor.compute_rays(np.moveaxis(np.indices(3 * padding[::-1])[::-1], 0, -1) - padding)
    x, y = np.moveaxis(rays, -1, 0)
    pinhole = sensor.fx, sensor.fy, sensor.cx + padding[0], sensor.cy + padding[1]
    return Optics(
        np.array([*pinhole, *(_pack_lens(sensor.lens, rays) if sensor.lens else ())], float),
        np.array([x, y, np.sqrt(1 + x * x + y * y)], np.float32),
    )


def _pack_lens(lens: Lens, rays: Floats) -> list[float]:
    max_radius = min(RADIUS_MARGIN * np.linalg.norm(rays, axis=2).max(), lens.radii[0][-1])
    radii = np.linspace(1e-9, max_radius, SCALE_COUNT)
    scales = np.interp(radii, *lens.radii) / radii
    slopes = np.gradient(scales[::8], radii[::8])
    curvature = np.max(3 * np.abs(slopes) + radii[::8] * np.abs(np.gradient(slopes, radii[::8])))
    p1, p2 = lens.tangential
    return [p1, p2, curvature + 6 * np.hypot(p1, p2), float(max_radius), *scales]
