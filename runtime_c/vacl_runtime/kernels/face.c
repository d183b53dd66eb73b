/* The area and inertia of one region, as a face in space: each node is weighted by the area that it covers. Inertia is
 * taken in the plane perpendicular to the mean normal. With no such region, every result is 0. */
#ifndef VACL_KERNELS_FACE_C
#define VACL_KERNELS_FACE_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/division.c"
#include "core/min_max.c"
#include "core/sqrt64.c"
#include "core/vectors.c"
#include "kernels/labels.c"

static int32_t convert_to_area_units(int32_t squared_length)
{
    return divide_saturated((int64_t)squared_length * VACL_AREA_SCALE, (int32_t)1 << 24);
}

static void compute_face_centroid(const vacl_needles *needles, const vacl_labels *labels, vacl_face *out)
{
    int64_t position_sum[3];
    int32_t node;
    int axis;
    position_sum[0] = position_sum[1] = position_sum[2] = out->normal[0] = out->normal[1] = out->normal[2] = 0;
    for (node = 0; out->label != 0 && node < needles->rows * needles->columns; node++) {
        if (labels->label[node] == out->label) {
            const int32_t area = compute_node_area(needles, labels, node);
            for (axis = 0; axis < 3; axis++) {
                position_sum[axis] += area * needles->point[3 * node + axis];
                out->normal[axis] += area * needles->normal[3 * labels->source[node] + axis];
            }
        }
    }
    for (axis = 0; axis < 3; axis++) {
        out->centroid[axis] = divide_saturated(position_sum[axis], labels->area[out->label]);
    }
    scale_to_unit_length(out->normal);
}

static void measure_face(const vacl_needles *needles, const vacl_labels *labels, int32_t role, vacl_face *out)
{
    const int32_t label = labels->chosen[role], total_area = labels->area[label];
    int64_t xx = 0, xy = 0, yy = 0;
    int32_t basis_x[3], basis_y[3], offset[3], principal_axis[3], node, mean, half_difference, off_diagonal, radius;
    int axis;

    out->label = label;
    compute_face_centroid(needles, labels, out);
    basis_x[0] = out->normal[2];
    basis_x[1] = 0;
    basis_x[2] = -out->normal[0];
    scale_to_unit_length(basis_x);
    compute_cross_product(out->normal, basis_x, basis_y);
    scale_to_unit_length(basis_y);
    for (node = 0; label != 0 && node < needles->rows * needles->columns; node++) {
        if (labels->label[node] == label) {
            const int32_t area = compute_node_area(needles, labels, node);
            int32_t x, y;
            for (axis = 0; axis < 3; axis++) {
                offset[axis] = needles->point[3 * node + axis] - out->centroid[axis];
            }
            x = compute_dot_product(offset, basis_x) >> 12;
            y = compute_dot_product(offset, basis_y) >> 12;
            xx += (int64_t)(area * x) * x;
            xy += (int64_t)(area * x) * y;
            yy += (int64_t)(area * y) * y;
        }
    }
    mean = divide_saturated(xx + yy, 2 * total_area);
    half_difference = divide_saturated(xx - yy, 2 * total_area);
    off_diagonal = divide_saturated(xy, total_area);
    radius = compute_sqrt64((int64_t)half_difference * half_difference + (int64_t)off_diagonal * off_diagonal);

    principal_axis[0] = half_difference >= 0 ? max_int32(radius + half_difference, 1) : off_diagonal;
    principal_axis[1] = half_difference >= 0 ? off_diagonal : radius - half_difference;
    principal_axis[2] = 0;
    scale_to_unit_length(principal_axis);
    for (axis = 0; axis < 3; axis++) {
        out->axis[axis] = (principal_axis[0] * basis_x[axis] + principal_axis[1] * basis_y[axis]) >> 12;
    }
    out->spread = compute_sqrt64(mean + radius);
    out->area = convert_to_area_units(
        divide_saturated((int64_t)total_area * (needles->pitch[0] * needles->pitch[1]), 64 * 256));
    out->inertia = convert_to_area_units(mean + radius);
    out->inertia_ratio = divide_saturated((int64_t)1000 * max_int32(mean - radius, 0), mean + radius);
}

#endif
