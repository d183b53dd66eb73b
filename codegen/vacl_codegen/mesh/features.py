"""A mesh's holes, pockets, notches, bosses and ribs, and the mesh without each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.mesh.faces import MIN_CREASE_ANGLE, label_components

MAX_FEATURES = 24
MAX_AREA_FRACTION = 0.25


@dataclass(frozen=True)
class Feature:
    triangles: Ints  # of the mesh
    is_depression: bool
    hull: trimesh.Trimesh


def _build_hull(points: Floats) -> trimesh.Trimesh:
    """The input is joggled (Qhull's QJ), so that coplanar points have a hull too."""
    hull = ConvexHull(np.vstack([points, points.mean(axis=0)]), qhull_options="QJ")
    corners = hull.points[hull.simplices]
    is_inward = np.vecdot(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), hull.equations[:, :3]) < 0
    return trimesh.Trimesh(hull.points, np.where(is_inward[:, None], hull.simplices[:, ::-1], hull.simplices))


def _list_regions(mesh: trimesh.Trimesh, is_depression: bool, min_width: float) -> Iterator[Feature]:
    """A depression is bounded by convex creases, and a protrusion by concave ones."""
    is_boundary = (mesh.face_adjacency_angles > MIN_CREASE_ANGLE) & (mesh.face_adjacency_convex == is_depression)
    labels = label_components(len(mesh.faces), mesh.face_adjacency[~is_boundary])
    areas = np.bincount(labels, mesh.area_faces)
    for label in np.flatnonzero((areas > min_width**2) & (areas < MAX_AREA_FRACTION * mesh.area))[: 8 * MAX_FEATURES]:
        triangles = np.flatnonzero(labels == label)
        offsets = mesh.triangles_center[triangles]
        offsets = offsets - np.average(offsets, axis=0, weights=mesh.area_faces[triangles])
        mean_height = mesh.area_faces[triangles] @ np.vecdot(offsets, mesh.face_normals[triangles]) / areas[label]
        if (-mean_height if is_depression else mean_height) > 0.15 * min_width:
            yield Feature(triangles, is_depression, _build_hull(mesh.vertices[np.unique(mesh.faces[triangles])]))


def find_features(mesh: trimesh.Trimesh, min_width: float) -> list[Feature]:
    """At most MAX_FEATURES that are about `min_width` across or more, the largest first."""
    features = [feature for is_depression in (True, False) for feature in _list_regions(mesh, is_depression, min_width)]
    return sorted(features, key=lambda feature: -abs(feature.hull.volume))[:MAX_FEATURES]


def remove_feature(mesh: trimesh.Trimesh, feature: Feature) -> trimesh.Trimesh:
    """Overlapping shells that render as the mesh does with a depression filled, or a protrusion cut off."""
    remaining_faces = np.delete(mesh.faces, feature.triangles, axis=0)
    if feature.is_depression:
        cap = feature.hull
    else:
        rim = np.intersect1d(remaining_faces, mesh.faces[feature.triangles])
        cap = _build_hull(mesh.vertices[rim]) if len(rim) >= 3 else trimesh.Trimesh()
    return trimesh.Trimesh(mesh.vertices, remaining_faces, process=False) + cap
