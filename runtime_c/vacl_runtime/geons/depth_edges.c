/* Code specific to depth frames. An edge is a depth discontinuity, or a curvature above that of a curved face. */
#ifndef VACL_GEONS_DEPTH_EDGES_C
#define VACL_GEONS_DEPTH_EDGES_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "core/magnitude.c"
#include "core/min_max.c"
#include "geons/arithmetic.c"
#include "geons/cells.c"

enum { EDGE = 16, BORDER = 24, LAG = 3, MAX_SHADOW_WIDTH = 5 };

static inline int32_t find_depth_band(int32_t depth)
{
    return min_int32(depth >> VACL_BAND_BITS, VACL_BAND_COUNT - 1);
}

#if VACL_STEP > 1
/* A cell is the mean of its samples, unless most are missing or they span a discontinuity. */
static void accumulate_row(vacl_cell_sums *sums, int32_t depth)
{
    if (depth != 0) {
        sums->min_depth = (uint16_t)(sums->count ? min_int32(sums->min_depth, depth) : depth);
        sums->max_depth = (uint16_t)max_int32(sums->max_depth, depth);
        sums->total += depth;
        sums->count++;
    }
}

static int32_t get_cell_value(const vacl_cell_sums *sums)
{
    const int has_enough_samples = 2 * sums->count >= VACL_STEP * VACL_STEP;
    return has_enough_samples &&
                   sums->max_depth - sums->min_depth < discontinuity_thresholds[find_depth_band(sums->min_depth)]
               ? sums->total / sums->count
               : 0;
}
#endif

static inline int is_between(int32_t value, int32_t below, int32_t above)
{
    return (uint32_t)(value + below) <= (uint32_t)(below + above);
}

/* Three times the mean, but not across an edge. An isolated dropout is interpolated. */
static inline int32_t blend_cells(int32_t before, int32_t center, int32_t after, int32_t scale)
{
    const int32_t sum = before + after,
                  tolerance =
                      scale *
                          discontinuity_thresholds[find_depth_band((int32_t)((uint32_t)center / (uint32_t)scale))] >>
                      1;
    if (is_between(sum - 2 * center, tolerance, tolerance)) {
        return sum + center;
    }
    if (center != 0 || before == 0 || after == 0) {
        return 3 * center;
    }
    return absolute_int32(after - before) < scale * discontinuity_thresholds[find_depth_band(before / scale)]
               ? sum + sum / 2
               : 0;
}

/* The sine of the slope `rise` / run, where `gain` is 2^20 / run. */
static inline int32_t compute_slope_sine(int32_t rise, int32_t gain)
{
    const int32_t sine = slope_sines[min_int32((absolute_int32(rise) * gain) >> 16, VACL_SLOPE_COUNT - 1)];
    return rise < 0 ? -sine : sine;
}

/* The change in that sine, which is constant on a cylinder. No adjacent cell may be across a discontinuity. */
static inline int32_t compute_bend(int32_t far_before, int32_t before, int32_t center, int32_t after, int32_t far_after,
                                   int32_t discontinuity_threshold, int32_t gain)
{
    if (!is_between(far_before - before, discontinuity_threshold, discontinuity_threshold) ||
        !is_between(far_after - after, discontinuity_threshold, discontinuity_threshold)) {
        return compute_slope_sine(after - center, 2 * gain) - compute_slope_sine(center - before, 2 * gain);
    }
    return compute_slope_sine(far_after - center, gain) - compute_slope_sine(center - far_before, gain);
}

static inline int32_t classify_occlusion(int32_t center, int32_t other, int32_t discontinuity_threshold)
{
    return other == 0                                 ? 0
           : other - center > discontinuity_threshold ? OCCLUDING_FLAG
           : center - other > discontinuity_threshold ? OCCLUDED_FLAG
                                                      : 0;
}

/* Skips the sensor's shadow next to a discontinuity. */
static int32_t classify_row_occlusion(const int32_t *cell, int32_t step, int32_t discontinuity_threshold)
{
    int32_t gap = 1;
    while (cell[gap * step] == 0 && gap < MAX_SHADOW_WIDTH) {
        gap++;
    }
    return classify_occlusion(*cell, cell[gap * step], discontinuity_threshold * (gap + 1) / 2);
}

/* `column` is the cell with the two above and the two below it. */
static int32_t detect_edge(const int32_t *cell, const int32_t *column, int32_t band)
{
    const int32_t center = *cell, discontinuity_threshold = 9 * discontinuity_thresholds[band];
    if (is_between(cell[-1] - center, discontinuity_threshold, discontinuity_threshold) &&
        is_between(cell[1] - center, discontinuity_threshold, discontinuity_threshold) &&
        is_between(column[1] - center, discontinuity_threshold, discontinuity_threshold) &&
        is_between(column[3] - center, discontinuity_threshold, discontinuity_threshold)) {
        const int32_t bend_x =
            compute_bend(cell[-2], cell[-1], center, cell[1], cell[2], discontinuity_threshold, slope_gains[band]);
        const int32_t bend_y = compute_bend(column[0], column[1], center, column[3], column[4], discontinuity_threshold,
                                            slope_gains[band]);
        const int32_t convex =
            approximate_length(max_int32(bend_x, 0), max_int32(bend_y, 0)) * EDGE / convex_thresholds[band];
        const int32_t concave =
            approximate_length(min_int32(bend_x, 0), min_int32(bend_y, 0)) * EDGE / concave_thresholds[band];
        return min_int32(1 + max_int32(convex, concave), CODE_MASK);
    }
    return BORDER | classify_row_occlusion(cell, /*step=*/-1, discontinuity_threshold) |
           classify_row_occlusion(cell, /*step=*/1, discontinuity_threshold) |
           (column[1] ? classify_occlusion(center, column[1], discontinuity_threshold)
                      : classify_occlusion(center, column[0], discontinuity_threshold * 3 / 2)) |
           (column[3] ? classify_occlusion(center, column[3], discontinuity_threshold)
                      : classify_occlusion(center, column[4], discontinuity_threshold * 3 / 2));
}

/* Most cells are classified by their second differences, which bound the bend. */
static int32_t skip_smooth_cells(const int32_t *const *rows, uint8_t *map, int32_t u)
{
    const int32_t *top = rows[0] + u, *above = rows[1] + u, *cell = rows[2] + u, *below = rows[3] + u,
                  *bottom = rows[4] + u;
    while (u < VACL_COLUMNS) {
        const int32_t twice_center = 2 * *cell;
        const uint16_t *limits = smooth_limits[find_depth_band((int32_t)((uint32_t)*cell / 9))];
        if (twice_center != 0 &&
            ((uint32_t)(cell[-2] + cell[2] - twice_center + limits[0]) > limits[1] ||
             (uint32_t)(*top + *bottom - twice_center + limits[0]) > limits[1] ||
             (uint32_t)(cell[-1] + cell[1] + *above + *below - 2 * twice_center + limits[1]) > 2u * limits[1])) {
            break;
        }
        map[u] = twice_center != 0;
        u++;
        top++;
        above++;
        cell++;
        below++;
        bottom++;
    }
    return u;
}

static void mark_edges(vacl_work *work, int32_t v)
{
    const int32_t *rows[5];
    uint8_t *map = work->map + v * VACL_COLUMNS;
    int32_t u;
    for (u = 0; u < 5; u++) {
        rows[u] = work->scratch.rows.ring[get_ring_index(v + u - 2)] + MARGIN;
    }
    for (u = 0;; u++) {
        int32_t column[5];
        u = skip_smooth_cells(rows, map, u);
        if (u >= VACL_COLUMNS) {
            break;
        }
        column[0] = rows[0][u];
        column[1] = rows[1][u];
        column[3] = rows[3][u];
        column[4] = rows[4][u];
        map[u] = (uint8_t)detect_edge(rows[2] + u, column, find_depth_band(rows[2][u] / 9));
    }
}

/* Consumes row v of the grid, and marks row v - LAG. Rows past the last are empty. */
static void find_edges(vacl_work *work, const uint16_t *cells, int32_t v)
{
    int32_t *newest = work->scratch.rows.last[(uint32_t)v % 3];
    int32_t *smooth = work->scratch.rows.ring[get_ring_index(v - 1)] + MARGIN;
    const int32_t *previous = work->scratch.rows.last[(uint32_t)(v + 2) % 3];
    const int32_t *oldest = work->scratch.rows.last[(uint32_t)(v + 1) % 3];
    int32_t u, before = 0, center = cells[0];
    for (u = 0; v < VACL_ROWS && u < VACL_COLUMNS; u++) {
        const int32_t after = cells[u + 1];
        newest[u] = blend_cells(before, center, after, /*scale=*/1);
        before = center;
        center = after;
    }
    clear_words(newest + u, VACL_COLUMNS - u);
    for (u = 0; u < VACL_COLUMNS; u++) {
        smooth[u] = blend_cells(oldest[u], previous[u], newest[u], /*scale=*/3);
    }
    if (v >= LAG) {
        mark_edges(work, v - LAG);
    }
}

static int32_t finalize_edges(const vacl_work *work)
{
    (void)work;
    return EDGE;
}

/* Height as a Q8 fraction of the region's `size`. Inverse depth keeps a plane flat under perspective. */
static int32_t compute_relief(int32_t value, int32_t mean, int32_t size)
{
    return clamp_magnitude((value - mean) * 16384 / max_int32(value, 1), 16383) * VACL_FOCAL / (4 * size);
}

static int32_t estimate_noise_level(const vacl_work *work, const vacl_region *region)
{
    (void)work;
    return convex_thresholds[find_depth_band(region->mean)];
}

/* Whether two regions are near enough in depth to be parts of one object. */
static int are_depths_close(const vacl_region *a, const vacl_region *b)
{
    return absolute_int32(compute_relief(a->mean, b->mean, a->shape.size + b->shape.size)) < 256;
}

/* The edge between two faces: x is positive if it is convex, and y is the cosine between their normals. */
static vacl_point measure_crease(const vacl_region *a, const vacl_region *b)
{
    const vacl_point direction = normalize_vector(b->shape.x - a->shape.x, b->shape.y - a->shape.y);
    const int16_t *m = a->normal, *n = b->normal;
    vacl_point crease;
    crease.x = (int16_t)(((n[0] - m[0]) * direction.x + (n[1] - m[1]) * direction.y) >> 8);
    crease.y = (int16_t)((m[0] * n[0] + m[1] * n[1] + m[2] * n[2]) >> 8);
    return crease;
}

#endif
