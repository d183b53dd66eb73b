"""The accuracy, flash and RAM budgets of `classify`."""

import math

from vacl_codegen.config.options import Budgets
from vacl_codegen.errors import BudgetError
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels.registry import SPARSE_KERNELS
from vacl_codegen.ir.manifest import ClassifierMetrics, CompileContext, Confusion

# Default budgets when the user states none; the flash is per model. Exceeding them is not an error.
DEFAULT_FLASH, DEFAULT_RAM = 48_000, 8000


def resolve_size_budgets(budgets: Budgets, model_count: int) -> tuple[float, float]:
    """The flash and RAM budgets. A stated accuracy takes precedence over the default sizes."""
    flash, ram = (DEFAULT_FLASH * model_count, DEFAULT_RAM) if budgets.accuracy is None else (math.inf, math.inf)
    return budgets.flash or flash, budgets.ram or ram


def check_budgets(
    budgets: Budgets,
    context: CompileContext,
    costs: CostModel,
    tree: Tree,
    metrics: ClassifierMetrics,
    confusions: tuple[Confusion, ...],
) -> None:
    cheapest_kernels, has_no_tests = ("part", SPARSE_KERNELS[0]), tree.test_count == 0 and len(context.aspects) > 1
    for option, budget, used, min_bytes in (
        ("flash", budgets.flash, metrics.flash_bytes, costs.count_flash_bytes(cheapest_kernels)),
        ("ram", budgets.ram, metrics.ram_bytes, costs.count_ram_bytes(cheapest_kernels)),
    ):
        if budget is not None and used > budget and context.method == "paper":
            raise BudgetError(
                f"--{option} {budget} cannot be met: the tree takes {used:,} bytes, "
                "and --method paper does not trade accuracy for size"
            )
        # A tree that fits only because it has no tests does not satisfy a budget.
        if budget is not None and (used > budget or (has_no_tests and budget < 1.5 * min_bytes)):
            raise BudgetError(
                f"--{option} {budget} cannot be met: no tree that distinguishes aspects fits, "
                f"and its kernels alone take about {min_bytes:,} bytes"
            )
    if budgets.accuracy is not None and metrics.accuracy < budgets.accuracy:
        within = " within the other budgets" if budgets.flash or budgets.ram else ""
        reasons = "".join(f"\n  {confusion.describe(context)}" for confusion in confusions)
        raise BudgetError(
            f"--accuracy {budgets.accuracy:.2%} is out of reach{within}: the best tree gets {metrics.accuracy:.2%}. "
            f"These aspects are confused:{reasons}"
        )
