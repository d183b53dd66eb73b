"""Compares a tessellation with the STEP file's own geometry. Open CASCADE reports neither of these defects."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.polygons import compute_area_vectors
from vacl_codegen.mesh.gltf import GlbFile
from vacl_codegen.mesh.step_entities import StepEntities, StepFace
from vacl_codegen.mesh.weld import find_distinct_triangles, find_open_edges, list_directed_edges, weld_equal_vertices

MATCH_DISTANCE_M = 2e-5
CLOSED_SURFACES = {"SPHERICAL_SURFACE": "sphere", "TOROIDAL_SURFACE": "torus"}


def find_missing_faces(glb: GlbFile, entities: StepEntities, meters_per_unit: float) -> list[StepFace]:
    """The faces whose vertices all lie on the rims of the tessellation's openings."""
    rims = [np.zeros((0, 3))]
    for mesh in glb.document.meshes:
        for primitive in mesh.primitives:
            vertices, faces = weld_equal_vertices(*glb.read_primitive(primitive, []))
            faces = find_distinct_triangles(faces)
            rims.append(vertices[list_directed_edges(faces)[find_open_edges(faces), 0]])
    tree = KDTree(np.vstack(rims))
    return [
        face
        for face in entities.faces
        if len(points := entities.list_vertices(face) * meters_per_unit)
        and tree.query(points)[0].max() < MATCH_DISTANCE_M
    ]


def find_inverted_faces(
    glb: GlbFile, entities: StepEntities, meters_per_unit: float, exempt_ids: Collection[int]
) -> list[StepFace]:
    """The faces of the file whose surface is tessellated with its material on the wrong side.

    On a sphere or torus a loop bounds two regions, and Open CASCADE may select the other one. The solid is then still
    closed, but that face or all the others point inward. The faces in `exempt_ids` may point either way.
    """
    faces = [face for face in entities.faces if face.surface_type in ("PLANE", *CLOSED_SURFACES)]
    faces += [replace(face, same_sense=not face.same_sense) for face in faces if face.entity_id in exempt_ids]
    tree = KDTree(np.reshape([_compute_face_signature(face, entities, meters_per_unit) for face in faces], (-1, 6)))
    inverted = []
    for signature in _list_tessellated_signatures(glb):
        (distance, opposite_distance), (_, opposite) = tree.query([signature, -signature])
        if opposite_distance < MATCH_DISTANCE_M < distance:
            inverted.append(faces[opposite])
    return list(dict.fromkeys(inverted))


def _compute_face_signature(face: StepFace, entities: StepEntities, meters_per_unit: float) -> Floats:
    """A signature that changes sign with the face's orientation: a plane's equation, or a radius."""
    signature, sign = np.zeros(6), 1 if face.same_sense else -1
    if face.surface_type == "PLANE":
        origin, normal = entities.get_placement(face.surface_id)
        signature[:4] = *normal, normal @ origin * meters_per_unit
    else:
        radius = float(entities.get_parameters(face.surface_id)[-1]) * meters_per_unit
        signature[4 if face.surface_type == "SPHERICAL_SURFACE" else 5] = radius
    return sign * signature


def _list_tessellated_signatures(glb: GlbFile) -> Iterator[Floats]:
    """The signatures of `_compute_face_signature`, with the sign that the triangles' winding gives."""
    for primitive in (primitive for mesh in glb.document.meshes for primitive in mesh.primitives):
        if not (brep := primitive.extensions.get("TM_brep_faces")):
            continue
        vertices, triangles = glb.read_primitive(primitive, [])
        face_indices = glb.read_accessor(brep["faceIndices"])[:, 0]
        order = np.argsort(face_indices, kind="stable")
        sorted_indices = face_indices[order]
        for surface in filter(None, brep["faces"]):
            start, end = np.searchsorted(sorted_indices, [surface["face_index"], surface["face_index"] + 1])
            if end > start and surface["type"] in ("plane", *CLOSED_SURFACES.values()):
                yield _compute_triangle_signature(surface, vertices[triangles[order[start:end]]])


def _compute_triangle_signature(surface: dict[str, Any], corners: Floats) -> Floats:
    signature, centroids = np.zeros(6), corners.mean(axis=1)
    if surface["type"] == "plane":
        normals = np.array(surface["normal"])
        signature[:4] = *normals, normals @ surface["origin"]
    elif surface["type"] == "sphere":
        normals, signature[4] = centroids - surface["center"], surface["radius"]
    else:
        offsets, axis = centroids - surface["center"], np.array(surface["axis"])
        radial = offsets - np.outer(offsets @ axis, axis)
        normals = offsets - surface["major_radius"] * radial / np.linalg.norm(radial, axis=1, keepdims=True)
        signature[5] = surface["minor_radius"]
    return np.asarray(np.sign(np.sum(compute_area_vectors(corners) * normals)) * signature)
