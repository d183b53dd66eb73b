/* Code specific to grey images. An edge is a ridge of the gradient; shading changes too slowly to make one. */
#ifndef VACL_GEONS_GREY_EDGES_C
#define VACL_GEONS_GREY_EDGES_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "core/magnitude.c"
#include "core/min_max.c"
#include "geons/arithmetic.c"
#include "geons/cells.c"
#include "geons/components.c"

enum { SPAN = RING / 2, LAG = SPAN + 1, BACKGROUND = 1, NONUNIFORM = 0x80 };

typedef struct {
    const uint8_t *samples;
} vacl_line;

static inline vacl_line get_frame_line(const uint8_t *row, int32_t v)
{
    vacl_line line;
    line.samples = row;
    (void)v;
    return line;
}

static inline uint32_t read_line_depth(const vacl_line *line, int32_t u)
{
    return line->samples[u];
}

#if VACL_STEP > 1
static void accumulate_row(vacl_cell_sums *sums, int32_t grey)
{
    sums->total += grey;
}

static int32_t get_cell_value(const vacl_cell_sums *sums)
{
    return sums->total / (VACL_STEP * VACL_STEP);
}
#endif

/* Most of an image is uniform, so its lower gradients estimate its noise: over the first row_count rows, in Q1 grey
 * levels. */
static int32_t estimate_noise(const vacl_work *work, int32_t row_count)
{
    int32_t level = 0, remaining = 2 * row_count * ((VACL_COLUMNS + 3) / 4) / 5;
    for (;; level++) {
        remaining -= work->gradients[level];
        if (remaining <= 0) {
            return level;
        }
    }
}

static int32_t compute_edge_threshold(const vacl_work *work, int32_t row_count)
{
    return min_int32(VACL_MIN_EDGE_THRESHOLD + estimate_noise(work, row_count) * VACL_EDGE_NOISE_GAIN / 16, 40);
}

/* By how much a gradient exceeds those of its sign nearby. Shading, smooth or in facets, has similar gradients on each
 * side. */
static inline int32_t compute_ridge(int32_t center, int32_t a, int32_t b, int32_t c, int32_t d, int32_t e, int32_t f)
{
    const int32_t max_before =
        center < 0 ? -min_int32(min_int32(a, b), min_int32(c, 0)) : max_int32(max_int32(a, b), max_int32(c, 0));
    const int32_t max_after =
        center < 0 ? -min_int32(min_int32(d, e), min_int32(f, 0)) : max_int32(max_int32(d, e), max_int32(f, 0));
    return max_int32(
        absolute_int32(center) - min_int32(max_before, max_after) - (max_int32(max_before, max_after) >> 1), 0);
}

static int32_t detect_ridge(const vacl_point *const *rows, int32_t u)
{
    const vacl_point *center = rows[SPAN] + u;
    const int32_t ridge_x =
        compute_ridge(center->x, center[-2].x, center[-3].x, center[-4].x, center[2].x, center[3].x, center[4].x);
    const int32_t ridge_y =
        compute_ridge(center->y, rows[2][u].y, rows[1][u].y, rows[0][u].y, rows[6][u].y, rows[7][u].y, rows[8][u].y);
    return min_int32(approximate_length(ridge_x, ridge_y) >> 1, 127);
}

/* Until the noise is known, a cell holds two quantized values: its gradient and its ridge. A ridge is no higher than
 * the gradient, so the gradient substitutes for it where the current noise estimate rules out an edge. */
static void mark_edges(vacl_work *work, int32_t v)
{
    const vacl_point *rows[RING], *row = work->scratch.rows.ring[get_ring_index(v)] + MARGIN;
    uint8_t *map = work->map + v * VACL_COLUMNS;
    int32_t u, min_magnitude;
    for (u = 0; u < RING; u++) {
        rows[u] = work->scratch.rows.ring[get_ring_index(v + u - SPAN)] + MARGIN;
    }
    for (u = 0; u < VACL_COLUMNS; u += 4) {
        work->gradients[min_int32((absolute_int32(row[u].x) + absolute_int32(row[u].y)) / 2,
                                  VACL_GEON_GRADIENTS - 1)]++;
    }
    min_magnitude = 2 * compute_edge_threshold(work, v + 1) - 3;
    for (u = 0; u < VACL_COLUMNS; u++) {
        const int32_t magnitude = min_int32(approximate_length(row[u].x, row[u].y) >> 1, 127),
                      quantized = gradient_levels[magnitude];
        map[u] = (uint8_t)(quantized << 4 |
                           (magnitude < min_magnitude ? quantized : gradient_levels[detect_ridge(rows, u)]));
    }
}

/* Consumes row v of the grid, and marks row v - LAG by Sobel gradients. The frame border is replicated. */
static void find_edges(vacl_work *work, const uint16_t *cells, int32_t v)
{
    vacl_point *below = work->scratch.rows.last[(uint32_t)v % 3];
    vacl_point *gradients = work->scratch.rows.ring[get_ring_index(v - 1)] + MARGIN;
    const vacl_point *row = work->scratch.rows.last[(uint32_t)(v + 2) % 3];
    const vacl_point *above = v == 1 ? row : work->scratch.rows.last[(uint32_t)(v + 1) % 3];
    int32_t u, before = cells[0], center = cells[0];
    for (u = 0; u < VACL_COLUMNS; u++) {
        const int32_t after = cells[min_int32(u + 1, VACL_COLUMNS - 1)];
        const int32_t difference = after - before, sum = before + 2 * center + after;
        gradients[u].x = (int16_t)(above[u].x + 2 * row[u].x + difference);
        gradients[u].y = (int16_t)(sum - above[u].y);
        below[u].x = (int16_t)difference;
        below[u].y = (int16_t)sum;
        before = center;
        center = after;
    }
    if (v == 0 || v > VACL_ROWS) {
        clear_bytes((uint8_t *)gradients, VACL_COLUMNS * (int32_t)sizeof *gradients);
    }
    if (v >= LAG) {
        mark_edges(work, v - LAG);
    }
}

static int32_t measure_uniformity(const vacl_work *work)
{
    return 1 + gradient_levels[min_int32(
                   VACL_UNIFORM_THRESHOLD + estimate_noise(work, VACL_ROWS) * VACL_UNIFORM_NOISE_GAIN / 16, 127)];
}

/* Converts quantized values to edge strengths. A cell of a large uniform area is BACKGROUND, and a nonuniform one is
 * flagged NONUNIFORM. */
static void mark_background(vacl_work *work, int32_t uniform_threshold)
{
    int16_t *parents = work->scratch.parents;
    int32_t u, v;
    link_runs(work, uniform_threshold);
    for (v = 0; v < VACL_ROWS; v++) {
        uint8_t *row = work->map + v * VACL_COLUMNS;
        for (u = 0; u < VACL_COLUMNS; u++) {
            const int32_t end = find_run_end(row, u, uniform_threshold);
            if (end > u &&
                parents[find_root(parents, get_run_index(u, v))] <= -(CELLS / VACL_BACKGROUND_AREA_DIVISOR)) {
                while (u < end) {
                    row[u++] = BACKGROUND;
                }
            }
            for (; u < end; u++) {
                row[u] = level_strengths[row[u] & 15];
            }
            if (u < VACL_COLUMNS) {
                row[u] = (uint8_t)(NONUNIFORM | level_strengths[row[u] & 15]);
            }
        }
    }
}

/* An edge fades where a shaded face matches the background, and the two would be one region. But a background is
 * uniform, and shading is not. So a nonuniform cell adjacent to a large uniform area counts as an edge. */
static int32_t finalize_edges(vacl_work *work)
{
    const int32_t edge_threshold = compute_edge_threshold(work, VACL_ROWS);
    int32_t u, v;
    mark_background(work, 16 * measure_uniformity(work));
    for (v = 0; v < VACL_ROWS; v++) {
        uint8_t *cell = work->map + v * VACL_COLUMNS;
        for (u = 0; u < VACL_COLUMNS; u++) {
            if (*cell & NONUNIFORM) {
                const int borders_background = (u > 0 && cell[-1] == BACKGROUND) ||
                                               (u < VACL_COLUMNS - 1 && cell[1] == BACKGROUND) ||
                                               (v > 0 && cell[-VACL_COLUMNS] == BACKGROUND) ||
                                               (v < VACL_ROWS - 1 && cell[VACL_COLUMNS] == BACKGROUND);
                *cell = (uint8_t)max_int32(*cell & CODE_MASK, borders_background ? edge_threshold : 0);
            }
            cell++;
        }
    }
    return edge_threshold;
}

static int32_t compute_relief(int32_t value, int32_t mean, int32_t size)
{
    (void)size;
    return (value - mean) * 512 / (mean + 16);
}

static int32_t estimate_noise_level(const vacl_work *work, const vacl_region *region)
{
    return compute_edge_threshold(work, VACL_ROWS) * 512 / (region->mean + 16);
}

static int are_depths_close(const vacl_region *a, const vacl_region *b)
{
    (void)a;
    (void)b;
    return 1;
}

/* Shading does not determine convexity. So x is positive unless `b` is much larger or at the frame border, as a
 * background is; y is their contrast. */
static vacl_point measure_crease(const vacl_region *a, const vacl_region *b)
{
    vacl_point crease;
    crease.x = (int16_t)(128 + compute_log2(a->area) - compute_log2(b->area) - b->border_fraction);
    crease.y = (int16_t)(4 * (compute_log2(b->mean + 8) - compute_log2(a->mean + 8)));
    return crease;
}

#endif
