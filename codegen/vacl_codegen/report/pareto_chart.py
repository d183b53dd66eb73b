"""The chart of accuracy against cost."""

import math
from collections.abc import Sequence
from typing import Any

from vacl_codegen.passes.classifier.pareto_front import ParetoPoint


def build_chart(points: Sequence[ParetoPoint]) -> dict[str, Any]:
    """The positions of the Pareto points and the axis ticks, as fractions of the two axes."""
    x_ticks = _compute_ticks(0, max(point.cost for point in points))
    y_ticks = _compute_ticks(min(*(100 * point.accuracy for point in points), 99), 100)

    def normalize_value(value: float, ticks: list[float]) -> float:
        return round((value - ticks[0]) / (ticks[-1] - ticks[0]), 4)

    ordered = sorted(points, key=lambda point: (point.accuracy, point.cost))
    return {
        "points": [
            (point, normalize_value(point.cost, x_ticks), normalize_value(100 * point.accuracy, y_ticks))
            for point in ordered
        ],
        "across": [(tick, normalize_value(tick, x_ticks)) for tick in x_ticks],
        "up": [(tick, normalize_value(tick, y_ticks)) for tick in y_ticks],
    }


def _compute_ticks(low: float, high: float) -> list[float]:
    """At most seven round values that cover the range."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(factor * power for factor in (1, 2, 5, 10) if 5 * factor * power >= high - low)
    return [count * step for count in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]
