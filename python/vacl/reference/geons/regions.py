"""Reference implementation of geons/seed_regions.c, region_growing.c, contour.c, and the second pass."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import label

from vacl.reference.geons.arithmetic import POINTS, Constants
from vacl.reference.geons.edges import CODE_MASK, OCCLUDED_FLAG, OCCLUDING_FLAG, UNLABELED
from vacl_codegen.arrays import Ints
from vacl_codegen.ir.geons.tables import SIZES

FREE, JOINED, OCCLUDED, FRAME_BORDER = range(4)


@dataclass(frozen=True)
class SeedRegion:
    area: int
    samples: Ints  # (n, 3): column, row and value


@dataclass(frozen=True)
class Contour:
    points: Ints  # (POINTS, 2)
    contacts: Ints
    neighbors: Ints  # a region's index, or -1
    perimeter: int


def label_seed_regions(
    cells: Ints, strengths: Ints, edge: int, constants: Constants
) -> tuple[Ints, list[SeedRegion], bool]:
    """Returns the label map, the seed regions, and whether any were dropped for lack of capacity."""
    components = label((strengths > 0) & (strengths < edge))[0]
    areas: Ints = np.minimum(np.bincount(components.ravel()), 32000)
    large = [
        index
        for index in np.argsort(-areas, kind="stable").tolist()
        if index and areas[index] >= constants.MIN_SEED_AREA
    ]
    labels = np.full(len(areas), UNLABELED)
    labels[large[: constants.MAX_REGIONS]] = np.arange(1, len(large[: constants.MAX_REGIONS]) + 1)
    on_edges = strengths & ~CODE_MASK | UNLABELED + np.minimum(4 * ((strengths & CODE_MASK) - edge) // edge, 7)
    v, u = np.indices(cells.shape)
    hashes, seeds = (v * 37345 + u * 49471) & 0xFFFF, []
    for index in large[: constants.MAX_REGIONS]:
        limit = min((SIZES["SAMPLES"] - 4) * 65536 // areas[index], 65535)
        is_sampled = (components == index) & (hashes < limit) & (cells >= constants.MIN_VALID_SAMPLE)
        seeds.append(SeedRegion(int(areas[index]), np.array([u, v, cells])[:, is_sampled].T[: SIZES["SAMPLES"]]))
    return (
        np.select([components > 0, strengths > 0], [labels[components], on_edges], 0),
        seeds,
        len(large) > constants.MAX_REGIONS,
    )


def grow_regions(cells: Ints, constants: Constants) -> Ints:
    for level in constants.growth_thresholds:
        padded, neighbor_labels = np.pad(cells, 1), np.zeros_like(cells)
        for other in (padded[1:-1, :-2], padded[1:-1, 2:], padded[:-2, 1:-1], padded[2:, 1:-1]):
            is_discontinuous = (cells >> 1 & other | other >> 1 & cells) & OCCLUDING_FLAG
            neighbor_labels = np.maximum(
                neighbor_labels,
                np.where((is_discontinuous > 0) | (other & CODE_MASK >= UNLABELED), 0, other & CODE_MASK),
            )
        can_be_labeled = (cells & CODE_MASK >= UNLABELED) & (cells & CODE_MASK <= UNLABELED + level)
        cells = np.where(can_be_labeled & (neighbor_labels > 0), cells & ~CODE_MASK | neighbor_labels, cells)
    return cells


def trace_contour(cells: Ints, number: int) -> Contour:
    inside = np.pad(cells & CODE_MASK == number, 1).tolist()
    v, u = divmod(int(np.argmax(cells & CODE_MASK == number)), cells.shape[1])
    du, dv, cracks = 1, 0, list[tuple[int, int, int, int]]()
    while not cracks or (u, v, du, dv) != cracks[0]:
        cracks.append((u, v, du, dv))
        if not inside[v + dv + 1][u + du + 1]:
            du, dv = -dv, du
        elif not inside[v + dv - du + 1][u + du + dv + 1]:
            u, v = u + du, v + dv
        else:
            u, v, du, dv = u + du + dv, v + dv - du, dv, -du
    indices, fractions = np.divmod(np.arange(POINTS) * len(cracks), POINTS)
    midpoints = np.array([(2 * u + dv, 2 * v - du) for u, v, du, dv in [*cracks, cracks[0]]])
    points = midpoints[indices] * (POINTS - fractions[:, None]) + midpoints[indices + 1] * fractions[:, None] >> 3
    contacts, neighbors = np.array([_get_contact_across_crack(cells, number, *cracks[index]) for index in indices]).T
    return Contour(points, contacts, neighbors, len(cracks))


def _get_contact_across_crack(cells: Ints, number: int, u: int, v: int, du: int, dv: int) -> tuple[int, int]:
    positions = [(v - gap * du, u + gap * dv) for gap in (1, 2, 3)]
    codes = [
        cells[position] & CODE_MASK
        for position in positions
        if 0 <= position[0] < len(cells) and 0 <= position[1] < cells.shape[1]
    ]
    if not codes:
        return FRAME_BORDER, -1
    gap, other = next(((gap, code) for gap, code in enumerate(codes) if 0 < code < UNLABELED), (0, 0))
    other, flags = 0 if other == number else other, cells[v, u] & ~CODE_MASK
    return OCCLUDED if flags == OCCLUDED_FLAG else JOINED if flags == 0 and other and gap < 2 else FREE, other - 1
