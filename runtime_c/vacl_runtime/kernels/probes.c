/* Depth residuals from the fitted plane on a 7 x 7 grid that rotates and scales with the part. */
#ifndef VACL_KERNELS_PROBES_C
#define VACL_KERNELS_PROBES_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "core/fixed_point.c"
#include "scene/part_mask.c"

#define PROBE_RADIUS 3
#define PROBE_PITCH 141      /* 0.55 standard deviations, Q8 */
#define PROBE_MISSING 262144 /* greater than any valid residual */

static inline int32_t compute_probe_step(int32_t per_stddev)
{
    return mul_q24(per_stddev, PROBE_PITCH << 16);
}

/* plane_depth is the fitted plane's depth at (u, v), in Q8 samples. */
static inline int32_t sample_probe_height(const vacl_sample *frame, const vacl_part *part, int32_t u, int32_t v,
                                          int32_t plane_depth)
{
    if ((uint32_t)u < VACL_WIDTH - 1 && (uint32_t)v < VACL_HEIGHT) {
        const vacl_row row = prepare_part_row(frame, part, v);
        /* The next pixel substitutes for an isolated dropout. */
        if (!is_part(&row, u)) {
            u++;
            if (!is_part(&row, u)) {
                return PROBE_MISSING;
            }
        }
        return (read_row_depth(&row, u) * 256 - plane_depth) >> 6;
    }
    return PROBE_MISSING;
}

#if !VACL_IS_STREAM
static void sample_depth_probes(const vacl_sample *frame, const vacl_part *part, const vacl_moments *moments,
                                vacl_probes *out)
{
    const int32_t x_u = compute_probe_step(moments->x_u), x_v = compute_probe_step(moments->x_v),
                  x_depth = compute_probe_step(moments->x_depth);
    const int32_t y_u = compute_probe_step(moments->y_u), y_v = compute_probe_step(moments->y_v),
                  y_depth = compute_probe_step(moments->y_depth);
    int32_t *height = out->height;
    int32_t x, y;
    for (x = -PROBE_RADIUS; x <= PROBE_RADIUS; x++) {
        int32_t u = moments->center_u + x * x_u - PROBE_RADIUS * y_u + 128;
        int32_t v = moments->center_v + x * x_v - PROBE_RADIUS * y_v + 128;
        int32_t plane_depth = moments->center_depth + x * x_depth - PROBE_RADIUS * y_depth;
        for (y = -PROBE_RADIUS; y <= PROBE_RADIUS; y++) {
            *height++ = sample_probe_height(frame, part, u >> 8, v >> 8, plane_depth);
            u += y_u;
            v += y_v;
            plane_depth += y_depth;
        }
    }
}
#endif

#endif
