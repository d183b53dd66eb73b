"""Calibrates the verifier's thresholds on the compiled C's results for the part and for distractors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from vacl_codegen.arrays import Bools, Floats, Frame, Ints
from vacl_codegen.evaluation.pose_error import (
    MAX_CORRECT_MSSD,
    PoseErrors,
    compute_pose_errors,
    list_symmetry_transforms,
)
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.pose.thresholds import Thresholds
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.pose.resolution import Resolution
from vacl_codegen.render.views import Views
from vacl_codegen.workers import map_concurrently

# The compiled search for one part, locate_with_thresholds: statuses, vacl_pose records and vacl_hypothesis records.
PoseEstimator = Callable[[Frame, Thresholds], tuple[Ints, np.ndarray, np.ndarray]]

EARLY_EXIT_QUANTILE, MIN_EARLY_EXIT_COST = 0.95, 0.005
# A rejected part weighs as much as this many accepted distractors. Most of those are flagged or indistinguishable.
REJECTION_WEIGHT = 15
# A few outlying frames move the loss by this much. Of thresholds that near the best, the strictest is taken.
LOSS_TOLERANCE = 0.015
HEADROOM = 1.15  # for sensors a little worse than their file says
MARGINS = (16.0, 8.0, 4.0)
# Real sensors lose whole patches. A part tolerates that as far as its shape alone keeps distractors out.
TOLERANT_MISSING_WEIGHT, MAX_ADDED_ACCEPTS = 0.1, 0.01
CLUTTER_OVER_EARLY_EXIT, CLUTTER_UNDER_WRONG = 2.0, 0.7
SCALE_QUANTILE, SCALE_ERROR_RANGE = 0.975, (0.005, 0.03)
DETAIL_LEADS = (7.0, 9.0, 12.0, 16.0, 22.0, 30.0, 50.0)  # log-likelihood ratios
# The least constrained views fail first if a sensor differs from the renderer.
# They are flagged if over `constrained_variance`.
VARIANCE_QUANTILE = 0.985
# A sensor that matches windows of pixels displaces edges in ways that the renderer does not model.
EDGE_QUANTILE, EDGE_HEADROOM, MIN_EDGE_COST, WINDOW_EDGE_COST = 0.995, 1.1, 0.15, 0.5
ABSENT_EDGE_QUANTILE, MIN_ABSENT_EDGES, MIN_WINDOW_ABSENT_EDGES = 0.993, 1, 5
RETAINED_FRACTIONS = (1.0, 0.997, 0.99, 0.97, 0.93, 0.85, 0.7, 0.5, 0.25)
# One incorrect unflagged pose outweighs this many correct ones.
WRONG_UNFLAGGED_WEIGHT = 25
MAX_WRONG_UNFLAGGED = 0.001
MIN_VARIANCE_FRAMES = 50


@dataclass(frozen=True)
class CalibrationRun:
    """For each frame. The records are zero where there is no pose."""

    has_pose: Bools
    records: np.ndarray  # vacl_pose
    hypotheses: np.ndarray  # vacl_hypothesis

    @property
    def costs(self) -> Floats:
        return np.where(self.has_pose, self.hypotheses["cost"], np.inf)

    @property
    def unflagged(self) -> Bools:
        return np.asarray(self.has_pose & (self.records["ambiguous"] == 0))

    @property
    def poses(self) -> Poses:
        return Poses(self.records["R"].astype(float), self.records["t"].astype(float))


def run_trials(estimator: PoseEstimator, views: Sequence[Views], choices: Sequence[Thresholds]) -> list[CalibrationRun]:
    """One for each choice of thresholds, on frames that are rendered once."""

    def run_chunk(chunk: Views) -> list[tuple[Ints, np.ndarray, np.ndarray]]:
        frames = chunk.render()
        return [estimator(frames, thresholds) for thresholds in choices]

    results = map_concurrently(run_chunk, [chunk for each in views for chunk in each.split_chunks()])
    joined = [map(np.concatenate, zip(*chunk_results, strict=True)) for chunk_results in zip(*results, strict=True)]
    return [CalibrationRun(statuses == Status.OK, records, hypotheses) for statuses, records, hypotheses in joined]


def run_trial(estimator: PoseEstimator, views: Sequence[Views], thresholds: Thresholds) -> CalibrationRun:
    return run_trials(estimator, views, [thresholds])[0]


def choose_max_cost(min_cost: float, of_part: Floats, of_distractors: Floats) -> float:
    candidates = np.geomspace(min_cost, Thresholds().max_cost, 40)[:, None]
    rejected, accepted = np.mean(of_part > candidates, axis=1), np.mean(of_distractors <= candidates, axis=1)
    losses = REJECTION_WEIGHT * rejected + accepted
    is_near = losses <= losses.min() + LOSS_TOLERANCE
    is_strictest = is_near & (accepted <= accepted[is_near].min())
    best = np.flatnonzero(is_strictest & (losses == losses[is_strictest].min()))
    return float(HEADROOM * candidates[best.mean().astype(int), 0])


def fit_variance(predicted: Floats, squared_errors: Floats) -> tuple[float, float]:
    """The scale and floor under which scale * predicted + floor is the likeliest variance of the errors."""
    mean = max(float(predicted.mean()), 1e-30)
    floors = np.array([0, *np.geomspace(0.03, 30, 16)])[:, None] * mean + 1e-30
    scales = np.maximum(np.mean(squared_errors / (predicted + floors), axis=1), 1e-30)
    best = np.argmin(np.log(scales) + np.mean(np.log(predicted + floors), axis=1))
    return float(scales[best]), float(scales[best] * floors[best, 0])


def _calibrate_variances(
    thresholds: Thresholds, trial: CalibrationRun, errors: PoseErrors, rows: Bools, voxel_mm: float
) -> Thresholds:
    position = fit_variance(trial.hypotheses["position_variance"][rows], (errors.mm[rows] / voxel_mm) ** 2)
    rotation = fit_variance(trial.hypotheses["rotation_variance"][rows], np.radians(errors.degrees[rows]) ** 2)
    return thresholds._replace(
        position_variance_scale=position[0],
        position_variance_floor=position[1],
        rotation_variance_scale=rotation[0],
        rotation_variance_floor=rotation[1],
    )


def _tolerates_missing_depth(
    estimator: PoseEstimator,
    distractors: Sequence[Views],
    strict: Thresholds,
    tolerant: Thresholds,
    counts_flagged: bool,
) -> bool:
    """Whether `tolerant` accepts at most MAX_ADDED_ACCEPTS more distractors. Most parts that fail do so on the first
    few frames, and the exhaustive search is slow on the others."""
    for count, margin in ((4, 0.04), (None, 0)):
        trials = run_trials(estimator, [views[:count] for views in distractors], [strict, tolerant])
        before, after = (np.mean(trial.has_pose if counts_flagged else trial.unflagged) for trial in trials)
        if after > before + MAX_ADDED_ACCEPTS + margin:
            return False
    return True


def _calibrate_clutter(estimator: PoseEstimator, clutter: Sequence[Views], thresholds: Thresholds) -> float:
    """0 for a boxy part: it would be found in the corner of any larger box."""
    ceiling = min(thresholds.max_cost, CLUTTER_OVER_EARLY_EXIT * thresholds.early_exit_cost)
    min_wrong = run_trial(estimator, clutter, thresholds._replace(max_clutter_cost=ceiling)).costs.min()
    max_cost = min(ceiling, CLUTTER_UNDER_WRONG * float(min_wrong))
    return max_cost if max_cost > 0.5 * thresholds.early_exit_cost else 0.0


def _list_candidate_thresholds(values: Floats, max_threshold: float) -> list[float]:
    cuts = np.quantile(values, RETAINED_FRACTIONS).tolist() if len(values) else []
    return [max_threshold, *(cut for cut in cuts if cut < max_threshold), 0.0]


def _choose_flag_thresholds(
    thresholds: Thresholds, trial: CalibrationRun, is_correct: Bools
) -> tuple[int, Thresholds, Bools]:
    """The highest thresholds of maximum utility: the utility, the thresholds, and the frames left unflagged."""
    costs, variances, leads = trial.costs, trial.hypotheses["corner_variance"], trial.hypotheses["detail_lead"]
    utility, choices = np.where(is_correct, 1, -WRONG_UNFLAGGED_WEIGHT), []
    for cost, variance, lead in product(
        _list_candidate_thresholds(costs[is_correct], thresholds.max_cost),
        _list_candidate_thresholds(variances[is_correct], thresholds.max_corner_variance),
        DETAIL_LEADS,
    ):
        unflagged = trial.unflagged & (costs <= cost) & (variances < variance) & (leads >= lead)
        if np.mean(unflagged & ~is_correct) <= MAX_WRONG_UNFLAGGED:
            choice = thresholds._replace(max_unflagged_cost=cost, max_corner_variance=variance, min_detail_lead=lead)
            choices.append((int(utility[unflagged].sum()), choice, unflagged))
    return max(choices, key=lambda choice: choice[0])


def calibrate_thresholds(
    estimator: PoseEstimator,
    part: Part,
    resolution: Resolution,
    views: Views,
    distractors: Sequence[Views],
    clutter: Sequence[Views],
) -> Thresholds:
    def score_trial(trial: CalibrationRun) -> tuple[PoseErrors, Bools]:
        errors = compute_pose_errors(part, list_symmetry_transforms(part), trial.poses, views.poses)
        return errors, trial.has_pose & (errors.diameters < MAX_CORRECT_MSSD)

    # On a table, an absent surface exposes the background, so missing depth counts only if the sensor keeps its edges.
    missing_step = max(resolution.patch_step, resolution.rim_pixels) * (not (clutter and resolution.rim_pixels))
    initial = Thresholds(missing_patch_step=missing_step, min_detail_lead=DETAIL_LEADS[0])
    is_correct = score_trial(trial := run_trial(estimator, [views], initial))[1]
    if not is_correct.any():
        return initial._replace(max_cost=initial.early_exit_cost, max_unflagged_cost=-1.0)
    early_exit_cost = max(float(np.quantile(trial.costs[is_correct], EARLY_EXIT_QUANTILE)), MIN_EARLY_EXIT_COST)
    distractor_costs = run_trial(estimator, distractors, initial).costs
    edge_cost = float(np.quantile(trial.hypotheses["edge_cost"][is_correct], EDGE_QUANTILE))
    absent_edges = float(np.quantile(trial.hypotheses["absent_edges"][is_correct], ABSENT_EDGE_QUANTILE))
    scale_error = np.quantile(trial.hypotheses["scale_error"][is_correct], SCALE_QUANTILE)
    thresholds = initial._replace(
        max_cost=choose_max_cost(early_exit_cost, trial.costs[is_correct], distractor_costs),
        early_exit_cost=early_exit_cost,
        max_corner_variance=max(
            float(np.quantile(trial.hypotheses["corner_variance"][is_correct], VARIANCE_QUANTILE)),
            resolution.constrained_variance,
        ),
        max_edge_cost=max(EDGE_HEADROOM * edge_cost, WINDOW_EDGE_COST if resolution.rim_pixels else MIN_EDGE_COST),
        max_absent_edges=max(absent_edges, MIN_WINDOW_ABSENT_EDGES if resolution.rim_pixels else MIN_ABSENT_EDGES),
        max_scale_error=float(np.clip(scale_error, *SCALE_ERROR_RANGE)),
    )
    tolerant = thresholds._replace(
        missing_weight=TOLERANT_MISSING_WEIGHT, missing_patch_step=0 if resolution.rim_pixels else missing_step
    )
    # Only a window-matching sensor is expected to lose large patches, so for it flagged distractors do not count.
    if _tolerates_missing_depth(estimator, distractors, thresholds, tolerant, not resolution.rim_pixels):
        thresholds = tolerant
    if clutter:
        thresholds = thresholds._replace(max_clutter_cost=_calibrate_clutter(estimator, clutter, thresholds))

    with_margins = [thresholds._replace(margin=margin) for margin in MARGINS]
    trials = run_trials(estimator, [views], with_margins)
    scores = list(map(score_trial, trials))
    choices = [
        _choose_flag_thresholds(each, trial, is_correct)
        for each, trial, (_, is_correct) in zip(with_margins, trials, scores, strict=True)
    ]
    best = int(np.argmax([utility for utility, _, _ in choices]))
    (_, thresholds, unflagged), (errors, is_correct) = choices[best], scores[best]
    rows = unflagged & is_correct if np.sum(unflagged & is_correct) >= MIN_VARIANCE_FRAMES else is_correct
    voxel_mm = part.diameter / resolution.diameter
    return _calibrate_variances(thresholds, trials[best], errors, rows, voxel_mm) if rows.any() else thresholds
