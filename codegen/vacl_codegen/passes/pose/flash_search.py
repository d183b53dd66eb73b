"""Divides the flash of `locate` between its code, the models' SDFs and its tree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels.registry import SPARSE_KERNELS
from vacl_codegen.ir.manifest import SearchStatistics
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.ir.pose.thresholds import Thresholds
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.pose.builds import ONE_LEAF, LocateCode
from vacl_codegen.passes.pose.hypotheses import LeafPoses
from vacl_codegen.passes.pose.models import LocatorModel, shrink_grids
from vacl_codegen.passes.pose.parameters import list_leaf_parameters
from vacl_codegen.passes.pose.search import BYTE_PENALTY, BYTES_PER_LEAF, PoseTrees, search_pose_tree
from vacl_codegen.passes.profile_kernels import BuildSettings

MIN_TREE_BYTES = 14_000  # for each model: what its SDF must leave for the tree
PROFILING_HYPOTHESES, PROFILING_FRAMES = 16, 12


@dataclass(frozen=True)
class ModelProfile:
    models: list[LocatorModel]  # with SDFs that leave flash for a tree
    parameters: list[ModelParameters]  # without leaves
    hypothesis_instructions: float  # to reject an incorrect hypothesis
    fixed_bytes: int  # the flash without a tree


@dataclass(frozen=True)
class PoseSearchResult:
    tree: Tree
    statistics: SearchStatistics
    parameters: list[ModelParameters]  # with the tree's leaves
    flash_estimate: int


def profile_models(
    models: list[LocatorModel], settings: BuildSettings, costs: CostModel, max_flash: int
) -> ModelProfile:
    """Coarsens the SDFs if the code leaves too little of `max_flash` for a tree."""
    parameters, model_count = [model.list_parameters() for model in models], len(models)
    instructions, fixed_bytes = _measure_hypothesis_cost(models, parameters, settings)
    fixed_bytes += costs.kernels[SPARSE_KERNELS[-1]].code_bytes
    if (excess := fixed_bytes + MIN_TREE_BYTES * model_count - max_flash) <= 0:
        return ModelProfile(models, parameters, instructions, fixed_bytes)
    smaller = shrink_grids(models, excess)
    before, after = (max(each.sdf_model.distances.size for each in group) for group in (models, smaller))
    parameters = [model.list_parameters() for model in smaller]
    return ModelProfile(smaller, parameters, instructions, fixed_bytes - model_count * (before - after))


def _measure_hypothesis_cost(
    models: list[LocatorModel], parameters: list[ModelParameters], settings: BuildSettings
) -> tuple[float, int]:
    """The instructions for an incorrect hypothesis, counted on a leaf of random ones; and the firmware's flash."""
    analysis, rotations = models[0].analysis, Rotation.random(PROFILING_HYPOTHESES, 0).as_quat()
    leaves = [[LeafPoses(rotations, np.zeros((PROFILING_HYPOTHESES, 3)), 1, PROFILING_HYPOTHESES)]] * len(models)
    rejecting = {"thresholds": np.array(Thresholds(max_cost=0, early_exit_cost=0), np.float32)}
    parameters = [
        parameters[index] | list_leaf_parameters(leaves, index, model.sdf_model) | rejecting
        for index, model in enumerate(models)
    ]
    code = LocateCode(replace(analysis.context, target=settings.target), ONE_LEAF, parameters)
    runner = code.load_elf(code.link_elf(settings.toolchain))
    counts = [
        runner.locate(frame).call.instructions for frame in analysis.features.views[:PROFILING_FRAMES].generate_frames()
    ]
    return float(f"{np.mean(counts) / (PROFILING_HYPOTHESES * len(models)):.3g}"), runner.runner.image.flash_bytes


@cache_pass
def search_within_flash(
    trees: PoseTrees, profile: ModelProfile, parameters: Sequence[ModelParameters], costs: CostModel, budget: int
) -> PoseSearchResult:
    """Raises the penalty for a byte until the estimated flash is within `budget`."""
    model_count, fixed_bytes = len(profile.models), profile.fixed_bytes
    byte_penalty = BYTE_PENALTY / model_count
    while True:
        pose_tree = search_pose_tree(trees, costs, profile.hypothesis_instructions, byte_penalty)
        with_leaves = [
            parameters[index] | list_leaf_parameters(pose_tree.leaves, index, model.sdf_model)
            for index, model in enumerate(profile.models)
        ]
        table_bytes = len(pose_tree.leaves[0]) * BYTES_PER_LEAF + max(
            each["initial_poses"].size for each in with_leaves
        )
        flash = round(fixed_bytes + pose_tree.tree.test_count * costs.test_bytes + model_count * table_bytes)
        if flash <= budget or pose_tree.tree.test_count == 0:
            return PoseSearchResult(pose_tree.tree, pose_tree.statistics, with_leaves, flash)
        excess = (flash - fixed_bytes) / max(budget - fixed_bytes, 1000)
        byte_penalty = float(f"{byte_penalty * np.clip(excess**3, 1.3, 8):.2g}")
