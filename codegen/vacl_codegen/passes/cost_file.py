"""Cycle counts measured on the user's processor, which replace instruction counts."""

from pathlib import Path
from statistics import median
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from vacl_codegen.config.toml_file import convert_to_record, describe_unknown_name, read_toml
from vacl_codegen.errors import InputError
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY

THRESHOLD_TEST = "test"
MAX_CYCLES = 1e10


class CostFile(Struct, frozen=True):
    cycles: Annotated[dict[str, object], Meta(min_length=1)]


def read_cycles(path: Path) -> dict[str, float]:
    cycles, known_names = {}, [*KERNEL_REGISTRY, THRESHOLD_TEST]
    for name, value in convert_to_record(read_toml(path), CostFile, str(path)).cycles.items():
        if name not in known_names:
            raise InputError(f"{path}: {describe_unknown_name('kernel', name, known_names)}")
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < MAX_CYCLES:
            hint = "; is the cycle counter running?" if value == 0 else ""
            raise InputError(f"{path}: '{name}' must be a number over 0 and under {MAX_CYCLES:g}, not {value!r}{hint}")
        cycles[name] = float(value)
    return cycles


def convert_to_cycles(counted: CostModel, cycles: dict[str, float]) -> CostModel:
    """Costs missing from `cycles` are scaled by the median cycles per instruction of the measured ones."""
    counts = {name: cost.mean_cost for name, cost in counted.kernels.items()}
    counts[THRESHOLD_TEST] = counted.test_cost
    cycles_per_instruction = median(cycles[name] / counts[name] for name in cycles)
    cycle_counts = {name: cycles.get(name, round(count * cycles_per_instruction, 1)) for name, count in counts.items()}
    kernels = {name: replace(cost, mean_cost=cycle_counts[name]) for name, cost in counted.kernels.items()}
    return replace(counted, kernels=kernels, test_cost=cycle_counts[THRESHOLD_TEST], unit="cycles")
