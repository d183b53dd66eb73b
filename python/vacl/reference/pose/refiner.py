"""Reference implementation of the fine stage of pose/refiner.c. HypothesisSet has the coarse one, with its state."""

from vacl.reference.pose.context import Context, Hypothesis, Transform
from vacl.reference.pose.detail_check import resolve_details
from vacl.reference.pose.icp import IcpResult, run_icp_iteration
from vacl.reference.pose.point_cloud import MAX_POINTS

FINE_ITERATIONS = 4


def _run_fine_icp(context: Context, transform: Transform) -> IcpResult:
    for _ in range(FINE_ITERATIONS):
        result = run_icp_iteration(context, transform, MAX_POINTS, context.model.fine_inlier_threshold)
        if not result.step_squared > context.model.fine_convergence:
            break
    return result


def refine_hypothesis(context: Context, hypothesis: Hypothesis) -> IcpResult:
    result = _run_fine_icp(context, hypothesis.transform)
    if context.model.detail_rotation_count > 1 and resolve_details(context, hypothesis):
        result = _run_fine_icp(context, hypothesis.transform)
    hypothesis.accumulated_cost = result.mean_residual * len(context.cloud.points)
    return result
