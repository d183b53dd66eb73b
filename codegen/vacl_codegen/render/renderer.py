"""The renderer's entry point: from instances and a support plane to depth, labels and shading."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import lru_cache

import numpy as np
from numba import njit

from vacl_codegen.arrays import Floats, Frame, Ints
from vacl_codegen.config.plane_grid import list_grid_pixels
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.render.depth_simulation import DepthModel, simulate_depths
from vacl_codegen.render.instances import Instance, pack_geometry
from vacl_codegen.render.noise import PARAMETER_COUNT, get_random_fields, make_zero_noise
from vacl_codegen.render.optics import Optics, get_optics
from vacl_codegen.render.rasterizer import Geometry, Raster, allocate_raster, clear_raster, draw_frame
from vacl_codegen.render.shading import Lighting, TriangleLabels, shade_frame

NO_INSTANCE = -1


class Channel(Flag):
    DEPTH = auto()
    LABELS = auto()


@dataclass(frozen=True)
class Rendering:
    """(n, height, width) oriented images. Those that were not requested have n = 0."""

    depths: Frame  # Z in the sensor's unit, with 0 for missing depth; encoding.encode_samples gives raw samples
    instance_indices: Ints  # of the nearest instance, also where it gives no depth; elsewhere NO_INSTANCE
    face_indices: Ints  # within that instance; 0 where there is none
    intensities: Floats  # noise-free grey levels, from 0 to 255


def render_frames(
    instances: Sequence[Instance],
    sensor: Sensor,
    planes: Floats | None = None,
    *,
    channels: Channel = Channel.DEPTH | Channel.LABELS,
    noise_parameters: Floats | None = None,
    lightings: Sequence[Lighting] = (),
    is_plane_dense: bool = True,
) -> Rendering:
    """Renders n frames, where each of `instances` has n poses. The other inputs have one row or item per frame.

    `planes` are in the format of the sensor file's `plane`. A plane is a background: it occludes no instance. Unless
    `is_plane_dense`, it gets depths only around the instances and on the firmware's plane grid, which is far faster.
    Without `noise_parameters` the slope limit is the only artifact. Intensities are rendered if there are `lightings`.
    """
    geometry, optics = pack_geometry(instances), get_optics(sensor)
    frame_count = len(geometry.matrices)
    planes = np.zeros((frame_count, 4)) if planes is None else np.ascontiguousarray(planes, np.float64)
    parameters = make_zero_noise(sensor, frame_count) if noise_parameters is None else noise_parameters
    _validate_shape("planes", planes.shape, (frame_count, 4))
    _validate_shape("noise_parameters", parameters.shape, (frame_count, PARAMETER_COUNT))
    _validate_shape("lightings", (len(lightings) or frame_count,), (frame_count,))

    needs_labels = Channel.LABELS in channels or bool(lightings)
    depths = np.zeros((frame_count * (Channel.DEPTH in channels), *sensor.shape), np.uint16)
    triangle_indices = np.empty((frame_count * needs_labels, *sensor.shape), np.int32)
    model = DepthModel(
        float(sensor.depth_unit_mm), get_random_fields(sensor.width), _list_plane_runs(sensor, is_plane_dense)
    )
    raster, parameters = allocate_raster(geometry, optics), np.ascontiguousarray(parameters, np.float64)
    _render_batch(geometry, planes, optics, model, parameters, raster, depths, triangle_indices)

    intensities = np.empty((len(lightings), *sensor.shape), np.float32)
    if not needs_labels:
        return Rendering(depths, triangle_indices, triangle_indices, intensities)
    labels = _label_triangles(instances)
    for index, lighting in enumerate(lightings):
        intensities[index] = shade_frame(
            geometry, index, labels, planes[index], sensor, lighting, triangle_indices[index]
        )
    return Rendering(
        depths, labels.instance_indices.take(triangle_indices), labels.face_indices.take(triangle_indices), intensities
    )


def _validate_shape(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise ValueError(f"{name} has shape {shape}, expected {expected}")


def _label_triangles(instances: Sequence[Instance]) -> TriangleLabels:
    """Each table has one more entry, which NO_TRIANGLE indexes."""
    faces = [instance.list_face_indices() for instance in instances]
    for instance, face_indices in zip(instances, faces, strict=True):
        _validate_shape("face_indices", face_indices.shape, (len(instance.surface.triangles),))
    return TriangleLabels(
        np.append(np.repeat(np.arange(len(instances)), list(map(len, faces))), NO_INSTANCE),
        np.concatenate([*faces, [0]], dtype=np.int64),
    )


@lru_cache(maxsize=16)
def _list_plane_runs(sensor: Sensor, is_dense: bool) -> Ints:
    if is_dense:
        return np.array([(row, 0, sensor.width) for row in range(sensor.height)])
    return np.array([(v, u, u + 1) for u, v in list_grid_pixels(sensor) if u < sensor.width and v < sensor.height])


@njit(cache=True, nogil=True)
def _render_batch(
    geometry: Geometry,
    planes: Floats,
    optics: Optics,
    model: DepthModel,
    parameters: Floats,
    raster: Raster,
    depths: Frame,
    triangle_indices: Ints,
) -> None:
    """Fills zeroed `depths` and `triangle_indices`, either of which may have no frames."""
    for index in range(len(planes)):
        roi = draw_frame(geometry, index, optics, raster)
        if len(triangle_indices):
            source, target = raster.triangle_indices.reshape(-1), triangle_indices[index].reshape(-1)
            for pixel in range(len(source)):
                target[pixel] = source[pixel]
        if len(depths):
            roi = simulate_depths(raster, roi, planes[index], optics, model, parameters[index], depths[index])
        clear_raster(raster, roi)
