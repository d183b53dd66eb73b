"""Reference implementation of pose/verifier.c."""

from types import SimpleNamespace

import numpy as np

from vacl.reference.pose.algebra import Array, F, inverse_sqrt, sum_in_order
from vacl.reference.pose.context import Context, Hypothesis, clamp_to_range
from vacl.reference.pose.edge_check import EdgeEvidence, check_edges
from vacl.reference.pose.icp import IcpResult, apply_step, compute_inverse_form, run_icp_iteration, solve_system
from vacl.reference.pose.point_cloud import MAX_POINTS
from vacl.reference.pose.projection import Projection
from vacl.reference.pose.scene_check import has_outlier_patch, has_unexplained_surface, has_variant_surface
from vacl.reference.pose.surface_check import SurfaceEvidence, check_surfels
from vacl_codegen.ir.pose.reasons import Reason
from vacl_codegen.ir.pose.thresholds import VIOLATION_WEIGHT

COMPETING_WEIGHT, FAILED_EDGE_COST, EDGE_ITERATIONS = F(0.25), F(0.25), 3
MIN_EXPECTED_SURFELS, MIN_VISIBLE_FRACTION, EDGE_PRIOR_COUNT = 24, F(0.9), 8
SCALE_STDDEVS, NOISE_TOLERANCE = F(2.5), F(3.2)
STRETCH_TOLERANCE = F(0.015)


def _estimate_noise(model: SimpleNamespace, icp: IcpResult) -> Array:
    measured = icp.mean_residual * (model.fine_inlier_threshold * model.fine_inlier_threshold)
    variance = model.min_noise_variance + clamp_to_range(
        measured - model.min_noise_variance, model.noise_variance_range
    )
    return variance * inverse_sqrt(variance)


def _estimate_variances(model: SimpleNamespace, m: Array, noise: Array, hypothesis: Hypothesis) -> Array:
    """Returns the variance of the corners."""
    variances = np.array([compute_inverse_form(m, axis) for axis in np.eye(6)], F)
    variances[3 - model.search_free_axes : 3] = 0
    hypothesis.rotation_variance = sum_in_order(variances[:3]) * noise * noise
    hypothesis.position_variance = sum_in_order(variances[3:]) * noise * noise
    return sum_in_order(
        (sum_in_order(model.half_sides_squared) - model.half_sides_squared) * variances[:3]
    ) + sum_in_order(variances[3:])


def _estimate_scale_error(
    model: SimpleNamespace, m: Array, noise: Array, row: Array, abs_derivative_sum: Array, squared_derivative_sum: Array
) -> Array:
    information = 1 + clamp_to_range(row[7] + squared_derivative_sum - compute_inverse_form(m, row), F(1e30))
    scale = sum_in_order([row[6], *(-row[:6] * m[:, 6])]) / information
    offset = model.edge_erosion if scale < 0 else model.edge_dilation
    edge_bias = offset * abs_derivative_sum / max(squared_derivative_sum, information)
    return abs(scale) - edge_bias - SCALE_STDDEVS * noise * inverse_sqrt(information)


def _is_contradicted(
    context: Context, projection: Projection, noise: Array, edges: EdgeEvidence, surface: SurfaceEvidence
) -> bool:
    model, tolerance = context.model, NOISE_TOLERANCE * noise
    if (
        surface.has_patch
        or has_variant_surface(context, projection, tolerance)
        or (context.is_segmented and has_unexplained_surface(context, projection, tolerance))
        or (
            context.is_segmented
            and any(has_outlier_patch(context, projection, *seed, tolerance) for seed in edges.seeds)
        )
    ):
        return True
    check_surfels(context, projection, model.surfel_batch, model.surfel_count - model.surfel_batch, surface)
    return surface.has_patch


def _align_edges(context: Context, hypothesis: Hypothesis, icp: IcpResult) -> tuple[EdgeEvidence, IcpResult]:
    """The result holds the last normal equations, with the edges, solved."""
    model, transform = context.model, hypothesis.transform
    for remaining in reversed(range(EDGE_ITERATIONS)):
        edges = check_edges(context, Projection(context, transform), icp.information, icp.scale_rows)
        solve_system(icp.information)
        if not (apply_step(model, icp.information, transform) > model.fine_convergence and remaining):
            break
        icp = run_icp_iteration(context, transform, MAX_POINTS, model.fine_inlier_threshold)
    return edges, icp


def verify_hypothesis(context: Context, hypothesis: Hypothesis, icp: IcpResult) -> None:
    model, thresholds = context.model, context.model.thresholds
    noise, surface = _estimate_noise(model, icp), SurfaceEvidence()
    edges, solved = _align_edges(context, hypothesis, icp)
    hypothesis.corner_variance = _estimate_variances(model, solved.information, noise, hypothesis)
    equations = zip(solved.scale_rows, edges.abs_derivative_sum, edges.squared_derivative_sum, strict=True)
    scale_error, stretch_error = (
        _estimate_scale_error(model, solved.information, noise, *equation) for equation in equations
    )

    check_surfels(context, projection := Projection(context, hypothesis.transform), 0, model.surfel_batch, surface)
    absent, missing_weight = F(surface.violations + surface.clipped), thresholds.missing_weight * context.is_segmented
    surface_cost = VIOLATION_WEIGHT * absent + missing_weight * surface.missing
    hypothesis.cost = icp.outlier_score + surface_cost / max(surface.expected, MIN_EXPECTED_SURFELS)
    failed_edges = edges.absent + edges.overrun
    hypothesis.accumulated_cost += COMPETING_WEIGHT * (absent + surface.missing + failed_edges + edges.cost)
    hypothesis.visible_fraction = 1 - F(surface.occluded + surface.clipped) / max(surface.expected, 1)
    edge_cost = (edges.cost + FAILED_EDGE_COST * failed_edges) / (edges.present + EDGE_PRIOR_COUNT + failed_edges)
    is_shape_mismatch = (
        not hypothesis.cost <= thresholds.max_cost
        or edge_cost > thresholds.max_edge_cost
        or edges.absent > thresholds.max_absent_edges
        or _is_contradicted(context, projection, noise, edges, surface)
    )
    reasons = {
        Reason.SYMMETRY: hypothesis.detail_lead < thresholds.min_detail_lead,
        Reason.OCCLUSION: hypothesis.visible_fraction < MIN_VISIBLE_FRACTION
        or (is_shape_mismatch and surface.occluded > 1),
        Reason.SCALE: max(scale_error, stretch_error - STRETCH_TOLERANCE) > thresholds.max_scale_error,
        Reason.SHAPE: is_shape_mismatch,
        Reason.RESIDUAL: hypothesis.cost > thresholds.max_unflagged_cost,
        Reason.UNCONSTRAINED: not hypothesis.corner_variance < thresholds.max_corner_variance,
    }
    hypothesis.reasons = sum(reason.value for reason, applies in reasons.items() if applies)
