"""A tree as the report shows it: its most frequently run stages, each with its first tests."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from vacl_codegen.arrays import Ints, interleave_arrays
from vacl_codegen.backend.c_source import format_threshold
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Leaf, NextStage, Node, Split, Tree, iterate_nodes
from vacl_codegen.passes.analysis import PartAnalysis

VIEWS, LEVELS, MAX_STAGES = 20_000, 3, 8


@dataclass(frozen=True)
class Branch:
    fraction: float  # of all frames
    test: str = ""  # empty where the diagram is truncated
    sides: tuple[Branch, ...] = ()
    subtree_test_count: int = 0
    aspect: int | None = None  # the most frequent prediction in the subtree
    deferred_fraction: float = 0  # the fraction of its frames that go to a later stage


@dataclass(frozen=True)
class StageDiagram:
    number: int
    run_rate: float
    kernels: list[tuple[str, float]]  # with their costs
    tests: int
    top: Branch


def list_stage_diagrams(analyses: Sequence[PartAnalysis], costs: CostModel, tree: Tree) -> list[StageDiagram]:
    context = analyses[0].context
    stage_views = defaultdict[int, list[Ints]](list)
    view_count = min(VIEWS, len(analyses) * min(len(analysis.features.views) for analysis in analyses))
    stage_views[0].append(np.arange(view_count))

    @cache
    def get_column(feature: str) -> Ints:
        return interleave_arrays([analysis.features.get_column(feature)[:VIEWS] for analysis in analyses])

    def build_branch(node: Node, views: Ints, level: int) -> tuple[Branch, Counter[int | None]]:
        """The branch, and how many of its views get each aspect, or None for a later stage."""
        sides: tuple[Branch, ...] = ()
        if isinstance(node, Split):
            below = get_column(node.feature)[views] < node.threshold
            lower, outcomes = build_branch(node.lower, views[below], level + 1)
            upper, upper_outcomes = build_branch(node.upper, views[~below], level + 1)
            sides, outcomes = (lower, upper), outcomes + upper_outcomes
        else:
            outcomes = Counter({node.candidates[0] if isinstance(node, Leaf) else None: len(views)})
        if isinstance(node, NextStage):
            stage_views[node.stage].append(views)
        if isinstance(node, Split) and level < LEVELS:
            test = f"{node.feature} < {format_threshold(context, node) or node.threshold}"
            return Branch(len(views) / view_count, test, sides), outcomes
        aspect = next((aspect for aspect, _ in outcomes.most_common(2) if aspect is not None), None)
        test_count = sum(side.subtree_test_count for side in sides) + bool(sides)
        return Branch(
            len(views) / view_count, "", (), test_count, aspect, outcomes[None] / max(len(views), 1)
        ), outcomes

    stages = [
        StageDiagram(
            index + 1,
            stage.run_rate,
            [(name, costs.sum_costs([name])) for name in stage.kernels],
            sum(isinstance(node, Split) for node in iterate_nodes(stage.root)),
            build_branch(stage.root, np.concatenate([np.arange(0), *stage_views[index]]), 0)[0],
        )
        for index, stage in enumerate(tree.stages)
    ]
    return sorted(sorted(stages, key=lambda stage: -stage.run_rate)[:MAX_STAGES], key=lambda stage: stage.number)
