"""The correct labels of views, in the format that trees are trained on."""

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.geometry import cube_map
from vacl_codegen.ir.aspect_map import NO_ASPECT, AspectMap

# Tighter than the evaluation tolerance, which leaves a margin for new views.
TRAINING_TOLERANCE_DEG = 3.5
MAX_LABELS = 4


def list_correct_labels(aspects: AspectMap, directions: Floats) -> Ints:
    """(views, 4): each view's own aspect, then others within the tolerance, padded with NO_ASPECT."""
    near = aspects.find_nearby_aspects(cube_map.compute_bin_directions(), TRAINING_TOLERANCE_DEG)
    bins = cube_map.find_direction_bins(aspects.symmetry.canonicalize_directions(directions))
    near[:, 0] = aspects.bin_aspects
    others = np.sort(np.where(near == near[:, :1], NO_ASPECT, near), axis=1)
    others[:, 1:][others[:, 1:] == others[:, :-1]] = NO_ASPECT
    bin_labels = np.column_stack([near[:, 0], -np.sort(-others, axis=1)[:, : MAX_LABELS - 1]])
    return np.ascontiguousarray(bin_labels[bins], np.int32)
