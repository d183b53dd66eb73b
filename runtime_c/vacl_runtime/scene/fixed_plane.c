/* A fixed table plane, from the sensor file. */
#ifndef VACL_SCENE_FIXED_PLANE_C
#define VACL_SCENE_FIXED_PLANE_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "scene/plane_row.c"

static vacl_status find_plane(const vacl_sample *frame, uint32_t *plane)
{
    (void)frame;
    plane[PLANE_OFFSET] = (uint32_t)VACL_PLANE_OFFSET;
    plane[PLANE_GRADIENT_X] = (uint32_t)VACL_PLANE_GRADIENT_X;
    plane[PLANE_GRADIENT_Y] = (uint32_t)VACL_PLANE_GRADIENT_Y;
    return VACL_OK;
}

#endif
