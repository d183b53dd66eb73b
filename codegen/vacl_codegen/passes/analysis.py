"""The analysis of a part that precedes any search: its aspects, and the features of its training views."""

from dataclasses import dataclass, replace

from msgspec import structs

from vacl_codegen.config.options import Spec
from vacl_codegen.geometry.part import Part
from vacl_codegen.ir.aspect_map import AspectMap, merge_aspect_numbering
from vacl_codegen.ir.kernels.regions import REGION_KERNELS
from vacl_codegen.ir.kernels.registry import SPARSE_KERNELS
from vacl_codegen.ir.manifest import CompileContext
from vacl_codegen.passes.aspects.approximate_symmetry import is_approximate_symmetry_confused
from vacl_codegen.passes.aspects.clustering import cluster_model_aspects
from vacl_codegen.passes.aspects.priors import apply_priors, resample_by_priors
from vacl_codegen.passes.cached_views import CachedViews
from vacl_codegen.passes.derive_context import list_model_records
from vacl_codegen.passes.extract_features import FeatureMatrix, extract_features
from vacl_codegen.passes.kernel_code import KernelCode
from vacl_codegen.passes.load_models import Model
from vacl_codegen.passes.progress import report_progress
from vacl_codegen.render.sampling import RandomStream, sample_views
from vacl_codegen.render.views import Views


@dataclass(frozen=True)
class PartAnalysis:
    """Depends on neither the name, the target nor the budgets of a compile."""

    context: CompileContext  # generic, with this part's stable poses
    part: Part
    aspects: AspectMap
    features: FeatureMatrix

    def sample_views(self, count: int, random_stream: RandomStream) -> Views:
        context = self.context
        views = sample_views(self.part, context.sensor, context.scene, count, context.seed, random_stream)
        views = resample_by_priors(views, self.part, context.scene, self.aspects, context.seed, random_stream)
        return CachedViews.from_views(views)


def analyze_parts(
    spec: Spec, models: list[Model], aspect_maps: list[AspectMap], training_views: list[Views], code: KernelCode
) -> list[PartAnalysis]:
    """One analysis per model. They share kernels and aspect numbering, and differ in the context's scene."""
    report_progress(f"Measuring {sum(map(len, training_views)):,} views")
    matrices, aspect_maps, seed = dict[int, FeatureMatrix](), list(aspect_maps), spec.options.seed
    for index, model in enumerate(models):
        if spec.options.symmetry == "auto" and model.part.approximate_symmetry is not model.part.symmetry:
            matrices[index] = extract_features(code, training_views[index])
            if is_approximate_symmetry_confused(model.part, aspect_maps[index], matrices[index]):
                aspect_maps[index] = cluster_model_aspects(spec, model, model.part.approximate_symmetry)
    records = list_model_records(spec, models, aspect_maps)
    aspect_maps = merge_aspect_numbering([apply_priors(each, spec.priors) for each in aspect_maps], list(spec.models))
    code = replace(code, context=structs.replace(code.context, aspects=aspect_maps[0].aspects, models=records))
    region_kernels = tuple(REGION_KERNELS) if spec.options.method == "paper" else ()
    analyses = []
    for index, (model, aspects) in enumerate(zip(models, aspect_maps, strict=True)):
        if index in matrices and not spec.priors and not region_kernels:
            features = replace(matrices[index], code=code)
        else:
            views = resample_by_priors(
                training_views[index], model.part, model.scene, aspects, seed, RandomStream.BUILD
            )
            features = extract_features(code, views, (*SPARSE_KERNELS, *region_kernels))
        analyses.append(PartAnalysis(structs.replace(code.context, scene=model.scene), model.part, aspects, features))
    return analyses
