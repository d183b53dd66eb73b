"""Reference implementation of pose/projection.c."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from vacl.reference.pose.algebra import Array, F, dot3, rotate_vector
from vacl.reference.pose.context import Context, Transform
from vacl.reference.pose.point_cloud import back_project
from vacl_codegen.arrays import Frame, Ints


class ProjectedPoints(NamedTuple):
    """Arrays, or the scalars of one point."""

    u: Array
    v: Array
    depth: Array
    column: Array
    row: Array
    is_inside: Array

    def select_point(self, index: int) -> ProjectedPoints:
        u, v, depth, column, row, is_inside = (field[index] for field in self)
        return ProjectedPoints(u, v, depth, int(column), int(row), bool(is_inside))


def is_in_range(values: Array, high: Array) -> Array:
    return ~np.signbit(values) & (values < high)


def measure_cosine(normal: Array, ray: Array) -> Array:
    return dot3(F(normal), ray) * (F(-1) / 127)


def read_depth(frame: Frame, u: int, v: int) -> int:
    return int(frame[min(max(v, 0), frame.shape[0] - 1), min(max(u, 0), frame.shape[1] - 1)])


def _distort_rays(model: SimpleNamespace, x: Array, y: Array) -> tuple[Array, Array, Array]:
    square, (slopes, offsets) = x * x + y * y, model.lens_tangential
    is_in_table = square < model.lens_scale_count
    scale = model.lens_scales[np.where(is_in_table, square, 0).astype(int)] + (slopes[0] * x + slopes[1] * y)
    u, v = x * scale + square * offsets[0], (y * scale + square * offsets[1]) * model.lens_aspect
    return u + (model.center_u + 0.5), v + (model.center_v + 0.5), is_in_table


class Projection:
    def __init__(self, context: Context, transform: Transform) -> None:
        model, rotation = context.model, transform.rotation
        self.model, self.frame, self.rotation = model, context.frame, rotation
        center = rotate_vector(rotation.T, model.box_center) + context.compute_model_center(transform)
        x, y, z = model.samples_per_voxel * np.column_stack([rotation.T * model.packed_scale, center])
        self.matrix = np.array(
            [x * model.focal_u + z * (model.center_u + 0.5), y * model.focal_v + z * (model.center_v + 0.5), z]
        )
        if model.constants.lens:
            self.matrix = np.array([x * model.lens_ray_scale, y * model.lens_ray_scale, z])
        self.ray = rotate_vector(rotation, context.cloud.ray)
        self.camera = transform.translation - rotate_vector(rotation, context.cloud.origin)

    def measure_facing(self, normals: Ints) -> Ints:
        return np.asarray(normals @ (self.ray * -128).astype(int))

    def select_facing(self, surfels: Ints, min_facing: int) -> Ints:
        return np.asarray(surfels[self.measure_facing(surfels[:, 3:6]) >= min_facing])

    def project_points(self, packed: Ints) -> ProjectedPoints:
        height, width = self.frame.shape
        x, y, depth = (rotate_vector(self.matrix[:, :3], F(packed[:, :3])) + self.matrix[:, 3]).T
        u, v = x / np.maximum(depth, 1), y / np.maximum(depth, 1)
        inside = is_in_range(depth - 1, 65535)
        if self.model.constants.lens:
            u, v, is_in_table = _distort_rays(self.model, u, v)
            inside &= is_in_table
        inside &= is_in_range(u, width) & is_in_range(v, height)
        return ProjectedPoints(
            u, v, depth, np.where(inside, u, 0).astype(int), np.where(inside, v, 0).astype(int), inside
        )

    def unpack_position(self, packed: Ints) -> Array:
        return F(packed[:3]) * self.model.packed_scale + self.model.box_center

    def unproject_pixel(self, u: int, v: int, depth: int) -> Array:
        return rotate_vector(self.rotation, back_project(self.model, u, v, depth)) + self.camera
