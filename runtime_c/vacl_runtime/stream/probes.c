/* The depth probes of a stream, read row by row. */
#ifndef VACL_STREAM_PROBES_C
#define VACL_STREAM_PROBES_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "kernels/probes.c"

/* Reads the probes that lie in this row, and returns the next row that contains one. It must be called with `v` = 0. */
static int32_t sample_probes_row(const vacl_sample *samples, int32_t v, const vacl_part *part,
                                 const vacl_moments *moments, vacl_probes *out)
{
    const int32_t x_v = compute_probe_step(moments->x_v), y_v = compute_probe_step(moments->y_v);
    int32_t *height = out->height;
    int32_t x, y, next_row = VACL_HEIGHT;
    for (x = -PROBE_RADIUS; x <= PROBE_RADIUS; x++) {
        for (y = -PROBE_RADIUS; y <= PROBE_RADIUS; y++) {
            const int32_t row = (moments->center_v + x * x_v + y * y_v + 128) >> 8;
            if (row == v) {
                const int32_t u =
                    moments->center_u + x * compute_probe_step(moments->x_u) + y * compute_probe_step(moments->y_u);
                const int32_t depth_offset =
                    x * compute_probe_step(moments->x_depth) + y * compute_probe_step(moments->y_depth);
                *height = sample_probe_height(samples, part, (u + 128) >> 8, v, moments->center_depth + depth_offset);
            } else {
                if (v == 0) {
                    *height = PROBE_MISSING;
                }
                if (row > v && row < next_row) {
                    next_row = row;
                }
            }
            height++;
        }
    }
    return next_row;
}

#endif
