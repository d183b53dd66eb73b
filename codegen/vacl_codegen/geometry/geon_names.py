"""The names of volumes, their surfaces and contour segments."""

import re

VOLUMES = (
    *("block", "truncated_pyramid", "pyramid", "bent_block", "cylinder"),
    *("truncated_cone", "cone", "barrel", "ellipsoid", "bent_cylinder"),
)
SURFACES = ("side", "end", "base", "inner", "outer")

STRAIGHT, CONVEX, CONCAVE = 1, 2, 3
UNRELATED, PARALLEL, SYMMETRIC = 0, 1, 2
KIND_NAMES = {STRAIGHT: "straight", CONVEX: "convex", CONCAVE: "concave"}
RELATION_NAMES = {PARALLEL: "parallel", SYMMETRIC: "symmetric"}

# The hierarchy and the firmware classify contours with the same thresholds.
MAX_STRAIGHT_DEVIATION = 0.06  # the maximum deviation from the chord, in chord lengths
PARALLEL_DEG = 10.0
MIN_SEGMENT_FRACTION = 0.04  # of the perimeter
MAX_GROUP_LENGTH = 6  # contour segments
MAX_FACES = 5  # in an aspect


def normalize_name(text: str) -> str:
    """Case, and spaces or hyphens for underscores, do not matter in the name of a target."""
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())
