/* Refines a hypothesis from any source: coarse ICP on a few points, then fine ICP on the whole cloud. */
#ifndef VACL_POSE_REFINER_C
#define VACL_POSE_REFINER_C

#include <stdint.h>

#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "pose/context.c"
#include "pose/detail_check.c"
#include "pose/icp.c"
#include "pose/word_copy.c"

#define COARSE_POINTS 36
#define COARSE_ITERATIONS 7
#define MEDIUM_POINTS 64
#define MEDIUM_ITERATIONS 3
#define FINE_ITERATIONS 4

/* A few points are enough to find the basin of convergence, and to reject most incorrect poses. */
static int passes_coarse_icp(const vacl_context *context, vacl_transform *transform, int32_t points, int iterations)
{
    const vacl_model *model = fold_model(context->model);
    vacl_search_state *state = context->state;
    vacl_icp_result result;
    float previous = 1.0f, max_cost = state->best_coarse_cost * 2.0f + model->coarse_margin;
    max_cost = max_cost < model->coarse_max_cost ? max_cost : model->coarse_max_cost;
    for (;;) {
        result = run_icp_iteration(context, transform, points, model->coarse_inlier_threshold);
        if (--iterations == 0 || result.step_squared < model->coarse_convergence ||
            (result.mean_residual > max_cost && result.mean_residual > 0.7f * previous)) {
            break;
        }
        previous = result.mean_residual;
    }
    if (points == MEDIUM_POINTS && result.mean_residual < state->best_coarse_cost) {
        state->best_coarse_cost = result.mean_residual;
    }
    return result.mean_residual <= max_cost;
}

static void run_fine_icp(const vacl_context *context, vacl_transform *transform, vacl_icp_result *result)
{
    const vacl_model *model = fold_model(context->model);
    int iterations = FINE_ITERATIONS;
    do {
        const vacl_icp_result last =
            run_icp_iteration(context, transform, VACL_MAX_POINTS, model->fine_inlier_threshold);
        copy_words(result, &last, sizeof last);
    } while (--iterations > 0 && result->step_squared > model->fine_convergence);
}

/* Runs fine ICP, and resolves the details that break the search symmetry. Sets accumulated_cost and detail_lead. */
static void refine_hypothesis(const vacl_context *context, vacl_hypothesis *hypothesis, vacl_icp_result *result)
{
    run_fine_icp(context, &hypothesis->transform, result);
    hypothesis->detail_lead = 1e9f;
    if (fold_model(context->model)->detail_rotation_count > 1 && resolve_details(context, hypothesis)) {
        run_fine_icp(context, &hypothesis->transform, result);
    }
    hypothesis->accumulated_cost = result->mean_residual * (float)context->state->cloud.count;
}

#endif
