"""Reference implementation of kernels/labels.c."""

from itertools import product

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vacl.reference.needles import NORMAL_LENGTH, is_connected
from vacl.reference.part_mask import Result
from vacl_codegen.arrays import Bools, Ints
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.regions import MAX_REGIONS


def compute_node_areas(needles: Result, labels: Result) -> Ints:
    return np.asarray(needles["hits"] * needles["area_factor"][labels["source"]] + 8 >> 4)


def _find_smooth_nodes(constants: Constants, needles: Result) -> Bools:
    smooth = needles["area_factor"] > 0
    nodes = np.flatnonzero(smooth)
    for offset in (1, needles["columns"]):
        before, after = (
            needles["normal"][
                np.where((needles["area_factor"][ends] > 0) & is_connected(needles, nodes, ends), ends, nodes)
            ]
            for ends in (nodes - offset, nodes + offset)
        )
        smooth[nodes] &= ((after - before) ** 2).sum(axis=1) <= constants.crease_threshold
    return np.asarray(smooth)


def _label_components(needles: Result, marked: Bools, min_nodes: int, limit: int, out: Result) -> None:
    nodes = np.flatnonzero(marked)
    starts, ends = np.tile(nodes, 2), np.concatenate([nodes + 1, nodes + needles["columns"]])
    linked = marked[ends] & is_connected(needles, starts, ends)
    graph = coo_array((np.ones(linked.sum()), (starts[linked], ends[linked])), (len(marked),) * 2)
    components = connected_components(graph, directed=False)[1]  # numbered in the order of their first nodes
    while out["regions"] + (is_large := np.bincount(components) >= min_nodes).sum() > limit:
        min_nodes, out["crowded"] = 2 * min_nodes, 1
    out["label"] += ((out["regions"] + np.cumsum(is_large)) * is_large)[components]
    out["regions"] += is_large.sum()


def _grow_regions(needles: Result, label: Ints, source: Ints) -> None:
    nodes = np.flatnonzero((needles["hits"] > 0) & (label == 0))
    others = nodes[:, None] + [j * needles["columns"] + i for j, i in product((-1, 0, 1), repeat=2)]
    offsets = needles["point"][nodes, None] - needles["point"][source[others]]
    heights = np.where(label[others] > 0, np.abs((needles["normal"][source[others]] * offsets).sum(axis=2)), 2**31)
    near = heights.min(axis=1) < needles["pitch"].max() * NORMAL_LENGTH >> 5
    nearest = others[near, heights[near].argmin(axis=1)]
    label[nodes[near]], source[nodes[near]] = label[nearest], source[nearest]


def build_label_map(constants: Constants, needles: Result) -> Result:
    label, source = np.zeros_like(needles["hits"]), np.arange(len(needles["hits"]))
    out: Result = {"label": label, "source": source, "regions": 0, "crowded": 0}
    _label_components(needles, _find_smooth_nodes(constants, needles), 6, MAX_REGIONS - 4, out)
    for _ in range(2):
        _grow_regions(needles, label, source)
    _label_components(needles, (label == 0) & (needles["area_factor"] > 0), 12, MAX_REGIONS, out)

    area = np.bincount(label, compute_node_areas(needles, out) * (label > 0), MAX_REGIONS + 1).astype(int)
    adjacency = np.zeros((MAX_REGIONS + 1,) * 2, bool)
    for offset in (1, 2, needles["columns"], 2 * needles["columns"]):
        adjacency[label[offset:], label[:-offset]] = True
    adjacency |= adjacency.T
    adjacency[0] = adjacency[:, 0] = adjacency[np.diag_indices_from(adjacency)] = False
    target = np.argmax(area)
    chosen = np.array([target, np.argmax(area * adjacency[target])])
    return out | {"area": area, "touches": adjacency @ (1 << np.arange(MAX_REGIONS + 1)), "chosen": chosen}
