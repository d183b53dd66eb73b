"""The fields of vacl_model, in the order in which they are emitted."""

from typing import NamedTuple

import numpy as np

ModelParameters = dict[str, np.ndarray]


class ModelField(NamedTuple):
    dtype: str
    description: str
    is_array: bool = False


def _declare_array(dtype: str, description: str) -> ModelField:
    return ModelField(dtype, description, is_array=True)


MODEL_FIELDS = {
    "voxel_mm": ModelField("float32", "the side of a voxel of the signed distance field (SDF)"),
    "voxels_per_sample": ModelField("float32", "the sensor's depth unit"),
    "samples_per_voxel": ModelField("float32", "1 / voxels_per_sample"),
    "center_u": ModelField("float32", "the optical center's column"),
    "center_v": ModelField("float32", "the optical center's row"),
    "focal_u": ModelField("float32", "fx, in pixels"),
    "focal_v": ModelField("float32", "fy, in pixels"),
    "per_focal_u": ModelField("float32", "1 / focal_u"),
    "per_focal_v": ModelField("float32", "1 / focal_v"),
    "lens_ray_scale": ModelField("float32", "of x / z and y / z, whose squared length then indexes lens_scales"),
    "lens_scale_count": ModelField("float32", "entries of lens_scales"),
    "lens_aspect": ModelField("float32", "focal_v / focal_u"),
    "has_tangential": ModelField("int32", "1 if the lens has tangential distortion"),
    "lens_tangential": _declare_array(
        "float32", "its gradients of the scale by x and y, and of the position by the index"
    ),
    "grid_x": ModelField("int32", "nodes of the SDF along x"),
    "grid_y": ModelField("int32", "nodes along y"),
    "grid_z": ModelField("int32", "nodes along z"),
    "long_axis": ModelField("int32", "the index of the axis along which the model is longest"),
    "min_points": ModelField("int32", "the minimum point count of a cloud for ICP"),
    "support": ModelField("int32", "the maximum depth step, in samples, within one surface"),
    "radius_squared": ModelField("float32", "of a typical point from the centroid"),
    "coarse_inlier_threshold": ModelField("float32", "the distance past which a point is an outlier in coarse ICP"),
    "coarse_max_cost": ModelField("float32", "the maximum mean residual after coarse ICP"),
    "coarse_margin": ModelField("float32", "the maximum excess over twice the best such residual"),
    "coarse_convergence": ModelField("float32", "the squared step under which coarse ICP stops"),
    "fine_inlier_threshold": ModelField("float32", "the distance past which a point is an outlier in fine ICP"),
    "fine_convergence": ModelField("float32", "the squared step under which fine ICP stops"),
    "same_pose": ModelField("float32", "the squared distance under which two hypotheses are merged"),
    "same_basin": ModelField("float32", "under which an initial pose would converge to a known hypothesis"),
    "max_tracked_distance": ModelField("float32", "squared, between the poses of consecutive frames"),
    "min_noise_variance": ModelField("float32", "the minimum variance of a frame's points"),
    "noise_variance_range": ModelField("float32", "the maximum variance minus the minimum"),
    "lateral_tolerance": ModelField("float32", "across the ray, within which a point is on the surface"),
    "depth_tolerance": ModelField("int32", "samples along the ray within which a depth matches a surfel"),
    "patch_step": ModelField("int32", "pixels between the samples of a local test"),
    "scan_threshold": ModelField("int32", "the Q4 distance at the nearest node past which a point is tested exactly"),
    "min_facing": ModelField("int32", "128 * 127 * the cosine of the steepest surface with valid depth"),
    "min_projected_inset": ModelField("int32", "the minimum inset times facing of a surfel for a local test"),
    "surfel_batch": ModelField("int32", "surfels that give the mean cost"),
    "surfel_count": ModelField("int32", "surfels that local tests start from"),
    "variant_probe_count": ModelField("int32", "rows of variant_probes"),
    "detail_tolerance": ModelField("float32", "samples within which a depth matches a detail probe"),
    "detail_rotation_count": ModelField("int32", "poses that only small details distinguish"),
    "detail_spin_count": ModelField("int32", "those in one turn about an axis of revolution; 1 if there is none"),
    "detail_fine_step": ModelField("float32", "half the angle, in radians, by which the best of those is refined"),
    "detail_test_count": ModelField("int32", "for each bin of directions"),
    "edge_count": ModelField("int32", "rows of edges"),
    "has_edge_erosion": ModelField("int32", "1 if the sensor may leave a rim of missing depth along edges"),
    "measurable_cosine": ModelField("float32", "between a surface and its ray, over which depth is always valid"),
    "unmeasurable_cosine": ModelField("float32", "under which depth is always missing"),
    "edge_depth_tolerance": ModelField("float32", "samples within which a depth is on the measured face"),
    "edge_inverse_threshold_squared": ModelField("float32", "1 / the squared offset that halves an edge's weight"),
    "edge_weight": ModelField("float32", "of an edge's row in the normal equations, against a point's"),
    "edge_erosion": ModelField("float32", "the mean inward offset of edges that the sensor may cause"),
    "edge_dilation": ModelField("float32", "the mean outward offset"),
    "stable_pose_count": ModelField("int32", "on a table"),
    "height_tolerance": ModelField("float32", "of a part in a stable pose"),
    "min_view_cosine": ModelField("float32", "of the maximum tilt that next_view proposes"),
    "scan_anchor_count": ModelField("int32", "the most probable stable poses, which the clutter scan tries"),
    "scan_max_rise": ModelField("float32", "from one cell of the frame to the next, on top of a part"),
    "scan_coarse_distance": ModelField("float32", "the scan's initial maximum correspondence distance"),
    "scan_fine_distance": ModelField("float32", "the scan's final maximum correspondence distance"),
    "free_axes": ModelField("int32", "1 for a part of revolution, 3 for a sphere"),
    "symmetry_count": ModelField("int32", "rotations under which poses are reported as one"),
    "search_free_axes": ModelField("int32", "free_axes of the group that merges hypotheses"),
    "search_symmetry_count": ModelField("int32", "rotations of that group"),
    "view_free_axes": ModelField("int32", "free_axes of the group that merges aspects"),
    "view_symmetry_count": ModelField("int32", "rotations of that group"),
    "initial_pose_count": ModelField("int32", "over all leaves"),
    "model_axes": _declare_array("float32", "rows: the model's axes in the CAD frame"),
    "model_center_mm": _declare_array("float32", "the model's origin in the CAD frame"),
    "grid_origin": _declare_array("float32", "that origin in the grid"),
    "grid_pivot": _declare_array("float32", "the grid's center node, in the model"),
    "half_sides_squared": _declare_array("float32", "of the model's box"),
    "packed_scale": _declare_array("float32", "a packed position times this, plus box_center, is in voxels"),
    "box_center": _declare_array("float32", "of the model's box"),
    "reference_rotation": _declare_array("float32", "of equivalent poses, the one nearest to this is reported"),
    "symmetries": _declare_array("float32", "3 x 3 matrices"),
    "search_symmetries": _declare_array("float32", "3 x 3 matrices"),
    "detail_rotations": _declare_array("float32", "a quaternion each"),
    "pseudo_symmetries": _declare_array(
        "float32", "a rotation and a translation each, under which some views are similar"
    ),
    "pseudo_symmetries_of_bin": _declare_array(
        "uint16", "per bin of directions: a mask of the close ones, then of the approximate ones"
    ),
    "view_symmetries": _declare_array("float32", "of aspects, in the CAD frame"),
    "view_guides": _declare_array("float32", "two directions that choose among equivalent views"),
    "cube_edges": _declare_array("float32", "tangents at which the bins of directions meet"),
    "aspect_of_bin": _declare_array("uint8", "one more than the aspect of each bin of directions"),
    "stable_pose_of_bin": _declare_array(
        "uint8", "per bin of up directions: the nearest stable pose, plus 128 if within tolerance"
    ),
    "nearest_ups": _declare_array("int8", "for each bin of directions, the nearest up vector of a stable pose, Q7"),
    "scan_anchors": _declare_array(
        "float32", "13 values each: the rotation from table to model, a high point, and its height"
    ),
    "stable_heights": _declare_array("float32", "of the model's origin over the table, in each stable pose"),
    "stable_ups": _declare_array("float32", "the up vector of each stable pose, in the model"),
    "next_views": _declare_array("uint8", "per stable pose and bin of directions: the proposed bin plus 1; or 0"),
    "first_initial_pose": _declare_array("uint16", "a leaf's initial poses run from its entry here to the next leaf's"),
    "likely_count": _declare_array("uint8", "how many of a leaf's initial poses are always tried"),
    "leaf_rank": _declare_array(
        "uint8", "per leaf: this model's rank by probability, from 0; 255 if it has no poses there"
    ),
    "initial_poses": _declare_array(
        "int8", "7 values each: the frame of the moments in the model, as quaternion and position"
    ),
    "surfels": _declare_array("int8", "7 values each: a position on the surface, its normal and its inset"),
    "variant_probes": _declare_array(
        "int8", "surfels of the mirror image, or of the part less a feature, that are off this model"
    ),
    "detail_probes": _declare_array("int8", "packed positions at which the poses of detail_rotations differ"),
    "detail_tests": _declare_array(
        "int8", "per bin of directions and test: a probe, and its Q4 weights if matched and if not"
    ),
    "edges": _declare_array("int8", "9 values each: a position on a convex edge, and the normals to either side"),
    "lens_scales": _declare_array("float32", "pixels for each unit of a scaled ray"),
    "distances": _declare_array("int8", "from each node of the grid to the surface, in Q4 voxels; negative inside"),
}
