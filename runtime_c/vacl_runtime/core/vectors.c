/* Vectors of three integers. */
#ifndef VACL_CORE_VECTORS_C
#define VACL_CORE_VECTORS_C

#include <stdint.h>

#include "core/magnitude.c"

#define UNIT_LENGTH 4096
#define MAX_COMPONENT 16383 /* the maximum component for compute_dot_product and compute_cross_product */

static inline int32_t compute_dot_product(const int32_t *a, const int32_t *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline void compute_cross_product(const int32_t *a, const int32_t *b, int32_t *out)
{
    out[0] = a[1] * b[2] - a[2] * b[1];
    out[1] = a[2] * b[0] - a[0] * b[2];
    out[2] = a[0] * b[1] - a[1] * b[0];
}

/* Scales a vector to UNIT_LENGTH. Zero stays zero. */
static void scale_to_unit_length(int32_t *vector)
{
    int32_t bits = absolute_int32(vector[0]) | absolute_int32(vector[1]) | absolute_int32(vector[2]);
    int32_t shift = 0, gain = 1, square, length, next;
    int axis;
    if (bits == 0) {
        return;
    }
    for (; bits > MAX_COMPONENT; bits >>= 1) {
        shift++;
    }
    for (; 2 * bits <= MAX_COMPONENT; bits *= 2) {
        gain *= 2;
    }
    for (axis = 0; axis < 3; axis++) {
        vector[axis] = (vector[axis] >> shift) * gain;
    }
    square = compute_dot_product(vector, vector);
    /* The first Newton iterate is at or above the root, and later ones decrease to it. */
    next = (bits + square / bits) >> 1;
    do {
        length = next;
        next = (length + square / length) >> 1;
    } while (next < length);
    for (axis = 0; axis < 3; axis++) {
        vector[axis] = vector[axis] * UNIT_LENGTH / length;
    }
}

#endif
