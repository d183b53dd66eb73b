"""Branch and bound over choices of tests. The splitter defines the states and the tests."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from vacl_codegen.errors import InputError

# Relative tolerance: sums in a different order differ in their last bits, so an improvement must exceed it.
RELATIVE_TOLERANCE = 1e-9
MAX_TESTS = 50_000


class TreeTooLargeError(InputError):
    """Even the greedy plan exceeds the limit on the number of tests."""


@dataclass(frozen=True)
class Test[State, Choice]:
    choice: Choice  # all that the splitter needs to reconstruct this test
    cost: float  # of running it, and of the leaves that it reaches directly
    children: tuple[State, ...]  # disjoint, so each is solved independently
    priority: float  # the greedy search selects the highest


@dataclass(frozen=True)
class Candidate[State, Choice]:
    """The tests of one kernel, which are computed only if their lower bound does not prune them."""

    lower_bound: float  # on the cost of any plan that starts with one of the tests
    generate_tests: Callable[[], Iterable[Test[State, Choice]]]
    is_deferred: bool = False  # slow to compute, so deferred until the other candidates have lowered the bound


class Splitter[State, Choice](Protocol):
    def compute_key(self, state: State) -> Hashable:
        """Equal for states that have the same subproblem."""

    def compute_stop_cost(self, state: State) -> float:
        """The cost of making `state` a leaf; infinite if it may not be one."""

    def compute_lower_bound(self, state: State) -> float:
        """A lower bound on the cost of any plan for `state`."""

    def list_candidates(self, state: State) -> Sequence[Candidate[State, Choice]]: ...


@dataclass(frozen=True)
class Plan[Choice]:
    cost: float
    choice: Choice | None = None  # None at a leaf
    children: tuple[Plan[Choice], ...] = ()


@dataclass(frozen=True)
class Outcome[Choice]:
    plan: Plan[Choice]
    lower_bound: float
    greedy: Plan[Choice]
    expansions: int

    @property
    def proven(self) -> bool:
        return _is_at_least(self.lower_bound, self.plan.cost)


@dataclass
class _MemoEntry[Choice]:
    lower_bound: float
    plan: Plan[Choice]


def _is_at_least(lower_bound: float, cost: float) -> bool:
    return lower_bound >= cost * (1 - RELATIVE_TOLERANCE)


class _Search[State, Choice]:
    def __init__(self, splitter: Splitter[State, Choice], max_expansions: int, max_test_count: int) -> None:
        self.splitter, self.max_expansions, self.expansions = splitter, max_expansions, 0
        self.max_test_count, self.greedy_test_count = max_test_count, 0
        self.memo: dict[Hashable, _MemoEntry[Choice]] = {}

    def get_entry(self, state: State) -> _MemoEntry[Choice]:
        key = self.splitter.compute_key(state)
        if key not in self.memo:
            self.memo[key] = _MemoEntry(
                self.splitter.compute_lower_bound(state), Plan(self.splitter.compute_stop_cost(state))
            )
        return self.memo[key]

    def build_greedy_plan(self, state: State) -> Plan[Choice]:
        """Always selects the test with the highest `priority`. Its plans are the first upper bounds."""
        plan: Plan[Choice] = Plan(self.splitter.compute_stop_cost(state))
        candidates = [
            candidate
            for candidate in self.splitter.list_candidates(state)
            if candidate.lower_bound < plan.cost and not candidate.is_deferred
        ]
        test = max(
            (test for candidate in candidates for test in candidate.generate_tests()),
            key=lambda test: test.priority,
            default=None,
        )
        if test is not None:
            self.greedy_test_count += 1
            if self.greedy_test_count > self.max_test_count:
                raise TreeTooLargeError(
                    f"the tree needs over {self.max_test_count:,} tests; use fewer aspects or features"
                )
            children = tuple(self.build_greedy_plan(child) for child in test.children)
            plan = min(plan, _join_plans(test, children), key=lambda plan: plan.cost)
        entry = self.get_entry(state)
        entry.plan = min(entry.plan, plan, key=lambda plan: plan.cost)
        return plan

    def solve_state(self, state: State, entry: _MemoEntry[Choice], budget: float) -> None:
        """Finds the state's best plan, or proves that none costs less than `budget`."""
        if _is_at_least(entry.lower_bound, min(budget, entry.plan.cost)) or self.expansions >= self.max_expansions:
            return
        self.expansions += 1
        candidates, lower_bound = self.splitter.list_candidates(state), entry.plan.cost
        for is_deferred in (False, True):
            lower_bound = min(
                lower_bound,
                self.improve_plan(
                    entry, [candidate for candidate in candidates if candidate.is_deferred == is_deferred], budget
                ),
            )
        entry.lower_bound = max(entry.lower_bound, lower_bound)

    def improve_plan(
        self, entry: _MemoEntry[Choice], candidates: Sequence[Candidate[State, Choice]], budget: float
    ) -> float:
        """Improves `entry.plan`, and returns a lower bound on the plans that start with one of `candidates`."""
        lower_bound, tests = math.inf, list[Test[State, Choice]]()
        for candidate in candidates:
            if _is_at_least(max(candidate.lower_bound, entry.lower_bound), min(budget, entry.plan.cost)):
                lower_bound = min(lower_bound, max(candidate.lower_bound, entry.lower_bound))
            else:
                tests.extend(candidate.generate_tests())
        for test in sorted(tests, key=lambda test: -test.priority):
            upper_bound = min(budget, entry.plan.cost)
            if _is_at_least(entry.lower_bound, upper_bound):
                return entry.lower_bound
            children = [self.get_entry(child) for child in test.children]
            for child, current_entry in zip(test.children, children, strict=True):
                test_lower_bound = test.cost + sum(child_entry.lower_bound for child_entry in children)
                if _is_at_least(test_lower_bound, upper_bound):
                    break
                self.solve_state(child, current_entry, upper_bound - test_lower_bound + current_entry.lower_bound)
            lower_bound = min(lower_bound, test.cost + sum(child_entry.lower_bound for child_entry in children))
            plan = _join_plans(test, tuple(child_entry.plan for child_entry in children))
            if not _is_at_least(plan.cost, entry.plan.cost):
                entry.plan = plan
        return lower_bound


def _join_plans[State, Choice](test: Test[State, Choice], children: tuple[Plan[Choice], ...]) -> Plan[Choice]:
    return Plan(test.cost + sum(child.cost for child in children), test.choice, children)


def find_min_cost_plan[State, Choice](
    splitter: Splitter[State, Choice], start: State, limit: int, max_test_count: int = MAX_TESTS
) -> Outcome[Choice]:
    """The optimum over the candidate tests or, after `limit` expansions, the best plan so far and a lower bound."""
    search = _Search(splitter, limit, max_test_count)
    greedy = search.build_greedy_plan(start)
    entry = search.get_entry(start)
    search.solve_state(start, entry, math.inf)
    return Outcome(entry.plan, min(entry.lower_bound, entry.plan.cost), greedy, search.expansions)
