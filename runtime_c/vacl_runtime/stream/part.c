/* Finds the part in a stream of rows. Its first row positions a window that must contain the rest, so that other
 * kernels can start on the same row. */
#ifndef VACL_STREAM_PART_C
#define VACL_STREAM_PART_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "core/division.c"
#include "core/min_max.c"
#include "scene/part_mask.c"

#define MIN_HITS 3
/* A hit counts only if the next pixel is also a hit, so that an isolated outlier does not position the window. */
#define SUPPORT_OFFSET (VACL_SCAN_COLUMNS >= 4)

static void start_scan(vacl_scan *scan)
{
    scan->column_sum = scan->row_sum = scan->depth_sum = 0;
    scan->hits = scan->right = scan->border_hits = 0;
    scan->left = VACL_WIDTH;
}

static void scan_row(const vacl_sample *samples, int32_t v, vacl_scan *scan)
{
    const int is_scanned = (uint32_t)v % VACL_SCAN_ROWS == 0, is_border_row = v == 0 || v == VACL_HEIGHT - 1;
    vacl_part range;
    vacl_row row;
    int32_t u, hits = 0, column_sum = 0, depth_sum = 0;
    range.min_depth = VACL_MIN_DEPTH;
    range.max_depth = VACL_MAX_DEPTH;
    row = prepare_part_row(samples, &range, v);
    for (u = 0; is_border_row && u < VACL_WIDTH; u += VACL_SCAN_ROWS) {
        scan->border_hits += is_part(&row, u);
    }
    if (!is_scanned) {
        return;
    }
    scan->border_hits += is_part(&row, 0) + is_part(&row, VACL_WIDTH - 1);
    /* Rows are offset by 0, 2, 1 and 3 quarters of a step, so that no thin feature is missed between columns. */
    u = (0x3120 >> 4 * ((uint32_t)v / VACL_SCAN_ROWS % 4) & 3) * VACL_SCAN_COLUMNS / 4;
    for (; u < VACL_WIDTH - SUPPORT_OFFSET; u += VACL_SCAN_COLUMNS) {
        if (is_part(&row, u) && is_part(&row, u + SUPPORT_OFFSET)) {
            hits++;
            column_sum += u;
            depth_sum += read_row_depth(&row, u);
            scan->left = min_int32(scan->left, u);
            scan->right = max_int32(scan->right, u);
        }
    }
    if (hits > 0) {
        scan->top = scan->hits > 0 ? scan->top : v;
        scan->bottom = v;
        scan->hits += hits;
        scan->column_sum += column_sum;
        scan->row_sum += hits * v;
        scan->depth_sum += depth_sum;
    }
}

/* Call after the scan's first row with hits. */
static void set_roi_window(const vacl_scan *scan, vacl_part *out)
{
    const int32_t column = (int32_t)scan->column_sum / scan->hits, depth = (int32_t)scan->depth_sum / scan->hits;
    const int32_t max_extent = min_int32(VACL_MAX_EXTENT_TIMES_DEPTH / depth, VACL_WIDTH + VACL_HEIGHT);
    out->left = max_int32(column - max_extent, 0);
    out->right = min_int32(column + max_extent, VACL_WIDTH - 1);
    out->top = scan->top;
    out->bottom = min_int32(scan->top + max_extent, VACL_HEIGHT - 1);
    out->depth = depth;
    out->min_depth = max_int32(depth - VACL_MAX_DEPTH_EXTENT, VACL_MIN_DEPTH);
    out->max_depth = min_int32(depth + VACL_MAX_DEPTH_EXTENT, VACL_MAX_DEPTH);
}

/* Sets `centroid` to the mean column, row and depth sample of the hits. */
static vacl_status finish_scan(const vacl_scan *scan, int32_t *centroid)
{
    int32_t max_extent;
    if (scan->hits < MIN_HITS) {
        return VACL_EMPTY;
    }
    centroid[0] = divide_saturated(scan->column_sum, scan->hits);
    centroid[1] = divide_saturated(scan->row_sum, scan->hits);
    centroid[2] = divide_saturated(scan->depth_sum, scan->hits);
    max_extent = VACL_MAX_EXTENT_TIMES_DEPTH / centroid[2];
    if (max_int32(scan->right - scan->left, scan->bottom - scan->top) > max_extent) {
        return VACL_CLUTTERED;
    }
    /* A corner that barely crosses the frame border loses a negligible area. */
    return scan->border_hits * VACL_SCAN_ROWS > max_extent / 12 + 1 ? VACL_CLIPPED : VACL_OK;
}

/* Whether the centroids of two passes are equal, within the noise of a mean of `hits` samples. */
static int is_stationary(const int32_t *first_centroid, const int32_t *centroid, int32_t hits)
{
    int axis;
    for (axis = 0; axis < 3; axis++) {
        const int32_t size = axis < 2 ? VACL_MAX_EXTENT_TIMES_DEPTH / first_centroid[2] : VACL_MAX_DEPTH_EXTENT,
                      difference = centroid[axis] - first_centroid[axis];
        if (max_int32(difference, -difference) > 1 + size / 64 + size / hits) {
            return 0;
        }
    }
    return 1;
}

#endif
