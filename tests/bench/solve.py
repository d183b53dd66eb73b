"""Compares the interval search with the algorithm in the paper's Figure 6."""

import argparse
import heapq
import math
import time
from functools import cache

from interval_tables import (
    build_root_group,
    is_leaf,
    list_gap_cuts,
    make_class_sampler,
    make_uniform_sampler,
    sample_problem,
    split_group,
)
from vacl.solving import DEFAULT_LIMIT
from vacl_codegen.search.intervals import solve_problem

FEATURE_COUNT = 14
FAMILIES = {
    "2 classes": make_class_sampler(2),
    "3 classes": make_class_sampler(3),
    "5 classes": make_class_sampler(5),
    "5 classes, 20% straddle": make_class_sampler(5, straddling=0.2),
    "scattered, width 10": make_uniform_sampler(10),
}


def solve_with_figure_6(table, timeout_seconds):
    """Returns the minimum expected cost, or None after `timeout_seconds` of CPU time.

    A node is a whole partition, and an arc applies one feature to one of its sets. Splits are memoized and leaves are
    omitted from nodes, so that the measured time is that of the search itself.
    """
    costs, groups, group_indices = list(table.aspects[0].costs.values()), [], {}

    def register_groups(subgroups):
        unfinished = [subgroup for subgroup in subgroups if not is_leaf(subgroup)]
        keys = [tuple((index, round(weight, 12)) for index, weight, _ in subgroup) for subgroup in unfinished]
        for key, subgroup in zip(keys, unfinished, strict=True):
            if group_indices.setdefault(key, len(groups)) == len(groups):
                groups.append(subgroup)
        return tuple(group_indices[key] for key in keys)

    @cache
    def list_arcs(group_index):
        group = groups[group_index]
        population = sum(weight for _, weight, _ in group)
        tests = [(axis, cuts) for axis in range(len(costs)) if (cuts := list_gap_cuts(group, axis))]
        return [(costs[axis] * population, register_groups(split_group(group, axis, cuts))) for axis, cuts in tests]

    root, deadline = register_groups([build_root_group(table)]), time.process_time() + timeout_seconds
    open_nodes, min_costs = [(0.0, root)], {root: 0.0}
    while time.process_time() < deadline:
        cost, node = heapq.heappop(open_nodes)
        if not node:
            return cost
        if cost > min_costs[node]:
            continue
        for position, group_index in enumerate(node):
            other_groups = node[:position] + node[position + 1 :]
            for test_cost, subgroups in list_arcs(group_index):
                child = tuple(sorted(other_groups + subgroups))
                if cost + test_cost < min_costs.get(child, math.inf):
                    min_costs[child] = cost + test_cost
                    heapq.heappush(open_nodes, (cost + test_cost, child))
    return None


def measure_cpu_seconds(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument(
        "--patience", dest="timeout_seconds", type=float, default=12, help="CPU timeout of each run of Figure 6"
    )
    options = parser.parse_args()
    for aspect_count in (20, 100):
        print(f"{aspect_count} aspects x {FEATURE_COUNT} features, in CPU seconds")
        for family, interval in FAMILIES.items():
            for seed in options.seeds:
                table = sample_problem(seed, aspect_count, FEATURE_COUNT, interval)
                solution, seconds = measure_cpu_seconds(solve_problem, table, DEFAULT_LIMIT)
                proof = "proven" if solution.proven else f"at least {solution.lower_bound:.3f}"
                line = f"  {family:<24} seed {seed}: cost {solution.expected_cost:8.3f}, {proof}, {seconds:.4f} s"
                if aspect_count == 20:
                    cost, paper_seconds = measure_cpu_seconds(solve_with_figure_6, table, options.timeout_seconds)
                    if cost is not None and not math.isclose(cost, solution.expected_cost):
                        raise SystemExit(f"{line}, but Figure 6 finds {cost}")
                    outcome = "timed out, over" if cost is None else "same cost,"
                    line += f"; Figure 6 {paper_seconds:.2f} s, {outcome} {paper_seconds / seconds:,.0f}x"
                print(line, flush=True)


if __name__ == "__main__":
    main()
