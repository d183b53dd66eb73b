"""Groups triangles into faces: flat ones, curved ones, and patches of free-form surface."""

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vacl_codegen.arrays import Bools, Floats, Ints

MAX_COPLANAR_ANGLE = np.radians(0.5)
MIN_CREASE_ANGLE = np.radians(25)
ROUNDING_TOLERANCE = 2e-4  # of the diagonal: the rounding error of six digits in a part that is far from its origin
MIN_FLAT_FRACTION = 0.004
# A strip of a tessellated curve is about as large as its neighbors; a flat adjacent to a fillet is far larger.
MIN_FLAT_AREA_RATIO = 4.0
FREE_FORM_FRACTION = 0.25
# Normals of a cylinder or cone lie in a plane, so their minimum variance is 0; a sphere's is 1/3.
FREE_FORM_NORMAL_VARIANCE = 0.04
PATCH_DIRECTIONS = np.vstack([np.eye(3), -np.eye(3)])


def label_components(count: int, edges: Ints) -> Ints:
    """The connected component of each of `count` nodes, given (n, 2) edges."""
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def group_faces(mesh: trimesh.Trimesh) -> Ints:
    """The face of each triangle, numbered from 0."""
    pairs = mesh.face_adjacency
    angles = _compute_angles(*_denoise_normals(mesh)[pairs.T])
    plane = label_components(len(mesh.faces), pairs[angles < MAX_COPLANAR_ANGLE])
    is_curved = (angles < MIN_CREASE_ANGLE) & (plane[pairs[:, 0]] != plane[pairs[:, 1]])
    lengths = np.linalg.norm(np.diff(mesh.vertices[mesh.face_adjacency_edges[is_curved]], axis=1)[:, 0], axis=1)
    flat = _find_flat_planes(np.bincount(plane, mesh.area_faces), plane[pairs[is_curved]], lengths)[plane]
    joined = pairs[(angles < MAX_COPLANAR_ANGLE) | (is_curved & ~flat[pairs].any(axis=1))]
    patch = _label_patches(mesh, label_components(len(mesh.faces), joined))
    return label_components(len(mesh.faces), joined[patch[joined[:, 0]] == patch[joined[:, 1]]])


def _compute_angles(normals: Floats, others: Floats) -> Floats:
    return np.asarray(np.arccos(np.clip(np.sum(normals * others, axis=-1), -1, 1)))


def _denoise_normals(mesh: trimesh.Trimesh) -> Floats:
    """Coordinate rounding tilts a thin triangle by any angle. Triangles that lie in a large flat get its normal."""
    pairs, normals, areas = mesh.face_adjacency, np.array(mesh.face_normals), mesh.area_faces
    vertices, triangles, centers = np.asarray(mesh.vertices), np.asarray(mesh.faces), mesh.triangles_center
    plane = label_components(len(areas), pairs[mesh.face_adjacency_angles < MAX_COPLANAR_ANGLE])
    plane_areas, tolerance = np.bincount(plane, areas), ROUNDING_TOLERANCE * mesh.scale
    is_unassigned = np.ones(len(areas), bool)
    for seed in np.argsort(-plane_areas, kind="stable")[: np.sum(plane_areas > MIN_FLAT_FRACTION * mesh.area)]:
        in_seed_plane = plane == seed
        normal = trimesh.unitize(areas[in_seed_plane] @ normals[in_seed_plane])
        heights = (vertices - np.average(centers[in_seed_plane], axis=0, weights=areas[in_seed_plane])) @ normal
        is_inside = (np.abs(heights) < tolerance)[triangles].all(axis=1) & is_unassigned
        if not is_inside[in_seed_plane].all():
            continue
        tilts = np.arccos(np.clip(normals @ normal, -1, 1))
        # The first strips of a fillet lie in the flat too, but they continue into a curve.
        is_tilted = is_inside & (tilts >= MAX_COPLANAR_ANGLE) & ~in_seed_plane
        continues_into_curve = is_tilted[pairs] & (~is_inside & (tilts < MIN_CREASE_ANGLE))[pairs[:, ::-1]]
        if continues_into_curve.any():
            is_inside &= ~_select_connected(pairs[continues_into_curve], is_tilted, pairs)
        flat = _select_connected(np.flatnonzero(in_seed_plane), is_inside, pairs)
        normals[flat], is_unassigned[flat] = normal, False
    return normals


def _select_connected(seeds: Ints, mask: Bools, pairs: Ints) -> Bools:
    component = label_components(len(mask), pairs[mask[pairs].all(axis=1)])
    return np.isin(component, component[seeds])


def _find_flat_planes(area: np.ndarray, neighbors: Ints, lengths: Floats) -> np.ndarray:
    sources, targets = neighbors.ravel(), neighbors[:, ::-1].ravel()
    weights = np.repeat(lengths, 2)
    boundary_lengths = np.bincount(sources, weights, len(area))
    weighted_neighbor_areas = np.bincount(sources, weights * area[targets], len(area))
    return np.asarray(
        (area > MIN_FLAT_FRACTION * area.sum())
        & (area * boundary_lengths >= MIN_FLAT_AREA_RATIO * weighted_neighbor_areas)
    )


def _label_patches(mesh: trimesh.Trimesh, face: Ints) -> Ints:
    """For each triangle of a large free-form face, the principal direction that it faces; 0 elsewhere."""
    patch = np.zeros(len(face), int)
    for face_index in np.flatnonzero(np.bincount(face, mesh.area_faces) > FREE_FORM_FRACTION * mesh.area):
        is_inside = face == face_index
        normals, areas = mesh.face_normals[is_inside], mesh.area_faces[is_inside]
        variances, axes = np.linalg.eigh(np.cov(normals.T, aweights=areas, bias=True))
        if variances[0] > FREE_FORM_NORMAL_VARIANCE:
            patch[is_inside] = np.argmax(normals @ axes @ PATCH_DIRECTIONS.T, axis=1)
    return patch
