/* Scene-side evidence: connected patches of measured points that are not on the model. The same number of scattered
 * outliers would be noise. */
#ifndef VACL_POSE_SCENE_CHECK_C
#define VACL_POSE_SCENE_CHECK_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/intrinsics.c"
#include "pose/point_cloud.c"
#include "pose/projection.c"
#include "pose/scene.h"
#include "pose/sdf.c"
#include "scene/part_mask.c"

#define MIN_PATCH_NEIGHBORS 4
#define MAX_SCAN_SAMPLES 300
#define MAX_SCAN_SIDE 128 /* samples; bounds the scan of a thin part's large box */

/* Whether the model has no surface within `tolerance` voxels of a pixel's depth, along its ray. Depth noise acts along
 * the ray, so this resolves a hole that is narrower than the noise is wide. */
static int is_off_surface(const vacl_model *model, const vacl_projection *projection, int32_t u, int32_t v,
                          int32_t depth, float tolerance)
{
    float position[3], center, sign;
    int side, k;
    model = fold_model(model);
    unproject_pixel(model, projection, u, v, depth, position);
    center = interpolate_sdf(model, position);
    sign = center < 0.0f ? -1.0f : 1.0f;
    center *= sign;
    if (center <= model->lateral_tolerance || center > tolerance + model->lateral_tolerance) {
        return center > model->lateral_tolerance;
    }
    for (side = 0; side < 2; side++) { /* sphere tracing, whose steps are longer than lateral_tolerance */
        float distance = center, offset = 0.0f;
        while (offset < tolerance && offset + distance <= tolerance + model->lateral_tolerance) {
            float shifted[3];
            offset = offset + distance < tolerance ? offset + distance : tolerance;
            for (k = 0; k < 3; k++) {
                shifted[k] = position[k] + (side ? -offset : offset) * projection->ray[k];
            }
            distance = sign * interpolate_sdf(model, shifted);
            if (distance <= model->lateral_tolerance) {
                return 0;
            }
        }
    }
    return 1;
}

/* Whether a pixel is an outlier that continues a surface at center_depth, as flying pixels do not. */
static int is_patch_pixel(const vacl_context *context, const vacl_projection *projection, int32_t u, int32_t v,
                          int32_t center_depth, float tolerance)
{
    const vacl_model *model = fold_model(context->model);
    const int32_t depth = read_depth(context->frame, u, v), max_step = model->support * model->patch_step;
    return depth != 0 && (uint32_t)(depth - center_depth + max_step) <= 2 * (uint32_t)max_step &&
           is_above_plane(context->roi, u, v, depth) && is_off_surface(model, projection, u, v, depth, tolerance);
}

/* Whether a pixel is an outlier, and either a corner of a 2 x 2 block of them or adjacent to MIN_PATCH_NEIGHBORS. */
static int has_outlier_patch(const vacl_context *context, const vacl_projection *projection, int32_t u, int32_t v,
                             int32_t depth, float tolerance)
{
    static const int8_t ring[10] = {0, 1, 1, 1, 0, -1, -1, -1, 0, 1}; /* row offsets; column offsets start 2 later */
    const int32_t step = fold_model(context->model)->patch_step;
    uint32_t outliers = 0;
    int k, count = 0;
    if (!is_patch_pixel(context, projection, u, v, depth, tolerance)) {
        return 0;
    }
    for (k = 0; k < 8; k++) {
        if (is_patch_pixel(context, projection, u + ring[k + 2] * step, v + ring[k] * step, depth, tolerance)) {
            outliers |= 0x101u << k;
            count++;
        }
    }
    return count >= MIN_PATCH_NEIGHBORS || (outliers & outliers >> 1 & outliers >> 2 & 0x55u) != 0;
}

/* Searches for an outlier patch where the compiler expects one on a variant: a filled hole, or a mirrored feature. */
static int has_variant_surface(const vacl_context *context, const vacl_projection *projection, float tolerance)
{
    const vacl_model *model = fold_model(context->model);
    int32_t k;
    for (k = 0; k < model->variant_probe_count; k++) {
        vacl_projected_point point;
        if (project_surfel(model, projection, model->variant_probes + SURFEL_BYTES * k, &point) && point.is_inside) {
            const int32_t depth = read_depth(context->frame, point.column, point.row);
            if (absolute_value((float)depth - point.depth) <= (float)model->depth_tolerance &&
                has_outlier_patch(context, projection, point.column, point.row, depth, tolerance)) {
                return 1;
            }
        }
    }
    return 0;
}

/* Searches for an outlier patch in the whole segment, from every sample whose nearest SDF node is off the surface. */
static int has_unexplained_surface(const vacl_context *context, const vacl_projection *projection, float tolerance)
{
    const vacl_model *model = fold_model(context->model);
    const vacl_point_cloud *cloud = &context->state->cloud;
    const vacl_sampling_grid *grid = &cloud->grid;
    const int32_t right = min_int32(grid->left + grid->columns * grid->column_step, VACL_WIDTH);
    const int32_t bottom = min_int32(grid->top + grid->rows * grid->row_step, VACL_HEIGHT);
    const int32_t area = cloud->count * grid->column_step * grid->row_step;
    const float *rotation = projection->transform->rotation;
    const float per_column = model->per_focal_u * model->voxels_per_sample,
                per_row = model->per_focal_v * model->voxels_per_sample;
    float axes[3][3],
        offset[3]; /* the model's voxels for a pixel in x, a pixel in y and a sample, at a depth of one sample */
    int32_t step = max_int32(right - grid->left, bottom - grid->top) / MAX_SCAN_SIDE + 1, u, v, k;
    while (step * step * MAX_SCAN_SAMPLES < area) {
        step++;
    }
    UNROLLED
    for (k = 0; k < 3; k++) {
        axes[0][k] = rotation[3 * k] * per_column;
        axes[1][k] = rotation[3 * k + 1] * per_row;
        axes[2][k] = rotation[3 * k + 2] * model->voxels_per_sample;
        offset[k] = projection->camera[k] + model->grid_origin[k] + 0.5f;
    }
    for (v = grid->top; v < bottom; v += step) {
        const vacl_row row = prepare_part_row(context->frame, context->roi, v);
        for (u = grid->left; u < right; u += step) {
            if (is_part(&row, u)) {
                const int32_t depth = read_row_depth(&row, u);
                float pixel[2], x, y, z;
                undistort_position(model, (float)u, (float)v, u, v, pixel);
                x = (axes[0][0] * pixel[0] + (axes[1][0] * pixel[1] + axes[2][0])) * (float)depth + offset[0];
                y = (axes[0][1] * pixel[0] + (axes[1][1] * pixel[1] + axes[2][1])) * (float)depth + offset[1];
                z = (axes[0][2] * pixel[0] + (axes[1][2] * pixel[1] + axes[2][2])) * (float)depth + offset[2];
                if (is_in_range(x, (float)model->grid_x) && is_in_range(y, (float)model->grid_y) &&
                    is_in_range(z, (float)model->grid_z)) {
                    const int32_t node = ((int32_t)x * model->grid_y + (int32_t)y) * model->grid_z + (int32_t)z;
                    if ((uint32_t)(model->distances[node] + model->scan_threshold) <=
                        2 * (uint32_t)model->scan_threshold) {
                        continue;
                    }
                }
                if (has_outlier_patch(context, projection, u, v, depth, tolerance)) {
                    return 1;
                }
            }
        }
    }
    return 0;
}

#endif
