"""Reference implementation of kernels/curvature_terms.c."""

import numpy as np

from vacl.reference.part_mask import Result
from vacl_codegen.arrays import Ints

CURVATURE_RADIUS = 3


def _find_farthest_in_region(labels: Result, nodes: Ints, offset: int) -> Ints:
    for _ in range(CURVATURE_RADIUS):
        next_nodes = nodes + offset
        is_same_region = (labels["label"][next_nodes] == labels["label"][nodes]) & (
            labels["source"][next_nodes] == next_nodes
        )
        nodes = np.where(is_same_region, next_nodes, nodes)
    return nodes


def _find_endpoints(labels: Result, nodes: Ints, offset: int) -> tuple[Ints, Ints]:
    start, end = _find_farthest_in_region(labels, nodes, -offset), _find_farthest_in_region(labels, nodes, offset)
    inward = offset * (end - start > 2 * offset)
    return start + inward, end - inward


def compute_curvature_terms(needles: Result, labels: Result, nodes: Ints) -> tuple[Ints, Ints, Ints]:
    """Each node's patch, mean and gaussian."""
    ends = [_find_endpoints(labels, nodes, offset) for offset in (1, needles["columns"])]
    point_deltas, normal_deltas = (
        [needles[name][end] - needles[name][start] for start, end in ends] for name in ("point", "normal")
    )

    def compute_triple_product(a: Ints, b: Ints) -> Ints:
        return np.asarray((np.cross(b, a) * needles["normal"][nodes]).sum(axis=1))

    return (
        compute_triple_product(*point_deltas),
        compute_triple_product(normal_deltas[0], point_deltas[1])
        + compute_triple_product(point_deltas[0], normal_deltas[1]),
        compute_triple_product(*normal_deltas),
    )
