"""Finds the minimum-cost tree for a user-supplied table of aspects, features and costs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from vacl.api import FilePath
from vacl_codegen.errors import InputError
from vacl_codegen.ir.decision_tree import Leaf, NextStage, Node, Split, Tree
from vacl_codegen.search.intervals import solve_with_overlap_cuts
from vacl_codegen.search.problem_file import read_problem
lazy from vacl_codegen.backend.solver_source import write_table_source

DEFAULT_LIMIT = 50_000


class SolvedTable(Struct, frozen=True):
    expected_cost: float
    optimal: bool
    cuts: str  # the trees that `optimal` and `lower_bound` apply to: "anywhere" or "between intervals"
    lower_bound: float
    greedy_cost: float
    expansions: int
    files: list[str]
    tree: dict[str, Any]  # {feature, run, thresholds, children}, or {aspects, parallel} at a leaf


def solve(
    table: FilePath, out: FilePath | None = None, *, name: str | None = None, limit: int = DEFAULT_LIMIT
) -> SolvedTable:
    """Solves a table file. With `out`, writes the tree as `out`/src/`name`.c and .h.

    After `limit` expansions the search returns its best tree so far, and `optimal` is false.
    """
    if limit < 0:
        raise InputError(f"'limit' is negative: {limit}")
    path, files = Path(table), []
    problem = read_problem(path)
    solution = solve_with_overlap_cuts(problem, limit)
    if out is not None:
        files = write_table_source(problem, solution, path.name, name or path.stem, Path(out))
    return SolvedTable(
        _round_cost(solution.expected_cost),
        solution.proven,
        "anywhere" if solution.cuts_anywhere else "between intervals",
        _round_cost(solution.lower_bound),
        _round_cost(solution.greedy_cost),
        solution.expansions,
        list(map(str, files)),
        _convert_node(solution.tree, NextStage(0), [aspect.name for aspect in problem.aspects]),
    )


def _round_cost(cost: float) -> float:
    """Drops the last digits of `cost`, which are rounding error."""
    return float(f"{cost:.13g}")


def _convert_node(tree: Tree, node: Node, names: list[str], kernels: tuple[str, ...] = ()) -> dict[str, Any]:
    if isinstance(node, NextStage):
        return _convert_node(tree, tree.stages[node.stage].root, names, tree.stages[node.stage].kernels)
    if isinstance(node, Leaf):
        return {"aspects": [names[aspect] for aspect in node.candidates], "parallel": len(node.candidates) > 1}
    items = list(_traverse_in_order(node, node.feature))
    return {
        "feature": node.feature,
        "run": list(kernels),
        "thresholds": items[1::2],
        "children": [_convert_node(tree, child, names) for child in items[::2]],
    }


def _traverse_in_order(node: Node, feature: str) -> Iterator[Any]:
    """Flattens binary splits on `feature` into a multiway test: child, threshold, child, ..., child."""
    if isinstance(node, Split) and node.feature == feature:
        yield from (*_traverse_in_order(node.lower, feature), node.threshold, *_traverse_in_order(node.upper, feature))
    else:
        yield node
