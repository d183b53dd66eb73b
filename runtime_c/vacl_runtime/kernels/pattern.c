/* A region's surface types, rasterized on a grid aligned with its principal axis, and compared with stored prototypes.
 * With no such region, the grid is empty and matches nothing. */
#ifndef VACL_KERNELS_PATTERN_C
#define VACL_KERNELS_PATTERN_C

#include <stddef.h>
#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/min_max.c"
#include "core/vectors.c"
#include "kernels/curvature_terms.c"
#include "kernels/needles.c"

#define PATTERN_SIDE 16 /* cells, each a quarter of the face's standard deviation */
#define PATTERN_CELLS (PATTERN_SIDE * PATTERN_SIDE)

enum { NO_SURFACE, PLANAR, CYLINDRICAL, CONVEX, CONCAVE, HYPERBOLIC };

/* How many of the two principal curvatures, times `sign`, exceed 1 / VACL_FLAT_RADIUS. They are the roots of k^2 - 2 H
 * k + K, so its sign at that limit determines whether the limit lies between them. */
static int count_curvatures_over(const vacl_curvature_terms *terms, int sign)
{
    const int64_t limit = terms->patch * NORMAL_LENGTH, mean = terms->mean * sign * VACL_FLAT_RADIUS;
    if ((limit - mean) * NORMAL_LENGTH + terms->gaussian * VACL_FLAT_RADIUS * VACL_FLAT_RADIUS < 0) {
        return 1;
    }
    return mean > 2 * limit ? 2 : 0;
}

static uint8_t classify_surface(const vacl_needles *needles, const vacl_labels *labels, int32_t node)
{
    vacl_curvature_terms terms;
    int convex_count, concave_count;
    compute_curvature_terms(needles, labels, node, &terms);
    convex_count = count_curvatures_over(&terms, /*sign=*/1);
    concave_count = count_curvatures_over(&terms, /*sign=*/-1);
    if (terms.patch <= 0 || convex_count + concave_count == 0) {
        return PLANAR;
    }
    return convex_count == 2               ? CONVEX
           : concave_count == 2            ? CONCAVE
           : convex_count == concave_count ? HYPERBOLIC
                                           : CYLINDRICAL;
}

/* The column (`axis` 0) or row (`axis` 1) to which `point` projects, clamped to the empty border. */
static int32_t get_pattern_line(const vacl_needles *needles, const int32_t *point, int axis)
{
    const int32_t line_count = axis ? needles->rows : needles->columns;
    /* NOLINTNEXTLINE(bugprone-branch-clone): the focal lengths are equal only for square pixels */
    const int32_t tangent = compute_ray_tangent(256 * needles->step, axis ? VACL_INVERSE_FY : VACL_INVERSE_FX);
    const int32_t pitch =
        min_int32(max_int32(compute_lateral_offset(tangent, 16 * (needles->origin[2] + point[2])), 1), INT16_MAX);
    const int32_t lateral_offset = point[axis] - compute_lateral_offset(needles->ray[axis], point[2]);
    return min_int32(max_int32(32 * lateral_offset + line_count * pitch, 0) / (2 * pitch), line_count - 1);
}

static void rasterize_pattern(const vacl_needles *needles, const vacl_labels *labels, const vacl_face *face,
                              uint8_t *types)
{
    int32_t minor_axis[3], point[3], cell;
    int axis;
    compute_cross_product(face->normal, face->axis, minor_axis);
    scale_to_unit_length(minor_axis);
    for (cell = 0; cell < PATTERN_CELLS; cell++) {
        const int32_t x = ((2 * (cell % PATTERN_SIDE) + 1 - PATTERN_SIDE) * face->spread) >> 3;
        const int32_t y = ((2 * (cell / PATTERN_SIDE) + 1 - PATTERN_SIDE) * face->spread) >> 3;
        int32_t node;
        for (axis = 0; axis < 3; axis++) {
            point[axis] = face->centroid[axis] + ((x * face->axis[axis] + y * minor_axis[axis]) >> 12);
        }
        node = get_pattern_line(needles, point, /*axis=*/1) * needles->columns +
               get_pattern_line(needles, point, /*axis=*/0);
        types[cell] = NO_SURFACE;
        if (face->label != 0 && labels->label[node] == face->label) {
            types[cell] = classify_surface(needles, labels, labels->source[node]);
        }
    }
}

/* The fraction, in thousandths, of the cells set in `types` or `prototype` on which they agree. */
static int32_t measure_pattern_agreement(const uint8_t *types, const uint8_t *prototype, int32_t stride)
{
    int32_t cell, match_count = 0, union_count = 0;
    for (cell = 0; cell < PATTERN_CELLS; cell++) {
        if (types[cell] != NO_SURFACE || prototype[cell * stride] != NO_SURFACE) {
            union_count++;
            match_count += types[cell] == prototype[cell * stride];
        }
    }
    return 1000 * match_count / max_int32(union_count, 1);
}

static void match_pattern(const vacl_needles *needles, const vacl_labels *labels, const vacl_face *face,
                          const uint8_t *prototypes, vacl_pattern *out)
{
    size_t index;
    rasterize_pattern(needles, labels, face, out->types);
    for (index = 0; index < sizeof out->match / sizeof *out->match; index++) {
        /* An axis has no sign, so the prototype is also tested rotated by 180 degrees. */
        out->match[index] =
            max_int32(measure_pattern_agreement(out->types, prototypes, /*stride=*/1),
                      measure_pattern_agreement(out->types, prototypes + PATTERN_CELLS - 1, /*stride=*/-1));
        prototypes += PATTERN_CELLS;
    }
}

#endif
