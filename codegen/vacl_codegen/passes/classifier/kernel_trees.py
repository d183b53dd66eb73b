"""Trains one full decision tree for each kernel. The searches prune these, for any target and budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from vacl_codegen.arrays import Ints, interleave_arrays
from vacl_codegen.ir.kernels.registry import SPARSE_KERNELS
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.aspects.labels import list_correct_labels
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.extract_features import FeatureMatrix
from vacl_codegen.search.threshold_splitter import KernelTree
from vacl_codegen.search.tree_induction import train_tree
from vacl_codegen.workers import map_concurrently


def train_kernel_tree(matrices: Sequence[FeatureMatrix], kernel: str, labels: Ints) -> KernelTree:
    """`labels` holds those of the first views of each matrix, interleaved."""
    known = [matrix.list_known_features(kernel, slice(len(labels) // len(matrices))) for matrix in matrices]
    names, values = known[0][0], interleave_arrays([values for _, values in known])
    tree = train_tree(values, labels)
    return KernelTree(names, tree, tree.find_leaves(values))


@dataclass(frozen=True)
class AspectTrees:
    """Trees that predict aspects. All but `analyses` is determined by it."""

    analyses: Sequence[PartAnalysis]
    labels: Ints = field(compare=False)
    sparse_trees: dict[str, KernelTree] = field(compare=False)

    @cached_property
    def _region_trees(self) -> dict[str, KernelTree]:
        return {}

    def get_tree(self, kernel: str) -> KernelTree:
        """That of a region kernel is trained on first use."""
        if kernel not in self.sparse_trees and kernel not in self._region_trees:
            matrices = [analysis.features for analysis in self.analyses]
            self._region_trees[kernel] = cache_pass(train_kernel_tree)(matrices, kernel, self.labels)
        return self.sparse_trees.get(kernel) or self._region_trees[kernel]


def train_aspect_trees(analyses: Sequence[PartAnalysis]) -> AspectTrees:
    return AspectTrees(analyses, *_train_sparse_trees(analyses))


@cache_pass
def _train_sparse_trees(analyses: Sequence[PartAnalysis]) -> tuple[Ints, dict[str, KernelTree]]:
    matrices = [analysis.features for analysis in analyses]
    labels = interleave_arrays(
        [
            list_correct_labels(analysis.aspects, analysis.features.views.poses.compute_view_directions(analysis.part))
            for analysis in analyses
        ]
    )
    trees = map_concurrently(lambda kernel: train_kernel_tree(matrices, kernel, labels), SPARSE_KERNELS)
    return labels, dict(zip(SPARSE_KERNELS, trees, strict=True))
