"""Reference implementation of pose/sdf.c."""

from types import SimpleNamespace

import numpy as np

from vacl.reference.pose.algebra import Array, F, dot3, rotate_vector
from vacl.reference.pose.context import Transform
from vacl_codegen.arrays import Ints

STAND_OFF, MAX_BACKFACING_COSINE, WALL_OFFSET = 64, 1440, 4096
MAX_TRANSLATION = F(256)


def sample_sdf(model: SimpleNamespace, transform: Transform, ray: Array, points: Ints) -> tuple[Ints, Ints, Ints]:
    """For each point: the nearest node from the center node, the normal there, and the distance."""
    ray, sides = (rotate_vector(transform.rotation, ray) * 128).astype(int), np.array(model.distances.shape)
    offset = np.clip(transform.translation - model.grid_pivot + MAX_TRANSLATION, 0, 2 * MAX_TRANSLATION)
    translation = ((offset - MAX_TRANSLATION) * 2**21).astype(int) - STAND_OFF * 128 * ray
    positions = points @ (transform.rotation * 16384).astype(int).T + translation
    voxel = np.clip((positions + 2**20 >> 21) + sides // 2, 1, sides - 2)
    upper, lower = (model.distances[tuple((voxel[:, None] + sign * np.eye(3, dtype=int)).T)].T for sign in (1, -1))
    nodes, normals = voxel - sides // 2, np.clip(upper.astype(int) - lower, -64, 63)
    ray_cosines, offsets = normals @ ray, (positions >> 14) - 128 * nodes
    distances = 256 * model.distances[tuple(voxel.T)].astype(int) + dot3(normals, offsets) + (ray_cosines >> 1)
    return nodes, normals, distances + WALL_OFFSET * (ray_cosines > MAX_BACKFACING_COSINE)


def interpolate_sdf(model: SimpleNamespace, position: Array) -> Array:
    coordinates = (np.clip(position + model.grid_origin + 256, 0, 512) * 64).astype(int) - 256 * 64
    inside = np.clip(coordinates, 0, (np.array(model.distances.shape) - 1) * 64 - 1)
    (x, y, z), weights = inside >> 6, np.array([64 - (inside & 63), inside & 63])
    value = np.einsum("ijk,i,j,k", model.distances[x : x + 2, y : y + 2, z : z + 2].astype(int), *weights.T)
    return F(value + np.abs(coordinates - inside).max() * 65536) / 2**22


def is_self_occluded(model: SimpleNamespace, position: Array, ray: Array, clearance: int) -> bool:
    start, ray_length = position + model.grid_origin + 0.5, 0
    while ((voxel := start - F(1.5 + ray_length / 16) * ray) >= 0).all() and (voxel < model.distances.shape).all():
        distance = int(model.distances[tuple(voxel.astype(int))])
        if distance < min(clearance, ray_length // 4):
            return True
        ray_length += max(distance, 16)
    return False
