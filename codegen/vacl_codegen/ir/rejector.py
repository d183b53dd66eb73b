"""A rejector as it is stored, emitted and checked: a cascade of boosted trees on integer features."""

from msgspec import Struct

TREE_DEPTH = 4
LEAF_COUNT = 2**TREE_DEPTH
TREE_BYTES = 64  # sizeof(vacl_boosted_tree)
CODE_BYTES = 300  # approximate size of is_accepted and its call


class BoostedTree(Struct, frozen=True, array_like=True):
    """A complete binary tree in level order. Node n has the children 2n + 1 and 2n + 2."""

    features: tuple[int, ...]  # of each node: an index into RejectorStage.features
    thresholds: tuple[int, ...]  # of each node, int16: a smaller value selects the first child
    scores: tuple[int, ...]  # of each leaf, int8: log-odds of the part, Q4
    accept_score: int  # int16: the frame is accepted if the sum up to this tree is at least this


class RejectorStage(Struct, frozen=True):
    kernels: tuple[str, ...]  # to run first, beyond those of the classify tree's first stage
    features: tuple[str, ...]  # of one moments kernel, then possibly of its probes
    trees: tuple[BoostedTree, ...]
    run_rate: float  # the fraction of the parts' frames that reach this stage


class Rejector(Struct, frozen=True):
    """The scores of all stages' trees are summed in order. A frame that no tree accepts is rejected."""

    stages: tuple[RejectorStage, ...]
    mean_instructions: float  # expected for a frame of a part, with the kernels

    @property
    def kernels(self) -> set[str]:
        return {kernel for stage in self.stages for kernel in stage.kernels}

    @property
    def flash_bytes(self) -> int:
        """Without its kernels."""
        return CODE_BYTES + TREE_BYTES * sum(len(stage.trees) for stage in self.stages)
