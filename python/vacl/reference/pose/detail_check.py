"""Reference implementation of pose/detail_check.c."""

import numpy as np

from vacl.reference.pose.algebra import Array, F, convert_quaternion, find_direction_bin, rotate_vector
from vacl.reference.pose.context import Context, Hypothesis, Transform
from vacl.reference.pose.projection import Projection
from vacl.reference.pose.scene import is_near_stable_pose, is_stable_pose, snap_to_stable_pose
from vacl_codegen.arrays import Ints

DETAIL_BIN_SIDE, DETAIL_NEIGHBORS, AXIAL_STEP_RANGE = 4, 3, 6
PEAK_WIDTH, PEAK_WEIGHT = 3, 3
DETAIL_STABLE_COSINE, SNAP_COSINE, IMPOSSIBLE_SCORE = F(0.94), F(0.81), -4000


def _select_tests(context: Context, transform: Transform) -> Ints:
    model, ray = context.model, rotate_vector(transform.rotation, context.cloud.ray)
    tests = model.detail_tests[find_direction_bin(ray, model.cube_edges, DETAIL_BIN_SIDE)].astype(int)
    return np.asarray(tests[np.logical_and.accumulate(tests[:, 1] != 0)])


def _score_details(context: Context, transform: Transform, tests: Ints) -> int:
    model = context.model
    context.work.count += model.detail_test_count
    points = Projection(context, transform).project_points(model.detail_probes[tests[:, 0]])
    is_matched = abs(F(context.frame[points.row, points.column]) - points.depth) <= model.detail_tolerance
    return int(np.where(is_matched, tests[:, 1], tests[:, 2])[points.is_inside].sum())


def _refine_axial_angle(context: Context, base: Transform) -> tuple[Transform, int]:
    def rotate_about_axis(steps: Array) -> Transform:
        return base.rotate(convert_quaternion(F(0), F(0), F(steps) * context.model.detail_fine_step, F(1)))

    tests, offsets = _select_tests(context, base), np.arange(-AXIAL_STEP_RANGE, AXIAL_STEP_RANGE + 1)
    scores = np.array([_score_details(context, rotate_about_axis(steps), tests) for steps in offsets])
    weights = np.maximum(2 * scores - scores.min() - scores.max(), 0)
    moment, weight_sum = int(weights @ offsets), max(int(weights.sum()), 1)
    peak = (2 * moment + len(offsets) * weight_sum) // (2 * weight_sum)
    score_drop = scores[peak] - scores.take([peak - PEAK_WIDTH, peak + PEAK_WIDTH], mode="clip").max()
    return rotate_about_axis(F(moment) / F(weight_sum)), int(score_drop)


def resolve_details(context: Context, hypothesis: Hypothesis) -> bool:
    count = context.model.detail_spin_count
    transforms = [
        hypothesis.transform.rotate(convert_quaternion(*quaternion)) for quaternion in context.model.detail_rotations
    ]
    scores = np.full(len(transforms), IMPOSSIBLE_SCORE)
    for index, transform in enumerate(transforms):
        if is_near_stable_pose(context, transform, DETAIL_STABLE_COSINE):
            scores[index] = _score_details(context, transform, _select_tests(context, transform))
    best, indices = int(np.argmax(scores)), np.arange(len(scores))
    steps = abs(indices - best)
    competes = (indices // count != best // count) | (np.minimum(steps, count - steps) > DETAIL_NEIGHBORS)
    lead, hypothesis.transform = scores[best] - scores[competes].max(initial=IMPOSSIBLE_SCORE), transforms[best]
    if count > 1:
        hypothesis.transform, score_drop = _refine_axial_angle(context, transforms[best])
        lead = min(lead, PEAK_WEIGHT * score_drop)
    hypothesis.detail_lead = F(lead) / 16
    if count > 1 and not is_stable_pose(context, hypothesis.transform):
        snapped = snap_to_stable_pose(context, hypothesis.transform, SNAP_COSINE, require_contact=False)
        hypothesis.transform = snapped or hypothesis.transform
    return best != 0 or count > 1
