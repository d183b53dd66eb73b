"""Rasterizes through a lens, where a triangle's edges are curves: each pixel's ray is tested exactly."""

import numpy as np
from numba import njit

from vacl_codegen.arrays import Bools, Floats, Ints
from vacl_codegen.render.optics import CURVATURE, MAX_RADIUS, P1, P2, SCALE_COUNT, SCALES, Optics


@njit(cache=True, nogil=True, error_model="numpy")
def _project_vertices(xs: Floats, ys: Floats, camera: Floats) -> tuple[Floats, Floats]:
    squares, scales = xs * xs + ys * ys, camera[SCALES:]
    scale = np.interp(np.sqrt(squares), np.linspace(0, camera[MAX_RADIUS], SCALE_COUNT), scales)
    scale += 2 * (camera[P2] * xs + camera[P1] * ys)
    us, vs = xs * scale + squares * camera[P2], ys * scale + squares * camera[P1]
    return us * camera[0] + camera[2], vs * camera[1] + camera[3]


@njit(cache=True, nogil=True, error_model="numpy")
def draw_through_lens(
    pinhole_us: Floats,
    pinhole_vs: Floats,
    inverse_depths: Floats,
    triangles: Ints,
    is_culled: Bools,
    optics: Optics,
    z_buffer: Floats,
    triangle_indices: Ints,
    drawn: Ints,
) -> tuple[tuple[int, int, int, int], int]:
    """Draws triangles whose vertices are in pinhole projection, with the outputs of the pinhole rasterizer.

    Pixels are tested within the triangle of the distorted vertices, dilated by the maximum deviation of its edges.
    """
    (camera, rays), (height, width) = optics, z_buffer.shape
    xs, ys = (pinhole_us - camera[2]) / camera[0], (pinhole_vs - camera[3]) / camera[1]
    us, vs = _project_vertices(xs, ys, camera)
    top, bottom, left, right, drawn_count = height, 0, width, 0, 0
    edges, bounds = np.empty((2, 3, 3))  # lines, as coefficients of x, y and 1: in rays, and in pixels
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        area = (xs[b] - xs[a]) * (ys[c] - ys[a]) - (xs[c] - xs[a]) * (ys[b] - ys[a])
        if area == 0 or (is_culled[index] and area > 0):
            continue
        sign = 1 if (us[b] - us[a]) * (vs[c] - vs[a]) > (us[c] - us[a]) * (vs[b] - vs[a]) else -1
        max_squared_length = radius = 0.0
        for k in range(3):
            p, q = triangles[index, (k + 1) % 3], triangles[index, (k + 2) % 3]
            edges[k, 0], edges[k, 1], edges[k, 2] = ys[p] - ys[q], xs[q] - xs[p], xs[p] * ys[q] - xs[q] * ys[p]
            bounds[k, 0], bounds[k, 1] = sign * (vs[p] - vs[q]), sign * (us[q] - us[p])
            bounds[k, 2] = sign * (us[p] * vs[q] - us[q] * vs[p])
            max_squared_length, radius = (
                max(max_squared_length, edges[k, 0] ** 2 + edges[k, 1] ** 2),
                max(radius, xs[p] ** 2 + ys[p] ** 2),
            )
        deviation = camera[CURVATURE] * max_squared_length / 6 + (radius > camera[MAX_RADIUS] ** 2) * np.sqrt(
            max_squared_length
        )
        margin = max(camera[0], camera[1]) * deviation + 0.05
        first_row = int(np.ceil(min(max(min(vs[a], vs[b], vs[c]) - margin, 0), height)))
        end_row = int(np.ceil(min(max(max(vs[a], vs[b], vs[c]) + margin, 0), height)))
        is_drawn = False
        for v in range(first_row, end_row):
            low, high = max(min(us[a], us[b], us[c]) - margin, 0), min(max(us[a], us[b], us[c]) + margin, width)
            for k in range(3):
                offset = bounds[k, 1] * v + bounds[k, 2] + margin * (abs(bounds[k, 0]) + abs(bounds[k, 1]))
                if bounds[k, 0] > 0:
                    low = max(low, -offset / bounds[k, 0])
                elif bounds[k, 0] < 0:
                    high = min(high, -offset / bounds[k, 0])
            for u in range(int(np.ceil(min(low, width))), int(np.ceil(max(high, 0)))):
                x, y = rays[0, v, u], rays[1, v, u]
                weight_a = edges[0, 0] * x + edges[0, 1] * y + edges[0, 2]
                weight_b = edges[1, 0] * x + edges[1, 1] * y + edges[1, 2]
                weight_c = edges[2, 0] * x + edges[2, 1] * y + edges[2, 2]
                if min(weight_a * area, weight_b * area, weight_c * area) >= 0:
                    w = (
                        weight_a * inverse_depths[a] + weight_b * inverse_depths[b] + weight_c * inverse_depths[c]
                    ) / area
                    if w > z_buffer[v, u]:
                        z_buffer[v, u], triangle_indices[v, u], is_drawn = w, index, True
                        top, bottom, left, right = min(top, v), max(bottom, v + 1), min(left, u), max(right, u + 1)
        drawn[drawn_count] = index
        drawn_count += is_drawn
    return (min(top, bottom), bottom, min(left, right), right), drawn_count
