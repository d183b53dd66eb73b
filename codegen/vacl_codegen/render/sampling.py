"""Seeded sets of views. Each use has a separate random stream, so evaluation frames are never training frames."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.scene import Scene, StablePose
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import normalize_vectors
from vacl_codegen.render.free_poses import sample_free_poses
from vacl_codegen.render.noise import make_zero_noise, sample_noise_parameters
from vacl_codegen.render.table_poses import sample_table_poses
from vacl_codegen.render.views import Views


class RandomStream(IntEnum):
    BUILD = 0
    TUNE = 1
    REPORT = 2
    CHECK = 3
    EVALUATE = 4
    NEXT_VIEW = 5


def sample_views(part: Part, sensor: Sensor, scene: Scene, count: int, seed: int, stream: RandomStream) -> Views:
    rng = np.random.default_rng([seed, stream])
    if scene.stable_poses:
        poses, planes = sample_table_poses(part, sensor, scene, count, rng)
    else:
        poses, planes = sample_free_poses(part, sensor, scene, count, rng), None
    return Views(
        part.surface, sensor, poses, sample_noise_parameters(sensor, poses.compute_centers(part)[:, 2], rng), planes
    )


def remove_noise(views: Views) -> Views:
    return replace(views, noise_parameters=make_zero_noise(views.sensor, len(views)))


def group_frames_by_stable_pose(views: Views, scene: Scene) -> list[Ints]:
    """The indices of the views that show each stable pose."""
    if views.planes is None:
        return []
    up_vectors = np.einsum("nij,ni->nj", views.poses.rotations, views.planes[:, :3])
    stable_pose_indices = np.argmin(
        [_measure_tilt_angles(stable_pose, up_vectors) for stable_pose in scene.stable_poses], axis=0
    )
    return [np.flatnonzero(stable_pose_indices == index) for index in range(len(scene.stable_poses))]


def _measure_tilt_angles(stable_pose: StablePose, up_vectors: Floats) -> Floats:
    """The angle in radians from each of (n, 3) unit vectors to the nearest up vector of `stable_pose`."""
    up = normalize_vectors(np.array(stable_pose.up))
    if stable_pose.roll_axis is None:
        return np.asarray(np.linalg.norm(up_vectors - up, axis=1))
    polar_angles = np.arccos(
        np.clip(np.vstack([up, up_vectors]) @ normalize_vectors(np.array(stable_pose.roll_axis)), -1, 1)
    )
    # A flat on a round side is a separate stable pose among that side's up vectors, so it wins a tie.
    return np.asarray(np.abs(polar_angles[1:] - polar_angles[0]) + 1e-5)
