"""Repairs a file's triangles into the closed outer surface of one part."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.polygons import compute_area_vectors, compute_surface_area
from vacl_codegen.mesh import weld
from vacl_codegen.mesh.bodies import compute_shell_union, subtract_bodies
from vacl_codegen.mesh.shells import build_caps, find_shells, is_planar

# Fractions of the bounding box's diagonal, so that an incorrect unit changes no decision.
WELD_DISTANCE = 1e-5
MIN_CONTACT_GAP = 1e-3
MAX_CLEARANCE = 0.02
MIN_TRIANGLE_ALTITUDE = 1e-12

MAX_SHELLS = 1000


@dataclass(frozen=True)
class OpeningLimits:
    """How much of a surface may be missing, as fractions of its area."""

    max_fraction: float
    max_triangle_fraction: float  # a gap of three edges has only one cap, and in a coarse mesh it is large
    cause: str  # reported if the limit is exceeded


MESH_OPENING_LIMITS = OpeningLimits(0.05, 0.10, "the file may be cut short, or faces are missing")


def repair_mesh(
    vertices: Floats, faces: Ints, opening_limits: OpeningLimits, get_resolution: Callable[[float], float]
) -> tuple[Floats, Ints, tuple[str, ...]]:
    """Returns (n, 3) vertices, (m, 3) faces and a note for each kind of repair made.

    `get_resolution` gives the smallest gap that the sensor can resolve in a part with a given diagonal.
    """
    notes: list[str] = []
    vertices, shells, diagonal = _build_shells(vertices, faces, opening_limits, notes)
    if len(shells) == 1 and _is_nondegenerate_manifold(vertices, shells[0], MIN_TRIANGLE_ALTITUDE * diagonal):
        return *_remove_unused_vertices(vertices, shells[0]), tuple(notes)
    max_gap = min(max(get_resolution(diagonal), MIN_CONTACT_GAP * diagonal), MAX_CLEARANCE * diagonal)
    return *compute_shell_union(vertices, shells, max_gap, notes), tuple(notes)


def subtract_meshes(solids: list[tuple[Floats, Ints]], negatives: list[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    """The union of `solids` minus that of `negatives`. Each is a (vertices, faces) pair, which is closed first."""
    solid_shells, negative_shells = (
        [_build_shells(vertices, faces, MESH_OPENING_LIMITS, [])[:2] for vertices, faces in meshes]
        for meshes in (solids, negatives)
    )
    return subtract_bodies(solid_shells, negative_shells)


def _build_shells(
    vertices: Floats, faces: Ints, opening_limits: OpeningLimits, notes: list[str]
) -> tuple[Floats, list[Ints], float]:
    """The welded vertices, the closed shells, and the diagonal."""
    vertices, faces = weld.weld_equal_vertices(*_remove_unused_vertices(vertices, faces))
    diagonal = float(np.linalg.norm(np.ptp(vertices, axis=0)))
    tolerance = WELD_DISTANCE * diagonal
    faces = _weld_faces(vertices, faces, tolerance, notes)
    return vertices, _close_shells(vertices, faces, tolerance, opening_limits, notes), diagonal


def _weld_faces(vertices: Floats, faces: Ints, tolerance: float, notes: list[str]) -> Ints:
    welded = weld.find_distinct_triangles(faces)
    is_open = len(weld.find_open_edges(welded)) > 0
    if is_open:
        welded = weld.find_distinct_triangles(weld.weld_nearby_vertices(vertices, welded, tolerance))
    if not len(welded):
        raise InputError("every triangle has no area")
    if dropped_count := len(faces) - len(welded):
        notes.append(f"repeated or collapsed triangles dropped: {dropped_count:,}")
    return weld.split_t_junctions(vertices, welded, tolerance) if is_open else welded


def _close_shells(
    vertices: Floats, faces: Ints, tolerance: float, opening_limits: OpeningLimits, notes: list[str]
) -> list[Ints]:
    labels, is_flipped = find_shells(faces)
    if labels.max() >= MAX_SHELLS:
        raise InputError(f"the surface is in {labels.max() + 1:,} pieces, over the limit of {MAX_SHELLS:,}")
    open_keys = set(weld.compute_edge_keys(weld.list_directed_edges(faces)[weld.find_open_edges(faces)]).tolist())
    faces = np.where(is_flipped[:, None], faces[:, ::-1], faces)
    surface_area, nonplanar_seam_area, missing_triangle_count = compute_surface_area(vertices, faces), 0.0, 0
    shells, opening_areas, flipped_count, sheet_count = [], [], 0, 0
    for face_indices in np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]):
        patches = [faces[face_indices]]
        for rim, cap in build_caps(vertices, patches[0], tolerance):
            patches.append(cap)
            if open_keys.intersection(weld.compute_edge_keys(rim).tolist()):
                opening_areas.append(compute_surface_area(vertices, cap))
                missing_triangle_count += len(cap) == 1
            elif not is_planar(vertices[rim[:, 0]], tolerance):
                # A rim that other shells share is where bodies touch. Only a planar one has a unique cap.
                nonplanar_seam_area += compute_surface_area(vertices, cap)
        shell = np.concatenate(patches)
        volume, area = _compute_volume_and_area(vertices, shell)
        if abs(volume) <= tolerance * area:
            sheet_count += 1
            # A two-sided sheet has no rim, but counts as an opening like a one-sided one.
            if len(patches) == 1 and area > tolerance**2:
                opening_areas.append(area / 2)
            continue
        shells.append(shell if volume > 0 else shell[:, ::-1])
        flipped_count += int((is_flipped[face_indices] == (volume > 0)).sum())
    if nonplanar_seam_area > opening_limits.max_fraction * surface_area:
        raise InputError("its bodies share edges in a way that hides which faces are inside; unite them before export")
    if opening_areas:
        limit = (
            opening_limits.max_triangle_fraction
            if missing_triangle_count == len(opening_areas)
            else opening_limits.max_fraction
        )
        notes.append(_validate_openings(opening_areas, surface_area, limit, opening_limits.cause))
    if not shells:
        raise InputError("the surface encloses no volume")
    if sheet_count:
        notes.append(f"pieces of no thickness dropped: {sheet_count}")
    if flipped_count and len(shells) == 1:
        notes.append(f"triangles turned outward: {flipped_count:,}")
    return shells


def _validate_openings(areas: list[float], surface_area: float, limit: float, cause: str) -> str:
    fraction = sum(areas) / surface_area if surface_area else 1.0
    if fraction > limit:
        raise InputError(
            f"the surface is open: its openings come to {fraction:.1%} of its area (limit {100 * limit:g}%); {cause}"
        )
    return f"openings closed: {len(areas)} ({fraction:.2%} of the area)"


def _is_nondegenerate_manifold(vertices: Floats, shell: Ints, min_height: float) -> bool:
    corners = vertices[shell]
    heights = np.linalg.norm(compute_area_vectors(corners), axis=1) / np.ptp(corners, axis=1).max(axis=1)
    edge_use_counts = np.unique(weld.compute_edge_keys(weld.list_directed_edges(shell)), return_counts=True)[1]
    return bool((heights > min_height).all() and (edge_use_counts == 2).all())


def _compute_volume_and_area(vertices: Floats, shell: Ints) -> tuple[float, float]:
    normals = compute_area_vectors(vertices[shell])
    offsets = vertices[shell[:, 0]] - vertices[shell[0, 0]]
    return float((normals * offsets).sum() / 3), float(np.linalg.norm(normals, axis=1).sum())


def _remove_unused_vertices(vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
    is_used = np.zeros(len(vertices), bool)
    is_used[faces] = True
    return vertices[is_used], (np.cumsum(is_used) - 1)[faces]
