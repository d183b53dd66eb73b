"""The error of an estimated pose relative to the ground truth."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.symmetry import build_axis_rotations
from vacl_codegen.geometry.transforms import Poses, generate_uniform_directions, normalize_vectors

# A pose is correct if it moves no vertex by more than this many diameters, up to symmetry.
MAX_CORRECT_MSSD = 0.1
SPINS = 360
PERTURBATION_DEG, PERTURBATION_DIAMETERS = 3.0, 0.03


@dataclass(frozen=True)
class PoseErrors:
    diameters: Floats  # the maximum vertex displacement: BOP's MSSD
    mm: Floats  # at the part's center
    degrees: Floats


def list_symmetry_transforms(part: Part) -> Poses | None:
    """The symmetries as rigid transforms of the CAD frame; None for a sphere, which has them all."""
    rotations = part.symmetry.list_discretized_rotations(SPINS)
    return None if len(part.symmetry.axes) == 3 else Poses(rotations, part.center - rotations @ part.center)


def perturb_poses(poses: Poses, part: Part, rng: np.random.Generator) -> Poses:
    """Randomly perturbs `poses`, to simulate the poses of the previous frame."""
    axes, translation_directions = normalize_vectors(rng.standard_normal((2, len(poses), 3)))
    rotations = (
        np.array([build_axis_rotations(axis, np.radians([PERTURBATION_DEG]))[0] for axis in axes]) @ poses.rotations
    )
    return Poses(
        rotations,
        poses.compute_centers(part)
        + translation_directions * PERTURBATION_DIAMETERS * part.diameter
        - rotations @ part.center,
    )


def compute_pose_errors(part: Part, symmetries: Poses | None, estimates: Poses, ground_truth: Poses) -> PoseErrors:
    """The errors of `found` relative to the symmetry equivalent of `truth` that minimizes the MSSD."""
    vertices = part.surface.vertices
    corners = np.vstack(
        [vertices[np.unique(np.argmax(generate_uniform_directions(200) @ vertices.T, axis=1))], part.center]
    )
    # The estimate as a rigid transform of the CAD frame, which is a symmetry if the estimate is exact.
    rotations = ground_truth.rotations.transpose(0, 2, 1) @ estimates.rotations
    translations = np.einsum("nij,ni->nj", ground_truth.rotations, estimates.translations - ground_truth.translations)
    transformed = corners @ rotations.transpose(0, 2, 1) + translations[:, None]
    if symmetries is None:
        nearest = Poses(rotations, part.center - rotations @ part.center)
    else:
        images = corners @ symmetries.rotations.transpose(0, 2, 1) + symmetries.translations[:, None]
        nearest = symmetries[np.array([_find_nearest_image(points, images) for points in transformed], int)]
    distances = np.linalg.norm(
        corners @ nearest.rotations.transpose(0, 2, 1) + nearest.translations[:, None] - transformed, axis=2
    )
    chords = np.linalg.norm(rotations - nearest.rotations, axis=(1, 2)) / 8**0.5
    degrees = np.degrees(2 * np.arcsin(np.minimum(chords, 1)))
    return PoseErrors(distances.max(axis=1) / part.diameter, distances[:, -1], degrees)


def _find_nearest_image(points: Floats, images: Floats) -> int:
    """The index of the (k, n, 3) image that minimizes the maximum distance from (n, 3) `points`."""
    if len(images) == 1:
        return 0
    lower_bounds = np.sum((images[:, ::16] - points[::16]) ** 2, axis=2).max(axis=1)
    upper_bound = np.sum((images[np.argmin(lower_bounds)] - points) ** 2, axis=1).max()
    rows = np.flatnonzero(~(lower_bounds > upper_bound))
    return int(rows[np.argmin(np.sum((images[rows] - points) ** 2, axis=2).max(axis=1))])
