"""Counts the pixels that instances and their faces cover."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.render.instances import Instance, pack_geometry
from vacl_codegen.render.optics import Optics, get_optics
from vacl_codegen.render.rasterizer import (
    NO_TRIANGLE,
    Geometry,
    Raster,
    allocate_raster,
    clear_raster,
    draw_frame,
)

MIN_SLANT_COSINE = 0.2  # bounds the correction of a pixel's area for slant


def measure_face_coverage(instance: Instance, optics: Optics, min_cosine: float) -> Floats:
    """(frames, faces, 2): the pixels of each face whose cosine of incidence is at least `min_cosine`, and their area
    on the face, in pixels."""
    geometry, face_indices = pack_geometry([instance]), instance.list_face_indices().astype(np.int32)
    return _accumulate_coverage(geometry, face_indices, optics, float(min_cosine), allocate_raster(geometry, optics))


def measure_visible_fractions(instances: Sequence[Instance], sensor: Sensor, instance_indices: Ints) -> Floats:
    """(frames, instances): BOP's visib_fract, given the `instance_indices` that render_frames returns.

    It is the visible fraction of the whole silhouette, including what is outside the frame by up to the frame's size.
    """
    optics = get_optics(sensor, is_padded=True)
    silhouettes = [
        Instance(instance.surface, instance.poses, np.zeros(len(instance.surface.triangles), np.int32))
        for instance in instances
    ]
    totals = np.column_stack([measure_face_coverage(silhouette, optics, 0)[:, 0, 0] for silhouette in silhouettes])
    visible = [np.bincount(image.ravel() + 1, minlength=len(instances) + 1)[1:] for image in instance_indices]
    return np.asarray(np.minimum(np.reshape(visible, totals.shape) / np.maximum(totals, 1), 1))


@njit(cache=True, nogil=True, error_model="numpy")
def _accumulate_coverage(
    geometry: Geometry, face_indices: Ints, optics: Optics, min_cosine: float, raster: Raster
) -> Floats:
    coverage = np.zeros((len(geometry.matrices), face_indices.max() + 1, 2), np.float32)
    (_, plane_distances, z_buffer, triangle_indices), rays = raster, optics.rays
    for frame_index in range(len(coverage)):
        top, bottom, left, right = roi = draw_frame(geometry, frame_index, optics, raster)
        for v in range(top, bottom):
            for u in range(left, right):
                index = triangle_indices[v, u]
                if index == NO_TRIANGLE:
                    continue
                cosine = plane_distances[index] * z_buffer[v, u] / rays[2, v, u]
                if cosine >= min_cosine:
                    coverage[frame_index, face_indices[index], 0] += 1
                    coverage[frame_index, face_indices[index], 1] += 1 / max(cosine, MIN_SLANT_COSINE)
        clear_raster(raster, roi)
    return coverage
