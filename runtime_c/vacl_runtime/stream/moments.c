/* The moments of a stream, on a sampling grid over the part's window. Sums allow 128 columns, and the window is twice
 * as wide as the part can be, so additional rows supply the point count. */
#ifndef VACL_STREAM_MOMENTS_C
#define VACL_STREAM_MOMENTS_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "core/min_max.c"
#include "kernels/moments.c"
#include "scene/part_mask.c"
#include "scene/sampling_grid.c"

static void build_window_grid(const vacl_part *part, int32_t point_count, vacl_pixel_grid *out)
{
    const int32_t max_extent = min_int32(VACL_MAX_EXTENT_TIMES_DEPTH / part->depth, VACL_WIDTH + VACL_HEIGHT);
    int32_t side = 8;
    while (side * side < point_count) {
        side *= 2;
    }
    out->left = part->left;
    out->top = part->top;
    out->column_step = max_extent / (2 * side - 1) + 1;
    out->row_step = max_extent / (3 * side) + 1;
    out->columns = (part->right - part->left) / out->column_step + 1;
    out->rows = (part->bottom - part->top) / out->row_step + 1;
}

/* Returns the next row that it needs. `v` may be any row up to its first. */
static int32_t accumulate_moments_row(const vacl_sample *samples, int32_t v, const vacl_part *part, int32_t point_count,
                                      int64_t *sums)
{
    const vacl_row row = prepare_part_row(samples, part, v);
    vacl_pixel_grid grid;
    int32_t k;
    if (v < part->top) {
        return part->top;
    }
    build_window_grid(part, point_count, &grid);
    k = (v - grid.top) / grid.row_step;
    if (k == 0) {
        clear_sums(sums);
    }
    accumulate_row_sums(&row, &grid, part->depth, 2 * (255 / grid.columns), (2 * k - grid.rows + 1) * (255 / grid.rows),
                        sums);
    return k + 1 < grid.rows ? v + grid.row_step : VACL_HEIGHT;
}

static void finish_moments(const vacl_part *part, int32_t point_count, const int64_t *sums, vacl_moments *out)
{
    vacl_pixel_grid grid;
    build_window_grid(part, point_count, &grid);
    compute_moment_features(sums, &grid, 2 * (255 / grid.columns), 2 * (255 / grid.rows), part->depth, out);
}

#endif
