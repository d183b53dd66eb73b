"""The order of attention, from object to volume to aspect to face, by decreasing discrimination."""

from collections.abc import Mapping, Sequence

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.geon_names import VOLUMES
from vacl_codegen.ir.geons.hierarchy import Hierarchy, VolumeAspect
from vacl_codegen.ir.geons.objects import ObjectPart, SearchTarget

# A prediction is dropped if its utility is below this fraction of its volume's maximum.
MIN_UTILITY = 0.01


def compute_discrimination(downward: Floats, priors: Floats) -> Floats:
    """Equations 3 and 4: D[higher, lower], from Pr(lower | higher) and Pr(higher)."""
    lower = priors @ downward
    upward = priors[:, None] * downward / np.where(lower > 0, lower, 1)
    return np.asarray(upward / np.maximum(upward.sum(axis=0), 1e-12) * lower)


def order_parts(objects: Sequence[SearchTarget]) -> list[SearchTarget]:
    """Sorts each object's volumes by equation 3. Ties go to the lowest total discrimination over all objects."""
    counts = np.array(
        [np.bincount([part.volume for part in target.parts], minlength=len(VOLUMES)) for target in objects]
    )
    discrimination = compute_discrimination(
        counts / counts.sum(axis=1, keepdims=True), np.array([target.prior for target in objects])
    )
    ordered = []
    for target, row in zip(objects, discrimination, strict=True):
        keys = [(-round(row[part.volume], 9), discrimination[:, part.volume].sum()) for part in target.parts]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        parts = (target.parts[index] for index in order)
        reindexed = tuple(
            ObjectPart(part.name, part.volume, tuple(sorted(map(order.index, part.attached)))) for part in parts
        )
        ordered.append(SearchTarget(target.name, reindexed, target.prior))
    return ordered


def list_predictions(hierarchy: Hierarchy, volume: int, costs: Mapping[int, float]) -> list[tuple[int, list[int]]]:
    """Nodes, each with its faces in verification order. `costs` maps a face count to the cost of a verification."""
    aspects, faces, _ = hierarchy.compute_downward_probabilities()
    priors = np.full(len(VOLUMES), 1 / len(VOLUMES))
    aspect_discrimination, face_discrimination = (
        compute_discrimination(aspects, priors)[volume],
        compute_discrimination(faces, priors @ aspects),
    )
    ranked = []
    for node in hierarchy.list_nodes(volume):
        aspect_index = hierarchy.nodes[node].aspect
        aspect, relative_discrimination = (
            hierarchy.aspects[aspect_index],
            face_discrimination[aspect_index] / face_discrimination[aspect_index].max(),
        )
        benefit = aspect_discrimination[aspect_index] / costs[len(aspect.faces)]
        for face_index, face in enumerate(aspect.faces):
            utility = aspect_discrimination[aspect_index] * relative_discrimination[face] / aspect_discrimination.max()
            if utility >= MIN_UTILITY and not _has_equivalent_predecessor(aspect, face_index):
                key = (
                    -benefit,
                    node,
                    -round(relative_discrimination[face], 9),
                    face_discrimination[:, face].sum(),
                    face_index,
                )
                ranked.append((key, (node, _order_breadth_first(aspect, face_index))))
    return [prediction for _, prediction in sorted(ranked)]


def list_neighbor_faces(aspect: VolumeAspect, face_index: int) -> list[int]:
    return [first + other - face_index for first, other in aspect.joins if face_index in (first, other)]


def _has_equivalent_predecessor(aspect: VolumeAspect, face_index: int) -> bool:
    def compute_signature(index: int) -> tuple[int, list[int]]:
        return aspect.faces[index], sorted(aspect.faces[other] for other in list_neighbor_faces(aspect, index))

    return compute_signature(face_index) in map(compute_signature, range(face_index))


def _order_breadth_first(aspect: VolumeAspect, first: int) -> list[int]:
    order = [first]
    for face_index in order:
        order += [other for other in list_neighbor_faces(aspect, face_index) if other not in order]
    return order + [face_index for face_index in range(len(aspect.faces)) if face_index not in order]
