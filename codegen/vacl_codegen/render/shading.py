"""Gouraud shading of Lambertian surfaces under directional lights."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.render.optics import get_optics
from vacl_codegen.render.rasterizer import (
    NO_TRIANGLE,
    Geometry,
    allocate_raster,
    compute_plane,
    draw_frame,
    transform_vertices,
)

WHITE = 255


class TriangleLabels(NamedTuple):
    instance_indices: Ints
    face_indices: Ints


@dataclass(frozen=True)
class Lighting:
    """The lights and materials of one frame. Albedos and intensities are from 0 to 1."""

    directions: Floats  # (m, 3) unit vectors toward the lights, in the camera frame
    weights: Floats  # (m,) with a sum of 1
    ambient: float
    albedos: Floats  # of each instance
    plane_albedo: float = 0.3
    background: float = 0.0  # the intensity where there is no surface
    is_smooth: bool = True  # interpolates normals within each face
    supersampling: int = 1  # samples per pixel on each axis

    def compute_irradiance(self, normals: Floats) -> Floats:
        """The irradiance of surfaces with (n, 3) unit `normals`."""
        return np.asarray(self.ambient + (1 - self.ambient) * np.maximum(normals @ self.directions.T, 0) @ self.weights)


def shade_frame(
    geometry: Geometry,
    frame_index: int,
    labels: TriangleLabels,
    plane: Floats,
    sensor: Sensor,
    lighting: Lighting,
    triangle_indices: Ints,
) -> Floats:
    """The grey levels of the frame whose pixels show `triangle_indices`. A `plane` of zeros is absent."""
    factor, triangles = lighting.supersampling, geometry.triangles
    sensor = sensor.zoom_optics(factor)
    optics, points = get_optics(sensor), np.empty(geometry.vertices.shape)
    transform_vertices(geometry, frame_index, points)
    if factor > 1:
        raster = allocate_raster(geometry, optics)
        draw_frame(geometry, frame_index, optics, raster)
        triangle_indices = raster.triangle_indices
    normals = _compute_corner_normals(points, triangles, labels.face_indices, lighting.is_smooth)
    irradiance = lighting.compute_irradiance(normals.reshape(-1, 3)).reshape(-1, 3)
    corner_intensities = WHITE * irradiance * lighting.albedos[labels.instance_indices[:-1], None]
    image = np.full(sensor.shape, WHITE * lighting.background, np.float32)
    if plane[3]:
        is_plane = plane[0] * optics.rays[0] + plane[1] * optics.rays[1] + plane[2] < 0
        image[is_plane] = WHITE * lighting.plane_albedo * lighting.compute_irradiance(plane[None, :3])[0]
    _interpolate_intensities(sensor.project_points(points), triangles, corner_intensities, triangle_indices, image)
    return np.asarray(sum(image[v::factor, u::factor] for u in range(factor) for v in range(factor)) / factor**2)


@njit(cache=True, nogil=True, error_model="numpy")
def _compute_corner_normals(points: Floats, triangles: Ints, face_indices: Ints, is_smooth: bool) -> Floats:
    """(t, 3, 3) unit normals. If `is_smooth`, each is the mean over the triangles of one face at one vertex.

    Mirroring reverses a mesh's winding, so the side that faces the camera is treated as the outside.
    """
    corner_count = 3 * len(triangles)
    sums, signs = np.zeros((corner_count, 3)), np.empty(len(triangles))
    # Each vertex has a linked list of the first corner of each of its faces, which accumulates that face's normals.
    heads, links, accumulators = np.full(len(points), -1), np.empty(corner_count, np.int64), np.arange(corner_count)
    for index in range(len(triangles)):
        plane = compute_plane(points, triangles, index)
        signs[index] = -np.sign(plane[3])
        for k in range(3):
            corner, vertex = 3 * index + k, triangles[index, k]
            match = heads[vertex] if is_smooth else -1
            while match >= 0 and face_indices[match // 3] != face_indices[index]:
                match = links[match]
            if match < 0:
                match, links[corner], heads[vertex] = corner, heads[vertex], corner
            accumulators[corner] = match
            for axis in range(3):
                sums[match, axis] += plane[axis]
    normals = np.empty((corner_count, 3))
    for corner, match in enumerate(accumulators):
        scale = signs[corner // 3] / (np.sqrt(sums[match, 0] ** 2 + sums[match, 1] ** 2 + sums[match, 2] ** 2) + 1e-9)
        for axis in range(3):
            normals[corner, axis] = sums[match, axis] * scale
    return normals.reshape(-1, 3, 3)


@njit(cache=True, nogil=True, error_model="numpy")
def _interpolate_intensities(
    pixels: Floats, triangles: Ints, corner_intensities: Floats, triangle_indices: Ints, image: Floats
) -> None:
    """Writes the pixels of `image` that show a triangle. `pixels` holds each vertex's column and row."""
    for v in range(image.shape[0]):
        for u in range(image.shape[1]):
            index = triangle_indices[v, u]
            if index != NO_TRIANGLE:
                total_weight, weighted_sum = 1e-12, 0.0
                for k in range(3):
                    a, b = np.uint32(triangles[index, (k + 1) % 3]), np.uint32(triangles[index, (k + 2) % 3])
                    weight = abs((pixels[a, 0] - u) * (pixels[b, 1] - v) - (pixels[a, 1] - v) * (pixels[b, 0] - u))
                    total_weight += weight
                    weighted_sum += weight * corner_intensities[index, k]
                image[v, u] = weighted_sum / total_weight
