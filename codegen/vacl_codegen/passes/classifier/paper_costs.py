"""The paper's features F1-F14: their kernel outputs, and their costs in its Table 1."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vacl_codegen.arrays import Floats, Frame
from vacl_codegen.execution.part_builds import HostPartCalls
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY, read_output


class Row(NamedTuple):
    """The operations are sums of multiples of A, B, a and b."""

    kernel: str
    outputs: tuple[str, ...]
    reference: str
    test: str
    add: str = ""
    multiply: str = ""
    root: str = ""
    trigonometry: str = ""

    @property
    def features(self) -> list[str]:
        outputs = KERNEL_REGISTRY[self.kernel].features.items()
        return [feature for feature, output in outputs if output.name in self.outputs]


TABLE_ONE = {
    "F1": Row("target_face", ("area",), "A", "A", "a"),
    "F2": Row("target_face", ("inertia",), "A", "A", "6a", "3a"),
    "F3": Row("target_face", ("inertia_ratio",), "A", "A", "6a", "3a"),
    "F4": Row("relation", ("brothers",), "B", "B"),
    "F5": Row("relation", ("distance",), "B", "B", "3a 3b"),
    "F6": Row("relation", ("axis_angle",), "B", "B", "6a 6b", "3a 3b"),
    "F7": Row("relation", ("normal_angle",), "B 2a 2b", "B", "3a 3b"),
    "F8": Row("brother_face", ("area",), "B", "B", "b"),
    "F9": Row("brother_face", ("inertia",), "B", "B", "6b", "3b"),
    "F10": Row("brother_face", ("inertia_ratio",), "B", "B", "6b", "3b"),
    "F11": Row("target_curvature", ("mean", "gaussian"), "A 5a", "A", "19a", "25a", "3a"),
    "F12": Row("brother_curvature", ("mean", "gaussian"), "B 5b", "B", "19b", "25b", "3b"),
    "F13": Row("target_pattern", ("match",), "2A 8a", "2A 3a", "28a", "32a", "3a", "4a"),
    "F14": Row("brother_pattern", ("match",), "2B 8b", "2B 3b", "28b", "32b", "3b", "4b"),
}
ROW_OF = {feature: name for name, row in TABLE_ONE.items() for feature in row.features}


def compute_paper_costs(sizes: Floats, unit_costs: Mapping[str, float]) -> dict[str, Floats]:
    """Each feature's cost for (..., 4) sizes A, B, a and b. `unit_costs` is by operation."""

    def count_operations(terms: str) -> Floats:
        return np.asarray(sum(int(term[:-1] or 1) * sizes[..., "ABab".index(term[-1])] for term in terms.split()))

    return {
        name: np.asarray(
            sum(unit_cost * count_operations(getattr(row, operation)) for operation, unit_cost in unit_costs.items())
        )
        for name, row in TABLE_ONE.items()
    }


def measure_region_sizes(code: HostPartCalls, frames: Frame) -> Floats:
    """(frames, 4) in pixels: the bounding boxes of the target and of it with its brothers, and both regions' areas."""
    workspaces = code.measure_features(frames, ("part", "needles", "labels"))[1]  # zero beyond the last node
    output_names = {"needles": ("columns", "step", "hits"), "labels": ("label", "chosen", "touches")}
    results = [
        read_output(code.kernels, workspaces, kernel, name) for kernel, names in output_names.items() for name in names
    ]
    sizes = np.zeros((len(frames), 4))
    for size, (columns,), (step,), hits, label, chosen, touches in zip(sizes, *results, strict=True):
        if target := chosen[0]:
            for index, models in enumerate((1 << target, 1 << target | touches[target])):
                size[index] = np.prod(np.ptp(np.divmod(np.flatnonzero(models >> label & 1), columns), axis=1) + 1)
            size[2:] = [hits[label == region].sum() / 4 if region else 0 for region in chosen]
            size *= step**2
    return sizes
