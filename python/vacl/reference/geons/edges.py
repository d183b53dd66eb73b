"""Reference implementation of the first pass, in geons/depth_edges.c and geons/grey_edges.c.

Each edge detector returns the cell values, the edge map and the edge threshold.
"""

import numpy as np
from scipy.ndimage import binary_dilation, label

from vacl.reference.geons.arithmetic import Constants, approximate_length
from vacl_codegen.arrays import Ints

OCCLUDED_FLAG, OCCLUDING_FLAG, CODE_MASK, UNLABELED = 0x80, 0x40, 0x3F, 56
EDGE, BORDER, MAX_SHADOW_WIDTH = 16, 24, 5


def _split_into_cells(samples: Ints, constants: Constants) -> Ints:
    """Returns an array of shape (rows, columns, samples per cell)."""
    cropped = samples[: constants.ROWS * constants.STEP, : constants.COLUMNS * constants.STEP].astype(np.int64)
    return (
        cropped.reshape(constants.ROWS, constants.STEP, constants.COLUMNS, constants.STEP)
        .swapaxes(1, 2)
        .reshape(constants.ROWS, constants.COLUMNS, -1)
    )


def find_depth_band(depths: Ints | int, constants: Constants) -> Ints:
    return np.asarray(np.minimum(depths >> constants.BAND_BITS, constants.BAND_COUNT - 1))


def _blend_cells(before: Ints, center: Ints, after: Ints, scale: int, constants: Constants) -> Ints:
    total = before + after
    is_gap = (
        (center == 0)
        & (before > 0)
        & (after > 0)
        & (
            abs(after - before)
            < scale * constants.discontinuity_thresholds[find_depth_band(before // scale, constants)]
        )
    )
    is_smooth = (
        abs(total - 2 * center)
        <= scale * constants.discontinuity_thresholds[find_depth_band(center // scale, constants)] >> 1
    )
    return np.where(is_smooth, total + center, np.where(is_gap, total + total // 2, 3 * center))


def _classify_occlusion(center: Ints, other: Ints, discontinuity_threshold: Ints) -> Ints:
    return np.select(
        [other == 0, other - center > discontinuity_threshold, center - other > discontinuity_threshold],
        [0, OCCLUDING_FLAG, OCCLUDED_FLAG],
        0,
    )


def find_depth_edges(depths: Ints, constants: Constants) -> tuple[Ints, Ints, int]:
    blocks = _split_into_cells(depths, constants)
    counts, min_depths = (blocks > 0).sum(axis=2), np.where(blocks > 0, blocks, 65535).min(axis=2)
    is_valid = (2 * counts >= constants.STEP**2) & (
        blocks.max(axis=2) - min_depths < constants.discontinuity_thresholds[find_depth_band(min_depths, constants)]
    )
    cells = np.where(is_valid, blocks.sum(axis=2) // np.maximum(counts, 1), 0)
    padded = np.pad(cells, ((0, 0), (1, 1)))
    rows = np.pad(_blend_cells(padded[:, :-2], cells, padded[:, 2:], 1, constants), ((3, 3), (0, 0)))
    smooth = np.pad(
        _blend_cells(rows[:-2], rows[1:-1], rows[2:], 3, constants), ((0, 0), (MAX_SHADOW_WIDTH, MAX_SHADOW_WIDTH))
    )

    def get_neighbors(du: int, dv: int) -> Ints:
        return smooth[
            2 + dv : 2 + dv + constants.ROWS, MAX_SHADOW_WIDTH + du : MAX_SHADOW_WIDTH + du + constants.COLUMNS
        ]

    center = get_neighbors(0, 0)
    bands, lines = (
        find_depth_band(center // 9, constants),
        [[get_neighbors(n * du, n * dv) for n in (-2, -1, 1, 2)] for du, dv in ((1, 0), (0, 1))],
    )
    discontinuity_threshold, gain, (low, span) = (
        9 * constants.discontinuity_thresholds[bands],
        constants.slope_gains[bands],
        np.moveaxis(constants.smooth_limits[bands], 2, 0),
    )

    def compute_slope_sine(rise: Ints, gain: Ints) -> Ints:
        return np.asarray(
            np.where(rise < 0, -1, 1)
            * constants.slope_sines[np.minimum(abs(rise) * gain >> 16, constants.SLOPE_COUNT - 1)]
        )

    is_smooth, is_border, bends = abs(sum(line[1] + line[2] for line in lines) - 4 * center) <= span, False, []
    for far_before, before, after, far_after in lines:
        second = far_before + far_after - 2 * center + low
        is_smooth = is_smooth & (second >= 0) & (second <= span)
        is_border = (
            is_border
            | (abs(before - center) > discontinuity_threshold)
            | (abs(after - center) > discontinuity_threshold)
        )
        is_short = (abs(far_before - before) > discontinuity_threshold) | (
            abs(far_after - after) > discontinuity_threshold
        )
        short, long = (
            compute_slope_sine(after - center, 2 * gain) - compute_slope_sine(center - before, 2 * gain),
            compute_slope_sine(far_after - center, gain),
        )
        bends.append(np.where(is_short, short, long - compute_slope_sine(center - far_before, gain)))
    convex = approximate_length(*np.maximum(bends, 0)) * EDGE // constants.convex_thresholds[bands]
    concave = approximate_length(*np.minimum(bends, 0)) * EDGE // constants.concave_thresholds[bands]
    border = np.full(center.shape, BORDER)
    for du, dv, max_gap in ((-1, 0, MAX_SHADOW_WIDTH), (1, 0, MAX_SHADOW_WIDTH), (0, -1, 2), (0, 1, 2)):
        side = np.zeros_like(border)
        for gap in range(max_gap, 0, -1):
            side = np.where(
                get_neighbors(gap * du, gap * dv) > 0,
                _classify_occlusion(
                    center, get_neighbors(gap * du, gap * dv), discontinuity_threshold * (gap + 1) // 2
                ),
                side,
            )
        border |= side
    strengths = np.minimum(1 + np.maximum(convex, concave), CODE_MASK)
    return cells, np.select([center == 0, is_smooth, is_border], [0, 1, border], strengths), EDGE


def _compute_ridge(gradient: Ints) -> Ints:
    """The ridge strength along the vertical axis."""
    padded, sign = np.pad(gradient, ((4, 4), (0, 0))), np.where(gradient < 0, -1, 1)
    one, other = (
        np.max([sign * padded[start : start + len(gradient)] for start in starts], axis=0, initial=0)
        for starts in ((0, 1, 2), (6, 7, 8))
    )
    return np.asarray(np.maximum(abs(gradient) - np.minimum(one, other) - (np.maximum(one, other) >> 1), 0))


def find_grey_edges(greys: Ints, constants: Constants) -> tuple[Ints, Ints, int]:
    cells = _split_into_cells(greys, constants).sum(axis=2) // constants.STEP**2
    padded = np.pad(cells, 1, "edge")
    differences, sums = padded[:, 2:] - padded[:, :-2], padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    gradient_x, gradient_y = differences[:-2] + 2 * differences[1:-1] + differences[2:], sums[2:] - sums[:-2]
    levels = np.minimum((abs(gradient_x) + abs(gradient_y))[:, ::4] // 2, 31)
    below = (levels[..., None] <= np.arange(32)).sum(axis=1).cumsum(axis=0)
    noise_levels = (below < 2 * below[:, -1:] // 5).sum(axis=1)  # cumulative: over the rows up to each row
    edges = np.minimum(constants.MIN_EDGE_THRESHOLD + noise_levels * constants.EDGE_NOISE_GAIN // 16, 40)
    magnitude = np.minimum(approximate_length(gradient_x, gradient_y) >> 1, 127)
    ridge = np.minimum(approximate_length(_compute_ridge(gradient_x.T).T, _compute_ridge(gradient_y)) >> 1, 127)
    strengths = constants.level_strengths[
        constants.gradient_levels[np.where(magnitude < 2 * edges[:, None] - 3, magnitude, ridge)]
    ]
    is_uniform = (
        constants.gradient_levels[magnitude]
        <= constants.gradient_levels[
            min(constants.UNIFORM_THRESHOLD + noise_levels[-1] * constants.UNIFORM_NOISE_GAIN // 16, 127)
        ]
    )
    areas = label(is_uniform)[0]
    is_background = is_uniform & (np.bincount(areas.ravel())[areas] >= cells.size // constants.BACKGROUND_AREA_DIVISOR)
    barriers = np.where(binary_dilation(is_background) & ~is_uniform, edges[-1], 0)
    return cells, np.where(is_background, 1, np.maximum(strengths, barriers)), int(edges[-1])
