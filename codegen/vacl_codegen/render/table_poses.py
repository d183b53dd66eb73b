"""Samples the part's poses in the `table` scene."""

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.config.scene import MAX_TILT_DEG, Scene, compute_max_tilt_deg
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import Poses, build_bases, normalize_vectors, sample_cone_directions
from vacl_codegen.render.free_poses import sample_centers

# Parts are also placed by hand, so this fraction of the views is distributed uniformly over the stable poses.
UNIFORM_FRACTION = 0.5


def compute_stable_pose_weights(scene: Scene) -> Floats:
    probabilities = np.array([stable_pose.probability for stable_pose in scene.stable_poses])
    return np.asarray(
        UNIFORM_FRACTION / len(probabilities) + (1 - UNIFORM_FRACTION) * probabilities / probabilities.sum()
    )


def sample_table_poses(
    part: Part, sensor: Sensor, scene: Scene, count: int, rng: np.random.Generator
) -> tuple[Poses, Floats]:
    """Poses, and (n, 4) planes in the format of the sensor file's `plane`."""
    pose_indices = rng.choice(len(scene.stable_poses), count, p=compute_stable_pose_weights(scene))
    up_vectors, heights = (
        normalize_vectors(np.array([stable_pose.up for stable_pose in scene.stable_poses]))[pose_indices],
        np.array([stable_pose.height_mm for stable_pose in scene.stable_poses])[pose_indices],
    )
    for index, stable_pose in enumerate(scene.stable_poses):
        if stable_pose.roll_axis:
            up_vectors[pose_indices == index] = normalize_vectors(
                stable_pose.rotate_up(rng.uniform(0, 2 * np.pi, np.sum(pose_indices == index)))
            )
    if sensor.plane:
        normals = np.broadcast_to(sensor.plane[:3], (count, 3))
        centers = _sample_centers_on_plane(part, sensor, scene, np.array(sensor.plane), heights, rng)
    else:
        normals = sample_cone_directions(np.array([0.0, 0, -1]), MAX_TILT_DEG, count, rng)
        centers = sample_centers(part, sensor, scene, count, rng)
        is_grazing = -np.sum(normals * normalize_vectors(centers), axis=1) < np.cos(
            np.radians(compute_max_tilt_deg(sensor))
        )
        normals = np.where(is_grazing[:, None], normalize_vectors(normals + np.array([0, 0, -1.0])), normals)
    rotations = build_bases(normals, rng.uniform(0, 2 * np.pi, count)).transpose(0, 2, 1) @ build_bases(
        up_vectors, np.zeros(count)
    )
    planes = np.column_stack([normals, heights - np.sum(normals * centers, axis=1)])
    return Poses(np.ascontiguousarray(rotations), centers - rotations @ part.center), planes


def _sample_centers_on_plane(
    part: Part, sensor: Sensor, scene: Scene, plane: Floats, heights: Floats, rng: np.random.Generator
) -> Floats:
    """Moves random centers along their rays to `heights` above `plane`, and resamples those out of range."""
    centers, is_pending = np.empty((len(heights), 3)), np.ones(len(heights), bool)
    for _ in range(200):
        rays = sample_centers(part, sensor, scene, int(is_pending.sum()), rng)
        centers[is_pending] = rays * ((heights[is_pending] - plane[3]) / (rays @ plane[:3]))[:, None]
        is_pending = ~((centers[:, 2] >= scene.near_mm) & (centers[:, 2] <= scene.far_mm))
        if not is_pending.any():
            return centers
    depths = "{:.0f} to {:.0f} mm".format(*np.quantile(centers[is_pending, 2], [0.05, 0.95]))
    raise InputError(
        f"on the sensor file's plane, the part's centre lies at {depths}: widen --distance to include that range"
    )
