/* A sampling grid that covers the part, as coarse as the requested point_count allows. */
#ifndef VACL_SCENE_SAMPLING_GRID_C
#define VACL_SCENE_SAMPLING_GRID_C

#include <stdint.h>

#include "generated/vacl_config.h"

#if !VACL_IS_STREAM
#include "core/min_max.c"
#include "generated/vacl_samples.h"
#include "scene/hit_count.c"
#endif

#define MAX_GRID_SIDE 128 /* the maximum row or column count, which bounds every sum over a row */

typedef struct {
    int32_t left, top, columns, rows, column_step, row_step;
} vacl_pixel_grid;

#if !VACL_IS_STREAM
static void build_sampling_grid(const vacl_sample *frame, const vacl_part *part, int32_t point_count,
                                vacl_pixel_grid *out)
{
    const int32_t width = part->right - part->left, height = part->bottom - part->top;
    /* A thin part fills little of its bounding box; the second term bounds the background pixels read. */
    const int32_t pixels_per_point = max_int32(part->pixels, width * height / 8) * 4 / point_count; /* Q2 */
    const int32_t min_step = max_int32(width, height) / (MAX_GRID_SIDE / 2) + 1;
    int32_t du, dv = min_step, left = part->left, top = part->top, columns, rows, previous_size;

    while ((2 * dv + 1) * (2 * dv + 1) < pixels_per_point) {
        dv++;
    }
    du = max_int32((pixels_per_point + 2 * dv) / (4 * dv), min_step);
    columns = width / du + 1;
    rows = height / dv + 1;

    /* The search can miss a thin feature, so each side is extended while the part crosses it. */
    do {
        previous_size = columns + rows;
        while (rows < MAX_GRID_SIDE && top >= dv && count_part_hits(frame, part, left, top, du, 0, columns)) {
            top -= dv;
            rows++;
        }
        while (rows < MAX_GRID_SIDE && top + rows * dv < VACL_HEIGHT &&
               count_part_hits(frame, part, left, top + (rows - 1) * dv, du, 0, columns)) {
            rows++;
        }
        while (columns < MAX_GRID_SIDE && left >= du && count_part_hits(frame, part, left, top, 0, dv, rows)) {
            left -= du;
            columns++;
        }
        while (columns < MAX_GRID_SIDE && left + columns * du < VACL_WIDTH &&
               count_part_hits(frame, part, left + (columns - 1) * du, top, 0, dv, rows)) {
            columns++;
        }
    } while (columns + rows != previous_size);

    out->left = left;
    out->top = top;
    out->columns = columns;
    out->rows = rows;
    out->column_step = du;
    out->row_step = dv;
}
#endif

#endif
