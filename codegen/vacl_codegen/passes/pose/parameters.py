"""The constants and tables of the pose code, shared by the C and its reference implementation."""

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry import cube_map
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.symmetry import GENERIC_DIRECTION, build_axis_rotations, find_perpendicular
from vacl_codegen.ir.aspect_map import AspectMap
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.passes.pose.detail_tests import train_detail_tests
from vacl_codegen.passes.pose.edges import list_edges
from vacl_codegen.passes.pose.hypotheses import LeafPoses
from vacl_codegen.passes.pose.lens_parameters import list_lens_parameters
from vacl_codegen.passes.pose.next_views import VIEW_CELLS
from vacl_codegen.passes.pose.probes import list_surfels_and_probes
from vacl_codegen.passes.pose.pseudo_symmetry import find_pseudo_symmetries
from vacl_codegen.passes.pose.resolution import Resolution, measure_resolution
from vacl_codegen.passes.pose.sdf_model import STEPS_PER_VOXEL, SURFEL_BATCH, SdfModel
from vacl_codegen.passes.pose.search_symmetry import choose_search_symmetry, list_detail_rotations
from vacl_codegen.passes.pose.stable_pose_parameters import list_stable_pose_parameters

FACING_ONE = 128 * 127
# Surface this close to the slope limit may or may not give a depth: judged by the central ray, and by its own.
SLOPE_MARGIN_DEG, RAY_SLOPE_MARGIN_DEG = 14, 2.5
# The latter must exceed a pose's error, which is at most about this many degrees times the noise over the diameter.
NOISY_SLOPE_MARGIN_DEG = 170
# The least projected inset of a surfel that starts a patch, in patch steps. A table behind an edge adds flying pixels,
# and a sensor that matches windows displaces the edge.
FREE_INSET, TABLE_INSET, WINDOW_INSET = 0.38, 0.55, 1.3
NOISE_RANGE = 0.8, 1.4  # of a frame's measured noise, over the sensor file's
SCAN_STDDEVS, NEAREST_NODE_ERROR = 2.3, 0.3
EDGE_STDDEV, EDGE_THRESHOLD = 0.45, 1.5  # patch steps
# Equivalent poses are chosen nearest to this rotation, which is aligned with nothing, so that an aligned part is not on
# the border between two.
REFERENCE_ROTATION = build_axis_rotations(GENERIC_DIRECTION / np.linalg.norm(GENERIC_DIRECTION), np.array([0.29]))[0]


def _convert_parameters(integers: dict[str, object], reals: dict[str, object]) -> ModelParameters:
    return {
        **{name: np.array(value, np.int32) for name, value in integers.items()},
        **{name: np.array(value, np.float32) for name, value in reals.items()},
    }


def _compute_cosine(degrees: float) -> float:
    return float(np.cos(np.radians(max(degrees, 5))))


def _list_verifier_parameters(model: SdfModel, resolution: Resolution, sensor: Sensor, scene: Scene) -> ModelParameters:
    samples_per_voxel, noise, step = model.voxel_mm / sensor.depth_unit_mm, resolution.noise, resolution.step
    surfels, variant_probes = list_surfels_and_probes(model, resolution)
    min_inset = WINDOW_INSET if resolution.rim_pixels else TABLE_INSET if scene.stable_poses else FREE_INSET
    slope_margin = np.clip(NOISY_SLOPE_MARGIN_DEG * noise / resolution.diameter, RAY_SLOPE_MARGIN_DEG, SLOPE_MARGIN_DEG)
    tables = {
        "surfel": surfels.pack(model),
        "variant_probe": variant_probes.pack(model),
        "edge": list_edges(model, resolution),
    }
    integers: dict[str, object] = {
        "surfel_batch": SURFEL_BATCH,
        "patch_step": resolution.patch_step,
        "has_edge_erosion": resolution.rim_pixels > 0,
        "min_facing": round(FACING_ONE * _compute_cosine(sensor.max_slope_deg - SLOPE_MARGIN_DEG)),
        "min_projected_inset": round(min(min_inset * step * STEPS_PER_VOXEL, 128) * FACING_ONE),
        "depth_tolerance": np.ceil((resolution.inlier_threshold + 0.5 * resolution.pixel) * samples_per_voxel),
        "scan_threshold": min(round(SCAN_STDDEVS * np.hypot(noise, NEAREST_NODE_ERROR) * STEPS_PER_VOXEL), 126),
        **{f"{name}_count": len(rows) for name, rows in tables.items()},
    }
    reals: dict[str, object] = {
        "lateral_tolerance": resolution.lateral_tolerance,
        "min_noise_variance": (NOISE_RANGE[0] * noise) ** 2,
        "noise_variance_range": (NOISE_RANGE[1] ** 2 - NOISE_RANGE[0] ** 2) * noise**2,
        "measurable_cosine": _compute_cosine(sensor.max_slope_deg - slope_margin),
        "unmeasurable_cosine": _compute_cosine(sensor.max_slope_deg + RAY_SLOPE_MARGIN_DEG),
        "edge_depth_tolerance": resolution.inlier_threshold * samples_per_voxel,
        "edge_inverse_threshold_squared": (EDGE_THRESHOLD * step) ** -2,
        "edge_weight": noise**2 / ((EDGE_STDDEV * step) ** 2 + resolution.edge_dilation**2),
        "edge_erosion": resolution.edge_erosion,
        "edge_dilation": resolution.edge_dilation,
    }
    # C has no empty arrays.
    padded = {f"{name}s": np.pad(rows, ((0, len(rows) == 0), (0, 0))) for name, rows in tables.items()}
    return _convert_parameters(integers, reals) | padded


def list_pseudo_symmetry_parameters(
    part: Part, model: SdfModel, sensor: Sensor, scene: Scene, observed: Floats
) -> ModelParameters:
    """`observed` are (k, 12) motions to consider beside those that the geometry suggests."""
    resolution = measure_resolution(part, model, sensor, scene)
    search = choose_search_symmetry(part, model, resolution)
    motions, bits = find_pseudo_symmetries(part, model, search, sensor, resolution.inlier_threshold, observed)
    return {"pseudo_symmetries": motions.astype(np.float32), "pseudo_symmetries_of_bin": bits}


def list_model_parameters(
    part: Part, model: SdfModel, aspects: AspectMap, sensor: Sensor, scene: Scene
) -> ModelParameters:
    resolution, voxel, view_axes = measure_resolution(part, model, sensor, scene), model.voxel_mm, aspects.symmetry.axes
    diameter, noise, fine = resolution.diameter, resolution.noise, resolution.inlier_threshold
    coarse, search = max(fine, 0.05 * diameter), choose_search_symmetry(part, model, resolution)
    shape = np.array(model.distances.shape)
    integers: dict[str, object] = {
        **dict(zip(("grid_x", "grid_y", "grid_z"), shape, strict=True)),
        "long_axis": np.argmax(model.half_sides),
        "min_points": 12,
        "support": np.ceil((3 * noise + 1.5 * resolution.pixel) * voxel / sensor.depth_unit_mm),
        "free_axes": len(part.symmetry.axes),
        "symmetry_count": len(part.symmetry.rotations),
        "search_free_axes": len(search.axes),
        "search_symmetry_count": len(search.rotations),
        "view_free_axes": len(view_axes),
        "view_symmetry_count": len(aspects.symmetry.rotations),
    }
    reals: dict[str, object] = {
        "voxel_mm": voxel,
        "voxels_per_sample": sensor.depth_unit_mm / voxel,
        "samples_per_voxel": voxel / sensor.depth_unit_mm,
        "center_u": sensor.cx,
        "center_v": sensor.cy,
        "focal_u": sensor.fx,
        "focal_v": sensor.fy,
        "per_focal_u": 1 / sensor.fx,
        "per_focal_v": 1 / sensor.fy,
        "radius_squared": (0.3 * diameter) ** 2,
        "coarse_inlier_threshold": coarse,
        "coarse_max_cost": 0.12 + 2 * (noise / coarse) ** 2,
        "coarse_margin": 0.02 + 1.5 * (noise / coarse) ** 2,
        "coarse_convergence": (0.015 * diameter) ** 2,
        "fine_inlier_threshold": fine,
        "fine_convergence": (0.012 * diameter) ** 2,
        "same_pose": (0.07 * diameter) ** 2,
        "same_basin": (0.16 * diameter) ** 2,
        "max_tracked_distance": (0.25 * diameter) ** 2,
        "grid_origin": (shape - 1) / 2 - model.box_center,
        "grid_pivot": shape // 2 - (shape - 1) / 2 + model.box_center,
        "packed_scale": model.half_sides / 127,
        "box_center": model.box_center,
        "half_sides_squared": model.half_sides**2,
        "model_axes": model.axes,
        "model_center_mm": part.center,
        "reference_rotation": model.axes @ REFERENCE_ROTATION,
        "symmetries": model.list_rotations(part.symmetry, 1),
        "search_symmetries": model.list_rotations(search, 1),
        "view_symmetries": aspects.symmetry.rotations,
        "view_guides": [view_axes[0], find_perpendicular(view_axes[0])] if len(view_axes) else [GENERIC_DIRECTION] * 2,
        "cube_edges": np.tan((np.arange(1, cube_map.SIDE) / cube_map.SIDE - 0.5) * np.pi / 2),
    }
    return {
        **_convert_parameters(integers, reals),
        **_list_verifier_parameters(model, resolution, sensor, scene),
        **train_detail_tests(part, model, resolution, sensor, scene, *list_detail_rotations(part, model, search)),
        **list_lens_parameters(sensor),
        "aspect_of_bin": (aspects.bin_aspects + 1).astype(np.uint8),
        **list_pseudo_symmetry_parameters(part, model, sensor, scene, np.zeros((0, 12))),
        "next_views": np.zeros((max(len(scene.stable_poses), 1), VIEW_CELLS), np.uint8),
        "distances": model.distances,
        **(list_stable_pose_parameters(part, model, sensor, scene, fine) if scene.stable_poses else {}),
    }


def list_leaf_parameters(by_part: list[list[LeafPoses]], part: int, model: SdfModel) -> ModelParameters:
    leaves, fractions = by_part[part], np.array([[leaf.view_fraction for leaf in leaves] for leaves in by_part])
    ranks = np.argsort(np.argsort(-fractions, axis=0, kind="stable"), axis=0)
    quaternions = np.concatenate([leaf.quaternions for leaf in leaves])
    quaternions = np.rint(quaternions * 127 / np.abs(quaternions).max(axis=1, keepdims=True)).astype(np.int8)
    centroids = np.concatenate([leaf.centroids for leaf in leaves]) / model.voxel_mm
    return {
        "initial_pose_count": np.array(len(quaternions), np.int32),
        "first_initial_pose": np.cumsum([0, *(len(leaf.quaternions) for leaf in leaves)]).astype(np.uint16),
        "leaf_rank": np.where(fractions > 0, ranks, 255)[part].astype(np.uint8),
        "likely_count": np.array([leaf.likely_count for leaf in leaves], np.uint8),
        "initial_poses": np.hstack([quaternions, model.pack_positions(centroids)]),
    }
