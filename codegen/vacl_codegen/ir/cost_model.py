"""What kernels and threshold tests cost on a target."""

from collections.abc import Iterable

from msgspec import Struct, field


class KernelCost(Struct, frozen=True):
    implementation: str = field(name="routine")
    mean_cost: float = field(name="instructions")  # over views, without prerequisites
    code_bytes: int  # of its C function, which kernels share
    result_bytes: int
    stack_bytes: int


class CostModel(Struct, frozen=True):
    kernels: dict[str, KernelCost]
    test_cost: float = field(name="test_instructions")
    test_bytes: float
    unit: str = "instructions"  # of `mean_cost` and `test_cost`; or "cycles" from a cost file

    def sum_costs(self, names: Iterable[str]) -> float:
        return sum(self.kernels[name].mean_cost for name in names)

    def count_flash_bytes(self, names: Iterable[str]) -> int:
        return sum({self.kernels[name].implementation: self.kernels[name].code_bytes for name in names}.values())

    def count_ram_bytes(self, names: Iterable[str]) -> int:
        costs = [self.kernels[name] for name in names]
        return sum(cost.result_bytes for cost in costs) + max((cost.stack_bytes for cost in costs), default=0)
