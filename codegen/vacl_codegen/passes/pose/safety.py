"""Measures how often an incorrect pose goes unflagged: in tracking, and on each kind of distractor."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Frame
from vacl_codegen.evaluation.contradiction import find_contradicted
from vacl_codegen.evaluation.distractors import list_distractors_by_kind
from vacl_codegen.evaluation.pose_error import MAX_CORRECT_MSSD, compute_pose_errors, list_symmetry_transforms
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import Poses, normalize_vectors
from vacl_codegen.ir.abi import PoseEstimate
from vacl_codegen.ir.manifest import FalseAccepts, SafetyMetrics
from vacl_codegen.ir.pose.reasons import Reason
from vacl_codegen.passes.pose.sdf_model import find_model_axes
from vacl_codegen.render.views import Views

TRACKED_DEGREES = (3, 10, 180)

# The poses in a frame, the best first: by `track` from a last pose, or else by `locate`.
PoseFinder = Callable[[Frame, PoseEstimate | None], list[PoseEstimate]]


def stack_poses(poses: list[PoseEstimate]) -> Poses:
    return Poses(np.array([pose.R for pose in poses]).reshape(-1, 3, 3), np.array([p.t for p in poses]).reshape(-1, 3))


def rotate_views(views: Views, part: Part, degrees: float, rng: np.random.Generator) -> Poses:
    """The views' poses, rotated about the part's center: about the table's normal, or else about a random axis."""
    axes = normalize_vectors(rng.standard_normal((len(views), 3))) if views.planes is None else views.planes[:, :3]
    rotations = Rotation.from_rotvec(axes * np.radians(degrees)).as_matrix() @ views.poses.rotations
    return Poses(rotations, views.poses.compute_centers(part) - rotations @ part.center)


def _collect_unflagged(results: list[list[PoseEstimate]], index: int) -> tuple[np.ndarray, Poses]:
    """The frames whose best pose is an unflagged one of the model, and those poses."""
    rows = [row for row, poses in enumerate(results) if poses and not poses[0].ambiguous and poses[0].part == index]
    return np.array(rows, int), stack_poses([results[row][0] for row in rows])


def _measure_false_accepts(find: PoseFinder, part: Part, index: int, sets: list[Views]) -> FalseAccepts:
    unflagged = contradicted = 0
    for views in sets:
        rows, poses = _collect_unflagged([find(frame, None) for frame in views.generate_frames()], index)
        unflagged += len(rows)
        contradicted += int(find_contradicted(views[rows], part.surface, poses).sum()) if len(rows) else 0
    return FalseAccepts(*(round(count / sum(map(len, sets)), 5) for count in (unflagged, contradicted)))


def measure_safety(find: PoseFinder, part: Part, index: int, views: Views, seed: int) -> SafetyMetrics:
    """For model `index` of a compile. Tracking starts each frame from the true pose of one frame earlier."""
    rng, views = np.random.default_rng(seed), replace(views, surface=part.surface)
    previous_poses = {degrees: rotate_views(views, part, degrees, rng) for degrees in TRACKED_DEGREES}
    located, tracked = [], {degrees: list[list[PoseEstimate]]() for degrees in previous_poses}
    for row, frame in enumerate(views.generate_frames()):
        located += find(frame, None)[:1]
        for degrees, poses in previous_poses.items():
            last = PoseEstimate(None, poses.rotations[row], poses.translations[row], 1.0, False, part=index)
            tracked[degrees].append(find(frame, last))

    def measure_wrong_rate(results: list[list[PoseEstimate]]) -> float:
        rows, poses = _collect_unflagged(results, index)
        correct = np.sum(
            compute_pose_errors(part, list_symmetry_transforms(part), poses, views.poses[rows]).diameters
            < MAX_CORRECT_MSSD
        )
        return round(float(sum(not each[0].ambiguous for each in results if each) - correct) / len(views), 5)

    kinds = list_distractors_by_kind(part, views, find_model_axes(part), rng)
    flagged = {str(reason.name).lower(): sum(bool(pose.reasons & reason) for pose in located) for reason in Reason}
    return SafetyMetrics(
        frames=len(views),
        track_wrong_unflagged={str(degrees): measure_wrong_rate(results) for degrees, results in tracked.items()},
        false_accepts={kind: _measure_false_accepts(find, part, index, sets) for kind, sets in kinds.items()},
        flagged={name: round(count / len(views), 5) for name, count in flagged.items() if count},
    )
