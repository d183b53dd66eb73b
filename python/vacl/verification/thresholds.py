"""Tests each threshold of the generated C from both sides. Frames alone would miss most off-by-one errors."""

from collections.abc import Iterator, Mapping
from typing import Any

from vacl_codegen.execution.calls.parts import PartCalls
from vacl_codegen.ir.decision_tree import Leaf, NextStage, Node, Split, Tree, find_leaf

Box = dict[str, tuple[int, int]]  # the minimum and maximum value remaining for each tested feature
INT32_RANGE = (-(2**31), 2**31 - 1)


def list_threshold_mismatches(tree: Tree, columns: Mapping[str, int], calls: PartCalls[Any]) -> list[str]:
    """`columns` maps each feature to its index in the workspace."""
    codes: dict[Leaf | NextStage, int] = {leaf: index for index, leaf in enumerate(tree.list_leaves())}
    codes |= {NextStage(index): -1 - index for index in range(len(tree.stages))}
    mismatches = []
    for index, stage in enumerate(tree.stages):
        for split, values in _generate_edge_cases(stage.root, {}):
            workspace = calls.create_workspace()
            workspace[[columns[feature] for feature in values]] = list(values.values())
            if calls.run_stage(workspace, index) != codes[find_leaf(stage.root, values)]:
                test = f"{split.feature} < {split.threshold}"
                mismatches.append(f"stage {index + 1} gives an incorrect leaf at or below the test {test}")
    return list(dict.fromkeys(mismatches))


def _list_children(split: Split, box: Box) -> Iterator[tuple[Node, Box]]:
    low, high = box.get(split.feature, INT32_RANGE)
    if low < split.threshold:
        yield split.lower, box | {split.feature: (low, min(high, split.threshold - 1))}
    if high >= split.threshold:
        yield split.upper, box | {split.feature: (max(low, split.threshold), high)}


def _list_leaves(node: Node, box: Box) -> Iterator[tuple[Node, Box]]:
    if isinstance(node, Split):
        for child, child_box in _list_children(node, box):
            yield from _list_leaves(child, child_box)
    else:
        yield node, box


def _generate_edge_cases(node: Node, box: Box) -> Iterator[tuple[Split, dict[str, int]]]:
    """For each test, values just under and at its threshold, where its two sides give different leaves."""
    if not isinstance(node, Split):
        return
    for value, taken, other in ((node.threshold - 1, node.lower, node.upper), (node.threshold, node.upper, node.lower)):
        low, high = box.get(node.feature, INT32_RANGE)
        reached = list(_list_leaves(taken, box | {node.feature: (value, value)})) if low <= value <= high else []
        distinguishing_boxes = (
            other_box
            for leaf, leaf_box in reached
            for other_leaf, other_box in _list_leaves(other, leaf_box)
            if other_leaf != leaf
        )
        if reached:
            yield (
                node,
                {feature: minimum for feature, (minimum, _) in next(distinguishing_boxes, reached[0][1]).items()},
            )
    for child, child_box in _list_children(node, box):
        yield from _generate_edge_cases(child, child_box)
