"""Pseudo-symmetries that the geometry did not suggest, learned from the compiled search's incorrect poses."""

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.evaluation.pose_error import compute_pose_errors, list_symmetry_transforms
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.ir.pose.reasons import Reason
from vacl_codegen.passes.pose.calibration import CalibrationRun
from vacl_codegen.passes.pose.sdf_model import SdfModel

# In diameters: the minimum error of a distinct pose, as opposed to a drifted one, and the radius of a cluster.
MIN_ERROR, CLUSTER_RADIUS = 0.25, 0.15
MIN_CLUSTER_SIZE, MAX_CLUSTERS = 3, 4


def _list_corrections(part: Part, model: SdfModel, estimates: Poses, ground_truth: Poses) -> Floats:
    """(n, 12): the rotation and translation of the model's frame that takes each estimate to the ground truth."""
    to_model = model.axes @ ground_truth.rotations.transpose(0, 2, 1)
    translations = (
        np.einsum("nij,nj->ni", to_model, estimates.compute_centers(part) - ground_truth.compute_centers(part))
        / model.voxel_mm
    )
    return np.hstack([(to_model @ estimates.rotations @ model.axes.T).reshape(-1, 9), translations])


def _transform_corners(model: SdfModel, motions: Floats) -> Floats:
    corners = model.box_center + model.half_sides * (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1)
    return np.asarray(corners @ motions[:, :9].reshape(-1, 3, 3).transpose(0, 2, 1) + motions[:, None, 9:])


def find_unlisted_confusions(
    part: Part, model: SdfModel, parameters: ModelParameters, trial: CalibrationRun, ground_truth: Poses
) -> Floats:
    """(k, 12): the motions that recur between incorrect, uncontradicted poses of `trial` and the ground truth, that
    leave some frame unflagged, and that `parameters` has neither as a pseudo-symmetry nor in its search symmetry."""
    is_wrong = (
        compute_pose_errors(part, list_symmetry_transforms(part), trial.poses, ground_truth).diameters > MIN_ERROR
    )
    rows = np.flatnonzero(trial.has_pose & is_wrong & (trial.records["reasons"] & Reason.SHAPE.value == 0))
    motions, radius = (
        _list_corrections(part, model, trial.poses[rows], ground_truth[rows]),
        CLUSTER_RADIUS * part.diameter,
    )
    corners = _transform_corners(model, motions)

    def find_neighbors(others: Floats) -> np.ndarray:
        """(n, k): whether each motion is near each of `others`, up to the search symmetry."""
        images = _transform_corners(model, others) @ parameters["search_symmetries"].transpose(0, 2, 1)[:, None]
        distances = (np.linalg.norm(corners[:, None] - each, axis=3).max(axis=2) for each in images)
        return np.asarray(np.min(list(distances), axis=0) * model.voxel_mm < radius)

    listed = np.vstack([[*np.eye(3).ravel(), 0, 0, 0], parameters["pseudo_symmetries"]])
    is_unlisted = ~find_neighbors(listed).any(axis=1)
    if parameters["search_free_axes"]:
        is_unlisted &= (
            np.abs(motions[:, 8]) < 0.95 if len(parameters["search_symmetries"]) > 1 else motions[:, 8] < 0.95
        )
    seeds = motions[is_unlisted & trial.unflagged[rows]]
    is_in_cluster, chosen = find_neighbors(seeds) & is_unlisted[:, None], list[Floats]()
    while len(seeds) and len(chosen) < MAX_CLUSTERS and is_in_cluster.sum(axis=0).max() >= MIN_CLUSTER_SIZE:
        best = int(np.argmax(is_in_cluster.sum(axis=0)))
        chosen.append(seeds[best])
        is_in_cluster &= ~is_in_cluster[:, [best]]
    return np.reshape(chosen, (-1, 12))
