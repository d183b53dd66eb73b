"""Groups views into aspects by which significant faces the sensor detects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from vacl_codegen.arrays import Bools, Floats, Ints
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.errors import InputError
from vacl_codegen.geometry import cube_map
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.ir.aspect_map import NO_ASPECT, Aspect, AspectMap
from vacl_codegen.passes.aspects.view_graph import ViewGraph, build_view_graph
from vacl_codegen.render.visibility import measure_visible_face_areas

# Counts are for all rotations of an asymmetric part. Symmetry and a limited view range reduce them.
MIN_ASPECTS, TARGET_ASPECT_COUNT, MAX_ASPECTS = 20, 24, 40
LARGEST_FRACTION = 0.19
SLIVER_FRACTION = 0.01
CHOSEN_SLIVER_FRACTION = 0.005  # of the allowed views, which keeps the aspect count under 256, so an index fits a byte
CANDIDATE_FACES = 32
# A face is detected when this fraction of its maximum visible area is visible within the slope limit.
DETECTED_FRACTION = 0.4
# A significant face can fill this fraction of the largest silhouette, and this many pixels.
SIGNIFICANT_FRACTION, SIGNIFICANT_PIXELS = 0.02, 2


@dataclass(frozen=True)
class FaceVisibility:
    faces: Ints  # those that may be significant, by descending mean visible area
    areas: Floats  # (bins, faces, 2) area detected from each direction bin: as projected, and on the face
    names: Mapping[int, str] = field(default_factory=dict)  # of all the faces, if the user chose them


def measure_face_visibility(
    part: Part, sensor: Sensor, scene: Scene, chosen: Mapping[int, str] | None = None
) -> FaceVisibility:
    areas = measure_visible_face_areas(
        part, cube_map.compute_bin_directions(), scene.geometric_mean_mm, sensor.max_slope_deg
    )
    if chosen:
        return FaceVisibility(np.array(list(chosen)), areas[:, list(chosen)], chosen)
    pixel_area = scene.geometric_mean_mm**2 / (sensor.fx * sensor.fy)
    min_area = max(SIGNIFICANT_FRACTION * float(areas[..., 0].sum(axis=1).max()), SIGNIFICANT_PIXELS * pixel_area)
    faces = np.argsort(-areas[..., 0].mean(axis=0), kind="stable")
    faces = faces[areas[:, faces, 0].max(axis=0) >= min_area][:CANDIDATE_FACES]
    return FaceVisibility(faces, areas[:, faces])


def group_aspects(visibility: FaceVisibility, symmetry: Symmetry, scene: Scene) -> AspectMap:
    graph, faces = build_view_graph(symmetry, scene), visibility.faces
    projected, detected = _detect_faces(visibility, symmetry)
    if visibility.names:
        return _build_aspect_map(
            symmetry, graph, _label_by_chosen_faces(graph, visibility, detected), faces, detected, visibility.names
        )
    coverage = cube_map.compute_bin_area_fractions()[graph.bin_nodes != NO_ASPECT].sum()
    scale = coverage / len(symmetry.rotations) / (8 if len(symmetry.axes) else 1)
    max_fraction, min_fraction = LARGEST_FRACTION / coverage, min(SLIVER_FRACTION / scale, 0.04)

    labels, chosen = np.zeros(len(graph.cells), int), list[int]()
    for face in range(len(faces)):
        if (
            labels.max() + 1 >= TARGET_ASPECT_COUNT * scale
            and np.bincount(labels, graph.view_fractions).max() <= max_fraction
        ):
            break
        finer = graph.merge_slivers(
            graph.label_regions(_compute_node_keys(graph, detected[:, [*chosen, face]])), min_fraction
        )
        if labels.max() < finer.max() < max(MAX_ASPECTS * scale, 10):
            labels, chosen = finer, [*chosen, face]
    while (fractions := np.bincount(labels, graph.view_fractions)).max() > max_fraction or len(
        fractions
    ) < MIN_ASPECTS * scale:
        finer = _split_aspect(graph, labels, int(np.argmax(fractions)), projected, min_fraction)
        if finer.max() <= labels.max():
            break
        labels = finer
    return _build_aspect_map(symmetry, graph, labels, faces[chosen], detected[:, chosen], {})


def _label_by_chosen_faces(graph: ViewGraph, visibility: FaceVisibility, detected: Bools) -> Ints:
    """One aspect for each set of faces that is detected together, even if its views are not connected."""
    for name, is_detected in zip(visibility.names.values(), detected[graph.symmetries.ravel()].T, strict=True):
        if not is_detected.any():
            raise InputError(f"face '{name}': the sensor does not detect it from any allowed view")
    labels = np.unique(_compute_node_keys(graph, detected), axis=0, return_inverse=True)[1].ravel()
    return graph.merge_slivers(labels, CHOSEN_SLIVER_FRACTION)


def _detect_faces(visibility: FaceVisibility, symmetry: Symmetry) -> tuple[Floats, Bools]:
    """For each direction bin and face: the projected area, and whether the face is detected."""
    directions = cube_map.compute_bin_directions()
    areas = np.mean(
        [
            visibility.areas[cube_map.find_direction_bins(directions @ spin.T)]
            for spin in symmetry.list_axial_rotations(24)
        ],
        axis=0,
    )
    # Pixel counts jitter between bins, which would make the aspect boundaries noisy.
    areas = (areas + areas[cube_map.list_bin_neighbors()].sum(axis=1)) / 5
    return areas[..., 0], areas[..., 1] > DETECTED_FRACTION * areas[..., 1].max(axis=0)


def _compute_node_keys(graph: ViewGraph, detected: Bools) -> Ints:
    """The face sets detected from a node's symmetric directions, sorted so that each direction gives the same key."""
    signatures = np.unique(np.packbits(detected, axis=1), axis=0, return_inverse=True)[1].ravel()
    return np.sort(signatures[graph.symmetries], axis=1)


def _split_aspect(graph: ViewGraph, labels: Ints, aspect: int, projected: Floats, min_fraction: float) -> Ints:
    """Splits `aspect` at the median projected area of the face whose area varies most in it."""
    inside = labels == aspect
    areas = projected[graph.symmetries].max(axis=1)
    if areas.shape[1] == 0:
        return labels
    area = areas[:, np.argmax(areas[inside].std(axis=0))]
    median = np.quantile(area[inside], 0.5, weights=graph.view_fractions[inside], method="inverted_cdf")
    return graph.merge_slivers(graph.label_regions(np.column_stack([labels, inside & (area > median)])), min_fraction)


def _build_aspect_map(
    symmetry: Symmetry, graph: ViewGraph, labels: Ints, faces: Ints, detected: Bools, names: Mapping[int, str]
) -> AspectMap:
    """Numbers the aspects by descending probability, and names each after its faces or its view direction."""
    fractions = np.bincount(labels, graph.view_fractions)
    order = np.argsort(-fractions, kind="stable")
    labels = np.argsort(order)[labels]
    directions = cube_map.compute_bin_directions()[graph.cells]
    aspects, used_names = [], set[str]()
    for index, fraction in enumerate(fractions[order]):
        models = np.flatnonzero(labels == index)
        if names:
            # Merged slivers show other faces, and must not determine the name.
            kinds = np.unique(detected[graph.cells[models]], axis=0, return_inverse=True)[1].ravel()
            models = models[kinds == np.bincount(kinds).argmax()]
        # The view nearest the mean: the mean of a ring of views lies outside it.
        center_node = models[np.argmax(directions[models] @ (graph.view_fractions[models] @ directions[models]))]
        x, y, z = directions[center_node].round(4).tolist()
        visible_faces = tuple(sorted(faces[detected[graph.cells[center_node]]].tolist()))
        face_names = "_".join(name for face, name in names.items() if face in visible_faces) or "none"
        stem = face_names if names else _format_direction(directions[center_node])
        candidate_names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        name = next(candidate for candidate in candidate_names if candidate not in used_names)
        used_names.add(name)
        aspects.append(Aspect(name, round(float(fraction), 5), (x, y, z), visible_faces))
    bin_labels = np.where(graph.bin_nodes == NO_ASPECT, NO_ASPECT, labels[graph.bin_nodes])
    return AspectMap(tuple(aspects), bin_labels.astype(np.int16), symmetry)


def _format_direction(direction: Floats) -> str:
    """Names the camera position in the CAD convention: z up, and the front toward -y."""
    sides = (("bottom", "top", 2), ("front", "back", 1), ("left", "right", 0))
    return "_".join(high if direction[axis] > 0 else low for low, high, axis in sides if abs(direction[axis]) > 0.3)
