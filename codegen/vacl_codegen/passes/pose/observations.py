"""The compiled pose search's results from all directions: where it is unambiguous, and its errors elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Bools, Floats, Ints
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.evaluation.pose_error import MAX_CORRECT_MSSD, compute_pose_errors, list_symmetry_transforms
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import normalize_vectors
from vacl_codegen.passes.pose.calibration import CalibrationRun
from vacl_codegen.passes.pose.sdf_model import SdfModel
from vacl_codegen.render.sampling import RandomStream, sample_views
from vacl_codegen.render.views import Views

# The second batch is for parts that are ambiguous in over a few frames of the first.
BATCHES, MIN_AMBIGUOUS_FRACTION = (1500, 5000), 0.02
SPINS, MAX_COPIES = 120, 4
LEVEL = 5e-4  # equivalent poses whose up vectors agree within this tolerance have the same stable pose


@dataclass(frozen=True)
class ObservedModel:
    part: Part  # with the symmetry under which poses are the same
    sdf_model: SdfModel
    scene: Scene

    @property
    def ups(self) -> Floats:
        """The up vector of each stable pose, in the model frame. The free scene has one, which is zero."""
        return np.asarray(
            np.array([stable_pose.up for stable_pose in self.scene.stable_poses] or [(0, 0, 0)]) @ self.sdf_model.axes.T
        )


@dataclass(frozen=True)
class AlignedPoses:
    """Poses, each as the equivalent with its stable pose's up vector upward. Stable poses are indexed across parts."""

    stable_pose_indices: Ints  # (n,)
    rotations: Floats  # (n, 3, 3) from the camera to the model


@dataclass(frozen=True)
class PoseObservations:
    """A row for each frame, repeated for a few equivalent poses of a symmetric part."""

    view_directions: Floats  # unit, in the camera's frame, from the part
    ground_truth: AlignedPoses
    estimates: AlignedPoses  # defined where `ambiguous`
    is_resolved: Bools  # unambiguous and correct
    ambiguous: Bools


def _align_to_stable_poses(
    models: Sequence[ObservedModel], parts: Ints, rotations: Floats, ups: Floats, rng: np.random.Generator
) -> AlignedPoses:
    indices, aligned_rotations, first = np.zeros(len(parts), int), np.zeros_like(rotations), 0
    for index, model in enumerate(models):
        symmetries, rows = model.sdf_model.list_rotations(model.part.symmetry, SPINS), np.flatnonzero(parts == index)
        to_model = model.sdf_model.axes @ rotations[rows].transpose(0, 2, 1)
        up, equivalent_ups = np.einsum("nij,nj->ni", to_model, ups[rows]), model.ups @ symmetries
        stable_pose_index = np.argmax([(up @ each.T).max(axis=1) for each in equivalent_ups.swapaxes(0, 1)], axis=0)
        heights = np.einsum("kni,ni->nk", equivalent_ups[:, stable_pose_index], up)
        chosen = np.argmax(heights + LEVEL * rng.random(heights.shape), axis=1)
        indices[rows], aligned_rotations[rows] = first + stable_pose_index, symmetries[chosen] @ to_model
        first += len(model.ups)
    return AlignedPoses(indices, aligned_rotations)


def observe_parts(
    models: Sequence[ObservedModel], sensor: Sensor, locate: Callable[[Views], CalibrationRun], seed: int
) -> PoseObservations:
    columns = []
    for index, model in enumerate(models):
        views, part = (
            sample_views(model.part, sensor, model.scene, sum(BATCHES), seed, RandomStream.NEXT_VIEW),
            model.part,
        )
        for batch in (views[: BATCHES[0]], views[BATCHES[0] :]):
            trial = locate(batch)
            has_pose, errors = (
                trial.has_pose,
                compute_pose_errors(part, list_symmetry_transforms(part), trial.poses, batch.poses),
            )
            is_resolved = trial.unflagged & (trial.records["part"] == index) & (errors.diameters < MAX_CORRECT_MSSD)
            ups = np.zeros((len(batch), 3)) if batch.planes is None else batch.planes[:, :3]
            poses = np.full(len(batch), index), batch.poses.rotations, trial.records["part"], trial.poses.rotations
            rows = (
                -normalize_vectors(batch.poses.compute_centers(part)),
                ups,
                *poses,
                is_resolved,
                has_pose & ~trial.unflagged,
            )
            columns.append([np.repeat(each, int(min(part.symmetry.order, MAX_COPIES)), axis=0) for each in rows])
            if np.mean(has_pose & ~trial.unflagged) < MIN_AMBIGUOUS_FRACTION:
                break
    camera_directions, ups, parts, rotations, estimated_parts, estimated_rotations, is_resolved, ambiguous = map(
        np.concatenate, zip(*columns, strict=True)
    )
    rng = np.random.default_rng(seed)
    ground_truth = _align_to_stable_poses(models, parts, rotations, ups, rng)
    return PoseObservations(
        camera_directions,
        ground_truth,
        _align_to_stable_poses(models, estimated_parts, estimated_rotations, ups, rng),
        is_resolved,
        ambiguous,
    )
