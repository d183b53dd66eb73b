import itertools
import math

import numpy as np
import pytest

from vacl_codegen.ir.cost_model import CostModel, KernelCost
from vacl_codegen.ir.decision_tree import NextStage, Split, iterate_nodes
from vacl_codegen.search import pruning
from vacl_codegen.search.aspect_leaves import OVERFIT_ERRORS, AspectLeaves
from vacl_codegen.search.engine import find_min_cost_plan
from vacl_codegen.search.threshold_splitter import KernelTree, MeasuredSplitter
from vacl_codegen.search.tree_induction import train_tree

REQUIRES = {"a": ("base",), "b": ("base", "a"), "c": ("base",), "d": ()}
VIEWS = 400


def make_splitter(seed, ram=math.inf):
    """Four aspects. Each kernel measures them with independent noise, so no single kernel suffices."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 4, VIEWS)
    accepted_labels = labels[:, None].astype(np.int32)
    columns = {
        f"{name}.value": rng.permutation(4)[labels] * 100 + rng.normal(0, rng.uniform(20, 50), VIEWS)
        for name in REQUIRES
    }
    columns = {name: values.astype(np.int32) for name, values in columns.items()}
    trees = {}
    for name, requires in REQUIRES.items():
        features = [f"{each}.value" for each in (*requires[1:], name)]
        values = np.column_stack([columns[feature] for feature in features])
        trained_tree = train_tree(values, accepted_labels)
        trees[name] = KernelTree(features, trained_tree, trained_tree.find_leaves(values))
    kernels = {name: KernelCost(name, rng.uniform(500, 12_000), 500, 100, 0) for name in ("base", *REQUIRES)}
    splitter = MeasuredSplitter(
        trees.get, REQUIRES, AspectLeaves(accepted_labels, 4, 3e5), CostModel(kernels, 3, 16), 0.1, ram
    )
    return splitter, columns, labels


def generate_plan_costs(splitter, state):
    """The cost of every plan, with neither bounds nor memoization."""
    yield splitter.compute_stop_cost(state)
    for candidate in splitter.list_candidates(state):
        for test in candidate.generate_tests():
            for child_costs in itertools.product(
                *(list(generate_plan_costs(splitter, child)) for child in test.children)
            ):
                yield test.cost + sum(child_costs)


@pytest.mark.parametrize("seed", range(12))
def test_search_equals_exhaustive_enumeration(seed):
    splitter, *_ = make_splitter(seed)
    outcome = find_min_cost_plan(splitter, splitter.build_start_state([]), limit=10_000)
    assert outcome.proven
    assert outcome.plan.cost == pytest.approx(min(generate_plan_costs(splitter, splitter.build_start_state([]))))
    assert outcome.greedy.cost >= outcome.plan.cost


def test_search_improves_on_greedy_and_reports_an_expansion_limit():
    improved_count = 0
    for seed in range(12):
        splitter, *_ = make_splitter(seed)
        best, truncated = (find_min_cost_plan(splitter, splitter.build_start_state([]), limit) for limit in (10_000, 1))
        improved_count += best.greedy.cost > best.plan.cost * 1.01
        assert not truncated.proven
        assert truncated.lower_bound <= best.plan.cost <= truncated.plan.cost * (1 + 1e-9)
    assert improved_count >= 3


@pytest.mark.parametrize("seed", range(6))
def test_plan_cost_equals_the_cost_of_running_the_tree(seed):
    splitter, columns, labels = make_splitter(seed)
    plan = find_min_cost_plan(splitter, splitter.build_start_state([]), 10_000).plan
    tree = splitter.build_tree(splitter.build_start_state([]), plan)
    total_cost = 0
    for view, label in enumerate(labels):
        node, computed_kernels = NextStage(0), []
        while isinstance(node, NextStage | Split):
            if isinstance(node, NextStage):
                computed_kernels += tree.stages[node.stage].kernels
                node = tree.stages[node.stage].root
            else:
                assert node.feature.split(".")[0] in computed_kernels
                total_cost += 3
                node = node.lower if columns[node.feature][view] < node.threshold else node.upper
        assert len(computed_kernels) == len(set(computed_kernels))
        total_cost += splitter.costs.sum_costs(computed_kernels) + 3e5 * (node.candidates[0] != label)
    tests = sum(isinstance(node, Split) for stage in tree.stages for node in iterate_nodes(stage.root))
    size_penalty = 0.1 * (500 * len(tree.kernels) + 16 * tests) + tests * OVERFIT_ERRORS * 3e5 / VIEWS
    assert plan.cost == pytest.approx(total_cost / VIEWS + size_penalty)


def test_every_pending_kernel_is_a_candidate_without_computed_prerequisites():
    splitter, *_ = make_splitter(0)

    def list_lower_bounds(*computed):
        return [candidate.lower_bound for candidate in splitter.list_candidates(splitter.build_start_state(computed))]

    def compute_kernel_cost(*names):
        return splitter.costs.sum_costs(names) + 0.1 * 500 * len(names)

    assert list_lower_bounds() == pytest.approx(
        [
            compute_kernel_cost("base", "a"),
            compute_kernel_cost("base", "a", "b"),
            compute_kernel_cost("base", "c"),
            compute_kernel_cost("d"),
        ]
    )
    assert list_lower_bounds("base", "a") == pytest.approx(
        [compute_kernel_cost("b"), compute_kernel_cost("c"), compute_kernel_cost("d")]
    )


def test_kernels_over_the_ram_budget_are_excluded():
    splitter, *_ = make_splitter(0, ram=150)
    assert splitter.build_tree(
        splitter.build_start_state([]), find_min_cost_plan(splitter, splitter.build_start_state([]), 100).plan
    ).kernels == {"d"}


@pytest.mark.parametrize("seed", range(5))
def test_pruning_equals_exhaustive_subtree_enumeration(seed):
    rng = np.random.default_rng(seed)
    values, accepted_labels = rng.integers(0, 1000, (40, 2), np.int32), rng.integers(0, 3, (40, 1), np.int32)
    trained_tree = train_tree(values, accepted_labels)

    def generate_subtree_costs(node, views):
        yield 10.0 * (len(views) - np.bincount(accepted_labels[views, 0]).max())
        yield 3.0 * len(views)
        if trained_tree.feature[node] >= 0:
            below = values[views, trained_tree.feature[node]] < trained_tree.threshold[node]
            sides = (
                set(generate_subtree_costs(node + 1, views[below])),
                set(generate_subtree_costs(trained_tree.upper[node], views[~below])),
            )
            yield from (4 + 0.125 * len(views) + one + other for one, other in itertools.product(*sides))

    views, leaves = np.arange(40, dtype=np.int32), trained_tree.find_leaves(values)
    counts, errors = pruning.count_node_errors(trained_tree.upper, leaves, accepted_labels, 3, views)
    actions, cost = pruning.prune_tree(trained_tree.upper, counts, errors * 10.0, 3.0, 0.125, 4.0)
    assert cost + 3 * len(pruning.find_deferred_views(actions, leaves, views)) == pytest.approx(
        min(generate_subtree_costs(0, views))
    )


def test_views_with_a_common_accepted_label_are_not_split():
    values = np.arange(100, dtype=np.int32)[:, None]
    accepted_labels = np.where(values < 50, [0, 2], [1, 2]).astype(np.int32)
    assert train_tree(values, accepted_labels).feature.tolist() == [-1]
    assert train_tree(values, accepted_labels[:, :1].copy()).threshold[0] == 50
