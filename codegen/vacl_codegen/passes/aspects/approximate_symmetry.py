"""Decides whether the small details that break a part's symmetry are visible enough to distinguish aspects."""

import numpy as np

from vacl_codegen.geometry.part import Part
from vacl_codegen.ir.aspect_map import AspectMap
from vacl_codegen.ir.kernels.registry import FINEST_KERNEL
from vacl_codegen.passes.aspects.labels import list_correct_labels
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.extract_features import FeatureMatrix
from vacl_codegen.search.tree_induction import train_tree

HELD_BACK_FRACTION = 0.1
MAX_SYMMETRY_CONFUSION = 0.01


@cache_pass
def is_approximate_symmetry_confused(part: Part, aspects: AspectMap, features: FeatureMatrix) -> bool:
    """Whether a full tree on the finest kernels confuses too many held-out views with approximately symmetric ones."""
    directions, values = (
        features.views.poses.compute_view_directions(part),
        features.list_known_features(FINEST_KERNEL)[1],
    )
    labels, training_count = list_correct_labels(aspects, directions), round(len(values) * (1 - HELD_BACK_FRACTION))
    leaves = train_tree(values[:training_count], labels[:training_count]).find_leaves(values)
    votes = np.zeros((leaves.max() + 1, len(aspects.aspects) + 1), int)  # the last column takes the padding
    np.add.at(votes, (leaves[:training_count, None], labels[:training_count]), 1)
    predictions, directions = votes[:, :-1].argmax(axis=1)[leaves[training_count:]], directions[training_count:]
    is_incorrect = ~aspects.is_accepted(directions, predictions)
    rotations = part.approximate_symmetry.list_discretized_rotations(24)
    is_symmetry_error = np.any(
        [
            aspects.is_accepted(directions[is_incorrect] @ rotation.T, predictions[is_incorrect])
            for rotation in rotations
        ],
        axis=0,
    )
    return bool(is_symmetry_error.sum() > MAX_SYMMETRY_CONFUSION * len(predictions))
