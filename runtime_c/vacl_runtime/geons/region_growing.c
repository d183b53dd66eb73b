/* Seed regions grow over the cells on edges, the weakest first, so that two regions meet on the ridge between them. */
#ifndef VACL_GEONS_REGION_GROWING_C
#define VACL_GEONS_REGION_GROWING_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "core/min_max.c"
#include "geons/cells.c"

static inline int32_t get_neighbor_label(int32_t cell, int32_t neighbor)
{
    const int is_discontinuous = ((cell >> 1 & neighbor) | (neighbor >> 1 & cell)) & OCCLUDING_FLAG;
    return is_discontinuous || (neighbor & CODE_MASK) >= UNLABELED ? 0 : neighbor & CODE_MASK;
}

/* The next unlabeled cell of `row` from `u`. Skips labeled cells four at a time. */
static inline int32_t find_next_unlabeled(const uint8_t *row, int32_t u)
{
    for (; u <= VACL_COLUMNS - 4; u += 4) {
        const uint8_t *bytes = row + u;
        const uint32_t word = bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
        if (word & word >> 1 & word >> 2 & 0x08080808u) {
            break;
        }
    }
    while (u < VACL_COLUMNS && (row[u] & UNLABELED) != UNLABELED) {
        u++;
    }
    return u;
}

/* The smaller region has priority, as edges removed more of it. */
static int32_t select_neighbor_label(const uint8_t *cell, int32_t u, int32_t v)
{
    int32_t region_number = u > 0 ? get_neighbor_label(*cell, cell[-1]) : 0;
    region_number = max_int32(region_number, u < VACL_COLUMNS - 1 ? get_neighbor_label(*cell, cell[1]) : 0);
    region_number = max_int32(region_number, v > 0 ? get_neighbor_label(*cell, cell[-VACL_COLUMNS]) : 0);
    return max_int32(region_number, v < VACL_ROWS - 1 ? get_neighbor_label(*cell, cell[VACL_COLUMNS]) : 0);
}

/* Grows regions by one cell. A row's label updates are deferred until the next row's are computed. */
static void run_growth_iteration(vacl_work *work, int32_t max_code)
{
    uint8_t columns[2][VACL_COLUMNS], pending_labels[2][VACL_COLUMNS];
    int32_t counts[2] = {0, 0}, u, v, region_number;
    for (v = 0; v <= VACL_ROWS; v++) {
        const uint8_t *row = work->map + v * VACL_COLUMNS;
        const int32_t parity = v & 1;
        counts[parity] = 0;
        for (u = 0; v < VACL_ROWS; u++) {
            u = find_next_unlabeled(row, u);
            if (u >= VACL_COLUMNS) {
                break;
            }
            if ((row[u] & CODE_MASK) > max_code) {
                continue;
            }
            region_number = select_neighbor_label(row + u, u, v);
            if (region_number != 0) {
                columns[parity][counts[parity]] = (uint8_t)u;
                pending_labels[parity][counts[parity]++] = (uint8_t)region_number;
            }
        }
        for (u = 0; u < counts[!parity]; u++) {
            const int32_t cell_index = (v - 1) * VACL_COLUMNS + columns[!parity][u];
            vacl_region *region = &work->regions[pending_labels[!parity][u] - 1];
            work->map[cell_index] = (uint8_t)((work->map[cell_index] & ~CODE_MASK) | pending_labels[!parity][u]);
            region->first_cell = min_int32(region->first_cell, cell_index);
            region->area++;
        }
    }
}

static void grow_regions(vacl_work *work)
{
    int32_t k;
    for (k = 0; k < VACL_GROWTH_ITERATIONS; k++) {
        run_growth_iteration(work, UNLABELED + growth_thresholds[k]);
    }
}

#endif
