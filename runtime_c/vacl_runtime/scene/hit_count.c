/* Counts the part's pixels along a row or column. */
#ifndef VACL_SCENE_HIT_COUNT_C
#define VACL_SCENE_HIT_COUNT_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "scene/part_mask.c"

/* How many of `count` pixels, from (u, v) in steps of (du, dv), belong to the part. */
static int32_t count_part_hits(const vacl_sample *frame, const vacl_part *part, int32_t u, int32_t v, int32_t du,
                               int32_t dv, int32_t count)
{
    int32_t hits = 0;
    for (; count > 0; count--) {
        const vacl_row row = prepare_part_row(frame, part, v);
        hits += is_part(&row, u);
        u += du;
        v += dv;
    }
    return hits;
}

#endif
