/* A plane's inverse depth along a row of pixels. It is linear in the columns and rows of a pinhole's frame: an offset
 * at the first pixel, and a gradient per column and per row. */
#ifndef VACL_SCENE_PLANE_ROW_C
#define VACL_SCENE_PLANE_ROW_C

#include <stdint.h>

#include "generated/vacl_config.h"

#if VACL_HAS_LENS
#include "scene/lens.c"
#endif

enum { PLANE_OFFSET, PLANE_GRADIENT_X, PLANE_GRADIENT_Y }; /* indices of a plane's coefficients */

typedef struct {
    int32_t offset, gradient_x;
#if VACL_HAS_LENS
    int32_t v, center,
        index_gradient; /* `offset` is then relative to `center`, the value at the optical center's pixel */
#endif
} vacl_plane_row;

static inline vacl_plane_row prepare_plane_row(const uint32_t *plane, int32_t v)
{
    const int32_t gradient_x = (int32_t)plane[PLANE_GRADIENT_X], gradient_y = (int32_t)plane[PLANE_GRADIENT_Y];
    vacl_plane_row row;
    row.gradient_x = gradient_x;
#if VACL_HAS_LENS
    row.v = v;
    row.center = gradient_x * ((VACL_CX + 128) / 256) + gradient_y * ((VACL_CY + 128) / 256);
    row.offset = gradient_y * v - row.center;
    row.center += (int32_t)plane[PLANE_OFFSET];
    row.index_gradient =
        (int32_t)(((int64_t)gradient_x * VACL_LENS_OFFSET_X + (int64_t)gradient_y * VACL_LENS_OFFSET_Y) >> 24);
#else
    row.offset = (int32_t)plane[PLANE_OFFSET] + gradient_y * v;
#endif
    return row;
}

static inline int32_t evaluate_plane_row(const vacl_plane_row *row, int32_t u)
{
    const int32_t linear = row->offset + row->gradient_x * u;
#if VACL_HAS_LENS
    const int32_t index = get_lens_index(u, row->v);
    return row->center + 16 * (int32_t)((int64_t)linear * compute_lens_gain(u, row->v, index) >> 32) +
           row->index_gradient * index;
#else
    return linear;
#endif
}

#endif
