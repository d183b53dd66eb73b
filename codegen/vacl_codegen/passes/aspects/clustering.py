"""The pass that gives each model its aspects."""

from collections.abc import Mapping
from dataclasses import replace

from vacl_codegen.config.named_values import Point
from vacl_codegen.config.options import Spec
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.ir.aspect_map import AspectMap
from vacl_codegen.passes.aspects.chosen_faces import find_faces
from vacl_codegen.passes.aspects.grouping import FaceVisibility, group_aspects, measure_face_visibility
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.load_models import Model
from vacl_codegen.passes.progress import report_progress


def cluster_aspects(spec: Spec, models: list[Model]) -> list[AspectMap]:
    report_progress("Grouping views into aspects")
    is_approximate = spec.options.symmetry == "near"
    return [
        cluster_model_aspects(spec, model, model.part.approximate_symmetry if is_approximate else model.part.symmetry)
        for model in models
    ]


def cluster_model_aspects(spec: Spec, model: Model, symmetry: Symmetry) -> AspectMap:
    visibility = _measure_visibility(model.part, spec.sensor, model.scene, spec.faces)
    # The cache returns a copy, and callers compare symmetries by identity.
    return replace(cache_pass(group_aspects)(visibility, symmetry, model.scene), symmetry=symmetry)


@cache_pass
def _measure_visibility(part: Part, sensor: Sensor, scene: Scene, faces: Mapping[str, Point]) -> FaceVisibility:
    return measure_face_visibility(part, sensor, scene, find_faces(part, faces))
