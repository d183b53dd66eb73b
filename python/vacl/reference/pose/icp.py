"""Reference implementation of pose/icp.c."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from vacl.reference.pose.algebra import (
    Array,
    F,
    convert_quaternion,
    cross3,
    dot3,
    multiply_matrices,
    rotate_vector,
    sum_in_order,
)
from vacl.reference.pose.context import Context, Transform
from vacl.reference.pose.sdf import sample_sdf

DAMPING, FIXED_AXIS_DAMPING = F(0.0015), F(1e5)


@dataclass(frozen=True)
class IcpResult:
    mean_residual: Array
    outlier_score: Array
    step_squared: Array
    information: Array  # (6, 7): the normal equations before solving, with a right side of 0
    scale_rows: Array  # (2, 8)


def solve_system(m: Array) -> Array:
    reduction = F(0)
    for i in range(6):
        reduction += m[i, 6] * m[i, 6] / m[i, i]
        m[i + 1 :] -= (m[i, i + 1 : 6] / m[i, i])[:, None] * m[i]
    for i in reversed(range(6)):
        m[i, 6] = sum_in_order([m[i, 6], *(-m[i, i + 1 : 6] * m[i + 1 :, 6])]) / m[i, i]
    return reduction


def compute_inverse_form(m: Array, vector: Array) -> Array:
    result, vector = F(0), np.array(vector[:6], F)
    for i in range(6):
        ratio = vector[i] / m[i, i]
        result += vector[i] * ratio
        vector[i + 1 :] -= m[i, i + 1 : 6] * ratio
    return result


def apply_step(model: SimpleNamespace, m: Array, transform: Transform) -> Array:
    angles, translation = m[:3, 6], m[3:, 6]
    size = model.radius_squared * dot3(angles, angles) + dot3(translation, translation)
    if not size < 16 * model.radius_squared:
        return F(0)
    rotation = convert_quaternion(angles[0], angles[1], angles[2], F(-2))
    transform.rotation = multiply_matrices(rotation, transform.rotation)
    transform.translation = (
        rotate_vector(rotation, transform.translation - model.grid_pivot) + model.grid_pivot - translation
    )
    return size


def run_icp_iteration(context: Context, transform: Transform, max_points: int, inlier_threshold: Array) -> IcpResult:
    model, cloud = context.model, context.cloud
    count = min(max_points, len(cloud.points))
    context.work.count += count
    stride = (len(cloud.points) << 8) // count
    points = cloud.points[(np.arange(count) * stride + stride // 2) >> 8]
    nodes, normals, distances = sample_sdf(model, transform, cloud.ray, points)
    residuals = np.clip(distances * int(F(2**30) / inlier_threshold) >> 32, -16384, 16383)[:, None]
    capped, weights = np.minimum(residuals**2 >> 10, 1023), ((33 << 20) - 1) // ((1 << 20) + residuals**2)
    normals = normals * weights
    scales = dot3(nodes, normals) >> 7, (nodes * normals)[:, model.long_axis] >> 7
    rows = np.column_stack([cross3(nodes, normals) >> 6, normals, residuals * weights >> 5, *scales])
    units = np.array([*[1 / 16] * 3, *[1 / 1024] * 3, inlier_threshold / 1024, 1 / 8, 1 / 8], F)
    products = F(rows.T @ rows) * np.outer(units, units)
    m, scale_rows = products[:6, :7].copy(), np.column_stack([products[7:, :7], products.diagonal()[7:]])
    m[range(6), range(6)] += np.repeat([DAMPING * model.radius_squared, DAMPING], 3) * len(cloud.points)
    m[2, 2] += FIXED_AXIS_DAMPING * (model.search_free_axes == 1)
    information = np.pad(m[:, :6], ((0, 0), (0, 1)))
    mean_residual = (F(capped.sum()) / 1024 - solve_system(m) / (inlier_threshold * inlier_threshold)) / count
    scale_rows[:, 6] = [sum_in_order([row[6], *(-row[:6] * m[:, 6])]) for row in scale_rows]
    outlier_score = F(np.sum(capped * capped)) / 2**20 / count
    return IcpResult(mean_residual, outlier_score, apply_step(model, m, transform), information, scale_rows)
