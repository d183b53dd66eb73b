"""How the leaves of a `locate` tree are numbered."""

from vacl_codegen.ir.decision_tree import Leaf, Tree, iterate_nodes
from vacl_codegen.ir.kernels.registry import get_moments_kernel


def list_leaf_moments(tree: Tree) -> list[tuple[int, str]]:
    """Leaves are numbered stage by stage. For each stage that has some: the end of its indices, and its moments."""
    ranges, end, moments = [], 0, ""
    for stage in tree.stages:
        moments = get_moments_kernel(stage.kernels[-1]) if stage.kernels else moments
        if count := sum(isinstance(node, Leaf) for node in iterate_nodes(stage.root)):
            ranges.append((end := end + count, moments))
    return ranges
