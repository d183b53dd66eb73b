"""Random scenes of volumes: floating or on a table; separate, attached or occluding each other; among distractors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.distractor_shapes import NO_VOLUME, make_open_shape, sample_irregular_shape
from vacl_codegen.geometry.geon_names import VOLUMES
from vacl_codegen.geometry.geon_shapes import Shape
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.render.instances import Instance

BENT_VOLUMES = tuple(map(VOLUMES.index, ("bent_block", "bent_cylinder")))
OPEN_VOLUMES = tuple(map(VOLUMES.index, ("cylinder", "barrel")))


@dataclass(frozen=True)
class SceneObject:
    """p_camera = matrix @ p + center. An object that is not a volume has `shape_index` -1."""

    shape: Shape
    matrix: Floats
    center: Floats
    shape_index: int = -1  # the index of its shape among those that the scene was sampled from

    @property
    def vertices(self) -> Floats:
        return np.asarray(self.shape.vertices @ self.matrix.T + self.center)

    @property
    def is_plane(self) -> bool:
        """Whether it is the table or the wall, which is one quadrilateral."""
        return len(self.shape.triangles) == 2

    def build_instance(self) -> Instance:
        surface = Surface(self.shape.vertices, self.shape.triangles, closed=False)
        return Instance(surface, Poses(self.matrix[None], self.center[None]), self.shape.surface_indices)

    @cached_property
    def radius(self) -> float:
        return math.hypot(*self.matrix.flat) / math.sqrt(3)

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self.matrix)

    @cached_property
    def view(self) -> Floats:
        """The unit vector toward the camera, in the shape's frame."""
        return self.transform_directions(-self.center)

    def transform_directions(self, camera_vectors: Floats) -> Floats:
        """`camera_vectors` as unit vectors in the shape's frame."""
        vectors = camera_vectors @ self._inverse.T
        return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


@dataclass(frozen=True)
class SceneDistribution:
    """The parameters of the scene distribution."""

    sensor: Sensor
    depths_mm: tuple[float, float]
    counts: tuple[int, int] = (2, 7)
    radii: tuple[float, float] = (0.085, 0.36)  # of a volume, in frame heights; for the minimum, at most 128 cells
    attached_fraction: float = 0.22  # the fraction of volumes that are attached to another
    distractor_fraction: float = 0.08  # the fraction of objects that are distractors
    open_fraction: float = 0.15  # the fraction of round volumes on a table that are open, like a cup
    proportion_jitter: float = 0.15  # the deviation of proportions from those of the shapes
    spacing: tuple[float, float] = (0.35, 0.9)  # in the image, in sums of two radii
    step: int = 1  # pixels per cell side


def generate_scene(
    shapes: Sequence[Shape], distribution: SceneDistribution, rng: np.random.Generator
) -> list[SceneObject]:
    depth, support_type = (
        _sample_log_uniform(distribution.depths_mm, rng),
        rng.choice(["air", "wall", "table"], p=[0.25, 0.25, 0.5]),
    )
    up = _sample_up_vector(rng.uniform(0, 62 if support_type == "table" else 35), rng)
    plane_normal = up if support_type == "table" else None
    count, spacing = (
        rng.integers(distribution.counts[0], distribution.counts[1] + 1),
        rng.uniform(*distribution.spacing),
    )
    side = min(*distribution.sensor.shape, 1.5 * distribution.sensor.fx)  # keeps objects from intersecting the camera
    min_radius_px = distribution.radii[0] * min(side, 128 * distribution.step)
    typical_radius_px = _sample_log_uniform(
        (1.25 * min_radius_px, distribution.radii[1] * side * min(1, 1.4 / np.sqrt(count))), rng
    )
    objects: list[SceneObject] = []
    for _ in range(count):
        shape_index = int(rng.integers(len(shapes)))
        radius_px = max(typical_radius_px * _sample_log_uniform((0.75, 1.3), rng), min_radius_px)
        scene_object = _make_scaled_object(
            shapes[shape_index], shape_index, radius_px * depth / distribution.sensor.fx, distribution, rng
        )
        if objects and rng.random() < distribution.attached_fraction:
            objects.append(_attach_object(scene_object, objects[rng.integers(len(objects))], rng))
        elif objects and plane_normal is not None and rng.random() < distribution.attached_fraction / 3:
            objects.append(
                _stack_object(
                    _sample_orientation(scene_object, plane_normal, distribution, rng), objects[0], plane_normal, rng
                )
            )
        else:
            scene_object = _sample_orientation(scene_object, plane_normal, distribution, rng)
            objects += _move_to_free_position(
                scene_object,
                _sample_positions(scene_object, distribution.sensor, depth, plane_normal, rng),
                objects,
                spacing,
            )
    objects = [
        scene_object
        for scene_object in objects
        if scene_object.center[2] > max(0.55 * depth, 2.5 * scene_object.radius)
    ]
    if not objects:
        return generate_scene(shapes, distribution, rng)
    objects = [_mirror_to_canonical_quadrant(scene_object) for scene_object in objects]
    if support_type == "wall":
        wall_distance = max(
            -up @ scene_object.center + scene_object.radius * rng.uniform(0.9, 3) for scene_object in objects
        )
        objects.append(_make_plane(up, wall_distance / -up[2], rng))
    return objects + [_make_plane(up, depth, rng)] * int(support_type == "table")


def _sample_log_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    return float(bounds[0] * (bounds[1] / bounds[0]) ** rng.random())


def _sample_up_vector(degrees: float, rng: np.random.Generator) -> Floats:
    tilt, roll = np.radians(degrees), rng.uniform(-np.pi, np.pi) if rng.random() < 0.4 else rng.normal(0, 0.1)
    return np.array([np.sin(tilt) * np.sin(roll), -np.sin(tilt) * np.cos(roll), -np.cos(tilt)])


def _make_scaled_object(
    shape: Shape, shape_index: int, radius_mm: float, distribution: SceneDistribution, rng: np.random.Generator
) -> SceneObject:
    """The object is at the origin, and not yet rotated."""
    if rng.random() < distribution.distractor_fraction:
        shape, shape_index = sample_irregular_shape(rng), -1
    scales = np.exp(
        distribution.proportion_jitter * rng.uniform(-1, 1) * np.array([-0.5, -0.5, 1])
        + distribution.proportion_jitter * rng.normal(0, 0.2, 3)
    )
    return SceneObject(shape, np.diag(radius_mm * scales), np.zeros(3), shape_index)


def _sample_rotation(rng: np.random.Generator) -> Floats:
    return np.asarray(Rotation.from_quat(rng.normal(size=4)).as_matrix())


def _sample_basis(axis: Floats, rng: np.random.Generator) -> Floats:
    """A random orthonormal basis as columns, with `axis` last."""
    first = (random_vector := rng.normal(size=3)) - axis * (random_vector @ axis)
    first /= np.linalg.norm(first)
    return np.column_stack([first, axis[[1, 2, 0]] * first[[2, 0, 1]] - axis[[2, 0, 1]] * first[[1, 2, 0]], axis])


def _sample_stable_pose(
    scene_object: SceneObject, up: Floats, distribution: SceneDistribution, rng: np.random.Generator
) -> SceneObject:
    shape = scene_object.shape
    if shape.volume in OPEN_VOLUMES and rng.random() < distribution.open_fraction:
        return replace(
            scene_object, shape=make_open_shape(shape, rng), matrix=_sample_basis(up, rng) @ scene_object.matrix
        )
    weights = np.cumsum(np.linalg.norm(shape.area_vectors, axis=1) * shape.is_on_hull)
    contact_normal = shape.normals[np.searchsorted(weights, weights[-1] * rng.random())] / np.diag(scene_object.matrix)
    rotation = _sample_basis(-up, rng) @ _sample_basis(contact_normal / np.linalg.norm(contact_normal), rng).T
    return replace(scene_object, matrix=rotation @ scene_object.matrix)


def _sample_orientation(
    scene_object: SceneObject, up: Floats | None, distribution: SceneDistribution, rng: np.random.Generator
) -> SceneObject:
    if up is not None and scene_object.shape_index >= 0 and rng.random() < 0.75:
        return _sample_stable_pose(scene_object, up, distribution, rng)
    return replace(scene_object, matrix=_sample_rotation(rng) @ scene_object.matrix)


def _stack_object(
    scene_object: SceneObject, base_object: SceneObject, up: Floats, rng: np.random.Generator
) -> SceneObject:
    height_offset = (base_object.vertices @ up).max() - base_object.center @ up - (scene_object.vertices @ up).min()
    return replace(
        scene_object,
        center=base_object.center + up * height_offset + _sample_basis(up, rng)[:, 0] * base_object.radius / 4,
    )


def _sample_positions(
    scene_object: SceneObject, sensor: Sensor, depth: float, up: Floats | None, rng: np.random.Generator
) -> Floats:
    """Centers at which `scene_object` is mostly in the frame, and on the table if there is one."""
    size = np.array([sensor.width, sensor.height])
    margin = min(scene_object.radius * sensor.fx / depth * rng.uniform(0.6, 1.1), size.min() / 2)
    rays = np.ones((40, 3))
    rays[:, :2] = sensor.compute_rays(margin + (size - 2 * margin) * rng.random((40, 2)))
    if up is None:
        return np.asarray(rays * depth * _sample_log_uniform((0.85, 1.2), rng))
    depths = (up[2] * depth - (scene_object.vertices @ up).min()) / np.minimum(rays @ up, -1e-3)
    return np.asarray((rays * depths[:, None])[(depths > 0.7 * depth) & (depths < 1.35 * depth)])


def _move_to_free_position(
    scene_object: SceneObject, positions: Floats, placed_objects: list[SceneObject], spacing: float
) -> list[SceneObject]:
    """`scene_object` at the first of `positions` that is far enough from `placed_objects`, or an empty list."""
    centers, radii = (
        np.reshape([other.center for other in placed_objects], (-1, 1, 3)),
        np.c_[[other.radius for other in placed_objects]],
    )
    squared_image_distances = ((positions / positions[:, 2:] - centers / centers[..., 2:]) ** 2).sum(axis=2)
    is_free = (
        squared_image_distances > (spacing * (scene_object.radius / positions[:, 2] + radii / centers[..., 2])) ** 2
    )
    is_free &= ((positions - centers) ** 2).sum(axis=2) > (0.75 * (scene_object.radius + radii)) ** 2
    return [replace(scene_object, center=position) for position in positions[is_free.all(axis=0)][:1]]


def _attach_object(scene_object: SceneObject, parent: SceneObject, rng: np.random.Generator) -> SceneObject:
    """Attaches `scene_object` to `parent`, usually aligned with its axes, and slightly penetrating it."""
    axes = parent.matrix / np.linalg.norm(parent.matrix, axis=0)
    rotation = axes[:, rng.permutation(3)] * rng.choice([-1, 1], 3) if rng.random() < 0.7 else _sample_rotation(rng)
    outward, offset_scale = axes[:, rng.integers(3)] * rng.choice([-1, 1]), rng.uniform(0.7, 1)
    if scene_object.shape.volume in BENT_VOLUMES and rng.random() < 0.6:  # by both ends, like a handle
        rotation = axes[:, [2, 1, 0] if rng.random() < 0.7 else [1, 2, 0]]
        outward, offset_scale = rotation[:, 2], rng.uniform(0.5, 0.9)
    scene_object = replace(scene_object, matrix=rotation @ scene_object.matrix * rng.uniform(0.55, 1))
    distance = ((parent.vertices - parent.center) @ outward).max() - (
        scene_object.vertices @ outward
    ).min() * offset_scale
    return replace(scene_object, center=parent.center + outward * distance)


def _mirror_to_canonical_quadrant(scene_object: SceneObject) -> SceneObject:
    """Mirrors the object into the view quadrant that the visibility analysis sampled. Only surface indices change."""
    if scene_object.shape_index < 0:
        return scene_object
    return replace(scene_object, matrix=scene_object.matrix * [*np.where(scene_object.view[:2] < 0, -1, 1), 1])


def _make_plane(up: Floats, depth: float, rng: np.random.Generator) -> SceneObject:
    """A plane that crosses the optical axis at `depth`. Some end within the frame, like a table."""
    forward = np.array([0, 0, 1.0]) - up * up[2] + [0, 1e-6, 0]
    forward /= np.linalg.norm(forward)
    left, right, far = rng.uniform(0.4, 0.8, 3) * [1, 1, 1.5] if rng.random() < 0.4 else (5, 5, 5)
    near = min(0.8 / max(forward[2], 1e-3), 5)
    corners = np.array([[-left, -near, 0], [right, -near, 0], [right, far, 0], [-left, far, 0]])
    quad = Shape(NO_VOLUME, corners, np.array([[0, 1, 2], [0, 2, 3]]), np.zeros(2, int))
    return SceneObject(quad, np.column_stack([np.cross(forward, up), forward, up]) * depth, np.array([0, 0, depth]))
