/* Chooses among the poses of a part that is symmetric except for small details, such as a keyway. The compiler has
 * placed probes where those poses differ, and has weighted them for each view, so only the best pose needs ICP. */
#ifndef VACL_POSE_DETAIL_CHECK_C
#define VACL_POSE_DETAIL_CHECK_C

#include <stdint.h>

#include "generated/vacl_model.h"
#include "generated/vacl_samples.h"
#include "vacl_workspace.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/cube_map.c"
#include "pose/projection.c"
#include "pose/scene.h"
#include "pose/symmetry.c"

#define MAX_DETAIL_POSES 360 /* the order of the largest symmetry group */
#define DETAIL_BIN_SIDE 4
#define DETAIL_NEIGHBORS 3 /* steps about an axis of revolution within which poses do not compete */
#define AXIAL_STEP_RANGE 6 /* fine steps to either side, over which the peak's center is searched for */
#define PEAK_WIDTH 3       /* fine steps at which a pose becomes incorrect */
#define PEAK_WEIGHT 3      /* of the score drop over that width, relative to a lead over a distant pose */
#define DETAIL_STABLE_COSINE 0.94f
#define SNAP_COSINE 0.81f
#define IMPOSSIBLE_SCORE (-4000)

static void rotate_to_detail_pose(const vacl_model *model, const vacl_transform *base, int32_t index,
                                  vacl_transform *out)
{
    const float *quaternion = model->detail_rotations + 4 * index;
    float rotation[9];
    convert_quaternion(quaternion[0], quaternion[1], quaternion[2], quaternion[3], rotation);
    rotate_transform(rotation, base, out);
}

static const int8_t *select_detail_tests(const vacl_context *context, const vacl_transform *transform)
{
    const vacl_model *model = fold_model(context->model);
    float ray[3];
    rotate_vector(transform->rotation, context->state->cloud.ray, ray);
    return model->detail_tests + 3 * model->detail_test_count * find_direction_bin(model, ray, DETAIL_BIN_SIDE);
}

/* The Q4 log-likelihood ratio of the details being where `transform` puts them, against their being elsewhere. It is 0
 * where they are not visible. A test is a probe's index, then its weights if matched and if not. */
static int32_t score_details(const vacl_context *context, const vacl_transform *transform, const int8_t *test)
{
    const vacl_model *model = fold_model(context->model);
    const int8_t *end = test + 3 * model->detail_test_count;
    vacl_projection projection;
    int32_t score = 0;
    prepare_projection(context, transform, &projection);
    context->state->work_count += model->detail_test_count;
    for (; test < end && test[1] != 0; test += 3) {
        vacl_projected_point point;
        project_point(&projection, model->detail_probes + 3 * test[0], &point);
        if (point.is_inside) {
            const vacl_line line = get_frame_line(context->frame, point.row);
            const float residual = (float)(int32_t)read_line_depth(&line, point.column) - point.depth;
            score += absolute_value(residual) <= model->detail_tolerance ? test[1] : test[2];
        }
    }
    return score;
}

static void rotate_about_axis(const vacl_model *model, const vacl_transform *base, float steps, vacl_transform *out)
{
    float rotation[9];
    convert_quaternion(0.0f, 0.0f, steps * model->detail_fine_step, 1.0f, rotation);
    rotate_transform(rotation, base, out);
}

/* Rotates `base` about the axis of revolution to the centroid of the upper half of the score's peak. One set of tests
 * serves for all angles, since a change of weights would bias the peak toward the stronger ones. Returns the score drop
 * within PEAK_WIDTH. */
static int32_t refine_axial_angle(const vacl_context *context, const vacl_transform *base, vacl_transform *out)
{
    const int8_t *tests = select_detail_tests(context, base);
    int32_t scores[2 * AXIAL_STEP_RANGE + 1], low = INT32_MAX, high = INT32_MIN, weight_sum = 0, moment = 0, k;
    for (k = 0; k <= 2 * AXIAL_STEP_RANGE; k++) {
        rotate_about_axis(context->model, base, (float)(k - AXIAL_STEP_RANGE), out);
        scores[k] = score_details(context, out, tests);
        low = min_int32(low, scores[k]);
        high = max_int32(high, scores[k]);
    }
    for (k = 0; k <= 2 * AXIAL_STEP_RANGE; k++) {
        const int32_t weight = max_int32(2 * scores[k] - low - high, 0);
        weight_sum += weight;
        moment += weight * (k - AXIAL_STEP_RANGE);
    }
    rotate_about_axis(context->model, base, (float)moment / (float)max_int32(weight_sum, 1), out);
    k = (2 * moment + (2 * AXIAL_STEP_RANGE + 1) * max_int32(weight_sum, 1)) / (2 * max_int32(weight_sum, 1));
    return scores[k] -
           max_int32(scores[max_int32(k - PEAK_WIDTH, 0)], scores[min_int32(k + PEAK_WIDTH, 2 * AXIAL_STEP_RANGE)]);
}

/* Rotates the hypothesis to the pose with the best score, and sets detail_lead to its lead over the best competing one.
 * Returns whether the pose has changed. */
static int resolve_details(const vacl_context *context, vacl_hypothesis *hypothesis)
{
    const vacl_model *model = fold_model(context->model);
    const int32_t count = model->detail_spin_count;
    vacl_transform transform;
    int16_t scores[MAX_DETAIL_POSES];
    int32_t index, lead, best = 0, best_score = INT32_MIN, second_score = IMPOSSIBLE_SCORE;
    for (index = 0; index < model->detail_rotation_count; index++) {
        rotate_to_detail_pose(model, &hypothesis->transform, index, &transform);
        scores[index] = (int16_t)(is_near_stable_pose(model, context->roi, &transform, DETAIL_STABLE_COSINE)
                                      ? score_details(context, &transform, select_detail_tests(context, &transform))
                                      : IMPOSSIBLE_SCORE);
        if (scores[index] > best_score) {
            best_score = scores[index];
            best = index;
        }
    }
    for (index = 0; index < model->detail_rotation_count; index++) {
        const int32_t steps = max_int32(index - best, best - index);
        if (index / count != best / count || min_int32(steps, count - steps) > DETAIL_NEIGHBORS) {
            second_score = max_int32(second_score, scores[index]);
        }
    }
    lead = best_score - second_score;
    rotate_to_detail_pose(model, &hypothesis->transform, best, &transform);
    if (count > 1) {
        lead = min_int32(lead, PEAK_WEIGHT * refine_axial_angle(context, &transform, &hypothesis->transform));
        /* For a part that rests on a flat face, the table gives the angle if the probes do not. */
        if (!is_stable_pose(model, context->roi, &hypothesis->transform, &context->state->cloud)) {
            snap_to_stable_pose(model, context->roi, &context->state->cloud, SNAP_COSINE, /*require_contact=*/0,
                                &hypothesis->transform);
        }
    } else {
        copy_transform(&hypothesis->transform, &transform);
    }
    hypothesis->detail_lead = (float)lead * 0.0625f;
    return best != 0 || count > 1;
}

#endif
