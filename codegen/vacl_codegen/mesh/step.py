"""STEP files: tessellation by Open CASCADE, repeated with other settings where it fails the checks."""

import math
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
lazy import cascadio

from vacl_codegen.arrays import Floats
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.polygons import compute_signed_volume
from vacl_codegen.geometry.symmetry import GENERIC_DIRECTION, find_perpendicular
from vacl_codegen.mesh.gltf import GlbFile
from vacl_codegen.mesh.raw_mesh import MM_PER_FILE_UNIT, RawMesh
from vacl_codegen.mesh.step_checks import CLOSED_SURFACES, find_inverted_faces, find_missing_faces
from vacl_codegen.mesh.step_entities import StepEntities, StepFace
from vacl_codegen.mesh.weld import find_distinct_triangles, find_open_edges, weld_equal_vertices

CHORD_ERROR_MM, COARSE_CHORD_ERROR_MM = 0.01, 0.1
MAX_CHORD_ANGLE_RAD, MIN_CHORD_ANGLE_RAD = 0.5, 0.05
TRIANGLE_BUDGET = 200_000
RULED_SURFACES = ("CONICAL_SURFACE", "CYLINDRICAL_SURFACE")
VOLUME_TOLERANCE = 0.01
LISTED_FACE_COUNT = 5
EXPORT_ADVICE = "export it as STL or 3MF"


@dataclass(frozen=True)
class _Tessellation:
    glb: GlbFile
    mesh: RawMesh  # in meters, on the STEP file's own axes
    note: str | None

    def is_closed(self) -> bool:
        return (
            len(find_open_edges(find_distinct_triangles(weld_equal_vertices(self.mesh.vertices, self.mesh.faces)[1])))
            == 0
        )

    def compute_volume(self) -> float:
        return compute_signed_volume(self.mesh.vertices, self.mesh.faces)


def read_step(data: bytes) -> RawMesh:
    if b"END-ISO-10303-21" not in data:
        raise InputError("unreadable STEP, truncated or another format: no 'END-ISO-10303-21' at the end")
    entities = StepEntities(data)
    if external_files := entities.list_external_files():
        raise InputError(
            f"an assembly whose components are in other files ({', '.join(external_files)}); "
            "export it as one file, or compile one of those"
        )
    if not entities.faces:
        _tessellate_file(data, CHORD_ERROR_MM, MAX_CHORD_ANGLE_RAD)  # raises with the cause, if the file is damaged
    reader = _StepReader(data, entities)
    result = reader.close_gaps(reader.correct_inverted_faces(reader.tessellate(CHORD_ERROR_MM)))
    cause = None
    if not result.is_closed() and (missing := find_missing_faces(result.glb, entities, reader.meters_per_unit)):
        cause = f"{_format_faces(missing)} could not be tessellated; {EXPORT_ADVICE}"
    notes = (result.note,) if result.note else ()
    return RawMesh(result.mesh.vertices / reader.meters_per_unit, result.mesh.faces, reader.unit, notes, cause)


class _StepReader:
    def __init__(self, data: bytes, entities: StepEntities) -> None:
        self.data, self.entities, self.unit = data, entities, entities.find_unit()
        self.meters_per_unit = MM_PER_FILE_UNIT[self.unit] / 1000
        self.sphere_ids = sorted({f.surface_id for f in entities.faces if f.surface_type == "SPHERICAL_SURFACE"})
        self.directions: dict[int, tuple[Floats, Floats]] = {}  # of the surfaces that have been reoriented
        self.chord_angle = self._choose_chord_angle()

    def _choose_chord_angle(self) -> float:
        """In a spherical face Open CASCADE bounds only the angle, not the chord error, so large radii reduce it."""
        radii = [float(self.entities.get_parameters(sphere_id)[-1]) for sphere_id in self.sphere_ids]
        angle_for_accuracy = math.sqrt(32 * CHORD_ERROR_MM / (max(radii, default=1e-9) * MM_PER_FILE_UNIT[self.unit]))
        # The angle applies to every face, and a doubly curved one has about 20 / angle^2 triangles.
        curved_count = sum(face.surface_type not in ("PLANE", *RULED_SURFACES) for face in self.entities.faces)
        angle_within_budget = math.sqrt(20 * curved_count / TRIANGLE_BUDGET)
        return min(max(angle_for_accuracy, angle_within_budget, MIN_CHORD_ANGLE_RAD), MAX_CHORD_ANGLE_RAD)

    def tessellate(self, chord_error_mm: float, note: str | None = None) -> _Tessellation:
        data = self.entities.reorient_surfaces(self.directions) if self.directions else self.data
        glb = _tessellate_file(data, chord_error_mm, self.chord_angle)
        return _Tessellation(glb, RawMesh(*glb.read_scene()), note)

    def find_inverted_faces(self, tessellation: _Tessellation, include_unoriented: bool = False) -> list[StepFace]:
        if not any(map(self.entities.has_type, CLOSED_SURFACES)):
            return []
        exempt_ids = () if include_unoriented else self.entities.unoriented_face_ids
        return find_inverted_faces(tessellation.glb, self.entities, self.meters_per_unit, exempt_ids)

    def correct_inverted_faces(self, first: _Tessellation) -> _Tessellation:
        """Inversion occurs where an edge runs along a sphere's seam. Any axis describes the same sphere."""
        # An inverted face of a void or an open shell is a reason to try other seams, but not to reject the file.
        if not (inverted := self.find_inverted_faces(first, include_unoriented=bool(self.sphere_ids))):
            return first
        if self.sphere_ids:
            self.directions = dict.fromkeys(self.sphere_ids, (GENERIC_DIRECTION, find_perpendicular(GENERIC_DIRECTION)))
            second = self.tessellate(CHORD_ERROR_MM)
            if not self.find_inverted_faces(second):
                return second
            if math.isclose(first.compute_volume(), second.compute_volume(), rel_tol=VOLUME_TOLERANCE):
                # The seams make no difference, so the file's orientation flags are incorrect.
                self.directions = {}
                return first
        raise InputError(
            f"the tessellation contradicts the file's geometry: {_format_faces(inverted)} came out with the material "
            f"on the wrong side; {EXPORT_ADVICE}"
        )

    def close_gaps(self, first: _Tessellation) -> _Tessellation:
        """Open CASCADE silently omits some valid faces, such as a chamfer's cone."""
        if first.is_closed():
            return first
        note = f"tessellated to {COARSE_CHORD_ERROR_MM} mm, as {CHORD_ERROR_MM} mm leaves gaps"
        if self._is_improvement(coarse := self.tessellate(COARSE_CHORD_ERROR_MM, note), first):
            return coarse
        if seams := self._align_seams(find_missing_faces(first.glb, self.entities, self.meters_per_unit)):
            self.directions |= seams
            if self._is_improvement(aligned := self.tessellate(CHORD_ERROR_MM), first):
                return aligned
        return first

    def _is_improvement(self, retry: _Tessellation, first: _Tessellation) -> bool:
        return retry.is_closed() and len(self.find_inverted_faces(retry)) <= len(self.find_inverted_faces(first))

    def _align_seams(self, faces: list[StepFace]) -> dict[int, tuple[Floats, Floats]]:
        """Directions that put the seam of each cone or cylinder through its face's outermost vertex."""
        directions = {}
        for face in faces:
            if face.surface_type in RULED_SURFACES:
                origin, axis = self.entities.get_placement(face.surface_id)
                offsets = self.entities.list_vertices(face) - origin
                radial = max(offsets - np.outer(offsets @ axis, axis), key=lambda vector: float(vector @ vector))
                directions[face.surface_id] = axis, radial
        return directions


def _format_faces(faces: list[StepFace]) -> str:
    listed = ", ".join(f"#{face.entity_id} ({face.surface_type})" for face in faces[:LISTED_FACE_COUNT])
    remainder = f" and {len(faces) - LISTED_FACE_COUNT} more" if len(faces) > LISTED_FACE_COUNT else ""
    return f"{'faces' if len(faces) > 1 else 'face'} {listed}{remainder}"


def _tessellate_file(data: bytes, chord_error_mm: float, chord_angle: float) -> GlbFile:
    with tempfile.TemporaryFile() as log:
        # Open CASCADE only prints its errors, then continues with whatever it could read.
        with _redirect_descriptor(1, log), _redirect_descriptor(2, log):
            glb = cascadio.load(
                data, tol_linear=chord_error_mm, tol_angular=chord_angle, use_parallel=False, include_brep=True
            )
        log.seek(0)
        error_match = re.search(r"\* ERR ([^*]*)", log.read().decode("latin-1"))
    if error_match or not glb:
        raise InputError(f"unreadable STEP: {error_match[1].strip() if error_match else 'it holds no surfaces'}")
    return GlbFile(glb)


@contextmanager
def _redirect_descriptor(descriptor: int, file: IO[bytes]) -> Iterator[None]:
    original = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)
