"""A z-buffer rasterizer of instanced triangle meshes."""

from typing import NamedTuple

import numpy as np
from numba import njit

from vacl_codegen.arrays import Bools, Floats, Ints
from vacl_codegen.render.lens_rasterizer import draw_through_lens
from vacl_codegen.render.optics import PINHOLE_SIZE, Optics

NO_TRIANGLE = -1


class Geometry(NamedTuple):
    """The concatenated meshes of k instances, and their poses in n frames."""

    vertices: Floats  # (v, 3), each in its instance's frame
    triangles: Ints  # (t, 3) indices into `vertices`
    is_culled: Bools  # (t,) whether a triangle is skipped when it faces away from the camera
    vertex_starts: Ints  # (k + 1,)
    matrices: Floats  # (n, k, 3, 3)
    translations: Floats  # (n, k, 3)


class Raster(NamedTuple):
    """The buffers of one frame. draw_frame fills them, and clear_raster prepares them for the next frame."""

    points: Floats  # (v, 3) vertices in the camera frame
    # (t + 1,) from the camera to the plane of each triangle that is drawn; NO_TRIANGLE indexes the last, spare entry.
    # Times a pixel's inverse depth and over its ray's length, it is the cosine of the ray's angle of incidence.
    plane_distances: Floats
    z_buffer: Floats  # (height, width) inverse depths; 0 where no surface is drawn
    triangle_indices: Ints  # (height, width)


type Roi = tuple[int, int, int, int]  # top, bottom, left and right; bottom and right are exclusive


def allocate_raster(geometry: Geometry, optics: Optics) -> Raster:
    shape = optics.rays.shape[1:]
    return Raster(
        np.empty(geometry.vertices.shape),
        np.zeros(len(geometry.triangles) + 1),
        np.zeros(shape, np.float32),
        np.full(shape, NO_TRIANGLE, np.int32),
    )


@njit(cache=True, nogil=True)
def clear_raster(raster: Raster, roi: Roi) -> None:
    top, bottom, left, right = roi
    for v in range(top, bottom):
        inverse_depths, triangle_indices = raster.z_buffer[v], raster.triangle_indices[v]
        for u in range(np.uint32(left), np.uint32(right)):
            inverse_depths[u], triangle_indices[u] = 0, NO_TRIANGLE


@njit(cache=True, nogil=True, error_model="numpy")
def transform_vertices(geometry: Geometry, frame_index: int, points: Floats) -> None:
    """Writes the vertices of all instances to `points`, in the camera frame."""
    vertices, starts = geometry.vertices, geometry.vertex_starts
    for instance in range(len(starts) - 1):
        matrix, translation = geometry.matrices[frame_index, instance], geometry.translations[frame_index, instance]
        for i in range(np.uint32(starts[instance]), np.uint32(starts[instance + 1])):
            x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
            for axis in range(3):
                points[i, axis] = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z + translation[axis]


@njit(cache=True, nogil=True, inline="always", error_model="numpy")
def compute_plane(points: Floats, triangles: Ints, index: int) -> tuple[float, float, float, float]:
    """The unit normal of triangle `index`, and its offset along that normal."""
    a, b, c = np.uint32(triangles[index, 0]), np.uint32(triangles[index, 1]), np.uint32(triangles[index, 2])
    x, y, z = points[a, 0], points[a, 1], points[a, 2]
    bx, by, bz = points[b, 0] - x, points[b, 1] - y, points[b, 2] - z
    cx, cy, cz = points[c, 0] - x, points[c, 1] - y, points[c, 2] - z
    nx, ny, nz = by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx
    scale = 1 / max(np.sqrt(nx * nx + ny * ny + nz * nz), 1e-30)
    return nx * scale, ny * scale, nz * scale, (nx * x + ny * y + nz * z) * scale


@njit(cache=True, nogil=True, error_model="numpy")
def draw_frame(geometry: Geometry, frame_index: int, optics: Optics, raster: Raster) -> Roi:
    """Draws all instances into a cleared `raster`, and returns bounds on the pixels that they cover.

    There is no near-plane clipping: every vertex must be in front of the camera.
    """
    points, camera = raster.points, optics.camera
    transform_vertices(geometry, frame_index, points)
    projected = np.empty((3, len(points)), np.float32)
    us, vs, ws = projected[0], projected[1], projected[2]
    for i in range(len(points)):
        w = 1 / max(points[i, 2], 1e-6)
        us[i], vs[i], ws[i] = points[i, 0] * w * camera[0] + camera[2], points[i, 1] * w * camera[1] + camera[3], w
    triangles, is_culled, drawn = geometry.triangles, geometry.is_culled, np.empty(len(geometry.triangles), np.uint32)
    buffers = raster.z_buffer, raster.triangle_indices, drawn
    if len(camera) > PINHOLE_SIZE:
        roi, drawn_count = draw_through_lens(us, vs, ws, triangles, is_culled, optics, *buffers)
    else:
        roi, drawn_count = _draw_through_pinhole(us, vs, ws, triangles, is_culled, *buffers)
    plane_distances = raster.plane_distances
    for i in range(drawn_count):
        plane_distances[drawn[i]] = abs(compute_plane(points, triangles, drawn[i])[3])
    return roi


@njit(cache=True, nogil=True, error_model="numpy")
def _draw_through_pinhole(
    us: Floats,
    vs: Floats,
    ws: Floats,
    triangles: Ints,
    is_culled: Bools,
    z_buffer: Floats,
    triangle_indices: Ints,
    drawn: Ints,
) -> tuple[Roi, int]:
    """Scan-converts triangles whose vertices are at columns `us` and rows `vs`, with inverse depths `ws`.

    Lists the triangles that cover a pixel in `drawn`, and returns the ROI and their count.
    """
    (height, width), drawn_count = z_buffer.shape, 0
    for index in range(len(triangles)):
        a, b, c = np.uint32(triangles[index, 0]), np.uint32(triangles[index, 1]), np.uint32(triangles[index, 2])
        ua, va, ub, vb, uc, vc = us[a], vs[a], us[b], vs[b], us[c], vs[c]
        area = (ub - ua) * (vc - va) - (uc - ua) * (vb - va)
        if area == 0 or (is_culled[index] and area > 0):
            continue
        if va > vb:
            ua, va, ub, vb = ub, vb, ua, va
        if vb > vc:
            ub, vb, uc, vc = uc, vc, ub, vb
        if va > vb:
            ua, va, ub, vb = ub, vb, ua, va
        first_row, end_row = max(int(np.ceil(va)), 0), min(int(np.ceil(vc)), height)
        if first_row >= end_row:
            continue
        gradient_u = ((ws[b] - ws[a]) * (vs[c] - vs[a]) - (ws[c] - ws[a]) * (vs[b] - vs[a])) / area
        gradient_v = ((ws[c] - ws[a]) * (us[b] - us[a]) - (ws[b] - ws[a]) * (us[c] - us[a])) / area
        long_edge, upper_edge, lower_edge = (uc - ua) / (vc - va), (ub - ua) / (vb - va), (uc - ub) / (vc - vb)
        pixel_count = 0
        for v in range(np.uint32(first_row), np.uint32(end_row)):
            long_edge_u = ua + long_edge * (v - va)
            short_edge_u = ua + upper_edge * (v - va) if v < vb else ub + lower_edge * (v - vb)
            row_offset = ws[a] + gradient_v * (v - vs[a]) - gradient_u * np.float64(us[a])
            first_column = min(max(int(np.ceil(min(long_edge_u, short_edge_u))), 0), width)
            end_column = min(max(int(np.ceil(max(long_edge_u, short_edge_u))), 0), width)
            pixel_count += end_column - first_column
            for u in range(np.uint32(first_column), np.uint32(end_column)):
                w = row_offset + gradient_u * np.float64(u)
                if w > z_buffer[v, u]:
                    z_buffer[v, u] = w
                    triangle_indices[v, u] = index
        drawn[drawn_count] = index
        drawn_count += pixel_count > 0
    top, left = max(int(vs.min()), 0), max(int(us.min()), 0)
    return (top, max(min(int(vs.max()) + 1, height), top), left, max(min(int(us.max()) + 1, width), left)), drawn_count
