"""Points of the model's convex edges at which a depth image shows a step."""

import numpy as np
import trimesh

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.mesh.surface_samples import sample_farthest_points
from vacl_codegen.passes.pose.resolution import Resolution
from vacl_codegen.passes.pose.sdf_model import SdfModel

EDGE_COUNT, CANDIDATE_COUNT = 176, 1200
MIN_DIHEDRAL = np.radians(35)


def _sample_convex_edges(model: SdfModel, step: float) -> tuple[Floats, Floats]:
    """(n, 3) positions, each as likely as it is to lie on a silhouette; and (n, 2, 3) normals to either side. Those of
    a fillet are taken `step` away, so that a small one counts as an edge."""
    mesh, rng = model.samples.mesh, np.random.default_rng(0)
    ends = mesh.vertices[mesh.face_adjacency_edges]
    weights = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) * mesh.face_adjacency_angles * mesh.face_adjacency_convex
    if not weights.sum() > 0:
        return np.zeros((0, 3)), np.zeros((0, 2, 3))
    chosen = rng.choice(len(weights), CANDIDATE_COUNT, p=weights / weights.sum())
    directions, normals = ends[chosen, 1] - ends[chosen, 0], mesh.face_normals[mesh.face_adjacency[chosen]]
    positions = ends[chosen, 0] + rng.random((CANDIDATE_COUNT, 1)) * directions
    sideways = trimesh.unitize(np.cross(directions, normals.sum(axis=1)))[:, None] * [[1], [-1]]
    adjacent_normals = model.samples.normals[model.samples.find_nearest(positions[:, None] + 1.5 * step * sideways)]
    is_sharp = mesh.face_adjacency_angles[chosen] > MIN_DIHEDRAL
    normals = np.where(is_sharp[:, None, None], normals, adjacent_normals)
    is_edge = np.abs(np.vecdot(normals[:, 0], normals[:, 1]) + 0.08) < np.cos(MIN_DIHEDRAL) + 0.08
    return positions[is_edge], normals[is_edge]


def list_edges(model: SdfModel, resolution: Resolution) -> Ints:
    """(n, 9) int8: a packed position, the normal of the face that is measured, and that of the face beyond the edge."""
    step, drop = resolution.step, resolution.inlier_threshold + 0.5 * resolution.step
    positions, normals = _sample_convex_edges(model, step)
    positions, (front, back) = np.vstack([positions] * 2), np.concatenate([normals, normals[:, ::-1]]).swapaxes(0, 1)
    cosines = np.vecdot(front, back)[:, None]
    sines = np.sqrt(1 - cosines**2)
    outward, downward = (back - cosines * front) / sines, (cosines * back - front) / sines
    is_usable = np.ones(len(positions), bool)  # if the space beyond the edge is free
    for distance, depth in ((1.5, 0), (3, 0), (1.5, 1), (1.5, 2), (3, 1.5)):
        beyond = positions + distance * step * outward + depth * drop * downward
        is_usable &= model.samples.measure_distances(beyond) > 0.4 * step
    positions, front, back = positions[is_usable], front[is_usable], back[is_usable]
    chosen = sample_farthest_points(positions + 4 * step * (front - back), EDGE_COUNT, min_spacing=step)
    packed_normals = np.rint(127 * np.hstack([front, back])).astype(np.int8)
    return np.hstack([model.pack_positions(positions), packed_normals])[chosen]
