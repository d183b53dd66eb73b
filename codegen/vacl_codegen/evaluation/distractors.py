"""Objects that are not the part, for calibrating the verifier and for measuring its false accepts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import trimesh
from manifold3d import Manifold

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.part import Part, Surface
from vacl_codegen.geometry.transforms import Poses, build_bases
from vacl_codegen.mesh.features import find_features, remove_feature
from vacl_codegen.render.distractors import sample_solid
from vacl_codegen.render.views import Views

ASSEMBLY_COUNT, WIDE_ASSEMBLY_COUNT, REMOVED_FEATURE_COUNT = 12, 2, 6
MIN_FEATURE_DIAMETERS = 0.05
# Scale factors along the axes of the part's box: those that set the maximum accepted cost, and the subtler ones that
# are reported.
GROSS_SCALES = (
    (0.85,) * 3,
    (1.15,) * 3,
    (0.75, 1, 1),
    (1, 0.75, 1),
    (1, 1, 0.75),
    (1.3, 1, 1),
    (1, 1.3, 1),
    (1, 1, 1.3),
)
LARGER, LONGER = 1.08, 1.15


def _scale_surface(part: Part, surface: Surface, axes: Floats, factors: Floats) -> Surface:
    vertices = (surface.vertices - part.center) @ axes.T * factors @ axes + part.center
    return Surface.from_arrays(vertices, surface.triangles, surface.closed)


def _measure_sides(part: Part, axes: Floats) -> Floats:
    return np.asarray(np.ptp(part.surface.vertices @ axes.T, axis=0))


def _list_assemblies(part: Part, axes: Floats, rng: np.random.Generator) -> Iterator[Surface]:
    for _ in range(ASSEMBLY_COUNT):
        mesh = sample_solid(rng).to_mesh()
        vertices = mesh.vert_properties[:, :3]
        vertices = (vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2) / np.ptp(vertices, axis=0)
        sides = _measure_sides(part, axes) * rng.uniform(0.6, 1.1, 3)
        yield Surface.from_arrays(vertices * sides @ axes + part.center, mesh.tri_verts, True)


def _list_incomplete_parts(part: Part) -> Iterator[Surface]:
    mesh = trimesh.Trimesh(part.surface.vertices, part.surface.triangles, process=False)
    features = find_features(mesh, MIN_FEATURE_DIAMETERS * part.diameter)
    for feature in features[:: -(-len(features) // REMOVED_FEATURE_COUNT) or 1]:
        incomplete = remove_feature(mesh, feature)
        yield Surface.from_arrays(incomplete.vertices, incomplete.faces, False)


def _substitute_surfaces(views: Views, surfaces: list[Surface]) -> list[Views]:
    """Distributes `views` among `surfaces`. On a plane, each is translated along the normal until it is in contact."""
    view_sets = []
    for surface, rows in zip(surfaces, np.array_split(np.arange(len(views)), len(surfaces) or 1), strict=False):
        subset = replace(views[rows], surface=surface)
        if subset.planes is not None:
            normals, poses = subset.planes[:, :3], subset.poses
            lowest = (np.einsum("ni,nij->nj", normals, poses.rotations) @ surface.vertices.T).min(axis=1)
            heights = lowest + np.vecdot(normals, poses.translations) + subset.planes[:, 3]
            subset = replace(subset, poses=Poses(poses.rotations, poses.translations - heights[:, None] * normals))
        view_sets += [subset] * (len(subset) > 0)
    return view_sets


def _mirror_views(views: Views) -> Views:
    """The whole scene reflected left to right, so that the mirror image is in a stable pose of its own."""
    flip, surface = np.array([-1.0, 1, 1]), views.surface
    return replace(
        views,
        surface=Surface.from_arrays(surface.vertices * flip, surface.triangles[:, ::-1], surface.closed),
        poses=Poses(views.poses.rotations * np.outer(flip, flip), views.poses.translations * flip),
        planes=None if views.planes is None else views.planes * [*flip, 1],
    )


def list_gross_distractors(part: Part, views: Views, axes: Floats, rng: np.random.Generator) -> list[Views]:
    """Objects that should give no pose at all. `axes` are those of the part's box."""
    sides = _measure_sides(part, axes)
    # A change of less than a tenth of the diameter leaves a pose correct.
    scales = [scale for scale in np.array(GROSS_SCALES) if np.abs(sides * (scale - 1)).max() > 0.1 * part.diameter]
    scaled = [_scale_surface(part, views.surface, axes, factors) for factors in scales]
    return _substitute_surfaces(views, [*scaled, *_list_assemblies(part, axes, rng)])


def list_distractors_by_kind(
    part: Part, views: Views, axes: Floats, rng: np.random.Generator
) -> dict[str, list[Views]]:
    """`views` of the part, with each kind of distractor substituted for it."""
    longer = np.where(np.arange(3) == np.argmax(_measure_sides(part, axes)), LONGER, 1)
    kinds = {
        "mirror": [_mirror_views(views)],
        "missing_feature": _substitute_surfaces(views, list(_list_incomplete_parts(part))),
        "longer": _substitute_surfaces(views, [_scale_surface(part, views.surface, axes, longer)]),
        "larger": _substitute_surfaces(views, [_scale_surface(part, views.surface, axes, np.full(3, LARGER))]),
        "unrelated": _substitute_surfaces(views, list(_list_assemblies(part, axes, rng))),
    }
    return {kind: sets for kind, sets in kinds.items() if sets}


def list_wide_objects(part: Part, up: Floats, rng: np.random.Generator) -> Iterator[Surface]:
    """Objects with the part's height along `up`, but too wide to be the part: a block first, then assemblies."""
    axes = build_bases(up[None], np.zeros(1))[0]
    heights = (part.surface.vertices - part.center) @ up
    for solid in (Manifold.cube([1, 1, 1]), *(sample_solid(rng) for _ in range(WIDE_ASSEMBLY_COUNT))):
        mesh = solid.to_mesh()
        box = mesh.vert_properties[:, :3] - mesh.vert_properties[:, :3].min(axis=0)
        box = box / box.max(axis=0) * [1.7 * part.diameter, 0.8 * part.diameter, np.ptp(heights)]
        box += [-0.85 * part.diameter, -0.4 * part.diameter, heights.min()]
        yield Surface.from_arrays(box @ axes + part.center, mesh.tri_verts, True)
