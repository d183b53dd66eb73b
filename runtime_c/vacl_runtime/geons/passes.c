/* The frame is read twice, row by row: once to find the edges, and once to sample each region's surface. */
#ifndef VACL_GEONS_PASSES_C
#define VACL_GEONS_PASSES_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/min_max.c"
#include "geons/cells.c"
#include "geons/edges.h"
#include "geons/region_growing.c"
#include "geons/seed_regions.c"

/* The steps of the R2 low-discrepancy sequence, Q16. */
#define SEQUENCE_ROW_STEP 37345u
#define SEQUENCE_COLUMN_STEP 49471u

/* Samples each seed region uniformly: the cells whose value in a low-discrepancy sequence is under the region's limit.
 */
static void sample_seed_regions(vacl_work *work, const uint16_t *cells, int32_t v)
{
    const uint8_t *row = work->map + v * VACL_COLUMNS;
    const uint32_t *limits = work->sample_limits;
    uint32_t sequence_value = (uint32_t)v * SEQUENCE_ROW_STEP << 16;
    int32_t u;
    for (u = 0; u < VACL_COLUMNS; u++) {
        if (sequence_value < limits[row[u] & CODE_MASK] && (cells[u] != 0 || VACL_MIN_VALID_SAMPLE == 0)) {
            vacl_region *region = &work->regions[row[u] - 1];
            if (region->sample_count < VACL_GEON_SAMPLES) {
                vacl_cell_sample *sample = &work->scratch.regions[row[u] - 1].samples[region->sample_count++];
                sample->u = (uint8_t)u;
                sample->v = (uint8_t)v;
                sample->value = cells[u];
            }
        }
        sequence_value += SEQUENCE_COLUMN_STEP << 16;
    }
}

static void begin_frame(vacl_work *work)
{
    work->pass = work->row = work->crowded = 0;
    work->cells[0] = work->cells[VACL_COLUMNS + 1] = 0;
    clear_words(work->gradients, VACL_GEON_GRADIENTS);
    clear_words(work->scratch.words, (int32_t)(sizeof work->scratch.rows / 4));
}

/* Returns whether the line completes a row of the grid. */
static int reduce_line(vacl_work *work, const vacl_line *line, int32_t v)
{
    int32_t u;
    for (u = 0; u < VACL_COLUMNS; u++) {
#if VACL_STEP > 1
        vacl_cell_sums *sums = &work->sums[u];
        int32_t k;
        if (v % VACL_STEP == 0) {
            sums->total = sums->count = sums->min_depth = sums->max_depth = 0;
        }
        for (k = 0; k < VACL_STEP; k++) {
            accumulate_row(sums, (int32_t)read_line_depth(line, u * VACL_STEP + k));
        }
        if (v % VACL_STEP == VACL_STEP - 1) {
            work->cells[1 + u] = (uint16_t)get_cell_value(sums);
        }
#else
        work->cells[1 + u] = (uint16_t)read_line_depth(line, u);
#endif
    }
    return v % VACL_STEP == VACL_STEP - 1;
}

static void process_line(vacl_work *work, const vacl_line *line, int32_t v)
{
    if (v < VACL_ROWS * VACL_STEP && reduce_line(work, line, v)) {
        (work->pass == 0 ? find_edges : sample_seed_regions)(work, work->cells + 1, v / VACL_STEP);
    }
}

/* Returns whether another pass is required. */
static int end_pass(vacl_work *work)
{
    int32_t v;
    work->row = 0;
    if (work->pass++ != 0) {
        grow_regions(work);
        return 0;
    }
    for (v = VACL_ROWS; v < VACL_ROWS + LAG; v++) {
        find_edges(work, work->cells + 1, v);
    }
    work->crowded = label_seed_regions(work);
    for (v = 0; v <= CODE_MASK; v++) {
        const int32_t sample_fraction =
            v > 0 && v <= work->region_count ? (VACL_GEON_SAMPLES - 4) * 65536 / work->regions[v - 1].seed_area : 0;
        work->sample_limits[v] = (uint32_t)min_int32(sample_fraction, 65535) << 16;
    }
    return work->region_count > 0;
}

#endif
