"""The points at which the verifier distinguishes the part from its variants and its approximately symmetric poses."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.geometry import cube_map
from vacl_codegen.mesh.features import find_features
from vacl_codegen.mesh.surface_samples import sample_farthest_points
from vacl_codegen.passes.pose.pseudo_symmetry import align_translation
from vacl_codegen.passes.pose.resolution import Resolution
from vacl_codegen.passes.pose.sdf_model import STEPS_PER_VOXEL, SdfModel

# In patch steps: the greatest inset that is measured, the least of an interior surfel, the width of a feature, and
# the distance between probes.
MAX_INSET, MIN_INSET, MIN_FEATURE_WIDTH, MIN_SPACING = 2.5, 0.8, 2.5, 0.6
RIM_INSET = 1.9  # under it, a surfel is just inside an edge
INTERIOR_SURFELS, MAX_DIRECTED_SURFELS, MAX_VARIANT_PROBES = 336, 96, 96
MIRROR_COUNT, PROBES_PER_MIRROR, PROBES_PER_FEATURE, PROBES_PER_DETAIL = 2, 4, 2, 21  # probes are for each side
DETAIL_ROTATIONS, CANDIDATE_COUNT = 8, 3000


@dataclass(frozen=True)
class Probes:
    positions: Floats  # (n, 3)
    normals: Floats  # (n, 3)
    insets: Floats  # (n,) from the nearest convex edge of the surface that they lie on

    def __getitem__(self, which: slice | np.ndarray) -> Probes:
        return Probes(self.positions[which], self.normals[which], self.insets[which])

    def transform(self, matrix: Floats, translation: Floats | float = 0) -> Probes:
        return Probes(self.positions @ matrix.T + translation, self.normals @ matrix.T, self.insets)

    def pack(self, model: SdfModel) -> Ints:
        """(n, 7) int8, as the C's surfels."""
        insets = np.minimum(self.insets[:, None] * STEPS_PER_VOXEL, 127)
        return np.hstack([model.pack_positions(self.positions), np.rint(self.normals * 127), insets]).astype(np.int8)


def join_probes(groups: list[Probes]) -> Probes:
    return Probes(
        np.vstack([np.zeros((0, 3)), *(group.positions for group in groups)]),
        np.vstack([np.zeros((0, 3)), *(group.normals for group in groups)]),
        np.hstack([np.zeros(0), *(group.insets for group in groups)]),
    )


def _take_samples(model: SdfModel, resolution: Resolution, indices: Ints) -> Probes:
    positions, normals = model.samples.points[indices], model.samples.normals[indices]
    return Probes(positions, normals, model.samples.measure_insets(positions, normals, MAX_INSET * resolution.step))


def _select_probes(candidates: Probes, clearances: Floats, count: int, resolution: Resolution) -> Probes:
    """At most `count` for each of six sides, spread out, and far from edges and from the other surface."""
    step, sides = resolution.step, cube_map.find_direction_bins(candidates.normals, 1)
    quality = np.minimum(clearances, 2 * step) * (np.minimum(candidates.insets, 1.5 * step) + 0.2 * step)
    groups = [np.flatnonzero(sides == side) for side in range(6)]
    chosen = [
        rows[sample_farthest_points(candidates.positions[rows], count, quality[rows] ** 4, MIN_SPACING * step)]
        for rows in groups
    ]
    ranks = np.concatenate([np.arange(len(rows)) for rows in chosen])
    return candidates[np.concatenate(chosen)[np.argsort(ranks, kind="stable")]]


def _find_differences(
    model: SdfModel, resolution: Resolution, matrix: Floats, translation: Floats | float, count: int
) -> tuple[Ints, Floats]:
    """At most `count` visible samples that a motion takes off the surface, and their distances from it then."""
    transformed_points = model.samples.points[model.visible] @ matrix.T + translation
    rows = np.flatnonzero(np.abs(model.interpolate_sdf(transformed_points)) > 0.8 * resolution.lateral_tolerance)[
        :count
    ]
    distances = np.abs(model.samples.measure_distances(transformed_points[rows]))
    is_off = distances > resolution.lateral_tolerance
    return model.visible[rows[is_off]], distances[is_off]


def list_detail_probes(model: SdfModel, resolution: Resolution, rotations: Floats) -> Probes:
    """Where the model differs from most of its images under `rotations`, which exclude the identity: the surface of a
    detail, and the surface that the detail interrupts. Every other difference is an image of one of these."""
    rotations = np.random.default_rng(0).permutation(rotations)[:DETAIL_ROTATIONS]
    group = np.concatenate([np.eye(3)[None], rotations])
    candidates, clearances = [], []
    for rotation in rotations:
        indices, distances = _find_differences(model, resolution, rotation, 0, CANDIDATE_COUNT // len(rotations))
        surface_probes = _take_samples(model, resolution, indices)
        for probes, is_on_surface in ((surface_probes, True), (surface_probes.transform(rotation), False)):
            on_surface = np.abs(model.interpolate_sdf(probes.positions @ group)) < resolution.lateral_tolerance
            is_rare = (2 * on_surface.sum(axis=0) <= len(group)) == is_on_surface
            candidates.append(probes[is_rare])
            clearances.append(distances[is_rare])
    return _select_probes(join_probes(candidates), np.concatenate(clearances), PROBES_PER_DETAIL, resolution)


def find_mirrorings(model: SdfModel) -> list[tuple[Floats, Floats]]:
    """The improper motions that map the model most nearly onto itself: a matrix and a translation each."""
    points = model.samples.points[model.surfel_indices]

    def measure_mismatch(motion: tuple[Floats, Floats]) -> float:
        return float(np.minimum(np.abs(model.interpolate_sdf(points @ motion[0].T + motion[1])), 2).mean())

    matrices = -Rotation.create_group("O").as_matrix()
    motions = sorted(((m, model.box_center - m @ model.box_center) for m in matrices), key=measure_mismatch)
    aligned = [(matrix, align_translation(model, matrix, np.zeros(3))) for matrix, _ in motions[: 2 * MIRROR_COUNT]]
    return sorted(aligned, key=measure_mismatch)[:MIRROR_COUNT]


def _list_variant_probes(model: SdfModel, resolution: Resolution) -> tuple[Probes, Probes]:
    """Points of the model's surface that a variant lacks, and points of variants' surfaces that the model lacks."""
    surface_probes, free_space_probes, samples = [], [], model.samples
    for matrix, translation in find_mirrorings(model):
        indices, distances = _find_differences(model, resolution, matrix, translation, CANDIDATE_COUNT // 6)
        surface_probes.append(
            _select_probes(_take_samples(model, resolution, indices), distances, PROBES_PER_MIRROR, resolution)
        )
        free_space_probes.append(surface_probes[-1].transform(matrix, translation))
    for feature in find_features(samples.mesh, MIN_FEATURE_WIDTH * resolution.step)[::-1]:
        if feature.is_depression:
            positions, triangles = trimesh.sample.sample_surface(feature.hull, 400, seed=0)[:2]
            distances = samples.measure_distances(positions)
            cap = Probes(positions, feature.hull.face_normals[triangles], distances)
            cap = cap[distances > resolution.lateral_tolerance]
            free_space_probes.append(_select_probes(cap, cap.insets, PROBES_PER_FEATURE, resolution))
        else:
            indices = np.flatnonzero(np.isin(samples.triangles, feature.triangles))[:200]
            surface = _take_samples(model, resolution, indices)
            surface_probes.append(_select_probes(surface, surface.insets, PROBES_PER_FEATURE, resolution))
    return join_probes(surface_probes), join_probes(free_space_probes)


def list_surfels_and_probes(model: SdfModel, resolution: Resolution) -> tuple[Probes, Probes]:
    """The surfels: a batch spread all over, a batch away from edges, then those that a variant lacks. And the probes on
    variants' surfaces."""
    first, others = (_take_samples(model, resolution, rows) for rows in (model.surfel_indices, model.visible[:4000]))
    # Most are just inside an edge, where only they show that a silhouette has shrunk.
    weights = np.select([others.insets > limit * resolution.step for limit in (RIM_INSET, MIN_INSET)], [1, 3], 1e-3)
    second = others[np.resize(sample_farthest_points(others.positions, INTERIOR_SURFELS, weights), INTERIOR_SURFELS)]
    surface_probes, free_space_probes = _list_variant_probes(model, resolution)
    surface_probes = surface_probes[surface_probes.insets > MIN_INSET * resolution.step]
    free_space_probes = free_space_probes[
        (np.abs(free_space_probes.positions - model.box_center) < 1.01 * model.half_sides).all(axis=1)
    ]
    return join_probes([first, second, surface_probes[:MAX_DIRECTED_SURFELS]]), free_space_probes[:MAX_VARIANT_PROBES]
