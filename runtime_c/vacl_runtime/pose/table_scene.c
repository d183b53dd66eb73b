/* A part on a table lies in one of its stable poses. */
#ifndef VACL_POSE_TABLE_SCENE_C
#define VACL_POSE_TABLE_SCENE_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/cube_map.c"
#include "pose/projection.c"
#include "pose/symmetry.c"
#include "scene/part_mask.c"
#include "scene/plane_row.c"

#define NEAREST_UP_BIN_SIDE 9
#define STABLE_POSE_BIN_SIDE 18

static inline int is_above_plane(const vacl_part *part, int32_t u, int32_t v, int32_t depth)
{
    const vacl_plane_row row = prepare_plane_row(part->plane, min_int32(max_int32(v, 0), VACL_HEIGHT - 1));
    return is_above_table(depth, evaluate_plane_row(&row, min_int32(max_int32(u, 0), VACL_WIDTH - 1)));
}

/* Sets `up` to the table's normal, and returns the camera's height over the table, in voxels. */
static float compute_plane_normal(const vacl_model *model, const vacl_part *part, float *up)
{
    const float offset = (float)(int32_t)part->plane[PLANE_OFFSET],
                gradient_u = (float)(int32_t)part->plane[PLANE_GRADIENT_X];
    const float gradient_v = (float)(int32_t)part->plane[PLANE_GRADIENT_Y];
    float scale;
    up[0] = gradient_u * model->focal_u;
    up[1] = gradient_v * model->focal_v;
    up[2] = offset + gradient_u * model->center_u + gradient_v * model->center_v;
    scale = inverse_sqrt(dot3(up, up) + 1.0f);
    up[0] *= -scale;
    up[1] *= -scale;
    up[2] *= -scale;
    return scale * ((float)VACL_INVERSE_DEPTH_SCALE * 256.0f * model->voxels_per_sample);
}

/* Sets `up` to the table's normal in model coordinates, and `nearest` to the nearest up vector of a stable pose.
 * Returns the cosine between them. */
static float find_nearest_up(const vacl_model *model, const vacl_part *part, const vacl_transform *transform, float *up,
                             float *nearest)
{
    float normal[3];
    const int8_t *packed;
    int k;
    compute_plane_normal(model, part, normal);
    rotate_vector(transform->rotation, normal, up);
    packed = model->nearest_ups + 3 * find_direction_bin(model, up, NEAREST_UP_BIN_SIDE);
    for (k = 0; k < 3; k++) {
        nearest[k] = (float)packed[k] * (1.0f / 127);
    }
    return dot3(up, nearest);
}

static int is_near_stable_pose(const vacl_model *model, const vacl_part *part, const vacl_transform *transform,
                               float min_cosine)
{
    float up[3], nearest[3];
    return find_nearest_up(model, part, transform, up, nearest) >= min_cosine;
}

/* The index of the stable pose whose tilt is nearest to that of `transform`. Sets is_near if it is within tolerance. */
static int32_t look_up_stable_pose(const vacl_model *model, const float *up, const vacl_transform *transform,
                                   int *is_near)
{
    float in_model[3];
    uint8_t entry;
    rotate_vector(transform->rotation, up, in_model);
    entry = model->stable_pose_of_bin[find_direction_bin(model, in_model, STABLE_POSE_BIN_SIDE)];
    *is_near = entry >> 7;
    return entry & 127;
}

static int32_t find_nearest_stable_pose(const vacl_model *model, const vacl_part *part, const vacl_transform *transform)
{
    float up[3];
    int is_near;
    compute_plane_normal(model, part, up);
    return look_up_stable_pose(model, up, transform, &is_near);
}

/* Returns whether `transform` has the tilt of a stable pose, and sets height_offset to its height over that pose, or to
 * 0. */
static int measure_height_offset(const vacl_model *model, const vacl_part *part, const vacl_transform *transform,
                                 const vacl_point_cloud *cloud, float *height_offset)
{
    float up[3], center[3];
    int is_near;
    const float camera_height = compute_plane_normal(model, part, up);
    const int32_t index = look_up_stable_pose(model, up, transform, &is_near);
    compute_model_center(transform, cloud, center);
    *height_offset = is_near ? dot3(up, center) + camera_height - model->stable_heights[index] : 0.0f;
    return is_near;
}

/* Whether `transform` has the tilt and height of a stable pose. */
static int is_stable_pose(const vacl_model *model, const vacl_part *part, const vacl_transform *transform,
                          const vacl_point_cloud *cloud)
{
    float height_offset;
    return measure_height_offset(model, part, transform, cloud, &height_offset) &&
           absolute_value(height_offset) < model->height_tolerance;
}

/* Sets the tilt and height of `transform` to those of the nearest stable pose. Returns 0 if the tilt's cosine to that
 * is under min_cosine, or if require_contact is set and it was not in contact with the table. */
static int snap_to_stable_pose(const vacl_model *model, const vacl_part *part, const vacl_point_cloud *cloud,
                               float min_cosine, int require_contact, vacl_transform *transform)
{
    float up[3], nearest[3], axis[3], rotation[9], height_offset;
    const float cosine = find_nearest_up(model, part, transform, up, nearest);
    int k;
    if (!(cosine >= min_cosine)) {
        return 0;
    }
    cross3(up, nearest, axis);
    convert_quaternion(axis[0], axis[1], axis[2], 1.0f + cosine, rotation);
    premultiply_matrix(rotation, transform->rotation);
    measure_height_offset(model, part, transform, cloud, &height_offset);
    for (k = 0; k < 3; k++) {
        transform->translation[k] += height_offset * nearest[k];
    }
    return !require_contact || absolute_value(height_offset) < model->height_tolerance;
}

/* Sets `out` to the equivalent of `transform` in which the up vector of stable pose pose_index points up. Returns
 * pose_index, or -1. */
static int32_t align_with_stable_pose(const vacl_model *model, const vacl_part *part, int32_t pose_index,
                                      const vacl_transform *transform, vacl_transform *out)
{
    const vacl_symmetry_group group = get_symmetry(model);
    float up[3], target_matrix[9];
    int k;
    if (pose_index < 0 || pose_index >= model->stable_pose_count) {
        return -1;
    }
    compute_plane_normal(model, part, up);
    for (k = 0; k < 9; k++) {
        target_matrix[k] = model->stable_ups[3 * pose_index + k / 3] * up[k % 3];
    }
    find_nearest_equivalent(&group, transform, target_matrix, out);
    return pose_index;
}

/* Clamps the unit vector `view` to the range of tilts that the firmware was compiled for. */
static void clamp_view_tilt(const vacl_model *model, const vacl_part *part, float *view)
{
    const float sine_squared = 1.0f - model->min_view_cosine * model->min_view_cosine;
    float up[3], height;
    int k;
    compute_plane_normal(model, part, up);
    height = dot3(view, up);
    if (height >= model->min_view_cosine) {
        return;
    }
    for (k = 0; k < 3; k++) {
        view[k] -= height * up[k];
    }
    normalize_vector(view);
    for (k = 0; k < 3; k++) {
        view[k] = view[k] * (sine_squared * inverse_sqrt(sine_squared)) + model->min_view_cosine * up[k];
    }
}

#endif
