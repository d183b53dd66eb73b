/* Connected components of the cells whose byte is from 1 to under a limit, by union-find on their runs. */
#ifndef VACL_GEONS_COMPONENTS_C
#define VACL_GEONS_COMPONENTS_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/min_max.c"

#define MAX_COMPONENT_AREA 32000 /* areas saturate here, which leaves the int16 values beyond it for region numbers */

/* Runs of cells start at least two apart, so half a row of entries holds them. A root holds minus its area. */
static inline int32_t get_run_index(int32_t u, int32_t v)
{
    return v * ((VACL_COLUMNS + 1) / 2) + u / 2;
}

static int32_t find_root(int16_t *parents, int32_t run)
{
    while (parents[run] >= 0) {
        if (parents[parents[run]] >= 0) {
            parents[run] = parents[parents[run]];
        }
        run = parents[run];
    }
    return run;
}

static inline int is_seed_cell(uint8_t cell, int32_t threshold)
{
    return (uint32_t)(cell - 1) < (uint32_t)(threshold - 1);
}

/* The earlier root remains the root, so that a component's root is its first run. */
static void merge_runs(int16_t *parents, int32_t run_a, int32_t run_b)
{
    const int32_t a = find_root(parents, run_a), b = find_root(parents, run_b), root = min_int32(a, b);
    if (a != b) {
        parents[root] = (int16_t)max_int32(parents[a] + parents[b], -MAX_COMPONENT_AREA);
        parents[a + b - root] = (int16_t)root;
    }
}

/* The first cell from u on that is not in a seed region. */
static inline int32_t find_run_end(const uint8_t *row, int32_t u, int32_t threshold)
{
    while (u < VACL_COLUMNS - 1 && is_seed_cell(row[u], threshold) && is_seed_cell(row[u + 1], threshold)) {
        u += 2;
    }
    return u + (u < VACL_COLUMNS && is_seed_cell(row[u], threshold));
}

/* Only the entry at a run's start is used. Those where none starts hold -1, which is under the minimum seed area. */
static void link_runs(vacl_work *work, int32_t threshold)
{
    int16_t *parents = work->scratch.parents;
    uint8_t bounds[2][VACL_COLUMNS + 1]; /* the starts and ends of the runs in this row and the one above */
    int32_t u, v, above_count = 0;
    for (u = 0; u < get_run_index(0, VACL_ROWS); u++) {
        parents[u] = -1;
    }
    for (v = 0; v < VACL_ROWS; v++) {
        const uint8_t *row = work->map + v * VACL_COLUMNS, *above = bounds[~v & 1];
        int32_t count = 0, first = 0, k;
        for (u = 0; u < VACL_COLUMNS; u++) {
            const int32_t start = u;
            u = find_run_end(row, u, threshold);
            if (u == start) {
                continue;
            }
            parents[get_run_index(start, v)] = (int16_t)(start - u);
            bounds[v & 1][count++] = (uint8_t)start;
            bounds[v & 1][count++] = (uint8_t)u;
            while (first < above_count && above[first + 1] <= start) {
                first += 2;
            }
            for (k = first; k < above_count && above[k] < u; k += 2) {
                merge_runs(parents, get_run_index(start, v), get_run_index(above[k], v - 1));
            }
        }
        above_count = count;
    }
}

#endif
