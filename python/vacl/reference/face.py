"""Reference implementation of kernels/face.c."""

from math import isqrt

import numpy as np

from vacl.reference.division import divide_saturated
from vacl.reference.labels import compute_node_areas
from vacl.reference.part_mask import Result
from vacl.reference.vectors import scale_to_unit_length
from vacl_codegen.ir.kernels.constants import Constants


def measure_face(constants: Constants, needles: Result, labels: Result, role: int) -> Result:
    label = labels["chosen"][role]
    nodes, total_area = (labels["label"] == label) & (label > 0), labels["area"][label]
    areas, points = compute_node_areas(needles, labels)[nodes], needles["point"][nodes]
    centroid = np.array([divide_saturated(moment, total_area) for moment in areas @ points])
    normal = scale_to_unit_length(areas @ needles["normal"][labels["source"][nodes]])
    first_axis = scale_to_unit_length([normal[2], 0, -normal[0]])
    plane = np.array([first_axis, scale_to_unit_length(np.cross(normal, first_axis))])
    projected = plane @ (points - centroid).T >> 12
    (xx, xy), (_, yy) = (projected * areas) @ projected.T
    mean, half_difference, covariance = (
        divide_saturated(xx + yy, 2 * total_area),
        divide_saturated(xx - yy, 2 * total_area),
        divide_saturated(xy, total_area),
    )
    radius = isqrt(half_difference**2 + covariance**2)
    direction = scale_to_unit_length(
        [max(radius + half_difference, 1), covariance, 0]
        if half_difference >= 0
        else [covariance, radius - half_difference, 0]
    )
    return {
        "label": label,
        "centroid": centroid,
        "normal": normal,
        "axis": direction[:2] @ plane >> 12,
        "spread": isqrt(mean + radius),
        "area": divide_saturated(
            divide_saturated(total_area * needles["pitch"].prod(), 64 * 256) * constants.area_scale, 1 << 24
        ),
        "inertia": divide_saturated((mean + radius) * constants.area_scale, 1 << 24),
        "inertia_ratio": divide_saturated(1000 * max(mean - radius, 0), mean + radius),
    }
