"""Groups welded triangles into shells, each consistently wound and closed."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from vacl_codegen.arrays import Bools, Floats, Ints
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.polygons import compute_area_vectors, triangulate_polygon
from vacl_codegen.mesh.faces import label_components
from vacl_codegen.mesh.weld import compute_edge_keys, list_directed_edges


def find_shells(faces: Ints) -> tuple[Ints, Bools]:
    """Each face's shell, and whether to flip the face to match that shell's winding.

    A shell ends at edges of one face, which are open, and at edges of three or more, where bodies meet.
    """
    edges = list_directed_edges(faces)
    keys = compute_edge_keys(edges)
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    pairs = starts[:-1][np.diff(starts) == 2]
    first, second = order[pairs], order[pairs + 1]
    has_opposite_winding = edges[first, 0] == edges[second, 0]
    # Node 2f is the front of face f and 2f + 1 its back. Each side of a shell is one component.
    front, adjacent_side = first // 3 * 2, second // 3 * 2 + has_opposite_winding
    links = np.column_stack([front, adjacent_side])
    sides = label_components(2 * len(faces), np.vstack([links, links ^ 1])).reshape(-1, 2)
    if (sides[:, 0] == sides[:, 1]).any():
        raise InputError("the surface is twisted, so it has no inside and outside")
    return np.unique(sides.min(axis=1), return_inverse=True)[1], sides[:, 0] > sides[:, 1]


def build_caps(vertices: Floats, shell: Ints, tolerance: float) -> Iterator[tuple[Ints, Ints]]:
    """For each gap in a shell, the (k, 2) edges of its rim and the (m, 3) triangles that close it."""
    loops = list(_list_boundary_loops(shell))
    normals = np.array([compute_area_vectors(vertices[loop]) for loop in loops]).reshape(-1, 3)
    low = np.array([vertices[loop].min(axis=0) for loop in loops])
    high = np.array([vertices[loop].max(axis=0) for loop in loops])
    areas = np.linalg.norm(normals, axis=1)
    is_pending = np.ones(len(loops), bool)
    for outer in np.argsort(-areas, kind="stable"):
        if not is_pending[outer]:
            continue
        is_pending[outer] = False
        # A missing flat face may have holes in it, which must stay holes.
        inside = ((low > low[outer] - tolerance) & (high < high[outer] + tolerance)).all(axis=1)
        holes = []
        for inner in np.flatnonzero(is_pending & inside & (normals @ normals[outer] < 0)):
            if is_planar(vertices[np.r_[loops[outer], loops[inner]]], tolerance):
                is_pending[inner] = False
                holes.append(loops[inner])
        rim = np.concatenate([np.column_stack([loop, np.roll(loop, -1)]) for loop in (loops[outer], *holes)])
        yield rim, triangulate_polygon(vertices, loops[outer], holes)


def is_planar(points: Floats, tolerance: float) -> bool:
    centered = points - points.mean(axis=0)
    normal = np.linalg.eigh(centered.T @ centered)[1][:, 0]
    return bool(np.abs(centered @ normal).max() < tolerance)


def _list_boundary_loops(shell: Ints) -> Iterator[Ints]:
    """Loops that repeat no vertex, wound as the missing faces would be."""
    edges = list_directed_edges(shell)
    keys, edge = np.unique(compute_edge_keys(edges), return_inverse=True)
    net_counts = np.bincount(edge, np.sign(edges[:, 1] - edges[:, 0])).astype(int)
    successors: dict[int, list[int]] = defaultdict(list)
    for key, count in zip(keys[net_counts != 0].tolist(), net_counts[net_counts != 0].tolist(), strict=True):
        low, high = divmod(key, 1 << 32)
        start, end = (high, low) if count > 0 else (low, high)
        successors[start] += [end] * abs(count)
    for origin in successors:
        path, path_indices = [origin], {origin: 0}
        while successors[path[-1]]:
            vertex = successors[path[-1]].pop()
            if vertex in path_indices:
                yield np.array(path[path_indices[vertex] :])
                while path[-1] != vertex:
                    del path_indices[path.pop()]
            else:
                path_indices[vertex] = len(path)
                path.append(vertex)
