"""Seeded interval problems, and a slow reference implementation of the splitter's tests."""

import random
from itertools import combinations, pairwise

from vacl_codegen.search.intervals import IntervalAspect, IntervalProblem


def sample_problem(seed, aspect_count, feature_count, sample_interval):
    """Costs 1-100 and populations 1-9. `sample_interval` samples an interval from a generator."""
    rng = random.Random(seed)
    costs = {f"f{index}": rng.randint(1, 100) for index in range(feature_count)}
    aspect_list = [
        IntervalAspect(f"a{index}", rng.randint(1, 9), {name: sample_interval(rng) for name in costs}, costs)
        for index in range(aspect_count)
    ]
    return IntervalProblem(aspect_list, {name: name for name in costs}, {})


def make_class_sampler(count, straddling=0.0):
    """A feature sorts aspects into `count` classes; `straddling` of the intervals span two."""

    def sample_interval(rng):
        class_span = 2 if rng.random() < straddling else 1
        first = rng.randrange(count - class_span + 1)
        return 2 * first, 2 * (first + class_span) - 1

    return sample_interval


def make_uniform_sampler(width):
    """Intervals of about `width`, anywhere in 0-100."""

    def sample_interval(rng):
        low = rng.uniform(0, 100)
        return low, low + width * rng.uniform(0.5, 1.5)

    return sample_interval


def build_root_group(problem):
    """A group is a tuple of (aspect, weight, its box of intervals)."""
    total = sum(aspect.population for aspect in problem.aspects)
    return tuple(
        (
            index,
            aspect.population / total,
            tuple((low, high + problem.integer) for low, high in aspect.intervals.values()),
        )
        for index, aspect in enumerate(problem.aspects)
    )


def is_leaf(group):
    pairs = (
        zip(first_aspect[2], second_aspect[2], strict=True) for first_aspect, second_aspect in combinations(group, 2)
    )
    return not any(a[1] <= b[0] or b[1] <= a[0] for pair in pairs for a, b in pair)


def list_gap_cuts(group, axis, integer=False):
    """The midpoint of each range from an interval's end to another's start that contains no other endpoint."""
    lows, highs = ({box[axis][side] for _, _, box in group} for side in (0, 1))
    gaps = [
        (high, low)
        for high in highs
        for low in lows
        if high <= low and not any(high <= x < low for x in lows) and not any(high < x <= low for x in highs)
    ]
    return sorted((high + low) // 2 if integer else (high + low) / 2 for high, low in gaps)


def split_group(group, axis, cuts):
    subgroups = []
    for start, stop in pairwise([-float("inf"), *cuts, float("inf")]):
        subgroup = []
        for index, weight, box in group:
            low, high = max(box[axis][0], start), min(box[axis][1], stop)
            if low < high:
                fraction = (high - low) / (box[axis][1] - box[axis][0])
                subgroup.append((index, weight * fraction, (*box[:axis], (low, high), *box[axis + 1 :])))
        subgroups.append(tuple(subgroup))
    return subgroups
