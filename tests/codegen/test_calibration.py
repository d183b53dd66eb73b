import numpy as np
import pytest

from shapes import sample_held_out_views
from vacl_codegen.backend.header_source import emit_shared_header
from vacl_codegen.geometry.symmetry import build_axis_rotations
from vacl_codegen.ir.abi import PoseLayout
from vacl_codegen.ir.c_types import build_dtype
from vacl_codegen.ir.pose.reasons import Reason
from vacl_codegen.passes.pose.calibration import CalibrationRun, choose_max_cost, fit_variance
from vacl_codegen.passes.pose.confusions import find_unlisted_confusions
from vacl_codegen.passes.pose.sdf_model import build_sdf_model

EARLY_EXIT_COST = 0.09


def test_max_cost_lies_between_the_part_and_separable_distractors():
    part_costs, distractor_costs = np.linspace(0.01, 0.12, 2000), np.linspace(0.3, 1, 800)
    assert 0.12 < choose_max_cost(EARLY_EXIT_COST, part_costs, distractor_costs) < 0.3


def test_strictest_of_equivalent_thresholds_is_chosen():
    """Each step trades one rejected frame for 15 accepted distractors, so only sampling noise distinguishes them."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        part_costs = np.concatenate([np.full(19_800, 0.05), rng.uniform(EARLY_EXIT_COST, 0.4, 200)])
        distractor_costs = np.concatenate([rng.uniform(EARLY_EXIT_COST, 0.4, 1200), np.full(6800, np.inf)])
        assert choose_max_cost(EARLY_EXIT_COST, part_costs, distractor_costs) < 0.25


def test_fit_variance_recovers_scale_and_offset():
    rng = np.random.default_rng(0)
    predicted = rng.exponential(1, 20_000)
    squared_errors = (3 * predicted + 2) * rng.chisquare(3, len(predicted)) / 3
    assert fit_variance(predicted, squared_errors) == pytest.approx((3, 2), rel=0.2)


def test_recurring_incorrect_pose_becomes_a_pseudo_symmetry_unless_listed(house):
    part, parameters = house.program.models[0].part, dict(house.program.models[0].pose_parameters)
    model, ground_truth = (
        build_sdf_model(part, parameters["model_axes"].astype(float), 2000),
        sample_held_out_views(house, 10).poses,
    )
    error = build_axis_rotations(np.array([0.6, 0, 0.8]), np.radians([70]))[0]
    records = np.zeros(10, PoseLayout(build_dtype(emit_shared_header(), "vacl_pose")).dtype)
    records["R"] = ground_truth.rotations @ error
    records["t"] = ground_truth.compute_centers(part) - records["R"] @ part.center
    calibration_run = CalibrationRun(np.ones(10, bool), records, np.zeros(10))

    (transform,) = find_unlisted_confusions(part, model, parameters, calibration_run, ground_truth)
    assert transform == pytest.approx([*(model.axes @ error @ model.axes.T).ravel(), 0, 0, 0], abs=1e-3)
    listed = parameters | {"pseudo_symmetries": transform[None]}
    assert len(find_unlisted_confusions(part, model, listed, calibration_run, ground_truth)) == 0
    records["reasons"], records["ambiguous"] = Reason.SHAPE, 1
    assert len(find_unlisted_confusions(part, model, parameters, calibration_run, ground_truth)) == 0
