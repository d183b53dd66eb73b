"""The quantization of depths to a sensor's samples."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from vacl_codegen.config.sensor import MAX_DEPTH_STEP, Sensor


@cache
def tabulate_nearest_samples(sensor: Sensor) -> NDArray[np.uint16]:
    """The valid sample nearest to each depth in `depth_unit_mm`, with 0 for depths that the samples do not span."""
    depths, samples = np.unique(sensor.tabulate_depths(), return_index=True)
    depths, samples = depths[1:].astype(int), samples[1:]
    spanned = np.arange(depths[0], depths[-1] + 1)
    nearest = np.zeros(MAX_DEPTH_STEP + 1, np.uint16)
    nearest[spanned] = samples[np.searchsorted((depths[:-1] + depths[1:]) / 2, spanned)]
    if not sensor.code:
        nearest[list(sensor.invalid_samples)] = 0  # such a depth is indistinguishable from the invalid marker
    return nearest
