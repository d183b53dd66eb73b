"""Ground truth for the verifier: whether a frame visibly contradicts an estimated pose."""

from dataclasses import replace

import msgspec
import numpy as np
from scipy.ndimage import binary_erosion

from vacl_codegen.arrays import Bools
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.render.sampling import remove_noise
from vacl_codegen.render.views import Views

NOISE_MULTIPLE = 5
BLOCK = np.ones((1, 3, 3), bool)


def find_contradicted(scene: Views, model: Surface, estimates: Poses) -> Bools:
    """For each view of `scene`: whether the noise-free rendering of `model` at its estimated pose differs from the
    noise-free scene by over NOISE_MULTIPLE times the noise on a whole 3 x 3 block of measurable pixels.

    A pixel is measurable unless it shows a surface over the sensor's slope limit, in either rendering. Empty
    background is measurable, and differs from any surface.
    """
    sensor, unlimited_slope_sensor = scene.sensor, msgspec.structs.replace(scene.sensor, max_slope_deg=90.0)
    results = []
    for chunk in np.array_split(np.arange(len(scene)), max(len(scene.split_chunks()), 1)):
        pair = scene[chunk], replace(scene[chunk], surface=model, poses=estimates[chunk])
        observed, predicted = (remove_noise(views).render_depths() * sensor.depth_unit_mm for views in pair)
        differs = np.abs(observed - predicted) > NOISE_MULTIPLE * sensor.compute_noise(np.maximum(observed, predicted))
        for views, depths in zip(pair, (observed, predicted), strict=True):
            differs &= (depths > 0) | (remove_noise(replace(views, sensor=unlimited_slope_sensor)).render_depths() == 0)
        results.append(binary_erosion(differs, BLOCK).any(axis=(1, 2)))
    return np.concatenate(results)
