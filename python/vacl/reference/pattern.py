"""Reference implementation of kernels/pattern.c."""

import numpy as np

from vacl.reference.curvature_terms import compute_curvature_terms
from vacl.reference.needles import NORMAL_LENGTH, compute_node_tangents
from vacl.reference.part_mask import Result
from vacl.reference.vectors import scale_to_unit_length
from vacl_codegen.arrays import Ints
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.regions import PATTERN_SIDE

PLANAR, CYLINDRICAL, CONVEX, CONCAVE, HYPERBOLIC = range(1, 6)


def _classify_surface(constants: Constants, patch: Ints, mean: Ints, gaussian: Ints) -> Ints:
    limit, means = patch * NORMAL_LENGTH, np.outer([1, -1], mean * constants.flat_radius)
    between = (limit - means) * NORMAL_LENGTH + gaussian * constants.flat_radius**2 < 0
    convex_count, concave_count = np.where(between, 1, 2 * (means > 2 * limit))
    cases = [
        (patch <= 0) | (convex_count + concave_count == 0),
        convex_count == 2,
        concave_count == 2,
        convex_count == concave_count,
    ]
    return np.select(cases, [PLANAR, CONVEX, CONCAVE, HYPERBOLIC], CYLINDRICAL)


def match_pattern(constants: Constants, needles: Result, labels: Result, face: Result, prototypes: Ints) -> Result:
    positions = (2 * np.indices((PATTERN_SIDE,) * 2)[::-1].reshape(2, -1).T + 1 - PATTERN_SIDE) * face["spread"] >> 3
    points = face["centroid"] + (
        positions @ [face["axis"], scale_to_unit_length(np.cross(face["normal"], face["axis"]))] >> 12
    )
    z, counts = points[:, 2:], np.array([needles["columns"], needles["rows"]])
    pitch = np.clip(compute_node_tangents(constants, needles["step"]) * 16 * (needles["origin"][2] + z) >> 24, 1, 32767)
    lateral_offsets = points[:, :2] - (needles["ray"] * z >> 24)
    nodes = np.clip((32 * lateral_offsets + counts * pitch) // (2 * pitch), 0, counts - 1) @ [1, counts[0]]
    filled = (labels["label"][nodes] == face["label"]) & (face["label"] > 0)
    types = np.zeros(len(nodes), int)
    types[filled] = _classify_surface(
        constants, *compute_curvature_terms(needles, labels, labels["source"][nodes[filled]])
    )
    orientations = np.array([prototypes, prototypes[:, ::-1]])
    intersection, union = ((orientations == types) & filled).sum(axis=2), ((orientations > 0) | filled).sum(axis=2)
    return {"types": types, "match": (1000 * intersection // np.maximum(union, 1)).max(axis=0)}
