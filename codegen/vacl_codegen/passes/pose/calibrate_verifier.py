"""Completes the models' parameters from trials of the host build: thresholds, pseudo-symmetries and next views."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.ir.pose.thresholds import UNLIMITED, Thresholds
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.pose.builds import CalibratedCode, LocateCode
from vacl_codegen.passes.pose.calibration import calibrate_thresholds, run_trial
from vacl_codegen.passes.pose.confusions import find_unlisted_confusions
from vacl_codegen.passes.pose.models import TUNING_FRAMES, LocatorModel
from vacl_codegen.passes.pose.next_views import build_next_view_tables
from vacl_codegen.passes.pose.observations import ObservedModel, observe_parts
from vacl_codegen.passes.pose.parameters import list_pseudo_symmetry_parameters
from vacl_codegen.passes.progress import report_progress
from vacl_codegen.render.sampling import RandomStream


@cache_pass
def calibrate_verifier(
    models: Sequence[LocatorModel], tree: Tree, parameters: Sequence[ModelParameters]
) -> tuple[list[ModelParameters], CalibratedCode]:
    report_progress("Calibrating the verifier")
    context, indices = models[0].analysis.context, range(len(models))
    code = LocateCode(context, tree, parameters)
    thresholds = [_calibrate_model(code, models[index], index) for index in indices]
    learned = [_learn_pseudo_symmetries(code, models[index], index, thresholds[index]) for index in indices]
    if any(learned):
        code = replace(code, parameters=[parameters[index] | learned[index] for index in indices])
        thresholds = [_calibrate_model(code, models[index], index) for index in indices]
    calibrated = CalibratedCode(code, [value for each in thresholds for value in each])
    completed = [code.parameters[index] | {"thresholds": np.array(thresholds[index], np.float32)} for index in indices]
    if not (context.scene.stable_poses and context.sensor.plane):  # the camera can move
        report_progress("Finding the views that resolve ambiguous poses")
        tables = _list_next_views(calibrated, models)
        completed = [completed[index] | {"next_views": tables[index]} for index in indices]
    return completed, replace(calibrated, code=replace(code))  # a copy without its runner, which cannot be pickled


def _calibrate_model(code: LocateCode, model: LocatorModel, index: int) -> Thresholds:
    views = model.analysis.sample_views(TUNING_FRAMES, RandomStream.TUNE)
    others = model.list_distractors(RandomStream.TUNE), model.list_clutter()
    estimator = partial(code.host_runner.locate_with_thresholds, index)
    return calibrate_thresholds(estimator, model.part, model.resolution, views, *others)


def _learn_pseudo_symmetries(
    code: LocateCode, model: LocatorModel, index: int, thresholds: Thresholds
) -> ModelParameters:
    """Empty if the listed ones explain every incorrect pose that only a calibrated threshold would flag."""
    context, views = model.analysis.context, model.analysis.sample_views(TUNING_FRAMES, RandomStream.TUNE)
    lenient = thresholds._replace(max_unflagged_cost=UNLIMITED, max_corner_variance=UNLIMITED)
    trial = run_trial(partial(code.host_runner.locate_with_thresholds, index), [views], lenient)
    observed = find_unlisted_confusions(model.part, model.sdf_model, code.parameters[index], trial, views.poses)
    if len(observed) == 0:
        return {}
    return list_pseudo_symmetry_parameters(model.part, model.sdf_model, context.sensor, context.scene, observed)


def _list_next_views(code: CalibratedCode, models: Sequence[LocatorModel]) -> list[np.ndarray]:
    context = models[0].analysis.context
    observed = [ObservedModel(model.part, model.sdf_model, model.analysis.context.scene) for model in models]
    observations = observe_parts(observed, context.sensor, lambda views: code.run_trial([views]), context.seed)
    return build_next_view_tables(observed, observations, context.sensor)
