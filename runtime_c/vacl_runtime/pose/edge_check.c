/* Edge evidence: where the model's convex edges should end a measured surface, and where they do. The offsets constrain
 * what depth alone does not: translation along flat faces, and scale. */
#ifndef VACL_POSE_EDGE_CHECK_C
#define VACL_POSE_EDGE_CHECK_C

#include <stdint.h>

#include "generated/vacl_model.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/icp.c"
#include "pose/intrinsics.c"
#include "pose/projection.c"
#include "pose/scene.h"
#include "pose/sdf.c"

#define EDGE_BYTES 9 /* a packed position, the Q7 normal of the measured face, and that of the face beyond the edge */
#define EDGE_RANGE 2 /* patch steps to either side of the predicted edge */
#define MAX_EDGE_SEEDS 8

/* A seventh unknown, in addition to the pose. */
typedef struct {
    float row[8]; /* of the normal equations, as accumulate_scale_row gives it; the last omits the edges */
    float abs_derivative_sum,
        squared_derivative_sum; /* weighted sums of the edges' absolute derivatives, and of their squares */
} vacl_scale_equation;

typedef struct {
    int32_t present, absent, overrun; /* absent: no surface reaches the edge; overrun: one continues past it */
    int32_t seed_count;
    int16_t seeds[MAX_EDGE_SEEDS][2]; /* pixels at which a surface continues past its edge */
    float cost;                       /* the sum of the capped squared offsets */
    vacl_scale_equation scales[2];    /* uniform, and along the long axis */
} vacl_edge_evidence;

typedef enum { EDGE_PRESENT, EDGE_ABSENT, EDGE_OVERRUN, EDGE_UNOBSERVED } vacl_edge_state;

/* Searches inward along (du, dv) to the outermost pixel of the surface, and sets `steps` to its distance outward from
 * the predicted pixel. `slope` is the maximum change of the surface's depth per step, in samples. */
static vacl_edge_state find_depth_edge(const vacl_context *context, const vacl_projected_point *point, int32_t du,
                                       int32_t dv, float slope, int32_t *steps)
{
    const vacl_model *model = fold_model(context->model);
    int32_t k, outer_depth = 0;
    for (k = EDGE_RANGE; k >= -EDGE_RANGE; k--) {
        const int32_t u = point->column + k * du, v = point->row + k * dv, depth = read_depth(context->frame, u, v);
        const float residual = (float)depth - point->depth;
        const float tolerance = model->edge_depth_tolerance + slope * ((float)max_int32(k, -k) + 0.7f);
        if (depth != 0 && residual < -tolerance) {
            return EDGE_UNOBSERVED;
        }
        if (depth != 0 && residual <= tolerance && is_above_plane(context->roi, u, v, depth)) {
            *steps = k;
            return k == EDGE_RANGE                                        ? EDGE_OVERRUN
                   : model->has_edge_erosion && outer_depth == 0 && k < 0 ? EDGE_UNOBSERVED
                                                                          : EDGE_PRESENT;
        }
        outer_depth = depth;
    }
    return outer_depth != 0 || !model->has_edge_erosion ? EDGE_ABSENT : EDGE_UNOBSERVED;
}

/* Measures one edge. If it is present, `row` gets the derivatives by the pose, the offset, and the derivatives by
 * scale and stretch, in the order of the Jacobian's columns. A pixel at which it is overrun goes to the evidence's
 * seeds. */
static vacl_edge_state measure_edge(const vacl_context *context, const vacl_projection *projection, const int8_t *edge,
                                    float *row, vacl_edge_evidence *evidence)
{
    const vacl_model *model = fold_model(context->model);
    const float front[3] = {edge[3], edge[4], edge[5]}, back[3] = {edge[6], edge[7], edge[8]};
    vacl_projected_point point;
    vacl_edge_state state;
    float position[3], ray[3], direction[3], *normal = row + 3, in_camera[3], facing, pixel_depth, x, y;
    int32_t du = 0, dv = 0, steps = 0, k;
    int is_clear_of_plane;
    unpack_position(model, edge, position);
    compute_view_ray(projection, position, ray);
    for (k = 0; k < 3; k++) {
        position[k] -= model->grid_pivot[k];
    }
    facing = measure_cosine(edge + 3, ray);
    project_point(projection, edge, &point);
    if (facing < model->measurable_cosine || measure_cosine(edge + 6, ray) > model->unmeasurable_cosine ||
        !point.is_inside) {
        return EDGE_UNOBSERVED;
    }
    is_clear_of_plane =
        is_above_plane(context->roi, point.column, point.row, (int32_t)point.depth + model->depth_tolerance / 2);
    if (!is_clear_of_plane && !is_above_plane(context->roi, point.column, point.row, (int32_t)point.depth)) {
        return EDGE_UNOBSERVED;
    }
    /* The outward normal of the plane through the camera and the edge. */
    cross3(front, back, direction);
    cross3(ray, direction, normal);
    normalize_vector(normal);
    rotate_vector_inverse(projection->transform->rotation, normal, in_camera);
    x = in_camera[0] * model->per_focal_u;
    y = in_camera[1] * model->per_focal_v;
    if (absolute_value(x) > absolute_value(y)) {
        du = x < 0.0f ? -1 : 1;
    } else {
        dv = y < 0.0f ? -1 : 1;
    }
    pixel_depth = point.depth * model->per_focal_u * (float)model->patch_step;
    state = find_depth_edge(context, &point, du * model->patch_step, dv * model->patch_step,
                            pixel_depth * (1.2f - facing) / facing, &steps);
    /* Noise hides some of a surface that is barely above the table, but does not extend it. */
    if (state != EDGE_OVERRUN && !is_clear_of_plane) {
        return EDGE_UNOBSERVED;
    }
    if (state == EDGE_ABSENT) { /* unless a face that is too steep for valid depth occludes it */
        unpack_position(model, edge, position);
        return is_self_occluded(model, position, ray, /*clearance=*/0) ? EDGE_UNOBSERVED : EDGE_ABSENT;
    }
    if (state == EDGE_OVERRUN && evidence->seed_count < MAX_EDGE_SEEDS) {
        evidence->seeds[evidence->seed_count][0] = (int16_t)(point.column + steps * du * model->patch_step);
        evidence->seeds[evidence->seed_count++][1] = (int16_t)(point.row + steps * dv * model->patch_step);
    }
    if (state == EDGE_PRESENT) {
        const float outward = ((float)steps + 0.5f) * (float)model->patch_step;
        x *= (float)point.column + 0.5f + (float)du * outward - point.u;
        y *= (float)point.row + 0.5f + (float)dv * outward - point.v;
        cross3(position, normal, row);
        row[RESIDUAL_COLUMN] = (x + y) * point.depth * model->voxels_per_sample;
        row[SCALE_COLUMN] = dot3(position, normal);
        row[STRETCH_COLUMN] = position[model->long_axis] * normal[model->long_axis];
    }
    return state;
}

/* Adds the edges' rows to the normal equations `m`, and to the rows of evidence->scales. */
static void check_edges(const vacl_context *context, const vacl_projection *projection, float m[6][7],
                        vacl_edge_evidence *evidence)
{
    const vacl_model *model = fold_model(context->model);
    const int8_t *edge = model->edges, *end = edge + EDGE_BYTES * model->edge_count;
    evidence->present = evidence->absent = evidence->overrun = evidence->seed_count = 0;
    evidence->cost = 0.0f;
    context->state->work_count += model->edge_count;
    for (; edge < end; edge += EDGE_BYTES) {
        vacl_edge_state state;
        float row[JACOBIAN_COLUMNS], ratio, weight;
        int i, j;
        if (measure_facing(projection, edge + 3) < model->min_facing / 2 ||
            measure_facing(projection, edge + 6) > model->min_facing / 2) {
            continue;
        }
        state = measure_edge(context, projection, edge, row, evidence);
        evidence->absent += state == EDGE_ABSENT;
        evidence->overrun += state == EDGE_OVERRUN;
        if (state != EDGE_PRESENT) {
            continue;
        }
        ratio = row[RESIDUAL_COLUMN] * row[RESIDUAL_COLUMN] * model->edge_inverse_threshold_squared;
        weight = model->edge_weight / (1.0f + ratio);
        evidence->present++;
        evidence->cost += ratio < 1.0f ? ratio : 1.0f;
        UNROLLED
        for (i = 0; i < 6; i++) {
            const float weighted = weight * row[i];
            UNROLLED
            for (j = i; j < 7; j++) {
                m[i][j] += weighted * row[j];
            }
        }
        UNROLLED
        for (i = 0; i < 2; i++) {
            vacl_scale_equation *scale = &evidence->scales[i];
            const float weighted = weight * row[SCALE_COLUMN + i];
            UNROLLED
            for (j = 0; j < 7; j++) {
                scale->row[j] += weighted * row[j];
            }
            scale->abs_derivative_sum += absolute_value(weighted);
            scale->squared_derivative_sum += weighted * row[SCALE_COLUMN + i];
        }
    }
}

#endif
