"""Reference implementation of pose/edge_check.c."""

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from vacl.reference.pose.algebra import Array, F, cross3, dot3, normalize_vector, rotate_vector
from vacl.reference.pose.context import Context
from vacl.reference.pose.projection import ProjectedPoints, Projection, measure_cosine, read_depth
from vacl.reference.pose.scene import is_above_plane
from vacl.reference.pose.sdf import is_self_occluded
from vacl_codegen.arrays import Ints

EDGE_RANGE, MAX_EDGE_SEEDS = 2, 8


class EdgeState(Enum):
    PRESENT = auto()
    ABSENT = auto()
    OVERRUN = auto()
    UNOBSERVED = auto()


@dataclass
class EdgeEvidence:
    present: int = 0
    absent: int = 0
    overrun: int = 0
    cost: Array = 0
    abs_derivative_sum: Array = 0
    squared_derivative_sum: Array = 0
    seeds: list[tuple[int, int]] = field(default_factory=list)


def _find_depth_edge(context: Context, point: ProjectedPoints, du: int, dv: int, slope: Array) -> tuple[EdgeState, int]:
    model, outer_depth = context.model, 0
    for steps in range(EDGE_RANGE, -EDGE_RANGE - 1, -1):
        u, v = point.column + steps * du, point.row + steps * dv
        depth = read_depth(context.frame, u, v)
        residual, tolerance = depth - point.depth, model.edge_depth_tolerance + slope * (abs(steps) + F(0.7))
        if depth != 0 and residual < -tolerance:
            return EdgeState.UNOBSERVED, 0
        if depth != 0 and residual <= tolerance and is_above_plane(context, u, v, depth):
            if steps == EDGE_RANGE:
                return EdgeState.OVERRUN, steps
            is_eroded = model.has_edge_erosion and outer_depth == 0 and steps < 0
            return EdgeState.UNOBSERVED if is_eroded else EdgeState.PRESENT, steps
        outer_depth = depth
    return EdgeState.ABSENT if outer_depth or not model.has_edge_erosion else EdgeState.UNOBSERVED, 0


def _measure_edge(
    context: Context, projection: Projection, edge: Ints, point: ProjectedPoints, evidence: EdgeEvidence
) -> tuple[EdgeState, Array]:
    model, front, back, position = context.model, F(edge[3:6]), F(edge[6:]), projection.unpack_position(edge)
    ray, position = normalize_vector(position - projection.camera), position - model.grid_pivot
    facing = measure_cosine(front, ray)
    if (
        facing < model.measurable_cosine
        or measure_cosine(back, ray) > model.unmeasurable_cosine
        or not point.is_inside
        or not is_above_plane(context, point.column, point.row, int(point.depth))
    ):
        return EdgeState.UNOBSERVED, None
    normal = normalize_vector(cross3(ray, cross3(front, back)))
    x, y = rotate_vector(projection.rotation.T, normal)[:2] * np.array([model.per_focal_u, model.per_focal_v])
    du, dv = (-1 if x < 0 else 1, 0) if abs(x) > abs(y) else (0, -1 if y < 0 else 1)
    slope = point.depth * model.per_focal_u * model.patch_step * (F(1.2) - facing) / facing
    state, steps = _find_depth_edge(context, point, du * model.patch_step, dv * model.patch_step, slope)
    is_clear_of_plane = is_above_plane(context, point.column, point.row, int(point.depth) + model.depth_tolerance // 2)
    if state is not EdgeState.OVERRUN and not is_clear_of_plane:
        return EdgeState.UNOBSERVED, None
    if state is EdgeState.ABSENT and is_self_occluded(model, projection.unpack_position(edge), ray, 0):
        return EdgeState.UNOBSERVED, None
    if state is EdgeState.OVERRUN and len(evidence.seeds) < MAX_EDGE_SEEDS:
        evidence.seeds.append((point.column + steps * du * model.patch_step, point.row + steps * dv * model.patch_step))
    outward = (steps + 0.5) * model.patch_step
    offset = x * (point.column + 0.5 + du * outward - point.u) + y * (point.row + 0.5 + dv * outward - point.v)
    offset = offset * point.depth * model.voxels_per_sample
    stretch = position[model.long_axis] * normal[model.long_axis]
    return state, np.array([*cross3(position, normal), *normal, offset, dot3(position, normal), stretch], F)


def check_edges(context: Context, projection: Projection, m: Array, scale_rows: Array) -> EdgeEvidence:
    model, evidence = context.model, EdgeEvidence(0, 0, 0, F(0), np.zeros(2, F), np.zeros(2, F))
    context.work.count += model.edge_count
    edges = projection.select_facing(model.edges[: model.edge_count], model.min_facing // 2)
    edges = edges[projection.measure_facing(edges[:, 6:]) <= model.min_facing // 2]
    points = projection.project_points(edges)
    for index, edge in enumerate(edges):
        state, row = _measure_edge(context, projection, edge, points.select_point(index), evidence)
        evidence.absent += state is EdgeState.ABSENT
        evidence.overrun += state is EdgeState.OVERRUN
        if state is EdgeState.PRESENT:
            ratio = row[6] * row[6] * model.edge_inverse_threshold_squared
            weight = model.edge_weight / (1 + ratio)
            evidence.present += 1
            evidence.cost += min(ratio, F(1))
            evidence.abs_derivative_sum += abs(weight * row[7:])
            evidence.squared_derivative_sum += weight * row[7:] * row[7:]
            m += np.outer(weight * row[:6], row[:7])
            scale_rows[:, :7] += np.outer(weight * row[7:], row[:7])
    return evidence
