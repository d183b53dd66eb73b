/* The verified hypotheses of one model and segment: takes new ones from any source, and selects the best. */
#ifndef VACL_POSE_HYPOTHESIS_SET_C
#define VACL_POSE_HYPOTHESIS_SET_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/cube_map.c"
#include "pose/icp.c"
#include "pose/point_cloud.c"
#include "pose/refiner.c"
#include "pose/scene.h"
#include "pose/symmetry.c"
#include "pose/verifier.c"
#include "pose/word_copy.c"

#define REFINED_STABLE_COSINE 0.94f /* 20 degrees */
#define CONTRADICTED_MARGIN 2.5f
#define PSEUDO_SYMMETRY_BIN_SIDE 6
#define MOTION_FLOATS 12 /* a rotation matrix and a translation */
#define GRID_PHASES 4    /* offsets of the sampling grid, each of which gives new points */

/* Samples the segment and empties the set. Returns 0 if there are too few points. */
static int begin_hypotheses(const vacl_context *context)
{
    vacl_search_state *state = context->state;
    state->best_coarse_cost = 1e30f;
    state->hypothesis_count = state->visited_count = 0;
    state->is_segmented = 1;
    sample_first_cloud(context->model, context->frame, context->roi, &state->cloud);
    return state->cloud.count >= context->model->min_points;
}

static int is_within_distance(const vacl_context *context, const vacl_transform *first_transform,
                              const vacl_transform *second_transform, float max_distance)
{
    const vacl_symmetry_group group = get_search_symmetry(context->model);
    return measure_pose_distance(context->model, &group, first_transform, second_transform) < max_distance;
}

static int is_in_set(const vacl_context *context, const vacl_transform *transform, float max_distance)
{
    int32_t k;
    for (k = 0; k < context->state->hypothesis_count; k++) {
        if (is_within_distance(context, transform, &context->state->hypotheses[k].transform, max_distance)) {
            return 1;
        }
    }
    return 0;
}

static int is_unvisited(const vacl_context *context, const vacl_transform *transform, float max_distance)
{
    int32_t k;
    for (k = 0; k < context->state->visited_count; k++) {
        if (is_within_distance(context, transform, &context->state->visited[k], max_distance)) {
            return 0;
        }
    }
    return !is_in_set(context, transform, max_distance);
}

/* Whether the best hypothesis has at most max_cost. */
static int has_cost_within(const vacl_context *context, float max_cost)
{
    return context->state->hypothesis_count > 0 && context->state->hypotheses[0].cost <= max_cost;
}

/* Whether the best hypothesis has a cost low enough to skip the unlikely ones. */
static int can_exit_early(const vacl_context *context)
{
    return has_cost_within(context, context->thresholds->early_exit_cost) &&
           !(context->state->hypotheses[0].reasons & VACL_REASON_SHAPE);
}

/* A full set means that the view is ambiguous, unless its hypotheses are all of high cost: then the worst is
 * evicted. */
static int is_set_full(const vacl_context *context)
{
    vacl_search_state *state = context->state;
    if (state->hypothesis_count == VACL_MAX_HYPOTHESES && (!has_cost_within(context, context->thresholds->max_cost) ||
                                                           (state->hypotheses[0].reasons & VACL_REASON_SHAPE))) {
        state->hypothesis_count--;
    }
    return state->hypothesis_count == VACL_MAX_HYPOTHESES;
}

static float compute_rank_cost(const vacl_context *context, const vacl_hypothesis *hypothesis)
{
    return hypothesis->accumulated_cost +
           (hypothesis->reasons & VACL_REASON_SHAPE ? context->thresholds->margin : 0.0f);
}

/* Moves the best to index 0, and drops those that trail it by the margin, which grows with the sample_count of clouds.
 * A contradicted one has a smaller but nonzero margin: noise sometimes contradicts the true pose. */
static void rank_hypotheses(const vacl_context *context, int sample_count)
{
    vacl_search_state *state = context->state;
    vacl_hypothesis *hypotheses = state->hypotheses, swapped;
    const float growth = 1.0f / inverse_sqrt((float)sample_count);
    int32_t i, k;
    for (i = 1; i < state->hypothesis_count; i++) {
        for (k = i;
             k > 0 && compute_rank_cost(context, &hypotheses[k]) < compute_rank_cost(context, &hypotheses[k - 1]);
             k--) {
            copy_words(&swapped, &hypotheses[k], sizeof swapped);
            copy_words(&hypotheses[k], &hypotheses[k - 1], sizeof swapped);
            copy_words(&hypotheses[k - 1], &swapped, sizeof swapped);
        }
    }
    for (i = k = 1; i < state->hypothesis_count; i++) {
        const float margin =
            hypotheses[i].reasons & VACL_REASON_SHAPE ? CONTRADICTED_MARGIN : context->thresholds->margin;
        if (!(hypotheses[i].accumulated_cost - hypotheses[0].accumulated_cost > margin * growth)) {
            copy_words(&hypotheses[k], &hypotheses[i], sizeof swapped);
            k++;
        }
    }
    state->hypothesis_count = k;
}

/* Where a source writes its next hypothesis. The set must not be full. */
static vacl_transform *get_free_slot(const vacl_context *context)
{
    return &context->state->hypotheses[context->state->hypothesis_count].transform;
}

/* Refines and verifies the hypothesis in the free slot, which is near convergence, and keeps it if it is new. */
static void add_hypothesis(const vacl_context *context)
{
    const vacl_model *model = context->model;
    vacl_search_state *state = context->state;
    vacl_hypothesis *hypothesis = &state->hypotheses[state->hypothesis_count];
    vacl_icp_result icp;
    refine_hypothesis(context, hypothesis, &icp);
    /* Verification only adds cost, so a hypothesis that trails already skips it. */
    if ((state->hypothesis_count > 0 &&
         hypothesis->accumulated_cost - state->hypotheses[0].accumulated_cost > context->thresholds->margin) ||
        is_in_set(context, &hypothesis->transform, model->same_pose) ||
        !is_stable_pose(model, context->roi, &hypothesis->transform, &state->cloud)) {
        return;
    }
    verify_hypothesis(context, hypothesis, &icp);
    state->hypothesis_count++;
    rank_hypotheses(context, /*sample_count=*/1);
}

/* Whether a transform is new and, on a table, near a stable pose. */
static int should_refine(const vacl_context *context, const vacl_transform *transform)
{
    return is_unvisited(context, transform, context->model->same_pose) &&
           is_near_stable_pose(context->model, context->roi, transform, REFINED_STABLE_COSINE);
}

/* Runs the hypothesis in the free slot through every stage. One that `is_coarse` may start far from convergence. */
static void evaluate_hypothesis(const vacl_context *context, int is_coarse)
{
    vacl_transform *transform = get_free_slot(context);
    if (is_coarse && !(is_unvisited(context, transform, context->model->same_basin) &&
                       passes_coarse_icp(context, transform, COARSE_POINTS, COARSE_ITERATIONS))) {
        return;
    }
    if (should_refine(context, transform) && passes_coarse_icp(context, transform, MEDIUM_POINTS, MEDIUM_ITERATIONS) &&
        should_refine(context, transform)) {
        add_hypothesis(context);
    }
}

/* A bit for each pseudo-symmetry that is similar in this view: closely, or also approximately if `is_approximate`. */
static uint32_t list_pseudo_symmetries(const vacl_context *context, const vacl_transform *transform, int is_approximate)
{
    float ray[3];
    rotate_vector(transform->rotation, context->state->cloud.ray, ray);
    return context->model
        ->pseudo_symmetries_of_bin[2 * find_direction_bin(context->model, ray, PSEUDO_SYMMETRY_BIN_SIDE) +
                                   is_approximate];
}

/* Evaluates the pseudo-symmetric poses of the best hypothesis. */
static void evaluate_alternatives(const vacl_context *context)
{
    vacl_search_state *state = context->state;
    const float *motion = context->model->pseudo_symmetries;
    const uint32_t exact_mask = list_pseudo_symmetries(context, &state->hypotheses[0].transform, /*is_approximate=*/0);
    uint32_t candidate_mask =
                 list_pseudo_symmetries(context, &state->hypotheses[0].transform, !can_exit_early(context)),
             bit;
    vacl_transform best;
    copy_transform(&best, &state->hypotheses[0].transform);
    for (bit = 1; bit <= candidate_mask && !is_set_full(context); motion += MOTION_FLOATS) {
        vacl_transform *transform = get_free_slot(context);
        if (candidate_mask & bit) {
            rotate_transform(motion, &best, transform);
            transform->translation[0] += motion[9];
            transform->translation[1] += motion[10];
            transform->translation[2] += motion[11];
            if (!(exact_mask & bit)) {
                evaluate_hypothesis(context, /*is_coarse=*/0);
            } else if (should_refine(context, transform)) { /* coarse ICP could not reject it */
                if (state->visited_count < VACL_MAX_VISITED) {
                    const int32_t index = state->visited_count++;
                    copy_transform(&state->visited[index], transform);
                }
                add_hypothesis(context);
            }
        }
        bit <<= 1;
    }
}

/* Adds the residuals of new points to competing hypotheses, until one is left or every phase of the grid is used. */
static void separate_competitors(const vacl_context *context)
{
    const vacl_model *model = context->model;
    vacl_search_state *state = context->state;
    int32_t k;
    int phase;
    for (phase = 1;
         phase < GRID_PHASES && state->hypothesis_count > 1 && state->hypothesis_count < VACL_MAX_HYPOTHESES &&
         !(state->hypotheses[0].reasons & VACL_REASON_SHAPE);
         phase++) {
        sample_cloud(model, context->frame, context->roi, phase, &state->cloud);
        for (k = 0; k < state->hypothesis_count && state->cloud.count > 0; k++) {
            vacl_transform transform;
            vacl_icp_result icp;
            copy_transform(&transform, &state->hypotheses[k].transform);
            icp = run_icp_iteration(context, &transform, VACL_MAX_POINTS, model->fine_inlier_threshold);
            state->hypotheses[k].accumulated_cost += icp.mean_residual * (float)state->cloud.count;
        }
        rank_hypotheses(context, phase + 1);
    }
}

/* Leaves the best hypothesis first, flagged if a competitor remains. Returns whether it is accepted. */
static int select_hypothesis(const vacl_context *context)
{
    vacl_search_state *state = context->state;
    vacl_transform first;
    if (state->hypothesis_count == 0) {
        return 0;
    }
    copy_transform(&first, &state->hypotheses[0].transform);
    evaluate_alternatives(context);
    if (!is_within_distance(context, &first, &state->hypotheses[0].transform, context->model->same_pose)) {
        evaluate_alternatives(context);
    }
    if (!has_cost_within(context, context->thresholds->max_cost)) {
        return 0;
    }
    separate_competitors(context);
    if (state->hypothesis_count > 1) {
        state->hypotheses[0].reasons |= VACL_REASON_SYMMETRY;
    }
    return has_cost_within(context, context->thresholds->max_cost);
}

#endif
