/* Hypothesis source: the initial poses at a leaf of the decision tree, relative to the frame of the moments. */
#ifndef VACL_POSE_SOURCE_TREE_C
#define VACL_POSE_SOURCE_TREE_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "generated/vacl_tree.h"
#include "vacl_workspace.h"

#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/hypothesis_set.c"
#include "pose/point_cloud.c"
#include "pose/projection.c"
#include "pose/scene.h"
#include "pose/verifier.c"
#include "pose/word_copy.c"

#define INITIAL_POSE_BYTES 7 /* a quaternion and the centroid's packed position in the model */
#define NEIGHBOR_POSES 24    /* from the leaves adjacent to the one reached */
#define MAX_EXHAUSTIVE_WORK 50000
#define MAX_EXHAUSTIVE_POSES 400
#define POSE_STRIDE_PRIME 7919 /* visits the initial poses in a pseudorandom order */
/* On a table, the maximum tilt from a stable pose: 36 degrees for a leaf's own; 28 for a competitor or any other. */
#define LEAF_STABLE_COSINE 0.81f
#define STRICT_STABLE_COSINE 0.88f

/* Sets the cloud's origin and `axes`: x along the silhouette's long axis, z along the ray. Returns 0 if the segment has
 * too few points. */
static int begin_tree_source(const vacl_context *context)
{
    const vacl_model *model = context->model;
    vacl_search_state *state = context->state;
    const vacl_moments *moments = get_leaf_moments(context->features, state->leaf);
    const float long_axis[3] = {(float)moments->x_u * model->per_focal_u + 1e-6f,
                                (float)moments->x_v * model->per_focal_v, 0.0f};
    float *axes = state->axes;
    set_origin(model, &state->cloud, (float)moments->center_u / 256.0f, (float)moments->center_v / 256.0f,
               (float)moments->center_depth / 256.0f);
    copy_words(axes + 6, state->cloud.ray, sizeof state->cloud.ray);
    cross3(axes + 6, long_axis, axes + 3);
    normalize_vector(axes + 3);
    cross3(axes + 3, axes + 6, axes);
    state->cursor = state->has_tried_alternatives = 0;
    return begin_hypotheses(context);
}

static void evaluate_initial_pose(const vacl_context *context, int32_t index, float min_cosine)
{
    const vacl_model *model = context->model;
    const int8_t *packed = model->initial_poses + INITIAL_POSE_BYTES * index;
    const int is_competitor = has_cost_within(context, context->thresholds->max_cost);
    vacl_transform *transform = get_free_slot(context);
    float rotation[9];
    int k;
    convert_quaternion(packed[0], packed[1], packed[2], packed[3], rotation);
    for (k = 0; k < 3; k++) {
        rotate_vector_inverse(context->state->axes, rotation + 3 * k, transform->rotation + 3 * k);
    }
    unpack_position(model, packed + 4, transform->translation);
    if (snap_to_stable_pose(model, context->roi, &context->state->cloud,
                            is_competitor ? STRICT_STABLE_COSINE : min_cosine, is_competitor, transform)) {
        evaluate_hypothesis(context, /*is_coarse=*/1);
    }
}

/* Where patches have missing depth, the moments are biased and the tree reaches an incorrect leaf. This tries any
 * leaf's poses at any rotation about the ray, for a part that can be distinguished from distractors without its
 * silhouette. Returns 0 when it is done. */
static int evaluate_arbitrary_pose(const vacl_context *context, int32_t count)
{
    vacl_search_state *state = context->state;
    float roll[9];
    if (context->thresholds->missing_weight >= VIOLATION_WEIGHT || count >= MAX_EXHAUSTIVE_POSES ||
        state->work_count >= MAX_EXHAUSTIVE_WORK || has_cost_within(context, context->thresholds->max_cost)) {
        return 0;
    }
    convert_quaternion(0.0f, 0.0f, 0.932f, 0.362f, roll); /* the golden angle */
    premultiply_matrix(roll, state->axes);
    evaluate_initial_pose(context, count * POSE_STRIDE_PRIME % context->model->initial_pose_count,
                          STRICT_STABLE_COSINE);
    return 1;
}

/* Evaluates the next hypothesis, or returns 0 if none is left. A leaf's likely poses are all tried, as any may compete.
 * Its rare ones and those of the neighboring leaves are tried only while no model explains the segment well. */
static int advance_tree_source(const vacl_context *context)
{
    const vacl_model *model = context->model;
    vacl_search_state *state = context->state;
    const int32_t first = model->first_initial_pose[state->leaf], end = model->first_initial_pose[state->leaf + 1];
    const int32_t cursor = state->cursor++, likely_count = model->likely_count[state->leaf];
    const int32_t extra = first + cursor - end;
    const int32_t index = extra < 0 ? first + cursor : extra & 1 ? first - 1 - extra / 2 : end + extra / 2;
    const int is_explained = state->selected_model >= 0 && !(state->selected.reasons & VACL_REASON_SHAPE);
    if (is_set_full(context) || (cursor >= likely_count && (is_explained || can_exit_early(context))) ||
        (extra >= NEIGHBOR_POSES / 4 && has_cost_within(context, context->thresholds->max_cost))) {
        return 0;
    }
    if (extra >= NEIGHBOR_POSES) {
        return evaluate_arbitrary_pose(context, extra - NEIGHBOR_POSES);
    }
    if (index >= 0 && index < model->initial_pose_count) {
        evaluate_initial_pose(context, index, LEAF_STABLE_COSINE);
    }
    /* A pseudo-symmetric pose starts converged, so it costs less than the initial pose that would lead to it. */
    if (!state->has_tried_alternatives && cursor + 1 < likely_count && can_exit_early(context)) {
        evaluate_alternatives(context);
        state->has_tried_alternatives = 1;
    }
    return 1;
}

#endif
