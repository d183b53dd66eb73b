/* The geometric relation of the target face to its adjacent faces. With no adjacent face, every result is 0. */
#ifndef VACL_KERNELS_RELATION_C
#define VACL_KERNELS_RELATION_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/division.c"
#include "core/magnitude.c"
#include "core/min_max.c"
#include "core/sqrt64.c"
#include "core/vectors.c"

/* Between two unit vectors, in tenths of a degree. */
static int32_t compute_angle(const int32_t *a, const int32_t *b)
{
    const int32_t cosine = compute_dot_product(a, b) >> 12;
    int32_t cross[3], sine, t, angle;
    int axis;
    compute_cross_product(a, b, cross);
    for (axis = 0; axis < 3; axis++) {
        cross[axis] >>= 12;
    }
    sine = compute_sqrt64(compute_dot_product(cross, cross));
    t = 4096 * min_int32(sine, absolute_int32(cosine)) / max_int32(max_int32(sine, absolute_int32(cosine)), 1);
    /* atan t = 45 t + t (1 - t) (14.0 + 3.8 t) degrees, to within 0.1, for t from 0 to 1 */
    angle = (450 * t + ((t * (4096 - t)) >> 12) * (140 + ((38 * t) >> 12)) + 2048) >> 12;
    angle = sine > absolute_int32(cosine) ? 900 - angle : angle;
    return cosine < 0 ? 1800 - angle : angle;
}

static void measure_face_relation(const vacl_labels *labels, const vacl_face *target, const vacl_face *neighbor,
                                  vacl_relation *out)
{
    const int32_t axis_angle = compute_angle(target->axis, neighbor->axis);
    int32_t offset[3], adjacency_mask;
    int axis;
    out->brothers = 0;
    for (adjacency_mask = labels->touches[target->label]; adjacency_mask != 0; adjacency_mask >>= 1) {
        out->brothers += adjacency_mask & 1;
    }
    for (axis = 0; axis < 3; axis++) {
        offset[axis] = neighbor->label != 0 ? neighbor->centroid[axis] - target->centroid[axis] : 0;
    }
    out->distance =
        divide_saturated((int64_t)compute_sqrt64(compute_dot_product(offset, offset)) * VACL_LENGTH_SCALE, 4096);
    out->axis_angle = min_int32(axis_angle, 1800 - axis_angle);
    out->normal_angle = compute_angle(target->normal, neighbor->normal);
}

#endif
