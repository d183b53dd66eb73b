"""The allowed view directions as a graph in which directions that are equivalent by symmetry are one node."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.scene import MAX_TILT_DEG, Scene
from vacl_codegen.geometry import cube_map
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.ir.aspect_map import NO_ASPECT
from vacl_codegen.mesh.faces import label_components
from vacl_codegen.render.table_poses import compute_stable_pose_weights

# Views on the boundary of a limited range fall in bins whose center is just outside it.
RIM_CELLS = 2


@dataclass(frozen=True)
class ViewGraph:
    cells: Ints  # (nodes,) the direction bin that represents each node
    symmetries: Ints  # (nodes, rotations) the bins that are equivalent to it by discrete symmetry
    view_fractions: Floats  # (nodes,) fractions of the allowed views
    edges: Ints  # (n, 2)
    bin_nodes: Ints  # (all bins,) or NO_ASPECT

    def label_regions(self, keys: Ints) -> Ints:
        """Labels the connected components of nodes whose rows of (nodes, k) `keys` are equal."""
        return label_components(
            len(self.cells), self.edges[(keys[self.edges[:, 0]] == keys[self.edges[:, 1]]).all(axis=1)]
        )

    def merge_slivers(self, labels: Ints, min_fraction: float) -> Ints:
        """Merges each region under `least_share`, smallest first, into the neighbour with the longest border."""
        fractions = np.bincount(labels, self.view_fractions)
        borders = np.zeros((len(fractions), len(fractions)))
        np.add.at(borders, tuple(labels[self.edges].T), 1)
        borders += borders.T
        np.fill_diagonal(borders, 0)
        merged = np.arange(len(fractions))
        while fractions[sliver := int(np.argmin(fractions))] < min_fraction:
            if borders[sliver].any():
                neighbor = int(np.argmax(borders[sliver]))
                merged[merged == sliver] = neighbor
                fractions[neighbor] += fractions[sliver]
                borders[neighbor] += borders[sliver]
                borders[:, neighbor] = borders[neighbor]
                borders[:, sliver] = borders[neighbor, neighbor] = 0
            fractions[sliver] = np.inf
        return np.unique(merged[labels], return_inverse=True)[1]


def compute_view_weights(scene: Scene) -> Floats:
    """The unnormalized probability that the part is viewed from each direction bin."""
    cones = [(scene.view_axis, scene.view_angle_deg, 1.0)]
    if scene.stable_poses:
        # A part at the edge of the frame is viewed at an angle greater than the camera's tilt.
        tilt_weights = ((MAX_TILT_DEG - 8, 1), (MAX_TILT_DEG + 8, 1), (90, 0.01))
        cones = [
            (up, angle, fraction * tilt_weight / len(ups))
            for stable_pose, fraction in zip(scene.stable_poses, compute_stable_pose_weights(scene), strict=True)
            for ups in [stable_pose.list_up_vectors(36)]
            for up in ups
            for angle, tilt_weight in tilt_weights
        ]
    directions = cube_map.compute_bin_directions()
    inside = sum(weight * (directions @ axis >= np.cos(np.radians(angle)) - 1e-12) for axis, angle, weight in cones)
    return np.asarray(inside * cube_map.compute_bin_area_fractions())


def build_view_graph(symmetry: Symmetry, scene: Scene) -> ViewGraph:
    weights = compute_view_weights(scene)
    directions = cube_map.compute_bin_directions()
    canonical_bins = cube_map.find_direction_bins(symmetry.canonicalize_directions(directions))
    # Lookups use canonical directions, so a bin that contains one must map to itself.
    representatives = np.unique(canonical_bins)
    canonical_bins[representatives] = representatives
    near = weights > 0
    for _ in range(RIM_CELLS):
        near |= near[cube_map.list_bin_neighbors()].any(axis=1)
    bins = np.unique(canonical_bins[near])
    bin_nodes = np.where(np.isin(canonical_bins, bins), np.searchsorted(bins, canonical_bins), NO_ASPECT)
    fractions = np.bincount(bin_nodes[near], weights[near], len(bins))
    edges = np.column_stack([np.repeat(bin_nodes, 4), bin_nodes[cube_map.list_bin_neighbors()].ravel()])
    symmetric_bins = np.column_stack(
        [cube_map.find_direction_bins(directions[bins] @ rotation.T) for rotation in symmetry.rotations]
    )
    return ViewGraph(
        bins, symmetric_bins, fractions / fractions.sum(), edges[(edges != NO_ASPECT).all(axis=1)], bin_nodes
    )
