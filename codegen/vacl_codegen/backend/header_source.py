"""The public headers of a compiled model."""

from typing import Any

import msgspec

from vacl_codegen.backend.templates import render_template
from vacl_codegen.config.scene import StablePose
from vacl_codegen.ir.c_types import build_dtype
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels import constants
from vacl_codegen.ir.kernels.entries import Output
from vacl_codegen.ir.kernels.registry import resolve_prerequisites
from vacl_codegen.ir.manifest import FORMAT, ClassifierMetrics, CompileContext, ModelRecord, PoseMetrics
from vacl_codegen.ir.pose.reasons import Reason
from vacl_codegen.ir.pose.workspace import count_segmentation_words, count_workspace_bytes
from vacl_codegen.ir.status import Status

AXIS_COSINE = 0.9998  # an up direction within 1 degree of an axis is named after it


def emit_shared_header() -> str:
    """vacl.h, which must be identical in every output directory."""
    return render_template("shared/vacl.h.j2", {"format": FORMAT, "statuses": list(Status), "reasons": list(Reason)})


def emit_header(
    context: CompileContext,
    tree: Tree,
    metrics: ClassifierMetrics | None,
    locate: Tree | None = None,
    pose_metrics: PoseMetrics | None = None,
) -> str:
    kernels, locate_kernels = (
        resolve_prerequisites(tree.kernels),
        resolve_prerequisites(locate.kernels if locate else ()),
    )
    values = {
        "diameter": context.diameter_mm,
        "metrics": metrics,
        "pose_metrics": pose_metrics,
        "stable_poses_by_model": [
            (model, _name_stable_poses(model, len(context.models) > 1)) for model in context.models if model.rests
        ],
        "kernels": kernels,
        "locate_kernels": locate_kernels,
        "kernel_functions": list(dict.fromkeys(kernel.implementation for kernel in kernels + locate_kernels)),
        "workspace_bytes": 0,
        "locate_workspace_bytes": count_workspace_bytes(context, locate_kernels) if locate else 0,
        "segmentation_words": count_segmentation_words(context),
    }
    values = collect_context_values(context) | values
    # The header states the size of a type that it declares, so it is rendered twice.
    workspace = build_dtype(render_template("parts/header.h.j2", values), f"{context.name}_classify_workspace")
    return render_template("parts/header.h.j2", values | {"workspace_bytes": workspace.itemsize})


def _name_stable_poses(model: ModelRecord, has_model_prefix: bool) -> dict[str, StablePose]:
    """By the suffix of its enumerator: the CAD axis that points up, as in MINUS_Z_UP, or else the index."""
    named: dict[str, StablePose] = {}
    for index, stable_pose in enumerate(model.rests):
        component, axis = max(zip(stable_pose.up, "XYZ", strict=True), key=lambda pair: abs(pair[0]))
        name = f"{'PLUS' if component > 0 else 'MINUS'}_{axis}_UP"
        named[name if abs(component) > AXIS_COSINE and name not in named else str(index)] = stable_pose
    prefix = f"{model.name.upper()}_" if has_model_prefix else ""
    return {prefix + name: stable_pose for name, stable_pose in named.items()}


def collect_context_values(context: CompileContext) -> dict[str, Any]:
    units = constants.list_feature_units(context.diameter_mm, context.sensor)

    def format_unit_note(output: Output) -> str:
        scale, unit = units.get(output.quantity, (1, ""))
        return "" if (scale, unit) == (1, "") else f"[{scale:g} {unit}".rstrip() + "] "

    return {
        **msgspec.structs.asdict(context),
        "format": FORMAT,
        "streams": context.streams,
        "finds": False,
        "grey": False,
        "frame_layout": context.sensor.frame_layout,
        "format_unit_note": format_unit_note,
        "NAME": context.name.upper(),
        "model": ", ".join(model.model for model in context.models),
    }
