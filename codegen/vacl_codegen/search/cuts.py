"""The cut points of one feature's intervals, and the bins between them. A set of aspects is a bit mask."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple


class Bin(NamedTuple):
    start: float  # the bin's lower threshold
    aspect_mask: int
    fractions: tuple[tuple[int, float], ...]  # each aspect, and the fraction of its interval in this bin


def iterate_bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Axis:
    """One feature. Each interval is stored as [low, end), so that real intervals which only touch are disjoint."""

    def __init__(self, intervals: Sequence[tuple[float, float]], integer: bool) -> None:
        # If an aspect's interval is a single point, every interval that ends on that point includes it.
        points = {low for low, high in intervals if low == high}
        self.integer = integer
        self.spans = spans = [
            (low, high + 1 if integer else math.nextafter(high, math.inf) if high in points else high)
            for low, high in intervals
        ]
        # For each aspect: the aspects whose intervals are disjoint from its interval, and those that contain it.
        self.disjoint_masks = [
            sum(1 << i for i, (a, b) in enumerate(spans) if b <= low or end <= a) for low, end in spans
        ]
        self.covering_masks = [
            sum(1 << i for i, (a, b) in enumerate(spans) if a <= low and end <= b) for low, end in spans
        ]
        self.has_overlaps = any(low < end for (_, end), (low, _) in pairwise(sorted(set(spans))))

    def list_bins(self, aspect_mask: int, within_overlaps: bool) -> list[Bin]:
        """Cuts between an interval's end and the next start; with `within_overlaps`, also at endpoints in overlaps."""
        spans = {aspect: self.spans[aspect] for aspect in iterate_bits(aspect_mask)}
        events = sorted({(low, True) for low, _ in spans.values()} | {(end, False) for _, end in spans.values()})
        cuts = {
            self._compute_midpoint(a, b)
            for (a, is_start), (b, is_next_start) in pairwise(events)
            if is_next_start and not is_start
        }
        if within_overlaps:
            cuts.update(endpoint for endpoint, _ in events if any(low < endpoint < end for low, end in spans.values()))
        bins = []
        for start, stop in pairwise([-math.inf, *sorted(cuts), math.inf]):
            fractions = tuple(
                (aspect, 1.0 if start <= low and end <= stop else (min(end, stop) - max(low, start)) / (end - low))
                for aspect, (low, end) in spans.items()
                if low < stop and start < end
            )
            bins.append(Bin(start, sum(1 << aspect for aspect, _ in fractions), fractions))
        return bins

    def _compute_midpoint(self, end: float, low: float) -> float:
        if self.integer:
            return int(end + low) // 2
        return min(max(float(f"{(end + low) / 2:.12g}"), end), low)  # 0.15, not 0.15000000000000002
