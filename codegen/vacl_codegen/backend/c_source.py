"""Emits the C of a decision tree and of the classifier that runs it."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from vacl_codegen.backend.amalgamation import TranslationUnit, amalgamate
from vacl_codegen.backend.decision_source import build_leaf_table, flatten_decisions
from vacl_codegen.backend.header_source import collect_context_values, emit_header, emit_shared_header
from vacl_codegen.backend.packaging import emit_board_files
from vacl_codegen.backend.rejector_source import collect_rejector_values
from vacl_codegen.backend.runtime_source import emit_kernel_headers
from vacl_codegen.backend.stream_source import list_passes
from vacl_codegen.backend.templates import render_template
from vacl_codegen.config.targets import TARGETS
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Leaf, NextStage, Split, Stage, Tree, iterate_nodes
from vacl_codegen.ir.entry_points import CLASSIFY, EntryPoint
from vacl_codegen.ir.kernels.constants import list_feature_units
from vacl_codegen.ir.kernels.entries import Kernel
from vacl_codegen.ir.kernels.regions import PATTERN_SIDE
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY, resolve_prerequisites
from vacl_codegen.ir.manifest import ClassifierMetrics, CompileContext


def build_kernel_chain(kernels: Iterable[Kernel]) -> Tree:
    """A tree that runs `kernels` and has no tests, used to emit their C."""
    return Tree((Stage(tuple(kernel.name for kernel in kernels), Leaf((0,)), 1.0),))


def emit_classifier_files(
    context: CompileContext, tree: Tree, costs: CostModel | None, metrics: ClassifierMetrics | None = None
) -> dict[str, str]:
    """File contents by path in the output directory, for a firmware that only classifies."""
    values = _collect_classifier_values(context, tree, costs)
    return {
        **emit_entry_files(context, CLASSIFY, build_unit(context, "parts/source.c.j2", values), values),
        "src/vacl.h": emit_shared_header(),
        f"src/{context.name}.h": emit_header(context, tree, metrics),
        **emit_board_files(TARGETS[context.target]),
    }


def build_classifier_unit(context: CompileContext, tree: Tree) -> TranslationUnit:
    return build_unit(context, "parts/source.c.j2", _collect_classifier_values(context, tree, None))


def _collect_classifier_values(context: CompileContext, tree: Tree, costs: CostModel | None) -> dict[str, Any]:
    def format_leaf_name(leaf: Leaf) -> str:
        most_probable, *others = leaf.candidates
        return "_OR_".join([f"IS_{context.aspects[most_probable].name.upper()}", *map(str, others)])

    leaves = tree.list_leaves()
    return {
        **collect_tree_values(context, tree, costs, CLASSIFY, format_leaf_name),
        **collect_rejector_values(tree),
        "leaf_names": [format_leaf_name(leaf) for leaf in leaves],
        "leaves": build_leaf_table(leaves),
        "passes": list_passes(tree) if context.streams else [],
    }


def build_unit(
    context: CompileContext, template: str, values: Mapping[str, Any], extra_headers: Mapping[str, str] = {}
) -> TranslationUnit:
    """An entry point's source, with the headers of its kernels and its tree."""
    tree_header = {"generated/vacl_tree.h": render_template("parts/tree.h.j2", values)}
    headers = {**emit_kernel_headers(context, values), **tree_header, **extra_headers}
    return TranslationUnit(render_template(template, values), headers)


def emit_entry_files(
    context: CompileContext, entry: EntryPoint, unit: TranslationUnit, values: Mapping[str, Any]
) -> dict[str, str]:
    directory = "stream" if context.streams else "parts"
    files = {
        entry.get_source_path(context.name): amalgamate(unit),
        entry.harness: render_template(f"{directory}/harness.c.j2", values),
    }
    if TARGETS[context.target].boots:
        files[entry.main] = render_template(f"{directory}/main{entry.suffix}.c.j2", values)
    return files


def format_threshold(context: CompileContext, split: Split) -> str:
    """The threshold of `split` in its feature's unit; empty for a dimensionless feature."""
    quantity = KERNEL_REGISTRY[split.feature.partition(".")[0]].features[split.feature].quantity
    scale, unit = list_feature_units(context.diameter_mm, context.sensor)[quantity]
    return f"{split.threshold * scale:.6g} {unit}" if unit else ""


def collect_tree_values(
    context: CompileContext,
    tree: Tree,
    costs: CostModel | None,
    entry: EntryPoint,
    format_leaf_name: Callable[[Leaf], str],
) -> dict[str, Any]:
    """The template values for the configuration header, the tree's header and the harness."""
    kernels, constants = resolve_prerequisites(tree.kernels), context.constants

    def format_test(split: Split) -> tuple[str, str]:
        return f"work->{split.feature}", format_threshold(context, split)

    def format_leaf(node: Leaf | NextStage) -> str:
        return f"STAGE_{node.stage + 1}" if isinstance(node, NextStage) else format_leaf_name(node)

    stages, cost_before_stage = [], {0: 0.0}
    for index, stage in enumerate(tree.stages):
        kernel_costs = [costs.sum_costs([name]) if costs else 0 for name in stage.kernels]
        cumulative_cost = cost_before_stage[index] + sum(kernel_costs)
        cost_before_stage |= {
            node.stage: cumulative_cost for node in iterate_nodes(stage.root) if isinstance(node, NextStage)
        }
        stages.append(
            {
                "frame_fraction": stage.run_rate,
                "cumulative_cost": cumulative_cost,
                "kernels": [
                    (KERNEL_REGISTRY[name], cost) for name, cost in zip(stage.kernels, kernel_costs, strict=True)
                ],
                "decisions": flatten_decisions(stage.root, index + 1, "work", format_test, format_leaf),
            }
        )
    return {
        **collect_context_values(context),
        "entry": entry.name,
        "cost_unit": costs.unit if costs else "instructions",
        "source": PurePosixPath(entry.get_source_path(context.name)).name,
        "features_type": f"{context.name}_{entry.features_type}",
        "is_standalone": False,
        "macros": [(macro.name, macro.value, macro.description) for macro in constants.list_macros()],
        "prototype_tables": {
            kernel.table: constants.get_prototypes(kernel.table).reshape(-1, PATTERN_SIDE, PATTERN_SIDE).tolist()
            for kernel in kernels
            if kernel.table
        },
        "kernels": kernels,
        "kernel_functions": list(dict.fromkeys(kernel.implementation for kernel in kernels)),
        "stages": stages,
    }
