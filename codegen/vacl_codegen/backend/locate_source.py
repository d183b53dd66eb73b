"""Emits the C that estimates and tracks a pose."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vacl_codegen.backend.amalgamation import TranslationUnit
from vacl_codegen.backend.c_source import build_unit, collect_tree_values, emit_entry_files
from vacl_codegen.backend.templates import render_template
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.entry_points import LOCATE
from vacl_codegen.ir.manifest import CompileContext
from vacl_codegen.ir.pose.leaves import list_leaf_moments
from vacl_codegen.ir.pose.model_fields import MODEL_FIELDS, ModelParameters
from vacl_codegen.ir.pose.thresholds import THRESHOLD_DESCRIPTIONS, Thresholds
from vacl_codegen.ir.pose.workspace import read_workspace_header


def emit_locate_files(
    context: CompileContext, tree: Tree, costs: CostModel | None, models: Sequence[ModelParameters]
) -> dict[str, str]:
    """File contents by path in the output directory, without the header."""
    values = _collect_locate_values(context, tree, costs)
    files = emit_entry_files(context, LOCATE, _build_unit(context, values, models), values)
    return files | {"src/vacl_workspace.h": read_workspace_header()}


def build_locate_unit(context: CompileContext, tree: Tree, models: Sequence[ModelParameters]) -> TranslationUnit:
    return _build_unit(context, _collect_locate_values(context, tree, None), models)


def _collect_locate_values(context: CompileContext, tree: Tree, costs: CostModel | None) -> dict[str, Any]:
    values = collect_tree_values(context, tree, costs, LOCATE, lambda leaf: str(leaf.candidates[0]))
    return values | {"leaf_moments": list_leaf_moments(tree)}


def _build_unit(
    context: CompileContext, values: Mapping[str, Any], models: Sequence[ModelParameters]
) -> TranslationUnit:
    model_header = {"generated/vacl_model.h": _emit_model_header(context, models)}
    return build_unit(context, "parts/locate.c.j2", values, model_header)


def _emit_model_header(context: CompileContext, models: Sequence[ModelParameters]) -> str:
    fields = [
        {
            "name": name,
            "type": "float" if field.dtype == "float32" else f"{field.dtype}_t",
            "size": max(parameters[name].size for parameters in models) if field.is_array else 0,
            "description": field.description,
        }
        for name, field in MODEL_FIELDS.items()
        if name in models[0]
    ]
    values = {
        "fields": fields,
        "thresholds": {name: THRESHOLD_DESCRIPTIONS[name] for name in Thresholds._fields},
        "model_names": [model.name for model in context.models],
        "name_size": max(len(model.name) for model in context.models) + 1,
        "models": [{name: _format_literals(value) for name, value in parameters.items()} for parameters in models],
    }
    return render_template("parts/model.h.j2", values)


def _format_literals(values: np.ndarray) -> list[str]:
    """NumPy prints the shortest digits that round-trip to the same float32."""
    if values.dtype.kind == "f":
        return [f"{value!s}f" for value in values.ravel()]
    return list(map(str, values.ravel().tolist()))
