/* Conversion between hypotheses and the caller's poses, which are in the CAD frame and in mm. */
#ifndef VACL_POSE_RESULTS_C
#define VACL_POSE_RESULTS_C

#include <stddef.h>
#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "pose/algebra.c"
#include "pose/aspect.c"
#include "pose/context.c"
#include "pose/point_cloud.c"
#include "pose/projection.c"
#include "pose/scene.h"
#include "pose/symmetry.c"
#include "pose/word_copy.c"

#define DEGREES_PER_RADIAN 57.29578f

static float compute_stddev(float variance)
{
    return variance * inverse_sqrt(variance + 1e-30f);
}

/* `hypothesis` is of the context's model, and relative to its cloud's origin. */
static void convert_hypothesis(const vacl_context *context, const vacl_hypothesis *hypothesis, vacl_pose *out)
{
    const vacl_model *model = context->model;
    const vacl_thresholds *thresholds = context->thresholds;
    const vacl_symmetry_group group = get_symmetry(model);
    const float max_cost_squared = thresholds->max_cost * thresholds->max_cost;
    vacl_transform transform;
    float center[3], view[3];
    int k;
    find_nearest_equivalent(&group, &hypothesis->transform, model->reference_rotation, &transform);
    compute_model_center(&transform, &context->state->cloud, center);
    for (k = 0; k < 3; k++) {
        const float column[3] = {transform.rotation[k], transform.rotation[3 + k], transform.rotation[6 + k]};
        rotate_vector_inverse(model->model_axes, column, out->R + 3 * k);
        out->t[k] = center[k] * model->voxel_mm - dot3(out->R + 3 * k, model->model_center_mm);
    }
    rotate_vector_inverse(out->R, center, view);
    for (k = 0; k < 3; k++) {
        view[k] = -view[k];
    }
    normalize_vector(view);
    out->resting = find_nearest_stable_pose(model, context->roi, &hypothesis->transform);
    out->part = model->part;
    out->name = model->name;
    out->aspect = look_up_aspect(model, view);
    out->score = max_cost_squared / (max_cost_squared + hypothesis->cost * hypothesis->cost);
    out->ambiguous = hypothesis->reasons != 0;
    out->reasons = hypothesis->reasons;
    out->visible_fraction = hypothesis->visible_fraction;
    out->position_stddev_mm =
        model->voxel_mm * compute_stddev(thresholds->position_variance_scale * hypothesis->position_variance +
                                         thresholds->position_variance_floor);
    out->rotation_stddev_deg =
        DEGREES_PER_RADIAN * compute_stddev(thresholds->rotation_variance_scale * hypothesis->rotation_variance +
                                            thresholds->rotation_variance_floor);
}

/* Adds a hypothesis to the caller's poses, which stay sorted: unflagged ones first, then by score. */
static void add_pose(const vacl_context *context, const vacl_hypothesis *hypothesis)
{
    vacl_pose *poses = context->poses, pose;
    size_t k = (size_t)context->state->pose_count;
    convert_hypothesis(context, hypothesis, &pose);
    context->state->pose_count += k < context->capacity;
    for (;
         k > 0 && (poses[k - 1].ambiguous != pose.ambiguous ? poses[k - 1].ambiguous : poses[k - 1].score < pose.score);
         k--) {
        if (k < context->capacity) {
            copy_words(&poses[k], &poses[k - 1], sizeof pose);
        }
    }
    if (k < context->capacity) {
        copy_words(&poses[k], &pose, sizeof pose);
    }
}

static void set_anchor(vacl_search_state *state, float u, float v, float depth)
{
    state->anchor[0] = u;
    state->anchor[1] = v;
    state->anchor[2] = depth;
}

/* Converts a pose of `model`. Returns 0 if it is far from the cloud's origin, or invalid. */
static int convert_pose(const vacl_point_cloud *cloud, const vacl_model *model, const vacl_pose *pose,
                        vacl_transform *out)
{
    float offset[3];
    int k;
    for (k = 0; k < 3; k++) {
        rotate_vector(pose->R, model->model_axes + 3 * k, out->rotation + 3 * k);
        offset[k] = cloud->origin[k] - (dot3(pose->R + 3 * k, model->model_center_mm) + pose->t[k]) / model->voxel_mm;
    }
    rotate_vector(out->rotation, offset, out->translation);
    return dot3(offset, offset) < 9.0f * model->radius_squared && orthonormalize_rotation(out->rotation);
}

/* Converts `pose` after moving the cloud's origin to the anchor. */
static int convert_pose_at_anchor(vacl_search_state *state, const vacl_model *model, const vacl_pose *pose,
                                  vacl_transform *out)
{
    set_origin(model, &state->cloud, state->anchor[0], state->anchor[1], state->anchor[2]);
    return convert_pose(&state->cloud, model, pose, out);
}

/* Whether the anchor lies in the box of a part that has been found. */
static int is_anchor_explained(const vacl_context *context)
{
    int32_t index;
    for (index = 0; index < context->state->pose_count; index++) {
        const vacl_model *model = &models[context->poses[index].part];
        vacl_transform transform;
        int k, is_inside = convert_pose_at_anchor(context->state, model, &context->poses[index], &transform);
        for (k = 0; k < 3 && is_inside; k++) {
            is_inside = absolute_value(transform.translation[k] - model->box_center[k]) <
                        127.0f * model->packed_scale[k] + 2.0f;
        }
        if (is_inside) {
            return 1;
        }
    }
    return 0;
}

#endif
