"""The lookup table of `next_view`: for each stable pose and view direction, the view to move to.

An ambiguous frame gives a possible true pose for when the firmware reports a similar one. A view's score is
the fraction of those true poses that are unflagged from there.
"""

from collections.abc import Sequence

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.scene import compute_max_tilt_deg
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry import cube_map
from vacl_codegen.geometry.transforms import normalize_vectors
from vacl_codegen.passes.pose.observations import AlignedPoses, ObservedModel, PoseObservations

VIEW_SIDE, FINE_SIDE = 6, 12
VIEW_CELLS = 6 * VIEW_SIDE**2
# Frames contribute to the directions within about this many degrees of theirs.
SUCCESS_BLUR_DEG, COMPETING_BLUR_DEG = 5.0, 9.0
# Pseudocounts per direction: frames that failed, and frames whose reported pose was the true one.
FAILURE_PSEUDOCOUNT, CORRECT_PSEUDOCOUNT = 0.15, 0.3
MAX_COMPETING_FRAMES = 4000  # for each stable pose
# The cost of one failed view, in degrees of travel. It is higher where the frame should have been unambiguous, as a
# move has probably just failed, and where even the best view often fails.
FAILURE_DEG, SECOND_FAILURE_DEG = 150.0, 500.0
MIN_MOVE_DEG, MIN_PROBABILITY = 10.0, 0.1
TILT_MARGIN_DEG, CELL_DEG = 2.0, 12.0


def compute_min_view_cosine(sensor: Sensor) -> float:
    """The cosine of the greatest tilt that is proposed on a table."""
    return float(np.cos(np.radians(max(compute_max_tilt_deg(sensor) - TILT_MARGIN_DEG, 1))))


def _compute_direction_weights(bins: Floats, directions: Floats, blur_deg: float) -> Floats:
    cosines = bins.astype(np.float32) @ directions.astype(np.float32).T
    return np.asarray(np.exp(np.maximum((cosines - 1) / np.float32(np.radians(blur_deg) ** 2), -40)))


def _compute_view_directions(poses: AlignedPoses, camera_directions: Floats, rows: Ints) -> Floats:
    return np.asarray(np.einsum("nij,nj->ni", poses.rotations[rows], camera_directions[rows]))


def _estimate_success_rates(observations: PoseObservations, stable_pose_index: int) -> Floats:
    """For each fine direction bin, the probability that a frame from there gives a correct, unambiguous pose."""
    rows = np.flatnonzero(observations.ground_truth.stable_pose_indices == stable_pose_index)
    weights = _compute_direction_weights(
        cube_map.compute_bin_directions(FINE_SIDE),
        _compute_view_directions(observations.ground_truth, observations.view_directions, rows),
        SUCCESS_BLUR_DEG,
    )
    return np.asarray(weights @ observations.is_resolved[rows] / (weights.sum(axis=1) + FAILURE_PSEUDOCOUNT))


def _list_allowed_views(up: Floats, sensor: Sensor) -> tuple[Ints, Floats]:
    """The direction bins that the camera may move to, and the direction that the firmware proposes for each."""
    views, min_cosine = cube_map.compute_bin_directions(VIEW_SIDE), compute_min_view_cosine(sensor)
    if not up.any():
        return np.arange(VIEW_CELLS), views
    bins = np.flatnonzero(views @ up > np.cos(np.arccos(min_cosine) + np.radians(CELL_DEG)))
    views, heights = views[bins], views[bins] @ up[:, None]
    lifted = normalize_vectors(views - heights * up + 1e-12) * np.sqrt(1 - min_cosine**2) + min_cosine * up
    return bins, np.where(heights < min_cosine, lifted, views)


def _select_best_views(
    observations: PoseObservations, success_rates: Floats, stable_pose_index: int, up: Floats, sensor: Sensor
) -> Ints:
    (bins, views), starts = _list_allowed_views(up, sensor), cube_map.compute_bin_directions(VIEW_SIDE)
    rows = np.flatnonzero(observations.ambiguous & (observations.estimates.stable_pose_indices == stable_pose_index))
    rows = rows[:: len(rows) // MAX_COMPETING_FRAMES + 1]
    in_truth = (
        views @ observations.estimates.rotations[rows] @ observations.ground_truth.rotations[rows].transpose(0, 2, 1)
    )
    reached = cube_map.find_direction_bins(in_truth.reshape(-1, 3), FINE_SIDE).reshape(len(rows), len(views))
    weights = _compute_direction_weights(
        starts, _compute_view_directions(observations.estimates, observations.view_directions, rows), COMPETING_BLUR_DEG
    )
    probabilities = weights @ success_rates[observations.ground_truth.stable_pose_indices[rows, None], reached]
    probabilities += (
        CORRECT_PSEUDOCOUNT * success_rates[stable_pose_index, cube_map.find_direction_bins(views, FINE_SIDE)]
    )
    probabilities /= weights.sum(axis=1, keepdims=True) + CORRECT_PSEUDOCOUNT
    travel = np.degrees(np.arccos(np.clip(starts @ views.T, -1, 1)))
    is_useful = (travel >= MIN_MOVE_DEG) & (probabilities >= MIN_PROBABILITY)
    penalties = (
        FAILURE_DEG
        + SECOND_FAILURE_DEG * success_rates[stable_pose_index, cube_map.find_direction_bins(starts, FINE_SIDE), None]
    )
    penalties /= np.maximum(probabilities.max(axis=1, keepdims=True), MIN_PROBABILITY) ** 3
    best = np.argmin(np.where(is_useful, travel + penalties * (1 - probabilities), np.inf), axis=1)
    return np.asarray((bins[best] + 1) * is_useful.any(axis=1))


def build_next_view_tables(
    models: Sequence[ObservedModel], observations: PoseObservations, sensor: Sensor
) -> list[Ints]:
    """For each part, (stable poses, bins): the index of the target bin plus 1, or 0."""
    ups = np.concatenate([model.ups for model in models])
    success_rates = np.array(
        [_estimate_success_rates(observations, stable_pose_index) for stable_pose_index in range(len(ups))]
    )
    table = np.array(
        [
            _select_best_views(observations, success_rates, stable_pose_index, up, sensor)
            for stable_pose_index, up in enumerate(ups)
        ],
        np.uint8,
    )
    return np.split(table, np.cumsum([len(model.ups) for model in models[:-1]], dtype=int))
