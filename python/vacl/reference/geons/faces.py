"""Reference implementation of geons/topology.c, network.c, faces.c and plausibility.c."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from vacl.reference.geons.arithmetic import (
    POINTS,
    Constants,
    Vector,
    clamp_magnitude,
    compute_log2,
    divide_truncated,
    normalize_vector,
    project_onto_axis,
)
from vacl.reference.geons.edges import CODE_MASK, find_depth_band, find_depth_edges, find_grey_edges
from vacl.reference.geons.regions import (
    FRAME_BORDER,
    JOINED,
    OCCLUDED,
    Contour,
    SeedRegion,
    grow_regions,
    label_seed_regions,
    trace_contour,
)
from vacl.reference.geons.segments import ContourSegment, describe_segments, match_groups
from vacl.reference.geons.shape import RegionShape, RegionSurface, describe_shape, describe_surface
from vacl_codegen.arrays import Ints
from vacl_codegen.ir.status import Status


def _make_empty_array() -> Ints:
    return np.zeros(0, np.int64)


@dataclass
class FaceRegion:
    area: int
    mean: int
    contour: Contour
    shape: RegionShape
    surface: RegionSurface
    segments: list[ContourSegment]
    has_hole: bool
    features: list[int]
    joined: set[int] = field(default_factory=set)
    convex_neighbors: set[int] = field(default_factory=set)
    adjacent: set[int] = field(default_factory=set)
    convex_fraction: int = 0
    group_points: Ints = field(default_factory=_make_empty_array)
    labels: Ints = field(default_factory=_make_empty_array)
    faces: Ints = field(default_factory=_make_empty_array)
    alternative_surfaces: Ints = field(default_factory=_make_empty_array)
    embedding: Ints = field(default_factory=_make_empty_array)

    def measure_contact_fraction(self, *contacts: int) -> int:
        return 4 * int(np.isin(self.contour.contacts, contacts).sum())


class Graph:
    """The face topology graph of a grey image, or of decoded depths."""

    def __init__(self, samples: Ints, grey: bool, constants: Constants) -> None:
        self.constants, self.grey = constants, grey
        cells, strengths, self.edge = (find_grey_edges if grey else find_depth_edges)(samples, constants)
        labeled, seeds, crowded = label_seed_regions(cells, strengths, self.edge, constants)
        self.map, self.status = (
            grow_regions(labeled, constants),
            Status.CROWDED if crowded else Status.OK if seeds else Status.EMPTY,
        )
        added_areas = [
            np.sum(self.map & CODE_MASK == number) - np.sum(labeled == number) for number in range(1, len(seeds) + 1)
        ]
        self.regions = [
            self._describe_region(index, seed, seed.area + int(added_areas[index])) for index, seed in enumerate(seeds)
        ]
        self.shared = np.zeros((len(seeds), len(seeds)), np.int64)
        for index, region in enumerate(self.regions):
            for contact, other in zip(region.contour.contacts, region.contour.neighbors.tolist(), strict=True):
                if other >= 0:
                    self.shared[index, other] += contact == JOINED
                    region.adjacent.add(other)
                    self.regions[other].adjacent.add(index)
        for index, region in enumerate(self.regions):
            region.features = [
                clamp_magnitude(value, 1023) for value in region.features + self._describe_neighbors(index)
            ]
            self._label_region(region)

    def _compute_relief(self, values: Ints, mean: int, size: int) -> Ints:
        if self.grey:
            return np.asarray(divide_truncated((values - mean) * 512, mean + 16))
        return np.asarray(
            divide_truncated(
                clamp_magnitude(divide_truncated((values - mean) * 16384, np.maximum(values, 1)), 16383)
                * self.constants.FOCAL,
                4 * size,
            )
        )

    def are_depths_close(self, a: FaceRegion, b: FaceRegion) -> bool:
        return self.grey or bool(
            abs(self._compute_relief(np.array([a.mean]), b.mean, a.shape.size + b.shape.size)[0]) < 256
        )

    def _measure_crease(self, a: FaceRegion, b: FaceRegion) -> Vector:
        if self.grey:
            return 128 + compute_log2(a.area) - compute_log2(b.area) - b.measure_contact_fraction(FRAME_BORDER), 4 * (
                compute_log2(b.mean + 8) - compute_log2(a.mean + 8)
            )
        m, n, direction = (
            a.surface.normal,
            b.surface.normal,
            normalize_vector(b.shape.x - a.shape.x, b.shape.y - a.shape.y),
        )
        return project_onto_axis(direction, n[0] - m[0], n[1] - m[1]), int(np.dot(m, n)) >> 8

    def _describe_region(self, index: int, seed: SeedRegion, area: int) -> FaceRegion:
        contour, values = trace_contour(self.map, index + 1), seed.samples[:, 2]
        (shape, features), mean = describe_shape(contour.points[None]), int(values.sum()) // max(len(values), 1)
        surface, surface_features = describe_surface(
            shape, seed.samples, self._compute_relief(values, mean, shape.size), self.constants
        )
        noise = (
            self.edge * 512 // (mean + 16)
            if self.grey
            else self.constants.convex_thresholds[find_depth_band(mean, self.constants)]
        )
        segments, segment_features = describe_segments(contour, shape, self.constants)
        features += [*surface_features, noise, *segment_features]
        (x, y), enclosed = shape.convert_to_disc(*contour.points.T), shape.size**2 >> 8
        for contact in (JOINED, OCCLUDED):
            features += [
                4 * (has_contact := contour.contacts == contact).sum(),
                x[has_contact].sum() >> 5,
                y[has_contact].sum() >> 5,
            ]
        features += [
            4 * np.sum(contour.contacts == FRAME_BORDER),
            256 * area // max(enclosed, 1),
            256 * seed.area // area,
        ]
        features.append(256 * contour.perimeter // shape.size)
        return FaceRegion(area, mean, contour, shape, surface, segments, 8 * area < 7 * enclosed, features)

    def _measure_shared_boundary(self, a: int, b: int) -> int:
        reverse_length = self.shared[b, a] * self.regions[b].contour.perimeter // self.regions[a].contour.perimeter
        return 4 * int(self.shared[a, b] or min(reverse_length, POINTS))

    def _describe_neighbors(self, index: int) -> list[int]:
        region, features, longest = self.regions[index], [0] * 9, [0, 0]
        region.joined = set(
            np.flatnonzero((self.shared + self.shared.T)[index] >= self.constants.MIN_SHARED_POINTS).tolist()
        )
        for other in sorted(region.joined):
            shape, shared_length = self.regions[other].shape, self._measure_shared_boundary(index, other)
            convexity, cosine = self._measure_crease(region, self.regions[other])
            features[concave := int(convexity <= 0)] += shared_length
            region.convex_neighbors |= set() if concave else {other}
            if shared_length > longest[concave]:
                longest[concave], features[2 + concave] = shared_length, cosine
                if not concave:
                    sizes = (
                        compute_log2(shape.size) - compute_log2(region.shape.size),
                        compute_log2(shape.length) - compute_log2(shape.width),
                    )
                    features[4:] = *sizes, *region.shape.convert_to_disc(shape.x, shape.y), convexity
        region.convex_fraction = features[0]
        return features

    def _run_network(self, name: str, inputs: Collection[int], classes: int) -> tuple[Ints, Ints]:
        """Returns the last hidden layer's activations and the class probabilities."""
        constants, layers = vars(self.constants), [np.array(inputs, np.int64)]
        for layer, min_activation in enumerate((0, 0, -1023)):
            weights = constants[f"{name}_weights_{layer}"].reshape(-1, len(layers[-1]), 4)
            sums = (layers[-1] @ weights).ravel() >> constants[f"{name}_shifts"][layer]
            layers.append(np.clip(sums + constants[f"{name}_biases_{layer}"], min_activation, 1023))
        logits = layers[-1][:classes]
        powers = self.constants.exponentials[np.minimum(logits.max() - logits, self.constants.EXPONENTIAL_COUNT - 1)]
        return layers[-2], powers * 32767 // powers.sum()

    def _label_region(self, region: FaceRegion) -> None:
        region.group_points, priors = match_groups(region.segments, region.has_hole, self.constants)
        hidden, probabilities = self._run_network(
            "face", [*region.features, *priors], self.constants.LABEL_COUNT + self.constants.AMBIGUOUS_LABEL_COUNT + 1
        )
        labels, seconds = probabilities[: self.constants.LABEL_COUNT], probabilities[self.constants.LABEL_COUNT : -1]
        region.alternative_surfaces = (seconds > labels[self.constants.ambiguous_labels[:, 0]]).astype(np.int64)
        labels[self.constants.ambiguous_labels[:, 0]] += seconds
        region.faces = np.bincount(self.constants.label_faces, labels).astype(np.int64) >> 7
        region.labels, region.embedding = labels >> 7, hidden >> 2

    def compute_plausibility(self, region_indices: Collection[int], volume: int) -> int:
        models = sorted(region_indices)
        regions = [self.regions[index] for index in models]
        others = sum((region.embedding for region in regions[1:]), 0 * regions[0].embedding) // max(len(regions) - 1, 1)
        features = np.c_[regions[0].embedding, others].ravel().tolist()
        features += describe_shape(np.array([region.contour.points for region in regions]))[1]
        for first, second in ((0, 1), (0, 2), (1, 2)):
            features += self._measure_pair(models[first], models[second]) if second < len(models) else [0] * 7
        lengths = np.minimum([region.contour.perimeter for region in regions], 4096)
        occluded, convex = (
            lengths @ value
            for value in zip(
                *(
                    (region.measure_contact_fraction(OCCLUDED, FRAME_BORDER), region.convex_fraction)
                    for region in regions
                ),
                strict=True,
            )
        )
        inner = lengths @ [sum(self._measure_shared_boundary(a, b) for b in models) for a in models]
        features += [
            64 * len(models),
            *(divide_truncated(value, lengths.sum()) for value in (occluded, convex - inner, inner)),
        ]
        return int(
            self._run_network(
                "set", [clamp_magnitude(value, 1023) for value in features], self.constants.VOLUME_COUNT + 1
            )[1][volume]
        )

    def _measure_pair(self, first: int, second: int) -> list[int]:
        a, b = self.regions[first], self.regions[second]
        return [
            *(
                *self._measure_crease(a, b),
                compute_log2(a.area) - compute_log2(b.area),
                self._measure_shared_boundary(second, first),
            ),
            *(
                *a.shape.convert_to_disc(b.shape.x, b.shape.y),
                abs(project_onto_axis(a.shape.major_axis, *b.shape.major_axis)),
            ),
        ]
