"""Reference implementation of kernels/probes.c."""

import numpy as np

from vacl.reference.part_mask import Result, compute_part_mask
from vacl_codegen.arrays import Frame
from vacl_codegen.ir.kernels.constants import Constants

PROBE_MISSING = 262144


def sample_depth_probes(frame: Frame, constants: Constants, part: Result, moments: Result) -> Result:
    x, y = np.mgrid[-3:4, -3:4].reshape(2, -1)
    u, v, plane = (
        moments[f"center_{name}"] + x * (moments[f"x_{name}"] * 141 >> 8) + y * (moments[f"y_{name}"] * 141 >> 8)
        for name in ("u", "v", "depth")
    )
    u, v = (u + 128) >> 8, (v + 128) >> 8
    inside = (u >= 0) & (u < constants.width - 1) & (v >= 0) & (v < constants.height)
    mask, u, v = compute_part_mask(frame, part), u * inside, v * inside
    u += ~mask[v, u]
    heights = np.where(inside & mask[v, u], (frame[v, u].astype(int) * 256 - plane) >> 6, PROBE_MISSING)
    return {f"height[{index}]": height for index, height in enumerate(heights)}
