"""Welds unconnected triangles along the vertices and edges that they share."""

import numpy as np
from scipy.spatial import KDTree

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.errors import InputError
from vacl_codegen.mesh.faces import label_components

MAX_OPEN_EDGES = 50_000


def list_directed_edges(faces: Ints) -> Ints:
    """(3m, 2): row 3f + k runs from corner k of face f to its next corner."""
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def compute_edge_keys(edges: Ints) -> Ints:
    """One integer key per edge, the same in both directions."""
    start, end = edges.astype(np.int64, copy=False).T
    return np.asarray(np.minimum(start, end) << 32 | np.maximum(start, end))


def find_open_edges(faces: Ints) -> Ints:
    """The rows of `list_directed_edges` that belong to exactly one face."""
    keys = compute_edge_keys(list_directed_edges(faces))
    distinct, use_counts = np.unique(keys, return_counts=True)
    return np.flatnonzero(np.isin(keys, distinct[use_counts == 1]))


def weld_equal_vertices(vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
    first, group = _group_equal_rows(vertices)
    return vertices[first], group[faces]


def weld_nearby_vertices(vertices: Floats, faces: Ints, tolerance: float) -> Ints:
    """Only vertices on open edges are merged, so fine detail on a closed surface is preserved."""
    boundary_vertices = np.unique(list_directed_edges(faces)[find_open_edges(faces)])
    pairs = boundary_vertices[KDTree(vertices[boundary_vertices]).query_pairs(tolerance, output_type="ndarray")]
    group = label_components(len(vertices), pairs)
    return np.asarray(np.unique(group, return_index=True)[1][group][faces])


def find_distinct_triangles(faces: Ints) -> Ints:
    """Drops triangles with a repeated vertex, and duplicates of a triangle in either winding."""
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    first, _ = _group_equal_rows(np.sort(faces, axis=1))
    return np.take(faces, np.sort(first), axis=0)


def split_t_junctions(vertices: Floats, faces: Ints, tolerance: float) -> Ints:
    """Splits each open edge at the boundary vertices that lie on it."""
    # A pass splits a triangle on one edge only.
    for _ in range(3):
        rows = find_open_edges(faces)
        if len(rows) > MAX_OPEN_EDGES:
            raise InputError(f"the surface is open along {len(rows):,} edges, over the limit of {MAX_OPEN_EDGES:,}")
        edges = list_directed_edges(faces)[rows]
        boundary_vertices = np.unique(edges)
        tree = KDTree(vertices[boundary_vertices])
        fans = {}
        for row, (start, end) in zip(rows, edges, strict=True):
            face, apex = row // 3, faces[row // 3, (row + 2) % 3]
            split_vertices = boundary_vertices[_find_points_on_edge(tree, vertices[start], vertices[end], tolerance)]
            chain = [start, *split_vertices[split_vertices != apex], end]
            if len(chain) > 2:
                fans[face] = np.column_stack([chain[:-1], chain[1:], np.full(len(chain) - 1, apex)])
        if not fans:
            break
        faces = find_distinct_triangles(np.concatenate([np.delete(faces, list(fans), axis=0), *fans.values()]))
    return faces


def _find_points_on_edge(tree: KDTree, start: Floats, end: Floats, tolerance: float) -> Ints:
    length = float(np.linalg.norm(end - start))
    candidates = np.array(
        tree.query_ball_point((start + end) / 2, max(length / 2 - tolerance, 0), return_sorted=True), int
    )
    if not len(candidates):
        return candidates
    direction = (end - start) / length
    offsets = tree.data[candidates] - start
    projections = offsets @ direction
    on_edge = np.linalg.norm(offsets - np.outer(projections, direction), axis=1) < tolerance
    return np.asarray(candidates[on_edge][np.argsort(projections[on_edge])])


def _group_equal_rows(rows: Floats | Ints) -> tuple[Ints, Ints]:
    """The first row of each group of equal rows, and each row's group. Several times faster than np.unique(axis=0)."""
    order = np.lexsort(rows.T)
    ordered = rows[order]
    starts = np.ones(len(rows), bool)
    starts[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    group = np.empty(len(rows), np.int64)
    group[order] = np.cumsum(starts) - 1
    return order[starts], group
