"""The default splitter: a test is a kernel and a threshold tree, whose deferring leaves are pooled for the next test.

Each kernel's tree is trained once, on all views. Each state prunes it for its views and the penalties.
"""

import hashlib
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np
from msgspec import Struct

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Leaf, NextStage, Node, Split, Stage, Tree
from vacl_codegen.search import pruning
from vacl_codegen.search.engine import Candidate, Plan, Test
from vacl_codegen.search.tree_induction import TrainedTree

Choice = tuple[str, float]  # a kernel and a deferral cost


class Penalties(Struct, frozen=True):
    """Penalties, in instructions per frame."""

    error: float  # of a misclassification
    byte: float  # of one byte of flash


@dataclass(frozen=True)
class KernelTree:
    features: list[str]
    trained_tree: TrainedTree
    leaves: Ints  # (views,) the leaf that each view reaches


class Leaves(Protocol):
    """What an entry point does at a leaf. Costs are in instructions, summed over the views."""

    @property
    def view_count(self) -> int: ...

    @property
    def deferral_costs(self) -> Sequence[float]:
        """Deferral costs, each of which yields a test. A leaf defers its views if its cost per view is higher."""

    @property
    def overfit_cost(self) -> float:
        """The additional cost of each test on held-out views, relative to the training views."""

    def compute_stop_cost(self, views: Ints) -> float:
        """The cost of a single leaf for all `views`."""

    def compute_node_costs(self, kernel: str, tree: KernelTree, views: Ints) -> tuple[Ints, Floats]:
        """For each node: how many of the views reach it, and its cost as a leaf."""

    def build_leaf(self, kernel: str | None, views: Ints) -> Leaf:
        """`kernel` is the last that ran."""


@dataclass(frozen=True)
class MeasuredState:
    views: Ints
    computed_kernels: frozenset[str]


@dataclass(frozen=True)
class MeasuredSplitter:
    get_kernel_tree: Callable[[str], KernelTree]
    requires: Mapping[str, Sequence[str]]  # for each kernel that has features, all its prerequisites in order
    leaves: Leaves
    costs: CostModel
    byte_penalty: float
    ram: float  # the maximum bytes that one path's kernels may use
    deferred_kernels: Collection[str] = ()  # kernels whose trees are slow to build
    empty_tree_penalty: float = 0  # of a tree that runs no test at all
    _increments: dict[frozenset[str], dict[str, tuple[float, int]]] = field(default_factory=dict, init=False)

    def build_start_state(self, computed_kernels: Sequence[str]) -> MeasuredState:
        return MeasuredState(np.arange(self.leaves.view_count, dtype=np.int32), frozenset(computed_kernels))

    def compute_key(self, state: MeasuredState) -> Hashable:
        return hashlib.sha1(state.views.data, usedforsecurity=False).digest(), state.computed_kernels

    def compute_stop_cost(self, state: MeasuredState) -> float:
        is_start = len(state.views) == self.leaves.view_count  # every test resolves some views
        return self.leaves.compute_stop_cost(state.views) / self.leaves.view_count + is_start * self.empty_tree_penalty

    def compute_lower_bound(self, state: MeasuredState) -> float:
        kernel_costs = (self._compute_kernel_cost(state, kernel) for kernel in self._get_increments(state))
        return min([self.compute_stop_cost(state), *kernel_costs])

    def list_candidates(self, state: MeasuredState) -> list[Candidate[MeasuredState, Choice]]:
        return [
            Candidate(
                self._compute_kernel_cost(state, kernel),
                partial(self._generate_tests, state, kernel),
                kernel in self.deferred_kernels,
            )
            for kernel in self._get_increments(state)
        ]

    def _list_pending_kernels(self, state: MeasuredState, kernel: str) -> tuple[str, ...]:
        return tuple(name for name in (*self.requires[kernel], kernel) if name not in state.computed_kernels)

    def _get_increments(self, state: MeasuredState) -> dict[str, tuple[float, int]]:
        """For each kernel that has not run and that fits the RAM: the cost and the flash that it adds."""
        computed, costs = state.computed_kernels, self.costs
        if computed not in self._increments:
            pending = {name: self._list_pending_kernels(state, name) for name in self.requires if name not in computed}
            flash_bytes = costs.count_flash_bytes(computed)
            self._increments[computed] = {
                kernel: (costs.sum_costs(names), costs.count_flash_bytes(computed.union(names)) - flash_bytes)
                for kernel, names in pending.items()
                if costs.count_ram_bytes(computed.union(names)) <= self.ram
            }
        return self._increments[computed]

    def _compute_kernel_cost(self, state: MeasuredState, kernel: str) -> float:
        cost, flash_bytes = self._get_increments(state)[kernel]
        return cost * len(state.views) / self.leaves.view_count + flash_bytes * self.byte_penalty

    def _make_pruner(self, state: MeasuredState, kernel: str) -> Callable[[float], tuple[Ints, float]]:
        """Returns a function from a deferral cost to the node actions of `kernel`'s tree and their cost."""
        tree, view_weight = self.get_kernel_tree(kernel), 1 / self.leaves.view_count
        counts, leaf_costs = self.leaves.compute_node_costs(kernel, tree, state.views)
        visit_cost = self.costs.test_cost * view_weight
        test_cost = self.costs.test_bytes * self.byte_penalty + self.leaves.overfit_cost * view_weight
        return lambda deferral_cost: pruning.prune_tree(
            tree.trained_tree.upper,
            counts,
            leaf_costs * view_weight,
            deferral_cost * view_weight,
            visit_cost,
            test_cost,
        )

    def _build_deferred_state(self, state: MeasuredState, kernel: str, actions: Ints) -> MeasuredState:
        views = pruning.find_deferred_views(actions, self.get_kernel_tree(kernel).leaves, state.views)
        return MeasuredState(views, state.computed_kernels.union(self._list_pending_kernels(state, kernel)))

    def _generate_tests(self, state: MeasuredState, kernel: str) -> Iterator[Test[MeasuredState, Choice]]:
        prune, kernel_cost = self._make_pruner(state, kernel), self._compute_kernel_cost(state, kernel)
        for deferral_cost in self.leaves.deferral_costs:
            actions, cost = prune(deferral_cost)
            deferred_state = self._build_deferred_state(state, kernel, actions)
            resolved_count = len(state.views) - len(deferred_state.views)
            if resolved_count:
                children = (deferred_state,) if len(deferred_state.views) else ()
                yield Test(
                    (kernel, deferral_cost),
                    kernel_cost + cost,
                    children,
                    priority=resolved_count / (kernel_cost + cost),
                )
            if len(deferred_state.views) == 0:
                break

    def count_kernel_instructions(self, state: MeasuredState, plan: Plan[Choice]) -> float:
        """The mean kernel instructions per frame of `plan`."""
        if plan.choice is None:
            return 0.0
        kernel, deferral_cost = plan.choice
        instructions = (
            self.costs.sum_costs(self._list_pending_kernels(state, kernel)) * len(state.views) / self.leaves.view_count
        )
        deferred_state = self._build_deferred_state(state, kernel, self._make_pruner(state, kernel)(deferral_cost)[0])
        return instructions + sum(self.count_kernel_instructions(deferred_state, child) for child in plan.children)

    def build_tree(self, state: MeasuredState, plan: Plan[Choice]) -> Tree:
        """Converts `plan` to a Tree. The kernels in `state.computed_kernels` run first."""
        stages, initial_kernels, kernel = list[Stage](), tuple(sorted(state.computed_kernels)), None
        while True:
            fraction = round(len(state.views) / self.leaves.view_count, 5)
            if plan.choice is None:
                return Tree((*stages, Stage(initial_kernels, self.leaves.build_leaf(kernel, state.views), fraction)))
            kernel, deferral_cost = plan.choice
            actions = self._make_pruner(state, kernel)(deferral_cost)[0]
            root = self._build_node(kernel, actions, 0, state.views, NextStage(len(stages) + 1))
            stages.append(Stage(initial_kernels + self._list_pending_kernels(state, kernel), root, fraction))
            if not plan.children:
                return Tree(tuple(stages))
            state, plan, initial_kernels = self._build_deferred_state(state, kernel, actions), plan.children[0], ()

    def _build_node(self, kernel: str, actions: Ints, node: int, views: Ints, next_stage: NextStage) -> Node:
        tree = self.get_kernel_tree(kernel)
        upper = int(tree.trained_tree.upper[node])
        if actions[node] == pruning.DEFER:
            return next_stage
        if actions[node] == pruning.PREDICT:
            return self.leaves.build_leaf(kernel, views)
        if actions[node] != pruning.SPLIT:
            return self._build_node(
                kernel, actions, upper if actions[node] == pruning.ONLY_UPPER else node + 1, views, next_stage
            )
        is_lower = tree.leaves[views] < upper
        return Split(
            tree.features[tree.trained_tree.feature[node]],
            int(tree.trained_tree.threshold[node]),
            self._build_node(kernel, actions, node + 1, views[is_lower], next_stage),
            self._build_node(kernel, actions, upper, views[~is_lower], next_stage),
        )
