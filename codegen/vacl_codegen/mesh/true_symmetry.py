"""Finds the subgroup of a part's approximate symmetry that every designed feature also has."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.geometry.rotation_groups import (
    GENERIC_ANGLES,
    MAX_ORDER,
    build_cyclic_group,
    build_flip,
    extend_group,
    list_distinct_axes,
)
from vacl_codegen.geometry.symmetry import NO_SYMMETRY, Symmetry, build_axis_rotations, find_perpendicular
from vacl_codegen.mesh.faces import label_components
from vacl_codegen.mesh.surface_match import SurfaceMatcher

FLIP_SAMPLE_COUNT = 150
FLIP_MAX_DISTANCE = 0.02  # in diameters
MAX_FEATURE_COUNT = 6
FIRST_SAMPLES = np.arange(200)


def find_true_symmetry(matcher: SurfaceMatcher, approximate: Symmetry, center: Floats) -> Symmetry:
    """`approximate` must be accurate about `center`. Returns `approximate` itself if no feature breaks it."""
    if len(approximate.axes) == 3:
        subgroup = _find_spherical_subgroup(matcher, approximate, center)
    elif len(approximate.axes) == 1:
        subgroup = _find_axial_subgroup(matcher, approximate.axes[0], center, len(approximate.rotations) > 1)
    else:
        subgroup = _find_finite_subgroup(matcher, approximate, center)
    return (
        approximate
        if (len(subgroup.axes), len(subgroup.rotations)) == (len(approximate.axes), len(approximate.rotations))
        else subgroup
    )


def _find_finite_subgroup(matcher: SurfaceMatcher, approximate: Symmetry, center: Floats) -> Symmetry:
    group = approximate.rotations
    if len(group) == 1 or matcher.is_invariant(group[1:], center, FIRST_SAMPLES):
        return approximate
    quaternions = Rotation.from_matrix(group).as_quat()
    features: Ints = FIRST_SAMPLES
    element_indices: Ints = np.array([0])
    for index, rotation in enumerate(group):
        if index in element_indices:
            continue
        if not matcher.is_invariant(rotation[None], center, features):
            if features is FIRST_SAMPLES:
                features = matcher.find_features(rotation[None], center)
            continue
        generated, count = np.append(element_indices, index), 0
        while len(generated) > count:
            products = Rotation.from_matrix((group[generated, None] @ group[generated]).reshape(-1, 3, 3)).as_quat()
            count, generated = len(generated), np.unique(np.abs(products @ quaternions.T).argmax(axis=1))
        if matcher.is_invariant(group[np.setdiff1d(generated, element_indices)], center, features):
            element_indices = generated
    return Symmetry(group[element_indices], approximate.axes)


def _find_axial_subgroup(matcher: SurfaceMatcher, axis: Floats, center: Floats, can_flip: bool) -> Symmetry:
    """The true symmetries among the rotations about `axis` and, if `can_flip`, the flips perpendicular to it."""
    axial_rotations = build_axis_rotations(axis, GENERIC_ANGLES)
    if matcher.is_invariant(axial_rotations, center, FIRST_SAMPLES):
        group = np.array([np.eye(3), build_flip(axis, find_perpendicular(axis))])
        has_flip = can_flip and matcher.is_invariant(group[1:], center, FIRST_SAMPLES)
        return Symmetry(group if has_flip else group[:1], axis[None])
    features = _find_breaking_features(matcher, axial_rotations, center)
    groups = (build_cyclic_group(axis, order) for order in range(MAX_ORDER, 0, -1))
    group = next(
        candidate
        for candidate in groups
        if matcher.is_invariant(candidate[len(candidate) // 2 : 0 : -1], center, features)
    )
    if can_flip:
        flips = group @ _find_best_flip(matcher, axis, len(group), center, features)
        if matcher.is_invariant(flips, center, features):
            group = np.vstack([group, flips])
    return Symmetry(group, NO_SYMMETRY.axes)


def _find_breaking_features(matcher: SurfaceMatcher, rotations: Floats, center: Floats) -> Ints:
    """Samples that some of `rotations` move off the surface, in random order."""
    features = matcher.find_features(rotations[:3], center)
    if len(features) == 0:
        features = np.unique(
            np.concatenate([matcher.find_features(candidate[None], center) for candidate in rotations])
        )
    return np.random.default_rng(0).permutation(features)


def _find_best_flip(matcher: SurfaceMatcher, axis: Floats, order: int, center: Floats, features: Ints) -> Floats:
    """The 180-degree rotation perpendicular to `axis` that maps the features closest to the surface."""
    first_flip, samples = build_flip(axis, find_perpendicular(axis)), features[:FLIP_SAMPLE_COUNT]

    def build_rotation(angle: float) -> Floats:
        return np.asarray(build_axis_rotations(axis, np.array(angle))[0] @ first_flip)

    def compute_cost(angle: float) -> float:
        distances = matcher.match_samples(samples, build_rotation(angle), center, FLIP_MAX_DISTANCE * matcher.diameter)
        return float(np.mean(distances[1] ** 2))

    angles, step = np.linspace(0, 2 * np.pi / order, max(360 // order, 12), endpoint=False, retstep=True)
    minima = [
        minimize_scalar(compute_cost, bounds=(angle - step, angle + step), method="bounded")
        for angle in sorted(angles, key=compute_cost)[:4]
    ]
    return build_rotation(min(minima, key=lambda minimum: minimum.fun).x)


def _find_spherical_subgroup(matcher: SurfaceMatcher, approximate: Symmetry, center: Floats) -> Symmetry:
    rotations = Rotation.random(6, rng=0).as_matrix()
    if matcher.is_invariant(rotations, center, FIRST_SAMPLES):
        return approximate
    features = _find_breaking_features(matcher, rotations, center)
    axes = _list_feature_axes(matcher, features, center)
    subgroups = [_find_axial_subgroup(matcher, axes[0], center, True)]
    if len(subgroups[0].axes):
        return subgroups[0]
    for axis in axes[1:]:
        if any(matcher.is_invariant(build_cyclic_group(axis, n)[1:2], center, features) for n in (2, 3, 5, 7)):
            subgroups.append(_find_axial_subgroup(matcher, axis, center, True))
    largest, *others = sorted(subgroups, key=lambda subgroup: -subgroup.order)
    if len(largest.axes):
        return largest
    group = largest.rotations
    for generator in (other.rotations[1] for other in others if len(other.rotations) > 1):
        extended_group = extend_group(group, generator)
        if (
            extended_group is not None
            and len(extended_group) > len(group)
            and matcher.is_invariant(extended_group[1:], center, features)
        ):
            group = extended_group
    return Symmetry(group, NO_SYMMETRY.axes)


def _list_feature_axes(matcher: SurfaceMatcher, features: Ints, center: Floats) -> Floats:
    """Candidate axes for a sphere's features: their principal axes, centroids, and the bisectors of those."""
    mesh, triangles = matcher.mesh, np.unique(matcher.triangles[features])
    pairs = mesh.face_adjacency[np.isin(mesh.face_adjacency, triangles).all(axis=1)]
    feature_indices = np.unique(label_components(len(mesh.faces), pairs)[triangles], return_inverse=True)[1]
    areas, corners = mesh.area_faces[triangles], mesh.triangles[triangles] - center
    points = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
    principal = np.linalg.eigh(np.einsum("t,tki,tkj->ij", areas, points, points))[1].T[::-1]
    moments = np.column_stack([np.bincount(feature_indices, areas * column) for column in corners.mean(axis=1).T])
    largest = list_distinct_axes(
        moments[np.argsort(-np.bincount(feature_indices, areas), kind="stable")[:MAX_FEATURE_COUNT]]
    )
    bisectors = [a + sign * b for a, b in combinations(largest, 2) for sign in (1, -1)]
    return list_distinct_axes(np.vstack([largest, principal, *bisectors]))
