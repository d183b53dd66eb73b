"""The constants and tables of the firmware, which the C and the reference both read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Tables = dict[str, NDArray[Any]]  # a scalar is a macro

# Sizes that the shared header fixes.
SIZES = {
    "POINTS": 64,
    "SAMPLES": 48,
    "MAX_SEGMENTS": 12,
    "FEATURE_COUNT": 78,
    "EMBEDDING_SIZE": 48,
    "CANDIDATES": 32,
    "GRADIENTS": 32,
    "RING": 9,
    "MARGIN": 5,
}
SET_FEATURE_COUNT = 2 * SIZES["EMBEDDING_SIZE"] + 49
MOVE_FEATURE_COUNT = 14

DESCRIPTIONS = {
    "WIDTH": "of a raw frame, in pixels",
    "HEIGHT": "of a raw frame, in pixels",
    "STEP": "the side of a cell, in pixels",
    "COLUMNS": "of cells",
    "ROWS": "of cells",
    "FOCAL": "the focal length, in cells",
    "CENTER_X": "the optical center's column, in Q4 cells",
    "CENTER_Y": "the optical center's row, in Q4 cells",
    "MAX_REGIONS": "the maximum region count",
    "MIN_SEED_AREA": "the minimum area of a seed region, in cells",
    "MIN_VALID_SAMPLE": "the minimum valid sample",
    "GROWTH_ITERATIONS": "iterations of region growing",
    "BAND_BITS": "depths that share all but these bits are one band",
    "BAND_COUNT": "of depth",
    "SLOPE_COUNT": "entries of slope_sines",
    "MIN_EDGE_THRESHOLD": "the edge threshold of an image without noise, in grey levels",
    "UNIFORM_THRESHOLD": "the maximum gradient of a uniform area without noise, in Q1 grey levels",
    "UNIFORM_NOISE_GAIN": "the increase of VACL_UNIFORM_THRESHOLD per unit of noise, Q4",
    "BACKGROUND_AREA_DIVISOR": "a uniform area of at least the frame divided by this is a background",
    "EDGE_NOISE_GAIN": "the increase of VACL_MIN_EDGE_THRESHOLD per unit of noise, Q4",
    "MIN_SEGMENT_POINTS": "in contour points; shorter segments are rounded corners",
    "MIN_SHARED_POINTS": "the points that two contours must share to be joined",
    "MAX_STRAIGHT_BEND": "the maximum sagitta of a straight segment over its chord, Q8",
    "MAX_PARALLEL_ANGLE": "the maximum angle between parallel segments",
    "MAX_GROUP_SEGMENTS": "the maximum segment count of a boundary group",
    "VOLUME_COUNT": "that the targets are made of",
    "FACE_COUNT": "that those volumes have",
    "LABEL_COUNT": "pairs of a volume and a face",
    "AMBIGUOUS_LABEL_COUNT": "entries of ambiguous_labels",
    "GROUP_CODE_COUNT": "entries of group_codes",
    "FACE_WIDTH": "of the face network's first layer",
    "SET_WIDTH": "of the set network's first layer",
    "FACE_OUTPUT_COUNT": "outputs of the face network",
    "SET_OUTPUT_COUNT": "outputs of the set network",
    "EXPONENTIAL_COUNT": "entries of exponentials",
    "MIN_GROUP_POINTS": "the group length that a face gets if no boundary group of it is found, in points",
    "MIN_SEED_PROBABILITY": "the minimum probability of a label at which a search starts, Q8",
    "MIN_LABEL_PROBABILITY": "the minimum probability at which a region may be assigned to a face, Q8",
    "MIN_ASPECT_SCORE": "the minimum aspect score of an evaluated region set, Q15",
    "MIN_CONFIDENT_SCORE": "aspect score x plausibility, above which a match's regions are not searched again",
    "MIN_UNFLAGGED_PLAUSIBILITY": "the minimum plausibility that is not flagged",
    "MIN_PLAUSIBILITY": "the minimum plausibility that is reported",
    "MIN_OBJECT_SCORE": "the minimum score of a reported object",
    "MAX_VERIFICATIONS": "the maximum hypothesis count of one search",
    "MAX_SET_EVALUATIONS": "the maximum count of evaluated region sets in one search",
    "discontinuity_thresholds": "By band: the depth step between adjacent cells that is a discontinuity.",
    "slope_gains": "By band: 2^20 over the width of two cells, in units of 1/9 sample.",
    "convex_thresholds": "By band: the change in the sine of the slope, Q8, that is a convex edge despite noise.",
    "concave_thresholds": "By band: the threshold of a concave edge. It is lower, as few faces are concave.",
    "smooth_limits": "By band: an offset and a range. A second difference plus the offset in that range is no edge.",
    "gradient_levels": "The 4-bit level of each gradient magnitude, which is in Q1 grey levels.",
    "level_strengths": "The edge strength of each level, in grey levels, from 2.",
    "slope_sines": "256 sin(atan(k / 16)).",
    "growth_thresholds": "The maximum edge strength that each iteration of region growing may label.",
    "exponentials": "32767 exp(-k / 16).",
    "frame_to_camera": "From the frame's columns and rows to the camera's x and y.",
    "group_codes": "Faces and boundary groups, in every order: four bits per segment, its kind and its relation.",
    "group_of_code": "The row of group_faces for each code.",
    "group_faces": "Pr(face | boundary group), scaled by 255.",
    "face_indices": "Each face's index in the whole hierarchy.",
    "volume_indices": "Each volume's index among all volumes.",
    "label_faces": "Each label's face.",
    "node_volumes": "The volume of each node. A node is an aspect of one volume.",
    "node_face_counts": "The face count of each node.",
    "node_labels": "The labels of each node's faces.",
    "node_surfaces": "The surfaces of each node's faces.",
    "node_ambiguous_labels": "For each face of a node: the 1-based row of ambiguous_labels that selects its "
    "surface; or 0.",
    "ambiguous_labels": "Labels that may lie on two surfaces, and those surfaces. The second has its own output.",
    "node_joins": "For each face of a node: a bit for each face that it shares a contour with.",
    "node_certainties": "Pr(volume | aspect), Q15.",
    "node_ambiguous": "Whether the volume has a less ambiguous aspect.",
    "node_arcs": "The arc to a better aspect: its target, degrees, whether that is likelier, its first row of "
    "move_weights, and the change in the faces on each surface.",
    "move_weights": "By face: the weight of each feature of a segment as an event contour, alone and then at a corner.",
    "first_prediction": "Each volume's predictions start here.",
    "prediction_nodes": "A prediction is a face of an aspect. The best come first.",
    "prediction_orders": "That face, then the aspect's others in the order of the interpretation tree.",
    "first_part": "The index of each target's first volume. The most discriminative comes first.",
    "part_volumes": "The volume of each part of a target.",
    "part_attachments": "A bit for each of the target's volumes that it is attached to.",
    **{
        f"{network}_{name}": f"The {network} network's {description}."
        for network in ("face", "set")
        for name, description in [
            ("shifts", "scales"),
            *(
                (f"{kind}_{layer}", f"{kind}, layer {layer + 1}")
                for kind in ("weights", "biases")
                for layer in range(3)
            ),
        ]
    },
}


def make_macros(**values: float) -> Tables:
    return {name: np.array(round(value), np.int32) for name, value in values.items()}


def make_lookup_table(values: ArrayLike, dtype: type[np.integer[Any]]) -> NDArray[Any]:
    rounded: NDArray[Any] = np.rint(np.asarray(values, float))
    assert np.iinfo(dtype).min <= rounded.min() and rounded.max() <= np.iinfo(dtype).max
    return rounded.astype(dtype)


def get_macros(tables: Mapping[str, NDArray[Any]]) -> dict[str, int]:
    return {name: int(value) for name, value in tables.items() if value.ndim == 0}
