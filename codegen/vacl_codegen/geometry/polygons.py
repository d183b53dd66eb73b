"""Triangulation of 3D polygons, without overlaps."""

from collections import defaultdict
from collections.abc import Sequence

import manifold3d
import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.errors import InputError


def validate_vertex_indices(vertices: Floats, faces: Ints) -> None:
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise InputError(f"a face uses a vertex that is not among the file's {len(vertices):,}")
    if not np.isfinite(vertices)[faces].all():
        raise InputError("a vertex is non-finite (NaN or infinity)")


def compute_area_vectors(corners: Floats) -> Floats:
    """(..., n, 3) corners of polygons to (..., 3) normals, each as long as its polygon's area."""
    offsets = corners[..., 1:, :] - corners[..., :1, :]
    return np.asarray(np.cross(offsets[..., :-1, :], offsets[..., 1:, :]).sum(axis=-2) / 2)


def compute_surface_area(vertices: Floats, triangles: Ints) -> float:
    return float(np.linalg.norm(compute_area_vectors(vertices[triangles]), axis=1).sum())


def compute_signed_volume(vertices: Floats, triangles: Ints) -> float:
    """The volume of a closed mesh; negative if it is wound inward."""
    return float(np.linalg.det((vertices - vertices[0])[triangles]).sum() / 6)


def triangulate_polygon(vertices: Floats, boundary: Ints, holes: Sequence[Ints] = ()) -> Ints:
    """(m, 3) triangles wound like `boundary`. `holes` have the opposite winding."""
    origin = vertices[boundary[0]]
    normal = compute_area_vectors(vertices[boundary])
    axis = int(np.abs(normal).argmax())
    plane = [(axis + 1) % 3, (axis + 2) % 3][:: 1 if normal[axis] > 0 else -1]
    loops = [boundary, *holes]
    projected_loops = [np.ascontiguousarray((vertices[loop] - origin)[:, plane]) for loop in loops]
    return np.asarray(np.concatenate(loops)[manifold3d.triangulate(projected_loops, allow_convex=False)])


def triangulate_faces(vertices: Floats, polygons: Sequence[Sequence[int]] | Ints) -> Ints:
    """(m, 3) triangles for faces of any number of corners."""
    if isinstance(polygons, np.ndarray) and polygons.ndim == 2:
        return _triangulate_same_size_polygons(vertices, polygons.astype(np.int64))
    by_size = defaultdict(list)
    for polygon in polygons:
        by_size[len(polygon)].append(polygon)
    return np.concatenate(
        [_triangulate_same_size_polygons(vertices, np.array(group, np.int64)) for group in by_size.values()]
    )


def _triangulate_same_size_polygons(vertices: Floats, polygons: Ints) -> Ints:
    corner_count = polygons.shape[1]
    if corner_count < 3:
        raise InputError("a face has fewer than 3 corners, so the surface is open; the file may be cut short")
    if corner_count == 3:
        return polygons
    validate_vertex_indices(vertices, polygons)
    fans = polygons[:, [(0, corner, corner + 1) for corner in range(1, corner_count - 1)]]
    normals = compute_area_vectors(vertices[fans])
    is_fan_valid = (np.einsum("pti,pi->pt", normals, normals.sum(axis=1)) > 0).all(axis=1)
    concave = [triangulate_polygon(vertices, polygon) for polygon in polygons[~is_fan_valid]]
    return np.concatenate([fans[is_fan_valid].reshape(-1, 3), *concave])
