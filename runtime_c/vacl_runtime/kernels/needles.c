/* The needle map: a point and a normal at each node of a square grid over the part.
 *
 * A node is the mean of up to four pixels. A border of empty nodes surrounds the rest, so that every node with a point
 * has eight neighbors. Points are in node units: Q12 fractions of 256 << VACL_DEPTH_SHIFT samples, which is over one
 * diameter. */
#ifndef VACL_KERNELS_NEEDLES_C
#define VACL_KERNELS_NEEDLES_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "core/magnitude.c"
#include "core/min_max.c"
#include "core/vectors.c"
#include "scene/part_mask.c"
#include "scene/sampling_grid.c"

#define MAX_NODES ((int32_t)sizeof(((vacl_needles *)0)->hits))
#define MAX_COORDINATE 8191
#define NORMAL_LENGTH 127
#define BOUNDING_POINT_COUNT 1024 /* of the sampling grid that tightens the bounding box */
#define MIN_NEIGHBORS 3           /* fewer could be collinear */

/* The tangent of a ray, in Q24, from its `offset` in Q8 pixels. */
static inline int32_t compute_ray_tangent(int32_t offset, int32_t inverse_focal)
{
    return (int32_t)(((int64_t)offset * inverse_focal) >> 12);
}

static inline int32_t compute_lateral_offset(int32_t tangent, int32_t depth)
{
    return (int32_t)(((int64_t)tangent * depth) >> 24);
}

/* Whether `other` has a point with no depth discontinuity between it and `node`. */
static inline int is_connected(const vacl_needles *map, int32_t node, int32_t other)
{
    return map->hits[other] != 0 &&
           absolute_int32(map->point[3 * other + 2] - map->point[3 * node + 2]) <= map->max_depth_step;
}

/* Tightens the part's bounding box, whose wide margins would waste nodes. */
static void compute_node_grid(const vacl_sample *frame, const vacl_part *part, vacl_needles *out)
{
    vacl_pixel_grid grid;
    int32_t step = min_int32(VACL_NODE_PITCH / max_int32(part->depth, 1) + 1, VACL_WIDTH / 4);
    int32_t left = VACL_WIDTH, top = VACL_HEIGHT, right = 0, bottom = 0, u, v, u_end, v_end;

    build_sampling_grid(frame, part, BOUNDING_POINT_COUNT, &grid);
    u_end = min_int32(grid.left + grid.columns * grid.column_step, VACL_WIDTH);
    v_end = min_int32(grid.top + grid.rows * grid.row_step, VACL_HEIGHT);
    for (v = grid.top; v < v_end; v += step) {
        const vacl_row row = prepare_part_row(frame, part, v);
        for (u = grid.left; u < u_end; u += step) {
            if (is_part(&row, u)) {
                left = min_int32(left, u);
                right = max_int32(right, u);
                top = min_int32(top, v);
                bottom = v;
            }
        }
    }
    left = max_int32(min_int32(left, right) - step / 2, 0);
    top = max_int32(min_int32(top, bottom) - step / 2, 0);
    right += step / 2;
    bottom += step / 2;
    for (;; step++) {
        out->columns = (right - left) / step + 3;
        out->rows = (bottom - top) / step + 3;
        if (out->columns * out->rows <= MAX_NODES) {
            break;
        }
    }
    out->left = left - step;
    out->top = top - step;
    out->step = step;
}

static void average_node(const vacl_sample *frame, const vacl_part *part, int32_t column, int32_t row_index,
                         vacl_needles *out)
{
    const int32_t node = row_index * out->columns + column, half = out->step / 2;
    const int32_t u = out->left + column * out->step, v = out->top + row_index * out->step;
    int16_t *point = out->point + 3 * node;
    int32_t hits = 0, depth_sum = 0, right_count = 0, lower_count = 0, x = 0, y = 0, z = 0, right, lower;

    if (column > 0 && row_index > 0 && column < out->columns - 1 && row_index < out->rows - 1) {
        for (lower = 0; lower < 2 && v + lower * half < VACL_HEIGHT; lower++) {
            const vacl_row row = prepare_part_row(frame, part, v + lower * half);
            for (right = 0; right < 2 && u + right * half < VACL_WIDTH; right++) {
                if (is_part(&row, u + right * half)) {
                    hits++;
                    depth_sum += read_row_depth(&row, u + right * half);
                    right_count += right;
                    lower_count += lower;
                }
            }
        }
    }
    if (hits != 0) {
        z = (16 * depth_sum / hits) >> VACL_DEPTH_SHIFT;
        x = compute_lateral_offset(
            compute_ray_tangent(256 * u + 256 * half * right_count / hits - VACL_CX, VACL_INVERSE_FX), z);
        y = compute_lateral_offset(
            compute_ray_tangent(256 * v + 256 * half * lower_count / hits - VACL_CY, VACL_INVERSE_FY), z);
        x -= out->origin[0];
        y -= out->origin[1];
        z -= out->origin[2];
    }
    out->hits[node] = (uint8_t)hits;
    point[0] = (int16_t)clamp_magnitude(x, MAX_COORDINATE);
    point[1] = (int16_t)clamp_magnitude(y, MAX_COORDINATE);
    point[2] = (int16_t)clamp_magnitude(z, MAX_COORDINATE);
}

/* Each offset to a neighbor lies in the surface, so missing ones do not bias the result. */
static int estimate_normal(const vacl_needles *map, int32_t node, int32_t *normal)
{
    const int16_t *point = map->point + 3 * node;
    int32_t tangent_u[3], tangent_v[3], neighbor_count = -1, i, j;
    int axis;
    tangent_u[0] = tangent_u[1] = tangent_u[2] = tangent_v[0] = tangent_v[1] = tangent_v[2] = 0;
    for (j = -1; j <= 1; j++) {
        for (i = -1; i <= 1; i++) {
            const int32_t other = node + j * map->columns + i;
            if (is_connected(map, node, other)) {
                neighbor_count++;
                for (axis = 0; axis < 3; axis++) {
                    const int32_t offset = map->point[3 * other + axis] - point[axis];
                    tangent_u[axis] += i * offset;
                    tangent_v[axis] += j * offset;
                }
            }
        }
    }
    for (axis = 0; axis < 3; axis++) {
        tangent_u[axis] = clamp_magnitude(tangent_u[axis], MAX_COMPONENT);
        tangent_v[axis] = clamp_magnitude(tangent_v[axis], MAX_COMPONENT);
    }
    compute_cross_product(tangent_v, tangent_u, normal);
    scale_to_unit_length(normal);
    return neighbor_count >= MIN_NEIGHBORS;
}

/* A pixel covers depth^2 / (normal . ray) of the surface, for a ray of unit depth. */
static int32_t compute_area_factor(const vacl_needles *map, int32_t node, const int32_t *normal)
{
    const int32_t depth = 256 + clamp_magnitude(map->point[3 * node + 2] * 256 / map->origin[2], 255);
    int32_t ray[3];
    ray[0] = compute_ray_tangent(256 * (map->left + node % map->columns * map->step) - VACL_CX, VACL_INVERSE_FX) >> 12;
    ray[1] = compute_ray_tangent(256 * (map->top + node / map->columns * map->step) - VACL_CY, VACL_INVERSE_FY) >> 12;
    ray[2] = UNIT_LENGTH;
    return max_int32(16 * depth * depth / max_int32(-compute_dot_product(normal, ray) >> 12, UNIT_LENGTH / 8), 1);
}

static void build_needle_map(const vacl_sample *frame, const vacl_part *part, vacl_needles *out)
{
    const int32_t depth = max_int32((16 * part->depth) >> VACL_DEPTH_SHIFT, 1);
    int32_t column, row_index, node, center_q8;

    compute_node_grid(frame, part, out);
    center_q8 = 128 * ((out->columns - 1) * out->step + out->step / 2);
    out->ray[0] = compute_ray_tangent(256 * out->left + center_q8 - VACL_CX, VACL_INVERSE_FX);
    center_q8 = 128 * ((out->rows - 1) * out->step + out->step / 2);
    out->ray[1] = compute_ray_tangent(256 * out->top + center_q8 - VACL_CY, VACL_INVERSE_FY);
    out->origin[0] = compute_lateral_offset(out->ray[0], depth);
    out->origin[1] = compute_lateral_offset(out->ray[1], depth);
    out->origin[2] = depth;
    out->pitch[0] =
        min_int32(compute_lateral_offset(compute_ray_tangent(256 * out->step, VACL_INVERSE_FX), 16 * depth), INT16_MAX);
    out->pitch[1] =
        min_int32(compute_lateral_offset(compute_ray_tangent(256 * out->step, VACL_INVERSE_FY), 16 * depth), INT16_MAX);
    out->max_depth_step = (max_int32(out->pitch[0], out->pitch[1]) * VACL_MAX_NODE_DEPTH_STEP) >> 8;

    for (row_index = 0; row_index < out->rows; row_index++) {
        for (column = 0; column < out->columns; column++) {
            average_node(frame, part, column, row_index, out);
        }
    }
    for (node = 0; node < out->rows * out->columns; node++) {
        int32_t normal[3];
        const int has_normal = out->hits[node] != 0 && estimate_normal(out, node, normal);
        int axis;
        out->area_factor[node] = (uint16_t)(has_normal ? compute_area_factor(out, node, normal) : 0);
        for (axis = 0; axis < 3; axis++) {
            out->normal[3 * node + axis] = (int8_t)(has_normal ? (normal[axis] * NORMAL_LENGTH + 2048) >> 12 : 0);
        }
    }
}

#endif
