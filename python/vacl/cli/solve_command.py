"""`vacl solve`, and the text format of its tree."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import msgspec
from typer import Argument, Option

from vacl.cli.parameters import AsJson
from vacl.solving import DEFAULT_LIMIT, SolvedTable, solve


def solve_command(
    table: Annotated[Path, Argument(metavar="TABLE.toml", help="Aspects, their features' intervals, and costs.")],
    as_json: AsJson = False,
    out: Annotated[Path | None, Option("-o", "--out", metavar="DIR", help="Write the tree as C in DIR/src.")] = None,
    name: Annotated[str | None, Option(help="Prefix of the C symbols. Default: the table's name.")] = None,
    limit: Annotated[int, Option(min=0, help="The maximum number of states to expand.")] = DEFAULT_LIMIT,
) -> None:
    """Find the minimum-cost tree for your own aspects, features and costs."""
    solved = solve(table, out, name=name, limit=limit)
    print(msgspec.json.encode(solved).decode() if as_json else "\n".join(_list_summary_lines(solved)))


def _list_summary_lines(solved: SolvedTable) -> Iterator[str]:
    yield from _list_tree_lines(solved.tree, "", "")
    proof = "optimal" if solved.optimal else f"not proven within --limit; none is under {solved.lower_bound}"
    scope = "" if solved.cuts == "anywhere" else f" among trees that cut {solved.cuts}"
    yield f"Expected cost {solved.expected_cost}: {proof}{scope}"
    yield from (f"Wrote {path}" for path in solved.files)


def _list_tree_lines(node: dict[str, Any], indent: str, condition: str) -> Iterator[str]:
    if "aspects" in node:
        yield f"{indent}{condition}{', '.join(node['aspects'])}{' (parallel)' if node['parallel'] else ''}"
        return
    feature = node["feature"]
    yield f"{indent}{condition}" + (f"compute {', '.join(node['run'])}" if node["run"] else f"reuse {feature}")
    for (low, high), child in zip(pairwise([None, *node["thresholds"], None]), node["children"], strict=True):
        if high is None:
            branch = f"{feature} >= {low}: "
        else:
            branch = f"{feature} < {high}: " if low is None else f"{low} <= {feature} < {high}: "
        yield from _list_tree_lines(child, indent + "  ", branch)
