/* A region's mean and Gaussian curvature, averaged over its surface. With no such region, both are 0.
 * Summing before dividing lets the noise of neighboring normals cancel. */
#ifndef VACL_KERNELS_CURVATURE_C
#define VACL_KERNELS_CURVATURE_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/division.c"
#include "kernels/curvature_terms.c"
#include "kernels/needles.c"

static void measure_curvature(const vacl_needles *needles, const vacl_labels *labels, int32_t role, vacl_curvature *out)
{
    const int32_t label = labels->chosen[role];
    const int64_t scale = VACL_LENGTH_SCALE;
    int64_t patch_area = 0, mean = 0, gaussian = 0;
    int32_t node;
    for (node = 0; label != 0 && node < needles->rows * needles->columns; node++) {
        if (labels->label[node] == label && labels->source[node] == node) {
            vacl_curvature_terms terms;
            compute_curvature_terms(needles, labels, node, &terms);
            patch_area += terms.patch;
            mean += terms.mean;
            gaussian += terms.gaussian;
        }
    }
    /* From node units to units of 10^-5 per length and 10^-8 per length squared. */
    out->mean = divide_saturated((int64_t)divide_saturated(mean * 65536, patch_area) * 3125, NORMAL_LENGTH * scale);
    out->gaussian = divide_saturated((int64_t)divide_saturated(gaussian * 16777216, patch_area) * 100000000,
                                     NORMAL_LENGTH * NORMAL_LENGTH * scale * scale);
}

#endif
