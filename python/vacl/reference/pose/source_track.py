"""Reference implementation of pose/source_track.c."""

from types import SimpleNamespace

from vacl.reference.part_mask import Result
from vacl.reference.pose.context import Context, Hypothesis
from vacl.reference.pose.hypothesis_set import HypothesisSet
from vacl.reference.pose.point_cloud import back_project
from vacl.reference.pose.results import convert_pose, find_anchor
from vacl.reference.pose.symmetry import measure_pose_distance
from vacl_codegen.ir.abi import PoseEstimate
from vacl_codegen.ir.pose.reasons import Reason


def is_near_last_pose(model: SimpleNamespace, roi: Result, last: PoseEstimate) -> bool:
    return not last.ambiguous and convert_pose(model, back_project(model, *find_anchor(roi)), last) is not None


def evaluate_last_pose(hypotheses: HypothesisSet, last: PoseEstimate) -> None:
    model = hypotheses.model
    if start := convert_pose(model, hypotheses.context.cloud.origin, last):
        hypotheses.evaluate_hypothesis(start, is_coarse=False)


def is_last_pose_selected(context: Context, selected: Hypothesis, last: PoseEstimate) -> bool:
    model = context.model
    return bool(
        model.part == last.part
        and not selected.reasons & Reason.SHAPE
        and (start := convert_pose(model, context.cloud.origin, last))
        and measure_pose_distance(model, start, selected.transform) < model.max_tracked_distance
    )
