"""Distractor shapes that scenes contain in addition to the ten volumes."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from vacl_codegen.geometry.geon_names import VOLUMES
from vacl_codegen.geometry.geon_shapes import APEX, LAST_END, SURFACE_COUNT, Shape, make_shape

NO_VOLUME = -1
INSIDE = SURFACE_COUNT  # the surface within a cup


@cache
def _make_unit_sphere() -> Shape:
    return make_shape(VOLUMES.index("ellipsoid"), 1, 1, end_scale=APEX)


def sample_irregular_shape(rng: np.random.Generator) -> Shape:
    sphere = _make_unit_sphere()
    waves = np.sin(sphere.vertices @ rng.normal(0, 2, (3, 4)) + rng.uniform(0, 6, 4)).sum(axis=1, keepdims=True)
    return replace(
        sphere, volume=NO_VOLUME, vertices=sphere.vertices * np.exp(0.2 * waves - 0.2) * rng.uniform(0.5, 1, 3)
    )


def make_open_shape(shape: Shape, rng: np.random.Generator) -> Shape:
    """`shape` with its last end recessed, like the inside of a cup."""
    rim = shape.triangles[shape.surface_indices == LAST_END, 1]
    end_center, vertex_count = shape.vertices[-1], len(shape.vertices)
    inner_rim = end_center + (shape.vertices[rim] - end_center) * rng.uniform(0.8, 0.95)
    recess_offset = np.array([0, 0, end_center[2] * rng.uniform(0.4, 1.8)])
    bottom_ring = end_center + (inner_rim - end_center) * rng.uniform(0.5, 0.9) - recess_offset
    rings = [
        rim,
        vertex_count + np.arange(len(rim)),
        vertex_count + len(rim) + np.arange(len(rim)),
        np.full(len(rim), vertex_count - 1),
    ]
    walls = [np.c_[a, np.roll(a, -1), np.roll(b, -1)] for a, b in pairwise(rings)]
    walls += [np.c_[a, np.roll(b, -1), b] for a, b in pairwise(rings[:3])]
    is_retained = shape.surface_indices != LAST_END
    return Shape(
        shape.volume,
        np.vstack([shape.vertices[:-1], end_center - recess_offset, inner_rim, bottom_ring]),
        np.vstack([shape.triangles[is_retained], *walls]),
        np.r_[shape.surface_indices[is_retained], np.full(5 * len(rim), INSIDE)],
    )
