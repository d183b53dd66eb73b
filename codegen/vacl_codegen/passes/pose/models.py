"""One model of a `locate`: its SDF, its tables, and the frames that calibrate it."""

from dataclasses import dataclass, replace

import numpy as np

from vacl_codegen.evaluation.distractors import list_gross_distractors, list_wide_objects
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.ir.pose.thresholds import Thresholds
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.pose.parameters import list_model_parameters
from vacl_codegen.passes.pose.resolution import Resolution, measure_resolution
from vacl_codegen.passes.pose.sdf_model import GRID_BYTES, SdfModel, build_sdf_model, find_model_axes
from vacl_codegen.passes.pose.search_symmetry import choose_search_symmetry
from vacl_codegen.passes.pose.stable_pose_parameters import SCANNED_STABLE_POSES
from vacl_codegen.render.sampling import RandomStream, group_frames_by_stable_pose
from vacl_codegen.render.views import Views

TABLE_GRID_BYTES, MIN_GRID_BYTES = 34_000, 8000
TUNING_FRAMES, DISTRACTOR_FRAMES, FRAMES_PER_CLUTTER = 2000, 800, 16
# The tree ignores a search symmetry with this many times the true one's order. With fewer poses to tell apart, a leaf
# keeps each, since coarse ICP may reject one whose details are in the wrong position.
MIN_IGNORED_ORDER = 4
# A placeholder until calibration. With thresholds that disable the expensive paths, the linker would omit them.
EVERY_PATH = Thresholds(missing_weight=0.1, missing_patch_step=1, max_clutter_cost=0.01)


@dataclass(frozen=True)
class LocatorModel:
    analysis: PartAnalysis
    part: Part
    sdf_model: SdfModel

    @property
    def resolution(self) -> Resolution:
        return measure_resolution(self.part, self.sdf_model, self.analysis.context.sensor, self.analysis.context.scene)

    def list_parameters(self) -> ModelParameters:
        context = self.analysis.context
        parameters = cache_pass(list_model_parameters)(
            self.part, self.sdf_model, self.analysis.aspects, context.sensor, context.scene
        )
        return parameters | {"thresholds": np.array(EVERY_PATH, np.float32)}

    def choose_tree_symmetry(self) -> Symmetry:
        search = choose_search_symmetry(self.part, self.sdf_model, self.resolution)
        return search if search.order >= MIN_IGNORED_ORDER * self.part.symmetry.order else self.part.symmetry

    def list_distractors(self, random_stream: RandomStream) -> list[Views]:
        analysis, rng = self.analysis, np.random.default_rng([self.analysis.context.seed, random_stream])
        views = replace(
            analysis.sample_views(DISTRACTOR_FRAMES, random_stream), surface=analysis.features.views.surface
        )
        return list_gross_distractors(self.part, views, self.sdf_model.axes, rng)

    def list_clutter(self) -> list[Views]:
        """None in the free scene."""
        context, views = self.analysis.context, self.analysis.sample_views(TUNING_FRAMES, RandomStream.TUNE)
        rng = np.random.default_rng(context.seed)
        return [
            replace(views[frames[:FRAMES_PER_CLUTTER]], surface=surface)
            for stable_pose, frames in zip(
                context.scene.stable_poses[:SCANNED_STABLE_POSES],
                group_frames_by_stable_pose(views, context.scene),
                strict=False,
            )
            for surface in list_wide_objects(self.part, np.array(stable_pose.up), rng)
        ]


@cache_pass
def _build_sdf_model(part: Part, grid_bytes: int) -> SdfModel:
    return build_sdf_model(part, find_model_axes(part), grid_bytes)


def build_locator_model(analysis: PartAnalysis, symmetry: str) -> LocatorModel:
    part = replace(analysis.part, symmetry=analysis.part.approximate_symmetry) if symmetry == "near" else analysis.part
    grid_bytes = TABLE_GRID_BYTES if analysis.context.scene.stable_poses else GRID_BYTES
    return LocatorModel(analysis, part, _build_sdf_model(part, grid_bytes))


def shrink_grids(models: list[LocatorModel], excess_bytes: int) -> list[LocatorModel]:
    """Every model's table has the size of the largest."""
    grid_bytes = max(
        max(each.sdf_model.distances.size for each in models) - excess_bytes // len(models), MIN_GRID_BYTES
    )
    return [replace(each, sdf_model=_build_sdf_model(each.part, grid_bytes)) for each in models]
