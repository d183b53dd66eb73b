"""Estimates how far a mesh is from the smooth surfaces that it was tessellated from."""

from dataclasses import dataclass

import numpy as np
import trimesh

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.mesh.faces import MAX_COPLANAR_ANGLE, label_components

# Coarse exports give a small bore 12 sides.
MAX_SMOOTH_ANGLE = np.radians(31)
# Bounds on the ratio of a facet's chord error to that of a regular prism with its width and dihedral angle.
SINGLY_CURVED_FACTOR, DOUBLY_CURVED_FACTOR = 1.25, 4.0
MAX_CHORD_RATIO = 2.5


@dataclass(frozen=True)
class _ChordPairs:
    """Pairs of consecutive chords of a curve."""

    triangles: Ints  # (n,) a triangle of the patch that each lies on
    angles: Floats  # (n,) between the two chords
    lengths: Floats  # (n, 2)
    factors: Floats | float


def estimate_chord_errors(mesh: trimesh.Trimesh) -> Floats:
    """(t,): an upper estimate of the chord error of each triangle's smooth patch; 0 for a plane between creases.

    An arc that is divided into chords of length w at angle a has chord error w * a / 8. Each pair takes the shorter
    of its chords, so that a designed flat among the narrow facets of a cylinder is not counted as one of them. That
    underestimates a patch whose chords are uneven throughout, so it is scaled by their mean ratio.
    """
    patch_indices = label_components(
        len(mesh.faces), mesh.face_adjacency[mesh.face_adjacency_angles < MAX_SMOOTH_ANGLE]
    )
    surface_pairs = _list_surface_chord_pairs(mesh)
    errors = np.zeros((2, patch_indices.max() + 1))
    for row, chord_pairs in zip(errors, (surface_pairs, _list_crease_chord_pairs(mesh)), strict=True):
        patches, min_lengths = patch_indices[chord_pairs.triangles], np.maximum(chord_pairs.lengths.min(axis=1), 1e-30)
        ratios = np.minimum(chord_pairs.lengths.max(axis=1) / min_lengths, MAX_CHORD_RATIO)
        mean_ratios = (
            np.bincount(patches, chord_pairs.angles * ratios)[patches]
            / np.bincount(patches, chord_pairs.angles)[patches]
        )
        np.maximum.at(row, patches, chord_pairs.factors * mean_ratios * min_lengths * chord_pairs.angles / 8)
    return np.asarray(np.where(errors[0] > 0, errors.max(axis=0), 0)[patch_indices])


def _list_surface_chord_pairs(mesh: trimesh.Trimesh) -> _ChordPairs:
    """At each smooth edge between two planar facets. The chords are the facets' widths."""
    pairs, angles = mesh.face_adjacency, mesh.face_adjacency_angles
    facet_indices = label_components(len(mesh.faces), pairs[angles < MAX_COPLANAR_ANGLE])
    is_curved = (angles >= MAX_COPLANAR_ANGLE) & (angles < MAX_SMOOTH_ANGLE)
    pairs, angles = pairs[is_curved], angles[is_curved]
    edges = np.diff(mesh.vertices[mesh.face_adjacency_edges[is_curved]], axis=1)[:, 0]
    tangents, facets = edges / np.maximum(np.linalg.norm(edges, axis=1, keepdims=True), 1e-30), facet_indices[pairs]

    binormals = np.cross(mesh.face_normals[pairs], tangents[:, None])
    variances = np.einsum("esi,esij,esj->es", binormals, _compute_covariances(mesh, facet_indices)[facets], binormals)
    widths = np.sqrt(12 * np.maximum(variances, 0))

    # Each facet's curvature tensor, in units of chord error, has one nonzero eigenvalue on a cylinder or cone.
    curvatures = np.zeros((facet_indices.max() + 1, 3, 3))
    np.add.at(curvatures, facets, np.einsum("e,ei,ej->eij", widths.min(axis=1) * angles, tangents, tangents)[:, None])
    eigenvalues = np.linalg.eigvalsh(curvatures)
    isotropy = (eigenvalues[:, 1] / np.maximum(eigenvalues[:, 2], 1e-30))[facets].min(axis=1)
    factors = SINGLY_CURVED_FACTOR + (DOUBLY_CURVED_FACTOR - SINGLY_CURVED_FACTOR) * isotropy
    return _ChordPairs(pairs[:, 0], angles, widths, factors)


def _list_crease_chord_pairs(mesh: trimesh.Trimesh) -> _ChordPairs:
    """Along the creases, once for the patch on each side. A rim can be coarser than the facets that meet it."""
    is_crease = mesh.face_adjacency_angles >= MAX_SMOOTH_ANGLE
    edges, pairs = mesh.face_adjacency_edges[is_crease], mesh.face_adjacency[is_crease]
    starts, ends = edges.ravel(), edges[:, ::-1].ravel()
    order = np.argsort(starts, kind="stable")
    half_edges = order[np.bincount(starts)[starts[order]] == 2].reshape(-1, 2)
    chords = np.asarray(mesh.vertices[ends[half_edges]] - mesh.vertices[starts[half_edges]])
    angles = np.arctan2(
        np.linalg.norm(np.cross(chords[:, 0], chords[:, 1]), axis=1), -np.vecdot(*chords.swapaxes(0, 1))
    )
    is_curved = (angles >= MAX_COPLANAR_ANGLE) & (angles < MAX_SMOOTH_ANGLE)
    triangles, lengths = pairs[half_edges[is_curved, 0] // 2].ravel(), np.linalg.norm(chords[is_curved], axis=2)
    return _ChordPairs(triangles, np.repeat(angles[is_curved], 2), np.repeat(lengths, 2, axis=0), SINGLY_CURVED_FACTOR)


def _compute_covariances(mesh: trimesh.Trimesh, facet_indices: Ints) -> Floats:
    """(facets, 3, 3): the covariance of a uniformly distributed point of each facet."""
    areas = np.maximum(mesh.area_faces, 1e-30)
    weights = areas / np.bincount(facet_indices, areas)[facet_indices]
    means = np.column_stack([np.bincount(facet_indices, weights * column) for column in mesh.triangles_center.T])
    corners = mesh.triangles - means[facet_indices, None]
    points = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
    covariances = np.zeros((len(means), 3, 3))
    np.add.at(covariances, facet_indices, points.transpose(0, 2, 1) @ points * (weights / 12)[:, None, None])
    return covariances
