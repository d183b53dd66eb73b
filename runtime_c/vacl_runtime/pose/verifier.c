/* Verifies a refined hypothesis from any source, by its mean residual and by local evidence. */
#ifndef VACL_POSE_VERIFIER_C
#define VACL_POSE_VERIFIER_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/edge_check.c"
#include "pose/icp.c"
#include "pose/intrinsics.c"
#include "pose/projection.c"
#include "pose/scene_check.c"
#include "pose/surface_check.c"
#include "pose/word_copy.c"

#define VIOLATION_WEIGHT 2.0f /* in the mean cost: of a surfel in free space, relative to an outlier of the cloud */
/* In the accumulated cost. It is less because a whole edge fails at once when a pose is off by a pixel. */
#define COMPETING_WEIGHT 0.25f
/* of an absent or overrun edge; low, since the part's own surface may lie just before or behind an edge */
#define FAILED_EDGE_COST 0.25f
#define EDGE_ITERATIONS 3
#define MIN_EXPECTED_SURFELS 24
#define MIN_VISIBLE_FRACTION 0.9f
#define SCALE_STDDEVS 2.5f
#define STRETCH_TOLERANCE 0.015f /* a bias of depth alone is indistinguishable from a stretch */
#define NOISE_TOLERANCE 3.2f     /* standard deviations along the ray within which a depth is on the surface */
#define EDGE_PRIOR_COUNT 8       /* zero-cost edges added to the mean edge cost, so that a few cannot dominate it */

/* The standard deviation of this frame's points in voxels, within the range that the sensor file allows. */
static float estimate_noise(const vacl_model *model, const vacl_icp_result *icp)
{
    const float measured = icp->mean_residual * (model->fine_inlier_threshold * model->fine_inlier_threshold);
    const float variance =
        model->min_noise_variance + clamp_to_range(measured - model->min_noise_variance, model->noise_variance_range);
    return variance * inverse_sqrt(variance);
}

/* From the factored normal equations. A rotation that the search symmetry leaves free is not counted. */
static void estimate_variances(const vacl_model *model, float m[6][7], float noise, vacl_hypothesis *hypothesis)
{
    const float *squares = model->half_sides_squared;
    float rotation = 0.0f, position = 0.0f, corner = 0.0f;
    int axis, k;
    for (axis = 0; axis < 6; axis++) {
        float vector[6], variance;
        if (axis < 3 && axis >= 3 - model->search_free_axes) {
            continue;
        }
        UNROLLED
        for (k = 0; k < 6; k++) {
            vector[k] = k == axis ? 1.0f : 0.0f;
        }
        variance = compute_inverse_form(m, vector);
        if (axis < 3) {
            rotation += variance;
            corner += (squares[0] + squares[1] + squares[2] - squares[axis]) * variance;
        } else {
            position += variance;
        }
    }
    hypothesis->corner_variance = corner + position;
    hypothesis->position_variance = position * noise * noise;
    hypothesis->rotation_variance = rotation * noise * noise;
}

/* Scale is a seventh unknown of the solved system `m`. Returns its deviation from 1, less what noise and the erosion or
 * dilation of edges explain. */
static float estimate_scale_error(const vacl_model *model, float m[6][7], vacl_scale_equation *equation, float noise)
{
    float *scale_row = equation->row;
    float residual = scale_row[RESIDUAL_COLUMN], information, scale, edge_bias;
    int k;
    for (k = 0; k < 6; k++) {
        residual -= scale_row[k] * m[k][6];
    }
    information =
        1.0f +
        clamp_to_range(scale_row[7] + equation->squared_derivative_sum - compute_inverse_form(m, scale_row), 1e30f);
    scale = residual / information;
    edge_bias = (scale < 0.0f ? model->edge_erosion : model->edge_dilation) * equation->abs_derivative_sum /
                (equation->squared_derivative_sum > information ? equation->squared_derivative_sum : information);
    return absolute_value(scale) - edge_bias - SCALE_STDDEVS * noise * inverse_sqrt(information);
}

/* Adds the edges to the last ICP iteration's normal equations, and corrects the pose until it converges. Then estimates
 * scale and variances. */
static void align_edges(const vacl_context *context, vacl_hypothesis *hypothesis, float noise,
                        vacl_edge_evidence *edges)
{
    const vacl_model *model = fold_model(context->model);
    vacl_jacobian *jacobian = &context->state->jacobian;
    vacl_projection projection;
    float scale_error, stretch_error;
    int iterations = EDGE_ITERATIONS, k;
    for (;;) {
        for (k = 0; k < 2; k++) {
            accumulate_scale_row(jacobian, SCALE_COLUMN + k, context->state->cloud.count, model->fine_inlier_threshold,
                                 edges->scales[k].row);
            edges->scales[k].abs_derivative_sum = edges->scales[k].squared_derivative_sum = 0.0f;
        }
        for (k = 0; k < 6; k++) {
            jacobian->information[k][6] = 0.0f;
        }
        prepare_projection(context, &hypothesis->transform, &projection);
        check_edges(context, &projection, jacobian->information, edges);
        solve_system(jacobian->information);
        if (!(apply_step(model, jacobian->information, &hypothesis->transform) > model->fine_convergence) ||
            --iterations == 0) {
            break;
        }
        run_icp_iteration(context, &hypothesis->transform, VACL_MAX_POINTS, model->fine_inlier_threshold);
    }
    estimate_variances(model, jacobian->information, noise, hypothesis);
    scale_error = estimate_scale_error(model, jacobian->information, &edges->scales[0], noise);
    stretch_error = estimate_scale_error(model, jacobian->information, &edges->scales[1], noise) - STRETCH_TOLERANCE;
    hypothesis->scale_error = scale_error > stretch_error ? scale_error : stretch_error;
}

/* Whether any connected region of the frame contradicts the pose. `surface` holds the first batch of surfels. */
static int is_contradicted(const vacl_context *context, const vacl_projection *projection, float noise,
                           const vacl_edge_evidence *edges, vacl_surface_evidence *surface)
{
    const vacl_model *model = fold_model(context->model);
    const float tolerance = NOISE_TOLERANCE * noise;
    int32_t k;
    if (surface->has_patch || has_variant_surface(context, projection, tolerance) ||
        (context->state->is_segmented && has_unexplained_surface(context, projection, tolerance))) {
        return 1;
    }
    /* Segmentation may have cut off what lies beyond an edge. */
    for (k = 0; k < edges->seed_count && context->state->is_segmented; k++) {
        const int32_t u = edges->seeds[k][0], v = edges->seeds[k][1];
        if (has_outlier_patch(context, projection, u, v, read_depth(context->frame, u, v), tolerance)) {
            return 1;
        }
    }
    check_surfels(context, projection, model->surfel_batch, model->surfel_count - model->surfel_batch, surface);
    return surface->has_patch;
}

/* Completes a hypothesis that refine_hypothesis has just returned `icp` for. */
static void verify_hypothesis(const vacl_context *context, vacl_hypothesis *hypothesis, const vacl_icp_result *icp)
{
    const vacl_model *model = fold_model(context->model);
    const vacl_thresholds *thresholds = context->thresholds;
    const float noise = estimate_noise(model, icp);
    const float missing_weight = context->state->is_segmented ? thresholds->missing_weight : 0.0f;
    vacl_surface_evidence surface;
    vacl_edge_evidence edges;
    vacl_projection projection;
    float absent, failed_edges;

    align_edges(context, hypothesis, noise, &edges);
    prepare_projection(context, &hypothesis->transform, &projection);
    clear_words(&surface, sizeof surface);
    check_surfels(context, &projection, /*first=*/0, model->surfel_batch, &surface);
    absent = (float)(surface.violations + surface.clipped);
    failed_edges = (float)(edges.absent + edges.overrun);
    hypothesis->absent_edges = (float)edges.absent;
    hypothesis->cost = icp->outlier_score + (VIOLATION_WEIGHT * absent + missing_weight * (float)surface.missing) /
                                                (float)max_int32(surface.expected, MIN_EXPECTED_SURFELS);
    hypothesis->accumulated_cost += COMPETING_WEIGHT * (absent + (float)surface.missing + failed_edges + edges.cost);
    hypothesis->edge_cost =
        (edges.cost + FAILED_EDGE_COST * failed_edges) / ((float)(edges.present + EDGE_PRIOR_COUNT) + failed_edges);
    hypothesis->visible_fraction =
        1.0f - (float)(surface.occluded + surface.clipped) / (float)max_int32(surface.expected, 1);
    hypothesis->reasons = hypothesis->detail_lead < thresholds->min_detail_lead ? VACL_REASON_SYMMETRY : 0;
    if (hypothesis->visible_fraction < MIN_VISIBLE_FRACTION) {
        hypothesis->reasons |= VACL_REASON_OCCLUSION;
    }
    if (hypothesis->scale_error > thresholds->max_scale_error) {
        hypothesis->reasons |= VACL_REASON_SCALE;
    }
    if (!(hypothesis->cost <= thresholds->max_cost) || hypothesis->edge_cost > thresholds->max_edge_cost ||
        hypothesis->absent_edges > thresholds->max_absent_edges ||
        is_contradicted(context, &projection, noise, &edges, &surface)) {
        hypothesis->reasons |= VACL_REASON_SHAPE | (surface.occluded > 1 ? VACL_REASON_OCCLUSION : 0);
    }
    if (hypothesis->cost > thresholds->max_unflagged_cost) {
        hypothesis->reasons |= VACL_REASON_RESIDUAL;
    }
    if (!(hypothesis->corner_variance < thresholds->max_corner_variance)) {
        hypothesis->reasons |= VACL_REASON_UNCONSTRAINED;
    }
}

#endif
