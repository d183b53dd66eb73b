"""Lays out a decision tree as lines of C, in functions of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from vacl_codegen.ir.decision_tree import Leaf, NextStage, Node, Split

MAX_FUNCTION_LINES = 250


@dataclass(frozen=True)
class Line:
    depth: int
    kind: Literal["if", "end", "return"]
    expression: str = ""
    threshold: float = 0
    comment: str = ""


@dataclass(frozen=True)
class Decisions:
    """The code of one stage."""

    lines: list[Line]
    subtrees: dict[str, list[Line]]  # the bodies of the functions that it calls, by name; callees come first


@dataclass(frozen=True)
class LeafTable:
    """Leaf i has the candidates aspects[offsets[i] : offsets[i + 1]]."""

    offsets: list[int]
    aspects: list[int]


def build_leaf_table(leaves: Sequence[Leaf]) -> LeafTable:
    offsets = [0, *accumulate(len(leaf.candidates) for leaf in leaves)]
    return LeafTable(offsets, [aspect for leaf in leaves for aspect in leaf.candidates])


def flatten_decisions(
    root: Node,
    stage_number: int,
    arguments: str,
    format_test: Callable[[Split], tuple[str, str]],
    format_leaf: Callable[[Leaf | NextStage], str],
) -> Decisions:
    """`format_test` gives a feature's expression and a comment. Subtrees are called with `arguments`.

    Every branch returns, so the upper branch needs no `else` and the nesting stays shallow.
    """
    subtrees: dict[str, list[Line]] = {}

    def extract_function(lines: list[Line]) -> list[Line]:
        subtrees[name := f"evaluate_stage_{stage_number}_subtree_{len(subtrees) + 1}"] = lines
        return [Line(1, "return", f"{name}({arguments})")]

    pending: list[list[Line]] = []
    for node in _iterate_post_order(root):
        if not isinstance(node, Split):
            pending.append([Line(1, "return", format_leaf(node))])
            continue
        upper, lower = pending.pop(), pending.pop()
        while len(lower) + len(upper) + 2 > MAX_FUNCTION_LINES:
            if len(lower) > len(upper):
                lower = extract_function(lower)
            else:
                upper = extract_function(upper)
        expression, comment = format_test(node)
        nested = [Line(line.depth + 1, line.kind, line.expression, line.threshold, line.comment) for line in lower]
        pending.append([Line(1, "if", expression, node.threshold, comment), *nested, Line(1, "end"), *upper])
    return Decisions(pending.pop(), subtrees)


def _iterate_post_order(root: Node) -> Iterator[Node]:
    """Without recursion, since a chain of thresholds can be deeper than Python's stack."""
    pending, nodes = [root], []
    while pending:
        nodes.append(node := pending.pop())
        pending += [node.lower, node.upper] if isinstance(node, Split) else []
    return reversed(nodes)
