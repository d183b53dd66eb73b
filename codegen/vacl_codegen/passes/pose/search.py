"""The search for `locate`, in which a leaf's cost is that of verifying its hypotheses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats, Ints, interleave_arrays
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.geometry.transforms import normalize_vectors
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Leaf, Tree
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY, SPARSE_KERNELS, get_moments_kernel
from vacl_codegen.ir.manifest import SearchStatistics
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.classifier.kernel_trees import train_kernel_tree
from vacl_codegen.passes.classifier.measured_search import run_splitter
from vacl_codegen.passes.pose.hypotheses import (
    LeafPoses,
    RelativePoses,
    choose_leaf_poses,
    count_covering_poses,
    label_rotations,
)
from vacl_codegen.passes.pose.models import LocatorModel
from vacl_codegen.search.threshold_splitter import KernelTree, MeasuredSplitter
from vacl_codegen.workers import map_concurrently

MAX_VIEWS = 100_000
MAX_EXPANSIONS = 100
# In instructions: the penalties for a frame on which no hypothesis converges, and for a byte of flash.
MISS_PENALTY, BYTE_PENALTY = 2e6, 0.6
BYTES_PER_HYPOTHESIS, BYTES_PER_LEAF = 7, 4
SYMMETRY_SPINS = 36


@dataclass(frozen=True)
class PoseLeaves:
    labels: dict[str, Ints]  # by moments kernel
    hypothesis_cost: float
    byte_penalty: float
    view_count: int
    deferral_costs: tuple[float, ...] = (45_000.0, 120_000.0, math.inf)
    overfit_cost: float = 0.0  # the penalty for singleton views covers that
    leaf_views: list[tuple[str, Ints]] = field(default_factory=list)  # the moments and views of each leaf

    def compute_stop_cost(self, views: Ints) -> float:
        """Poses are relative to the moments, so a leaf must always follow a test."""
        return len(views) * 1e6 * MISS_PENALTY

    def compute_node_costs(self, kernel: str, tree: KernelTree, views: Ints) -> tuple[Ints, Floats]:
        counts, covers, singletons = count_covering_poses(
            tree.trained_tree.upper, tree.leaves, self.labels[get_moments_kernel(kernel)], views
        )
        # New views miss every hypothesis about as often as these needed one of their own (Good and Turing).
        flash = (BYTES_PER_HYPOTHESIS * covers + BYTES_PER_LEAF) * self.byte_penalty * self.view_count
        return counts, counts.astype(float) * covers * self.hypothesis_cost + singletons * MISS_PENALTY + flash

    def build_leaf(self, kernel: str | None, views: Ints) -> Leaf:
        assert kernel is not None, "no leaf is cheaper than the moments"
        self.leaf_views.append((get_moments_kernel(kernel), views))
        return Leaf((len(self.leaf_views) - 1,))


def _compute_relative_poses(analysis: PartAnalysis, symmetry: Symmetry, axes: Floats, moments: str) -> RelativePoses:
    """In the frame that pose/source_tree.c derives from the same features."""
    sensor, poses = analysis.context.sensor, analysis.features.views.poses[:MAX_VIEWS]
    names = ("center_u", "center_v", "center_depth", "x_u", "x_v")
    u, v, depth, x_u, x_v = (analysis.features.get_column(f"{moments}.{name}")[:MAX_VIEWS] / 256 for name in names)
    rays = np.column_stack([sensor.compute_rays(np.column_stack([u, v])), np.ones(len(u))])
    z = normalize_vectors(rays)
    y = normalize_vectors(np.cross(z, np.column_stack([x_u / sensor.fx + 1e-9, x_v / sensor.fy, np.zeros(len(u))])))
    to_model = axes @ poses.rotations.transpose(0, 2, 1)
    rotations = Rotation.from_matrix(to_model @ np.stack([np.cross(y, z), y, z], axis=2), assume_valid=True)
    offsets = rays * (depth * sensor.depth_unit_mm)[:, None] - poses.compute_centers(analysis.part)
    centroids = np.einsum("nij,nj->ni", to_model, offsets)
    return RelativePoses(
        rotations.as_quat().astype(np.float32),
        centroids,
        axes @ symmetry.list_discretized_rotations(SYMMETRY_SPINS) @ axes.T,
    )


@dataclass(frozen=True)
class PoseTree:
    tree: Tree
    statistics: SearchStatistics
    leaves: list[list[LeafPoses]]  # for each part and leaf


def _join_labels(relative_poses: Sequence[RelativePoses]) -> Ints:
    labels, offset = list(map(label_rotations, relative_poses)), 0
    for each in labels:
        each[each >= 0] += offset
        offset = each.max() + 1
    return interleave_arrays(labels)


@dataclass(frozen=True)
class PoseTrees:
    """One full tree for each sparse kernel, which predicts the pose relative to that kernel's moments."""

    relative_poses: dict[str, list[RelativePoses]]  # by moments kernel, for each part
    labels: dict[str, Ints]  # by moments kernel
    kernel_trees: dict[str, KernelTree]


@cache_pass
def train_pose_trees(models: Sequence[LocatorModel]) -> PoseTrees:
    symmetries = [model.choose_tree_symmetry() for model in models]
    relative_poses = {
        name: [
            _compute_relative_poses(model.analysis, symmetry, model.sdf_model.axes, name)
            for model, symmetry in zip(models, symmetries, strict=True)
        ]
        for name in dict.fromkeys(map(get_moments_kernel, SPARSE_KERNELS))
    }
    labels = dict(zip(relative_poses, map_concurrently(_join_labels, relative_poses.values()), strict=True))
    matrices = [model.analysis.features for model in models]
    kernel_trees = map_concurrently(
        lambda name: train_kernel_tree(matrices, name, labels[get_moments_kernel(name)]), SPARSE_KERNELS
    )
    return PoseTrees(relative_poses, labels, dict(zip(SPARSE_KERNELS, kernel_trees, strict=True)))


def search_pose_tree(trees: PoseTrees, costs: CostModel, hypothesis_cost: float, byte_penalty: float) -> PoseTree:
    """`hypothesis_cost` and `byte_penalty` are in instructions."""
    view_count = len(trees.kernel_trees[SPARSE_KERNELS[0]].leaves)
    leaves = PoseLeaves(trees.labels, hypothesis_cost, byte_penalty, view_count)
    requires = {name: KERNEL_REGISTRY[name].requires for name in SPARSE_KERNELS}
    splitter = MeasuredSplitter(trees.kernel_trees.__getitem__, requires, leaves, costs, byte_penalty, math.inf)
    penalties = {"hypothesis": hypothesis_cost, "miss": MISS_PENALTY, "byte": byte_penalty}
    tree, statistics = run_splitter(splitter, penalties, MAX_EXPANSIONS)
    poses_by_leaf = [_choose_part_poses(trees.relative_poses[moments], views) for moments, views in leaves.leaf_views]
    return PoseTree(tree, statistics, list(map(list, zip(*poses_by_leaf, strict=True))))


def _choose_part_poses(relative_poses: list[RelativePoses], views: Ints) -> list[LeafPoses]:
    """For each part. `views` indexes the parts' interleaved views."""
    rows, parts = np.divmod(views, len(relative_poses))
    return [
        choose_leaf_poses(poses[rows[parts == part]], int(np.sum(parts == part)) / len(views))
        for part, poses in enumerate(relative_poses)
    ]
