"""Frames that show something other than the part: random solids, and noise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from manifold3d import Manifold
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from trimesh.bounds import oriented_bounds

from vacl_codegen.arrays import Floats, Frame
from vacl_codegen.config.scene import Scene
from vacl_codegen.geometry.part import Part, Surface
from vacl_codegen.geometry.transforms import Poses, build_bases, generate_uniform_directions
from vacl_codegen.render.encoding import encode_samples
from vacl_codegen.render.views import Views

# Diameters, relative to the part's. Size alone rejects most of the wide range, so it gets few solids.
NARROW_SCALES, WIDE_SCALES, WIDE_SCALE_FRACTION = (0.8, 1.12), (0.2, 1.5), 0.2
# This fraction is stretched to about the part's proportions, which puts more of them near the decision boundary.
MATCHED_PROPORTIONS_FRACTION, PROPORTION_SCALES = 0.5, (0.65, 1.35)
MAX_PRIMITIVE_COUNT, SUBTRACTION_PROBABILITY = 4, 0.3
NOISE_SPAN_DIAMETERS = (0.15, 1.5)
AXIS_ROTATIONS = Rotation.create_group("O").as_matrix().round()
SUPPORT_DIRECTIONS = generate_uniform_directions(100)


def make_surface(solid: Manifold) -> Surface:
    mesh = solid.to_mesh()
    return Surface.from_arrays(mesh.vert_properties[:, :3].astype(float), mesh.tri_verts, True)


def _sample_primitive(rng: np.random.Generator) -> Manifold:
    x, y, z = rng.uniform(0.15, 1, 3).tolist()
    primitive_type = rng.choice(["box", "cylinder", "cone", "spheroid", "sphere"], p=[0.48, 0.28, 0.12, 0.07, 0.05])
    if primitive_type == "box":
        solid = Manifold.cube([2 * x, 2 * y, 2 * z], True)
    elif primitive_type in ("cylinder", "cone"):
        solid = Manifold.cylinder(2 * z, x, x * y if primitive_type == "cone" else x, 20, True)
    else:
        solid = Manifold.sphere(1, 16).scale([x, x, z if primitive_type == "spheroid" else x])
    translation = rng.uniform(-0.6, 0.6, 3) * (rng.random(3) < 0.6)
    return solid.transform(np.column_stack([rng.choice(AXIS_ROTATIONS), translation]))


def measure_extents(part: Part) -> Floats:
    """The sides of the part's oriented bounding box, in ascending order."""
    vertices = part.surface.vertices
    extents: Floats = oriented_bounds(vertices[np.argmax(generate_uniform_directions(500) @ vertices.T, axis=1)])[1]
    return np.sort(extents)


def sample_solid(rng: np.random.Generator) -> Manifold:
    """A union or difference of random primitives."""
    solid = _sample_primitive(rng)
    for _ in range(rng.integers(MAX_PRIMITIVE_COUNT)):
        primitive = _sample_primitive(rng)
        combined = solid - primitive if rng.random() < SUBTRACTION_PROBABILITY else solid + primitive
        solid = solid if combined.is_empty() else combined
    return solid


def sample_distractor(part: Part, part_extents: Floats, rng: np.random.Generator) -> Surface:
    """A random solid, centered on `part` and of about its diameter."""
    solid = sample_solid(rng)
    if rng.random() < MATCHED_PROPORTIONS_FRACTION:
        extents = np.ptp(np.reshape(solid.bounding_box(), (2, 3)), axis=0)
        ranks = np.argsort(np.argsort(extents))
        solid = solid.scale(part_extents[ranks] * rng.uniform(*PROPORTION_SCALES, 3) / extents)
    scale = rng.uniform(*(WIDE_SCALES if rng.random() < WIDE_SCALE_FRACTION else NARROW_SCALES))
    return scale_to_part(make_surface(solid), part, scale)


def scale_to_part(surface: Surface, part: Part, scale: float = 1.0) -> Surface:
    """`surface`, centered on `part`, with `scale` times its diameter."""
    vertices = surface.vertices - (surface.vertices.min(axis=0) + surface.vertices.max(axis=0)) / 2
    diameter = pdist(vertices[np.argmax(SUPPORT_DIRECTIONS @ vertices.T, axis=1)]).max()
    return Surface.from_arrays(
        vertices * scale * part.diameter / diameter + part.center, surface.triangles, surface.closed
    )


def substitute_surface(views: Views, part: Part, surface: Surface, rng: np.random.Generator) -> Views:
    """`views` of `part`, showing `surface` instead. On a table it touches the plane, with a random axis upward."""
    if views.planes is None:
        return replace(views, surface=surface)
    normals, centers = views.planes[:, :3], views.poses.compute_centers(part)
    orientations = rng.choice(AXIS_ROTATIONS, len(views))
    rotations = build_bases(normals, rng.uniform(0, 2 * np.pi, len(views))).transpose(0, 2, 1) @ orientations
    min_heights = (orientations[:, 2] @ (surface.vertices - part.center).T).min(axis=1)
    centers = centers - (min_heights + np.sum(normals * centers, axis=1) + views.planes[:, 3])[:, None] * normals
    poses = Poses(np.ascontiguousarray(rotations), centers - rotations @ part.center)
    return replace(views, surface=surface, poses=poses)


def render_noise(views: Views, part: Part, scene: Scene, rng: np.random.Generator) -> Iterator[tuple[str, Frame]]:
    """Raw frames of uniform random depths, by the region that they fill: the frame, a patch or the part's silhouette.

    In the whole frame they span the distance range. Elsewhere they span NOISE_SPAN_DIAMETERS around the part's center.
    """
    sensor, centers, depths = views.sensor, views.poses.compute_centers(part), views.render_depths()

    def encode_frames(values: np.ndarray) -> Frame:
        return encode_samples(sensor, values.clip(0, 65535).astype(np.uint16))

    uniform = rng.random(depths.shape, np.float32)
    yield "frame", encode_frames((scene.near_mm + (scene.far_mm - scene.near_mm) * uniform) / sensor.depth_unit_mm)
    min_log_span, max_log_span = np.log(NOISE_SPAN_DIAMETERS)
    spans = np.exp(rng.uniform(min_log_span, max_log_span, (len(views), 1, 1))) * part.diameter
    noise = (centers[:, 2, None, None] + spans * (uniform - 0.5)) / sensor.depth_unit_mm
    silhouettes = views.remove_plane().render_depths() > 0
    yield "silhouette", encode_frames(np.where(silhouettes, noise, depths))
    columns, rows = (
        np.abs(tangents * centers[:, [2]] - centers[:, [axis]]) < rng.uniform(0.1, 0.4, (len(views), 1)) * part.diameter
        for axis, tangents in enumerate(sensor.tangents)
    )
    yield (
        "patch",
        encode_frames(np.where(rows[:, :, None] & columns[:, None, :], noise, np.where(silhouettes, 0, depths))),
    )
