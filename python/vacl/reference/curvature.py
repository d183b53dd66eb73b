"""Reference implementation of kernels/curvature.c."""

import numpy as np

from vacl.reference.curvature_terms import compute_curvature_terms
from vacl.reference.division import divide_saturated
from vacl.reference.needles import NORMAL_LENGTH
from vacl.reference.part_mask import Result
from vacl_codegen.ir.kernels.constants import Constants


def measure_curvature(constants: Constants, needles: Result, labels: Result, role: int) -> Result:
    label, scale = labels["chosen"][role], NORMAL_LENGTH * constants.length_scale
    nodes = np.unique(labels["source"][(labels["label"] == label) & (label > 0)])
    patch, mean, gaussian = (int(values.sum()) for values in compute_curvature_terms(needles, labels, nodes))
    return {
        "mean": divide_saturated(divide_saturated(mean << 16, patch) * 3125, scale),
        "gaussian": divide_saturated(divide_saturated(gaussian << 24, patch) * 10**8, scale**2),
    }
