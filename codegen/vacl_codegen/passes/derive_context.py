"""Derives the kernels' constants and the models' records, which every later pass reads."""

import numpy as np

from vacl_codegen.arrays import Ints
from vacl_codegen.config.input_file import get_base_name
from vacl_codegen.config.options import Spec
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.part import Part
from vacl_codegen.ir.aspect_map import AspectMap
from vacl_codegen.ir.kernels.constants import derive_kernel_constants
from vacl_codegen.ir.kernels.streaming import convert_constants_for_stream
from vacl_codegen.ir.manifest import CompileContext, ModelRecord
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.load_models import Model
from vacl_codegen.render.views import Views

SIZING_VIEWS = 1000
GENERIC_NAME, GENERIC_TARGET = "generic", "host"


def derive_context(spec: Spec, models: list[Model], aspect_maps: list[AspectMap], views: list[Views]) -> CompileContext:
    """A generic context: it has neither the user's name nor the target, so that no cached pass depends on them."""
    pixel_counts = np.concatenate([_count_part_pixels(each[:SIZING_VIEWS]) for each in views])
    if not pixel_counts.any():
        raise make_visibility_error(models[0])
    diameter, radius = max(model.part.diameter for model in models), max(model.part.radius for model in models)
    constants = derive_kernel_constants(diameter, radius, spec.sensor, models[0].scene, pixel_counts)
    return CompileContext(
        name=GENERIC_NAME,
        models=list_model_records(spec, models, aspect_maps),
        diameter_mm=diameter,
        sensor=spec.sensor,
        scene=models[0].scene,
        target=GENERIC_TARGET,
        compiler="",
        method=spec.options.method,
        seed=spec.options.seed,
        aspects=aspect_maps[0].aspects,
        constants=convert_constants_for_stream(constants) if spec.options.streams else constants,
        stream=spec.options.streams,
    )


@cache_pass
def _count_part_pixels(views: Views) -> Ints:
    chunks = views.remove_plane().split_chunks()
    return np.concatenate([np.count_nonzero(chunk.render_depths(), axis=(1, 2)) for chunk in chunks])


def make_visibility_error(model: Model) -> InputError:
    return InputError(f"{model.path}: the sensor sees too little of it; check --views, --units and --distance")


def list_model_records(spec: Spec, models: list[Model], aspect_maps: list[AspectMap]) -> tuple[ModelRecord, ...]:
    return tuple(
        _build_model_record(f"{GENERIC_NAME}{index}", model, aspects, spec.options.symmetry)
        for index, (model, aspects) in enumerate(zip(models, aspect_maps, strict=True))
    )


def _build_model_record(name: str, model: Model, aspects: AspectMap, symmetry_option: str) -> ModelRecord:
    x, y, z = (float(f"{side:.5g}") for side in model.file.mesh.extents)
    details = "" if aspects.symmetry is model.part.symmetry else ", but for small details, which aspects ignore"
    return ModelRecord(
        name=name,
        model=get_base_name(model.path),
        size_mm=(x, y, z),
        diameter_mm=model.part.diameter,
        notes=model.file.notes,
        symmetry=aspects.symmetry.describe() + details,
        rests=model.scene.stable_poses,
        pose_symmetry=_describe_pose_symmetry(model.part, symmetry_option),
        has_small_details=symmetry_option != "near" and model.part.approximate_symmetry is not model.part.symmetry,
    )


def _describe_pose_symmetry(part: Part, symmetry_option: str) -> str:
    if symmetry_option == "near" and part.approximate_symmetry is not part.symmetry:
        return f"{part.approximate_symmetry.describe()}, ignoring small details (--symmetry near)"
    return part.symmetry.describe()
