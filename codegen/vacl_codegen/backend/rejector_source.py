"""The values of parts/rejector.j2."""

from typing import Any

from msgspec.structs import replace

from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY, list_workspace_items, resolve_prerequisites
from vacl_codegen.ir.rejector import RejectorStage


def collect_rejector_values(tree: Tree) -> dict[str, Any]:
    if tree.rejector is None:
        return {"rejector_stages": []}
    items = list_workspace_items(resolve_prerequisites(tree.kernels))
    return {
        "rejector_runs_kernels": bool(tree.rejector.kernels),
        "rejector_stages": [_get_stage_values(stage, items) for stage in tree.rejector.stages],
    }


def _get_stage_values(stage: RejectorStage, items: list[str]) -> dict[str, Any]:
    """Features become word offsets from the stage's moments, which keeps them within 8 bits."""
    base_kernel = stage.features[0].partition(".")[0]
    base = next(index for index, item in enumerate(items) if item.startswith(f"{base_kernel}."))
    offsets = [items.index(feature) - base for feature in stage.features]
    return {
        "base_kernel": base_kernel,
        "kernels": [KERNEL_REGISTRY[name] for name in stage.kernels],
        "trees": [replace(tree, features=tuple(offsets[index] for index in tree.features)) for tree in stage.trees],
    }
