"""The faces that a user names, each by a point on it."""

from collections.abc import Mapping

import numpy as np
from trimesh.triangles import closest_point

from vacl_codegen.config.named_values import Point
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.part import Part

# Fractions of the diameter: a point's maximum distance from the surface, and its minimum margin to any other face.
MAX_SURFACE_DISTANCE, MIN_EDGE_MARGIN = 0.02, 1e-4


def find_faces(part: Part, points: Mapping[str, Point]) -> dict[int, str]:
    """Maps each face index to its name."""
    corners, names = part.surface.vertices[part.surface.triangles], dict[int, str]()
    for name, point in points.items():
        distances = np.linalg.norm(closest_point(corners, np.tile(point, (len(corners), 1))) - point, axis=1)
        face, error_prefix = (
            int(part.face_indices[np.argmin(distances)]),
            "face '{}': the point {:g},{:g},{:g}".format(name, *point),
        )
        if distances.min() > MAX_SURFACE_DISTANCE * part.diameter:
            raise InputError(
                f"{error_prefix} is {distances.min():.3g} mm from the part; give it in mm, in the CAD frame"
            )
        if (part.face_indices[distances < distances.min() + MIN_EDGE_MARGIN * part.diameter] != face).any():
            raise InputError(f"{error_prefix} is on an edge; give one well inside the face")
        if face in names:
            raise InputError(f"{error_prefix} is on the same face as '{names[face]}'")
        names[face] = name
    return names
