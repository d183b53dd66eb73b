"""A bounding volume hierarchy over triangles, for exact closest-point queries that also match normals."""

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from vacl_codegen.arrays import Floats, Ints


class TriangleTree:
    """A complete binary tree: node i has children 2i and 2i + 1, and each leaf holds one triangle."""

    def __init__(self, corners: Floats, normals: Floats) -> None:
        """`corners` is (t, 3, 3) and `normals` is (t, 3). A zero normal matches any other."""
        leaf_count = 1 << (len(corners) - 1).bit_length()
        order = KDTree(corners.mean(axis=1), leafsize=1).indices
        self.triangle_indices = order[np.arange(leaf_count) * len(corners) // leaf_count]
        self.corners, self.normals = np.array(corners[self.triangle_indices]), np.array(normals[self.triangle_indices])
        self.lower, self.upper = np.zeros((2, 2 * leaf_count, 3))
        self.lower[leaf_count:], self.upper[leaf_count:] = self.corners.min(axis=1), self.corners.max(axis=1)
        for level in reversed(range(leaf_count.bit_length() - 1)):
            parents, children = slice(1 << level, 2 << level), slice(2 << level, 4 << level)
            self.lower[parents] = self.lower[children].reshape(-1, 2, 3).min(axis=1)
            self.upper[parents] = self.upper[children].reshape(-1, 2, 3).max(axis=1)

    def find_closest(
        self, points: Floats, normals: Floats, min_cosine: float, max_distance: float, early_exit_distance: float = 0.0
    ) -> tuple[Ints, Floats]:
        """For (n, 3) points: the closest triangle whose normal is within `min_cosine`, and the distance to it.

        With none inside `max_distance`, these are -1 and `max_distance`. The search for a point ends at the first
        triangle inside `early_exit_distance`.
        """
        leaves, distances = np.full(len(points), -1), np.full(len(points), float(max_distance))
        queries = np.array(points, np.float64, order="C"), np.array(normals, np.float64, order="C")
        limits = float(min_cosine), float(early_exit_distance)
        _search_tree(self.lower, self.upper, self.corners, self.normals, *queries, *limits, leaves, distances)
        return np.where(leaves < 0, -1, self.triangle_indices[leaves]), distances


type _Vector = tuple[float, float, float]


@njit(cache=True, nogil=True)
def _subtract_vectors(a: Floats, b: Floats) -> _Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@njit(cache=True, nogil=True)
def _compute_dot_product(a: _Vector, b: _Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True, nogil=True)
def _compute_cross_product(a: _Vector, b: _Vector) -> _Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit(cache=True, nogil=True)
def _compute_squared_distance(point: Floats, corners: Floats) -> float:
    normal = _compute_cross_product(
        _subtract_vectors(corners[1], corners[0]), _subtract_vectors(corners[2], corners[0])
    )
    is_inside, squared_edge_distance = _compute_dot_product(normal, normal) > 0, np.inf
    for index in range(3):
        edge, offset = (
            _subtract_vectors(corners[(index + 1) % 3], corners[index]),
            _subtract_vectors(point, corners[index]),
        )
        is_inside = is_inside and _compute_dot_product(_compute_cross_product(edge, offset), normal) >= 0
        t = min(max(_compute_dot_product(offset, edge) / (_compute_dot_product(edge, edge) + 1e-300), 0.0), 1.0)
        residual = offset[0] - t * edge[0], offset[1] - t * edge[1], offset[2] - t * edge[2]
        squared_edge_distance = min(squared_edge_distance, _compute_dot_product(residual, residual))
    return (
        _compute_dot_product(_subtract_vectors(point, corners[0]), normal) ** 2 / _compute_dot_product(normal, normal)
        if is_inside
        else squared_edge_distance
    )


@njit(cache=True, nogil=True)
def _search_tree(
    lower: Floats,
    upper: Floats,
    corners: Floats,
    normals: Floats,
    points: Floats,
    point_normals: Floats,
    min_cosine: float,
    early_exit_distance: float,
    leaves: Ints,
    distances: Floats,
) -> None:
    nodes, bounds = np.empty(64, np.int64), np.empty(64)
    for index in range(len(points)):
        point, min_squared_distance = points[index], distances[index] ** 2
        normal = point_normals[index, 0], point_normals[index, 1], point_normals[index, 2]
        nodes[0], bounds[0], stack_size = 1, 0.0, 1
        while stack_size > 0 and min_squared_distance > early_exit_distance**2:
            stack_size -= 1
            node, leaf = nodes[stack_size], nodes[stack_size] - len(corners)
            if bounds[stack_size] >= min_squared_distance:
                continue
            if leaf >= 0:
                other = normals[leaf, 0], normals[leaf, 1], normals[leaf, 2]
                if _compute_dot_product(normal, other) >= min_cosine * _compute_dot_product(
                    normal, normal
                ) * _compute_dot_product(other, other):
                    squared_distance = _compute_squared_distance(point, corners[leaf])
                    if squared_distance < min_squared_distance:
                        min_squared_distance, leaves[index] = squared_distance, leaf
                continue
            left = right = 0.0
            for k in range(3):
                left += max(lower[2 * node, k] - point[k], point[k] - upper[2 * node, k], 0.0) ** 2
                right += max(lower[2 * node + 1, k] - point[k], point[k] - upper[2 * node + 1, k], 0.0) ** 2
            nearer = 2 * node + (right < left)
            nodes[stack_size], bounds[stack_size] = nearer ^ 1, max(left, right)
            nodes[stack_size + 1], bounds[stack_size + 1] = nearer, min(left, right)
            stack_size += 2
        distances[index] = np.sqrt(min_squared_distance)
