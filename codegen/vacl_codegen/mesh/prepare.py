"""Builds a Part from a repaired mesh."""

from dataclasses import replace

import fast_simplification
import numpy as np
import trimesh
from manifold3d import Manifold, Mesh64
from scipy.spatial.distance import pdist

from vacl_codegen.geometry.part import Part, Surface
from vacl_codegen.geometry.polygons import compute_signed_volume, compute_surface_area
from vacl_codegen.geometry.symmetry import NO_SYMMETRY
from vacl_codegen.mesh.approximate_symmetry import VISIBLE_POINT_COUNT, find_approximate_symmetry
from vacl_codegen.mesh.faces import group_faces
from vacl_codegen.mesh.surface_match import SurfaceMatcher
from vacl_codegen.mesh.true_symmetry import find_true_symmetry
from vacl_codegen.render.visibility import sample_visible_points

# More triangles than this are finer than the pixels of any frame that the part fits in.
MAX_TRIANGLES = 32_000
MAX_VOLUME_CHANGE = 0.002
MAX_AREA_GROWTH = 1e-4  # folds add area even where they keep the volume
PLANARITY_TOLERANCE = 3e-5  # of the diagonal


def measure_diameter(mesh: trimesh.Trimesh) -> float:
    """The distance between the farthest vertices, searched among those that are extreme in some direction."""
    directions = trimesh.creation.icosphere(2).vertices
    extreme = np.unique([np.argmax(mesh.vertices.view(np.ndarray) @ direction) for direction in directions])
    return float(pdist(mesh.vertices[extreme]).max())


def simplify_surface(surface: Surface, triangle_count: int) -> Surface:
    if len(surface.triangles) <= triangle_count:
        return surface
    # The library's error thresholds are absolute, so every part is scaled to one size first.
    center, scale = surface.vertices.mean(axis=0), 10 / np.ptp(surface.vertices, axis=0).max()
    vertices, triangles = fast_simplification.simplify(
        (surface.vertices - center) * scale, surface.triangles, target_count=triangle_count, agg=5
    )
    return Surface.from_arrays(vertices / scale + center, triangles, surface.closed)


def _decimate_surface(surface: Surface) -> Surface:
    """Quadric collapse is fast, but stalls on finely divided flats and then folds them, so those are merged first."""
    decimated = simplify_surface(surface, MAX_TRIANGLES)
    if decimated is surface or not surface.closed:
        return decimated
    volume_ratio, area_ratio = (
        compute(decimated.vertices, decimated.triangles) / compute(surface.vertices, surface.triangles)
        for compute in (compute_signed_volume, compute_surface_area)
    )
    keeps_volume, has_folds = abs(volume_ratio - 1) < MAX_VOLUME_CHANGE, area_ratio > 1 + MAX_AREA_GROWTH
    if len(decimated.triangles) <= MAX_TRIANGLES and keeps_volume and not has_folds:
        return decimated
    solid = Manifold(Mesh64(surface.vertices, surface.triangles.astype(np.uint64)))
    merged = solid.simplify(PLANARITY_TOLERANCE * np.linalg.norm(np.ptp(surface.vertices, axis=0))).to_mesh64()
    return simplify_surface(Surface.from_arrays(merged.vert_properties, merged.tri_verts, True), MAX_TRIANGLES)


def prepare_part(mesh: trimesh.Trimesh) -> Part:
    # Tested on a copy, as is_volume caches several times the mesh's size.
    is_closed = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).is_volume
    surface = _decimate_surface(Surface.from_arrays(mesh.vertices, mesh.faces, is_closed))
    mesh = trimesh.Trimesh(surface.vertices, surface.triangles, process=False)
    part = Part(surface, group_faces(mesh), NO_SYMMETRY, NO_SYMMETRY, mesh.bounds.mean(axis=0), measure_diameter(mesh))
    approximate = find_approximate_symmetry(mesh, sample_visible_points(part, VISIBLE_POINT_COUNT), part.diameter)
    if approximate.order == 1:
        return part
    matcher = SurfaceMatcher(mesh, part.diameter, surface.closed)
    approximate, fixed_point = matcher.refine_symmetry(approximate, mesh.centroid)
    center = fixed_point + approximate.align_with_axes(part.center - fixed_point)
    return replace(
        part,
        symmetry=find_true_symmetry(matcher, approximate, fixed_point),
        approximate_symmetry=approximate,
        center=center,
    )
