"""Finds the penalties at which the minimum-cost tree meets the budgets.

Budgets would couple the subtrees of a search. Penalties for errors and bytes do not, so the search uses penalties.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.manifest import SearchStatistics
from vacl_codegen.search.threshold_splitter import Penalties

# By default a percentage point of accuracy is worth 15,000 instructions, and so are 250 KB of flash.
DEFAULT_PENALTIES = Penalties(error=1.5e6, byte=0.06)
ERROR_PENALTY_RANGE = (1e4, 1e8)
MAX_BYTE_PENALTY = 1e5
BISECTION_COUNT = 7


@dataclass(frozen=True)
class SearchResult:
    tree: Tree
    statistics: SearchStatistics
    flash_estimate: float


class Search(Protocol):
    def __call__(self, penalties: Penalties, ram: float, kernel_subset: Sequence[str] = ()) -> SearchResult:
        """With `kernel_subset`, a fast search over only those kernels, which may miss the optimal tree."""


def _bisect_penalty(
    low: float, high: float, run_search: Callable[[float], SearchResult], is_feasible: Callable[[SearchResult], bool]
) -> SearchResult:
    """The result at approximately the minimum penalty that satisfies `is_feasible`, or at `high` if none does."""
    best = None
    for _ in range(BISECTION_COUNT):
        midpoint = float(f"{math.sqrt(low * high):.3g}")
        result = run_search(midpoint)
        if is_feasible(result):
            best, high = result, midpoint
        else:
            low = midpoint
    return best or run_search(high)


def search_within_memory(search: Search, error_penalty: float, flash: float, ram: float) -> SearchResult:
    def run_search(byte_penalty: float) -> SearchResult:
        return search(Penalties(error_penalty, byte_penalty), ram)

    result = run_search(DEFAULT_PENALTIES.byte)
    if result.flash_estimate <= flash:
        return result
    return _bisect_penalty(
        DEFAULT_PENALTIES.byte, MAX_BYTE_PENALTY, run_search, lambda result: result.flash_estimate <= flash
    )


def search_within_budgets(
    search: Search, measure_accuracy: Callable[[Tree], float], accuracy: float | None, flash: float, ram: float
) -> SearchResult:
    """The minimum-cost tree that reaches `accuracy` or, if none does, the most accurate tree evaluated."""
    if accuracy is None:
        return search_within_memory(search, DEFAULT_PENALTIES.error, flash, ram)
    trials: list[tuple[float, SearchResult]] = []

    def is_feasible(result: SearchResult) -> bool:
        trials.append((measure_accuracy(result.tree), result))
        return trials[-1][0] >= accuracy

    result = _bisect_penalty(
        *ERROR_PENALTY_RANGE, lambda penalty: search_within_memory(search, penalty, flash, ram), is_feasible
    )
    return result if is_feasible(result) else max(trials, key=lambda pair: pair[0])[1]
