/* Surface curvature at a node, from finite differences of its region's normals. */
#ifndef VACL_KERNELS_CURVATURE_TERMS_C
#define VACL_KERNELS_CURVATURE_TERMS_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/vectors.c"

#define CURVATURE_RADIUS 3 /* nodes in each direction, within the region */

/* With L for NORMAL_LENGTH, mean curvature is mean / (2 L patch), and Gaussian is gaussian / (L L patch). */
typedef struct {
    int64_t patch, mean, gaussian;
} vacl_curvature_terms;

static int32_t find_farthest_in_region(const vacl_labels *labels, int32_t node, int32_t offset)
{
    int steps;
    for (steps = 0; steps < CURVATURE_RADIUS; steps++) {
        if (labels->label[node + offset] != labels->label[node] || labels->source[node + offset] != node + offset) {
            break;
        }
        node += offset;
    }
    return node;
}

static int64_t compute_triple_product(const int32_t *a, const int32_t *b, const int8_t *normal)
{
    int32_t cross[3];
    compute_cross_product(b, a, cross);
    return (int64_t)cross[0] * normal[0] + (int64_t)cross[1] * normal[1] + (int64_t)cross[2] * normal[2];
}

/* `node` must be labeled, and labels->source[node] must equal it. */
static void compute_curvature_terms(const vacl_needles *needles, const vacl_labels *labels, int32_t node,
                                    vacl_curvature_terms *out)
{
    const int8_t *normal = needles->normal + 3 * node;
    int32_t point_delta[2][3], normal_delta[2][3];
    int grid_axis, axis;
    for (grid_axis = 0; grid_axis < 2; grid_axis++) {
        const int32_t offset = grid_axis ? needles->columns : 1;
        int32_t from = find_farthest_in_region(labels, node, -offset),
                to = find_farthest_in_region(labels, node, offset);
        /* A normal on the region's boundary is fitted from one side, and would bias the curvature toward 0. */
        if (to - from > 2 * offset) {
            from += offset;
            to -= offset;
        }
        for (axis = 0; axis < 3; axis++) {
            point_delta[grid_axis][axis] = needles->point[3 * to + axis] - needles->point[3 * from + axis];
            normal_delta[grid_axis][axis] = needles->normal[3 * to + axis] - needles->normal[3 * from + axis];
        }
    }
    out->patch = compute_triple_product(point_delta[0], point_delta[1], normal);
    out->mean = compute_triple_product(normal_delta[0], point_delta[1], normal) +
                compute_triple_product(point_delta[0], normal_delta[1], normal);
    out->gaussian = compute_triple_product(normal_delta[0], normal_delta[1], normal);
}

#endif
