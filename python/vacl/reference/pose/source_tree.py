"""Reference implementation of pose/source_tree.c."""

from itertools import count
from types import SimpleNamespace

import numpy as np

from vacl.reference.part_mask import Result
from vacl.reference.pose.algebra import Array, F, convert_quaternion, cross3, multiply_matrices, normalize_vector
from vacl.reference.pose.context import Context, Transform
from vacl.reference.pose.hypothesis_set import HypothesisSet
from vacl.reference.pose.point_cloud import back_project
from vacl.reference.pose.scene import snap_to_stable_pose
from vacl_codegen.ir.pose.thresholds import VIOLATION_WEIGHT

NEIGHBOR_POSES, MAX_EXHAUSTIVE_WORK, MAX_EXHAUSTIVE_POSES = 24, 50_000, 400
LEAF_STABLE_COSINE, STRICT_STABLE_COSINE = F(0.81), F(0.88)


def find_centroid(model: SimpleNamespace, moments: Result) -> Array:
    return back_project(model, *(moments[f"center_{name}"] / 256 for name in ("u", "v", "depth")))


def _compute_axes(context: Context, moments: Result) -> Array:
    model, ray = context.model, context.cloud.ray
    long_axis = np.array([F(moments["x_u"]) * model.per_focal_u + F(1e-6), F(moments["x_v"]) * model.per_focal_v, 0], F)
    y = normalize_vector(cross3(ray, long_axis))
    return np.array([cross3(y, ray), y, ray])


def _evaluate_initial_pose(hypotheses: HypothesisSet, axes: Array, index: int, min_cosine: Array) -> None:
    model, is_competitor = hypotheses.model, hypotheses.is_accepted()
    packed = model.initial_poses[index].astype(F)
    start = Transform(
        multiply_matrices(convert_quaternion(*packed[:4]), axes), packed[4:] * model.packed_scale + model.box_center
    )
    min_cosine = STRICT_STABLE_COSINE if is_competitor else min_cosine
    if transform := snap_to_stable_pose(hypotheses.context, start, min_cosine, is_competitor):
        hypotheses.evaluate_hypothesis(transform, is_coarse=True)


def run_tree_source(hypotheses: HypothesisSet, moments: Result, leaf: int, is_explained: bool) -> None:
    """`is_explained` if another model has an uncontradicted hypothesis for the segment."""
    context, model = hypotheses.context, hypotheses.model
    first, end = model.first_initial_pose[leaf : leaf + 2].tolist()
    axes, likely_count, has_tried_alternatives = _compute_axes(context, moments), int(model.likely_count[leaf]), False
    for cursor in count():
        extra = first + cursor - end
        if (
            hypotheses.is_full()
            or (cursor >= likely_count and (is_explained or hypotheses.can_exit_early()))
            or (extra >= NEIGHBOR_POSES // 4 and hypotheses.is_accepted())
        ):
            return
        if (tried := extra - NEIGHBOR_POSES) >= 0:
            is_exhausted = tried >= MAX_EXHAUSTIVE_POSES or context.work.count >= MAX_EXHAUSTIVE_WORK
            if is_exhausted or model.thresholds.missing_weight >= VIOLATION_WEIGHT:
                return
            axes = multiply_matrices(convert_quaternion(F(0), F(0), F(0.932), F(0.362)), axes)
            _evaluate_initial_pose(hypotheses, axes, tried * 7919 % model.initial_pose_count, STRICT_STABLE_COSINE)
            continue
        index = first + cursor if extra < 0 else first - 1 - extra // 2 if extra & 1 else end + extra // 2
        if 0 <= index < model.initial_pose_count:
            _evaluate_initial_pose(hypotheses, axes, index, LEAF_STABLE_COSINE)
        if not has_tried_alternatives and cursor + 1 < likely_count and hypotheses.can_exit_early():
            hypotheses.evaluate_alternatives()
            has_tried_alternatives = True
