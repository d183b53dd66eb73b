"""Reference implementation of kernels/relation.c."""

from math import isqrt

import numpy as np

from vacl.reference.division import divide_saturated
from vacl.reference.part_mask import Result
from vacl_codegen.arrays import Ints
from vacl_codegen.ir.kernels.constants import Constants


def _compute_angle(a: Ints, b: Ints) -> int:
    cosine, sine = int(a @ b) >> 12, isqrt(((np.cross(a, b) >> 12) ** 2).sum())
    t = 4096 * min(sine, abs(cosine)) // max(sine, abs(cosine), 1)
    angle = 450 * t + (t * (4096 - t) >> 12) * (140 + (38 * t >> 12)) + 2048 >> 12
    angle = 900 - angle if sine > abs(cosine) else angle
    return 1800 - angle if cosine < 0 else angle


def measure_face_relation(constants: Constants, labels: Result, target: Result, neighbor: Result) -> Result:
    offset = (neighbor["centroid"] - target["centroid"]) * (neighbor["label"] > 0)
    axis_angle = _compute_angle(target["axis"], neighbor["axis"])
    return {
        "brothers": int(labels["touches"][target["label"]]).bit_count(),
        "distance": divide_saturated(isqrt(offset @ offset) * constants.length_scale, 4096),
        "axis_angle": min(axis_angle, 1800 - axis_angle),
        "normal_angle": _compute_angle(target["normal"], neighbor["normal"]),
    }
