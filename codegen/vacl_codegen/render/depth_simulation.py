"""Converts a z-buffer to a depth sensor's samples, with its artifacts. Nothing here generates random numbers."""

from typing import NamedTuple

import numpy as np
from numba import njit

from vacl_codegen.arrays import Floats, Frame, Ints
from vacl_codegen.config.frame_layout import MAX_SAMPLE
from vacl_codegen.render.noise import (
    BIAS_MM,
    DROPOUT,
    EROSION,
    FIELD_COLUMN,
    FIELD_ROW,
    FIELD_SIDE,
    FLYING,
    NOISE_MM,
    PATCH_FRACTION,
    PATCH_SCALE,
    RIM_PIXELS,
    SLOPE_COSINE,
    RandomFields,
)
from vacl_codegen.render.optics import Optics
from vacl_codegen.render.rasterizer import NO_TRIANGLE, Raster, Roi

# A step between adjacent pixels is a discontinuity if its slope exceeds this.
DISCONTINUITY_SLOPE = 4
VECTOR_LENGTH = 8  # a loop over a multiple of this has no scalar remainder
PLANE_MARGIN = 2  # pixels of the plane around the instances that are tested for discontinuities


class DepthModel(NamedTuple):
    """The inputs of the simulation that all frames share."""

    unit_mm: float
    fields: RandomFields
    plane_runs: Ints  # (m, 3): the row, first column and end column of each run of plane pixels outside the ROI


@njit(cache=True, nogil=True, error_model="numpy")
def simulate_depths(
    raster: Raster,
    roi: Roi,
    plane: Floats,
    optics: Optics,
    model: DepthModel,
    parameters: Floats,
    frame: Frame,
) -> Roi:
    """Fills a zeroed `frame`. Returns the region of `raster` that is written, which a `plane` other than 0 enlarges."""
    if plane[3]:
        roi = _draw_plane_background(plane, optics.rays, raster.z_buffer, roi)
        _simulate_plane_depths(plane, optics.rays, model, parameters, frame)
    top, bottom, left, right = roi
    if top >= bottom or left >= right:
        return roi
    has_patches = parameters[RIM_PIXELS] > 0 or parameters[PATCH_FRACTION] > 0
    edge_distances = np.zeros((bottom - top, right - left), np.float32)
    _simulate_roi_depths(raster, roi, plane[3], optics, model, parameters, edge_distances, frame)
    if has_patches:
        window = slice(top, bottom), slice(left, right)
        _apply_dropout_patches(
            parameters, model.fields.smooth, raster.triangle_indices[window], edge_distances, frame[window]
        )
    return roi


@njit(cache=True, nogil=True, error_model="numpy")
def _draw_plane_background(plane: Floats, rays: Floats, z_buffer: Floats, roi: Roi) -> Roi:
    """Writes `plane` to the empty pixels of `roi` plus PLANE_MARGIN, and returns that region."""
    height, width = z_buffer.shape
    top, bottom = max(roi[0] - PLANE_MARGIN, 0), min(roi[1] + PLANE_MARGIN, height)
    left, right = max(roi[2] - PLANE_MARGIN, 0), min(roi[3] + PLANE_MARGIN, width)
    nx, ny, nz, scale = plane[0], plane[1], plane[2], -1 / plane[3]
    for v in range(top, bottom):
        xs, ys, inverse_depths = rays[0, v], rays[1, v], z_buffer[v]
        for u in range(np.uint32(left), np.uint32(right)):
            plane_inverse_depth = np.float32(max((nx * xs[u] + ny * ys[u] + nz) * scale, 0))
            inverse_depths[u] = plane_inverse_depth if inverse_depths[u] == 0 else inverse_depths[u]
    return top, bottom, left, right


@njit(cache=True, nogil=True, error_model="numpy")
def _simulate_plane_depths(plane: Floats, rays: Floats, model: DepthModel, parameters: Floats, frame: Frame) -> None:
    """The fast path for the pixels of `model.plane_runs`, which have no discontinuities."""
    runs, normal_field, uniform_field = model.plane_runs, model.fields.normal, model.fields.uniform
    min_inverse_depth = parameters[SLOPE_COSINE] / plane[3] * model.unit_mm
    dropout, stddev = parameters[DROPOUT], parameters[NOISE_MM] / model.unit_mm
    scale = -model.unit_mm / plane[3]
    gradient_x, gradient_y, offset = plane[0] * scale, plane[1] * scale, plane[2] * scale
    field_row, field_column = int(parameters[FIELD_ROW]), np.uint32(int(parameters[FIELD_COLUMN]) & (FIELD_SIDE - 1))
    for run in range(len(runs)):
        v, row = np.uint32(runs[run, 0]), np.uint32((runs[run, 0] + field_row) & (FIELD_SIDE - 1))
        for u in range(np.uint64(runs[run, 1]), np.uint64(runs[run, 2])):
            w = offset + gradient_x * rays[0, v, u] + gradient_y * rays[1, v, u]
            sample = 1 / w + stddev * normal_field[row, u + field_column] + 0.5
            is_valid = (w > min_inverse_depth * rays[2, v, u]) & (uniform_field[row, u + field_column] > dropout)
            frame[v, u] = np.int32(sample if is_valid & (sample > 0) & (sample < MAX_SAMPLE) else 0.0)


@njit(cache=True, nogil=True, error_model="numpy")
def _simulate_roi_depths(
    raster: Raster,
    roi: Roi,
    support_distance: float,
    optics: Optics,
    model: DepthModel,
    parameters: Floats,
    edge_distances: Floats,
    frame: Frame,
) -> None:
    """Applies the slope limit, dropouts, erosion, flying pixels, bias and noise to the pixels of `roi`.

    Sets `edge_distances`, which covers `roi`, to FIELD_SIDE where a pixel is measurable and not at a discontinuity.
    """
    (top, bottom, left, right), (height, width) = roi, frame.shape
    _, plane_distances, z_buffer, triangle_indices = raster
    plane_distances[NO_TRIANGLE] = support_distance
    rays, fx, samples_per_mm = optics.rays, optics.camera[0], 1 / model.unit_mm
    normal_field, uniform_field = model.fields.normal, model.fields.uniform
    slope_cosine, dropout, erosion = parameters[SLOPE_COSINE], parameters[DROPOUT], parameters[EROSION]
    flying, bias_mm, noise_mm = parameters[FLYING], parameters[BIAS_MM], parameters[NOISE_MM]
    field_row, field_column = int(parameters[FIELD_ROW]), np.uint64(int(parameters[FIELD_COLUMN]) & (FIELD_SIDE - 1))
    # Each row is gathered first, so that the arithmetic has no branch or indirection and is vectorized.
    distances, padded_row = np.empty(width), np.empty(width + 2, np.float32)
    one, two, roi_left = np.uint64(1), np.uint64(2), np.uint64(left)
    for row in range(top, bottom):
        v, above, below = np.uint64(row), np.uint64(max(row - 1, 0)), np.uint64(min(row + 1, height - 1))
        first_column, end_column = (left, right) if support_distance else _find_covered_span(z_buffer, row, left, right)
        if first_column == end_column:
            continue
        first, end = np.uint64(first_column), np.uint64(end_column)
        padded_row[first] = z_buffer[v, max(first_column - 1, 0)]
        padded_row[end + one] = z_buffer[v, min(end_column, width - 1)]
        for u in range(first, end):
            distances[u], padded_row[u + one] = plane_distances[triangle_indices[v, u]], z_buffer[v, u]
        field_v, roi_v = np.uint64((row + field_row) & (FIELD_SIDE - 1)), np.uint64(row - top)
        for u in range(first, end):
            w, uniform = padded_row[u + one], uniform_field[field_v, u + field_column]
            neighbor = min(min(z_buffer[above, u], z_buffer[below, u]), min(padded_row[u], padded_row[u + two]))
            is_instance = triangle_indices[v, u] != NO_TRIANGLE
            is_measurable = (w > 0) & (distances[u] * w >= slope_cosine * rays[2, v, u])
            is_discontinuity = (w - neighbor) * fx > DISCONTINUITY_SLOPE * w
            is_dropped = (uniform < dropout) | ((neighbor == 0) & is_instance & (uniform < erosion))
            # A flying pixel straddles a discontinuity, and gets a depth between the two surfaces.
            is_flying = (uniform > 1 - flying) & (neighbor > 0) & is_discontinuity
            depth = 1 / w
            flying_offset = (1 / neighbor - depth) * (1 - uniform) * (1 / flying)
            depth = depth + (flying_offset if is_flying else 0.0) + (bias_mm if is_instance else 0.0)
            sample = (depth + noise_mm * normal_field[field_v, u + field_column]) * samples_per_mm + 0.5
            frame[v, u] = np.int32(min(max(sample, 0.0), MAX_SAMPLE) if is_measurable & ~is_dropped else 0.0)
            edge_distances[roi_v, u - roi_left] = FIELD_SIDE if is_measurable & ~is_discontinuity else 0


@njit(cache=True, nogil=True)
def _find_covered_span(z_buffer: Floats, v: int, left: int, right: int) -> tuple[int, int]:
    """Columns within `left` and `right` that include every covered pixel of row `v`, in whole vectors if they fit."""
    first, end = left, right
    while first < end and z_buffer[v, np.uint64(first)] == 0:
        first += 1
    while first < end and z_buffer[v, np.uint64(end - 1)] == 0:
        end -= 1
    length = min(-((first - end) // VECTOR_LENGTH) * VECTOR_LENGTH, right - left)
    first = min(first, right - length)
    return first, first + length


@njit(cache=True, nogil=True, error_model="numpy")
def _apply_dropout_patches(
    parameters: Floats, patch_field: Floats, triangle_indices: Ints, distances: Floats, frame: Frame
) -> None:
    """Drops an irregular rim and random patches from the instances' depths. All images but `patch_field` are the ROI.

    `distances` is 0 at discontinuities and missing depths, and large elsewhere. It becomes the distance transform.
    """
    height, width = frame.shape
    if parameters[RIM_PIXELS]:
        for v in range(1, height):
            for u in range(1, width - 1):
                corner = min(distances[v - 1, u - 1], distances[v - 1, u + 1]) + np.float32(0.4)
                distances[v, u] = min(
                    distances[v, u], min(min(corner, distances[v - 1, u]), distances[v, u - 1]) + np.float32(1)
                )
        for v in range(height - 2, -1, -1):
            for u in range(width - 2, 0, -1):
                corner = min(distances[v + 1, u - 1], distances[v + 1, u + 1]) + np.float32(0.4)
                distances[v, u] = min(
                    distances[v, u], min(min(corner, distances[v + 1, u]), distances[v, u + 1]) + np.float32(1)
                )
    for v in range(height):
        row = int(v * parameters[PATCH_SCALE] + parameters[FIELD_ROW]) & (FIELD_SIDE - 1)
        for u in range(width):
            if frame[v, u] and triangle_indices[v, u] != NO_TRIANGLE:
                patch_value = patch_field[
                    row, int(u * parameters[PATCH_SCALE] + parameters[FIELD_COLUMN]) & (FIELD_SIDE - 1)
                ]
                if patch_value < parameters[PATCH_FRACTION] or distances[v, u] < parameters[RIM_PIXELS] * (
                    1.5 - patch_value
                ):
                    frame[v, u] = 0
