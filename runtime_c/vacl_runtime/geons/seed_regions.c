/* A seed region is a connected set of cells that lie on no edge. The largest ones are numbered. */
#ifndef VACL_GEONS_SEED_REGIONS_C
#define VACL_GEONS_SEED_REGIONS_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/min_max.c"
#include "geons/cells.c"
#include "geons/components.c"
#include "geons/edges.h"

/* Sorted by descending area. Returns whether any seed region was dropped. */
static int select_seed_regions(vacl_work *work, int16_t *roots)
{
    const int16_t *parents = work->scratch.parents;
    int32_t run, count = 0, has_overflow = 0;
    for (run = 0; run < get_run_index(0, VACL_ROWS); run++) {
        if (parents[run] <= -VACL_MIN_SEED_AREA) {
            int32_t index = count;
            has_overflow |= count == VACL_MAX_REGIONS;
            for (; index > 0 && parents[roots[index - 1]] > parents[run]; index--) {
                roots[index] = roots[index - 1];
            }
            roots[index] = (int16_t)run;
            count = min_int32(count + 1, VACL_MAX_REGIONS);
        }
    }
    work->region_count = count;
    return has_overflow;
}

static int label_seed_regions(vacl_work *work)
{
    const int32_t edge_threshold = finalize_edges(work);
    int16_t *parents = work->scratch.parents, roots[VACL_MAX_REGIONS + 1];
    int32_t u, v, k, has_overflow;

    link_runs(work, edge_threshold);
    has_overflow = select_seed_regions(work, roots);
    for (k = 0; k < work->region_count; k++) {
        const int32_t row = roots[k] / get_run_index(0, 1),
                      cell = row * VACL_COLUMNS + 2 * (roots[k] - get_run_index(0, row));
        work->regions[k].first_cell = cell + !is_seed_cell(work->map[cell], edge_threshold);
        work->regions[k].area = work->regions[k].seed_area = -parents[roots[k]];
        work->regions[k].sample_count = 0;
        parents[roots[k]] = (int16_t)(-MAX_COMPONENT_AREA - 1 - k);
    }
    for (v = 0; v < VACL_ROWS; v++) {
        uint8_t *row = work->map + v * VACL_COLUMNS;
        for (u = 0; u < VACL_COLUMNS;) {
            if (is_seed_cell(row[u], edge_threshold)) {
                const int32_t number = -MAX_COMPONENT_AREA - parents[find_root(parents, get_run_index(u, v))];
                const int32_t end = find_run_end(row, u, edge_threshold);
                while (u < end) {
                    row[u++] = (uint8_t)(number > 0 ? number : UNLABELED);
                }
            } else {
                if (row[u] != 0) {
                    row[u] = (uint8_t)((row[u] & ~CODE_MASK) |
                                       (UNLABELED +
                                        min_int32(4 * ((row[u] & CODE_MASK) - edge_threshold) / edge_threshold, 7)));
                }
                u++;
            }
        }
    }
    return has_overflow;
}

#endif
