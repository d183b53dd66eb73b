/* Corrects single pixels for lens distortion. A pixel at (x, y) from the optical center shows what a pinhole shows at
 * gain (x, y) + index (VACL_LENS_OFFSET_X, VACL_LENS_OFFSET_Y). */
#ifndef VACL_SCENE_LENS_C
#define VACL_SCENE_LENS_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_lens.h"

static inline int32_t get_lens_index(int32_t u, int32_t v)
{
    return lens_column_indices[u] + lens_row_indices[v];
}

/* Q28 */
static inline int32_t compute_lens_gain(int32_t u, int32_t v, int32_t index)
{
    return (lens_gains[index] << 14) + VACL_LENS_SLOPE_X * (u - VACL_CX / 256) +
           VACL_LENS_SLOPE_Y * (v - VACL_CY / 256);
}

/* x / z and y / z, in Q24, of a Q8 position within the frame. */
static inline void compute_lens_ray(int32_t u_q8, int32_t v_q8, int32_t *ray)
{
    const int32_t index = get_lens_index(u_q8 >> 8, v_q8 >> 8);
    const int64_t gain = compute_lens_gain(u_q8 >> 8, v_q8 >> 8, index);
    ray[0] =
        (int32_t)(((gain * (u_q8 - VACL_CX) + (int64_t)index * VACL_LENS_OFFSET_X * 4096) >> 28) * VACL_INVERSE_FX >>
                  12);
    ray[1] =
        (int32_t)(((gain * (v_q8 - VACL_CY) + (int64_t)index * VACL_LENS_OFFSET_Y * 4096) >> 28) * VACL_INVERSE_FY >>
                  12);
}

#endif
