/* Finds the part on a sparse grid, which is refined only while it samples too few of the part's pixels.
 * On a table, find_part selects the largest segment instead. */
#ifndef VACL_KERNELS_PART_C
#define VACL_KERNELS_PART_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#if VACL_HAS_TABLE
#include "scene/segmentation.c" /* IWYU pragma: export */
#else
#include "core/min_max.c"
#include "scene/hit_count.c"
#include "scene/part_mask.c"

#define SUFFICIENT_HITS 6
#define MIN_HITS 3

static vacl_status find_part(const vacl_sample *frame, vacl_part *out)
{
    int32_t step = VACL_COARSEST_STEP, hits, left, right, top, bottom, max_extent, columns, rows, border_hits = 0;
    uint32_t depth_sum;

    out->min_depth = VACL_MIN_DEPTH;
    out->max_depth = VACL_MAX_DEPTH;
    for (;; step = max_int32(step / 2, VACL_FINEST_STEP)) {
        int32_t u, v;
        hits = right = bottom = 0;
        depth_sum = 0;
        left = VACL_WIDTH;
        top = VACL_HEIGHT;
        for (v = step / 2; v < VACL_HEIGHT; v += step) {
            const vacl_row row = prepare_part_row(frame, out, v);
            const int32_t previous_hits = hits;
            for (u = step / 2; u < VACL_WIDTH; u += step) {
                if (is_part(&row, u)) {
                    hits++;
                    depth_sum += (uint32_t)read_row_depth(&row, u);
                    left = min_int32(left, u);
                    right = max_int32(right, u);
                }
            }
            if (hits != previous_hits) {
                top = min_int32(top, v);
                bottom = v;
            }
        }
        if (hits >= SUFFICIENT_HITS || step == VACL_FINEST_STEP) {
            break;
        }
    }
    if (hits < MIN_HITS) {
        return VACL_EMPTY;
    }

    out->depth = (int32_t)(depth_sum / (uint32_t)hits);
    /* 65,536 hits could overflow the sum of depths, and no part has that many. */
    if (hits > 0xFFFF) {
        return VACL_CLUTTERED;
    }
    max_extent = VACL_MAX_EXTENT_TIMES_DEPTH / out->depth;
    if (max_int32(right - left, bottom - top) > max_extent) {
        return VACL_CLUTTERED;
    }
    out->min_depth = max_int32(out->depth - VACL_MAX_DEPTH_EXTENT, VACL_MIN_DEPTH);
    out->max_depth = min_int32(out->depth + VACL_MAX_DEPTH_EXTENT, VACL_MAX_DEPTH);
    out->pixels = hits * step * step;
    out->left = left = max_int32(left - step, 0);
    out->top = top = max_int32(top - step, 0);
    out->right = right = min_int32(right + step, VACL_WIDTH - 1);
    out->bottom = bottom = min_int32(bottom + step, VACL_HEIGHT - 1);

    step = VACL_FINEST_STEP;
    columns = (right - left) / step + 1;
    rows = (bottom - top) / step + 1;
    border_hits += top == 0 ? count_part_hits(frame, out, left, top, step, 0, columns) : 0;
    border_hits += bottom == VACL_HEIGHT - 1 ? count_part_hits(frame, out, left, bottom, step, 0, columns) : 0;
    border_hits += left == 0 ? count_part_hits(frame, out, left, top, 0, step, rows) : 0;
    border_hits += right == VACL_WIDTH - 1 ? count_part_hits(frame, out, right, top, 0, step, rows) : 0;
    /* A corner that barely crosses the frame border loses a negligible area. */
    return border_hits * step > max_extent / 12 + 1 ? VACL_CLIPPED : VACL_OK;
}
#endif

#endif
