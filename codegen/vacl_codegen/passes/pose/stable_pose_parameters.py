"""The pose code's tables for a table scene: the stable poses, and the clutter scan's anchor point on each."""

import numpy as np
from scipy.spatial import KDTree

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.scene import Scene, StablePose
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry import cube_map
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import build_bases
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.passes.pose.next_views import compute_min_view_cosine
from vacl_codegen.passes.pose.sdf_model import SdfModel
from vacl_codegen.render.visibility import list_visible_points

STABLE_POSE_TOLERANCE_DEG = 12
SCANNED_STABLE_POSES = 8
# The scan starts from the centers of cells, so it needs an upward-facing patch about as wide as a cell.
PATCH_DIAMETERS, PATCH_SLOPE_DEG, MIN_PATCH_FRACTION = 0.05, 55.0, 0.7
TOP_CELLS = 1.5


def _compute_scan_anchor(stable_pose: StablePose, part: Part, model: SdfModel) -> list[float]:
    """The rotation from the table's axes to the model's; the highest broad patch, and its height over the table."""
    up, visible_points = (
        model.axes @ stable_pose.up,
        list_visible_points(part, np.array([stable_pose.up]), PATCH_SLOPE_DEG)[1],
    )
    positions = (
        (visible_points - part.center) @ model.axes.T / model.voxel_mm
        if len(visible_points)
        else model.samples.points[model.surfel_indices]
    )
    areas = KDTree(positions).query_ball_point(
        positions, PATCH_DIAMETERS * part.diameter / model.voxel_mm, return_length=True
    )
    broad = positions[areas >= MIN_PATCH_FRACTION * areas.max()]
    high = broad[broad @ up > (broad @ up).max() - TOP_CELLS]
    top = high[np.argmin(np.linalg.norm(high - high.mean(axis=0), axis=1))]
    return [*build_bases(up[None], np.zeros(1))[0].T.ravel(), *top, top @ up + stable_pose.height_mm / model.voxel_mm]


def _find_nearest_stable_poses(directions: Floats, part: Part, axes: Floats, scene: Scene) -> tuple[Ints, Floats]:
    """For directions in the model: the stable pose whose up vector, or an equivalent, is nearest; and that vector."""
    if len(part.symmetry.axes) == 3:
        return np.zeros(len(directions), int), directions
    rotations = axes @ part.symmetry.list_discretized_rotations(120)
    ups_by_pose = [
        (stable_pose.list_up_vectors(120) @ rotations.transpose(0, 2, 1)).reshape(-1, 3)
        for stable_pose in scene.stable_poses
    ]
    ups, indices = np.concatenate(ups_by_pose), np.repeat(np.arange(len(ups_by_pose)), list(map(len, ups_by_pose)))
    nearest = np.argmax(directions @ ups.T, axis=1)
    return indices[nearest], ups[nearest]


def list_stable_pose_parameters(
    part: Part, model: SdfModel, sensor: Sensor, scene: Scene, outlier: float
) -> ModelParameters:
    diameter, directions = part.diameter / model.voxel_mm, cube_map.compute_bin_directions(18)
    stable_pose_indices, ups = _find_nearest_stable_poses(directions, part, model.axes, scene)
    is_stable = np.vecdot(directions, ups) > np.cos(np.radians(STABLE_POSE_TOLERANCE_DEG))
    nearest_ups = _find_nearest_stable_poses(cube_map.compute_bin_directions(9), part, model.axes, scene)[1]
    anchors = [
        _compute_scan_anchor(stable_pose, part, model) for stable_pose in scene.stable_poses[:SCANNED_STABLE_POSES]
    ]
    return {
        "stable_pose_of_bin": (stable_pose_indices + 128 * is_stable).astype(np.uint8),
        "nearest_ups": np.rint(127 * nearest_ups).astype(np.int8),
        "stable_heights": np.array(
            [stable_pose.height_mm / model.voxel_mm for stable_pose in scene.stable_poses], np.float32
        ),
        "stable_pose_count": np.array(len(scene.stable_poses), np.int32),
        "stable_ups": np.array([model.axes @ stable_pose.up for stable_pose in scene.stable_poses], np.float32),
        "min_view_cosine": np.array(compute_min_view_cosine(sensor), np.float32),
        "scan_anchor_count": np.array(len(anchors), np.int32),
        "scan_anchors": np.array(anchors, np.float32),
        "scan_max_rise": np.array(max(0.025 * diameter, 0.5 * outlier), np.float32),
        "scan_fine_distance": np.array(1.2 * outlier, np.float32),
        "scan_coarse_distance": np.array(max(0.07 * diameter, 2 * outlier), np.float32),
        "height_tolerance": np.array(outlier + 0.04 * diameter, np.float32),
    }
