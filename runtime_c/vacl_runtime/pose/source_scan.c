/* Hypothesis source for clutter, where no segment is the part alone. Each stable pose is anchored by a high patch at
 * each cell of that height, at each yaw, and its projected surfels select the point cloud from the frame. */
#ifndef VACL_POSE_SOURCE_SCAN_C
#define VACL_POSE_SOURCE_SCAN_C

#include <stddef.h>
#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "generated/vacl_samples.h"
#include "vacl_workspace.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/hypothesis_set.c"
#include "pose/icp.c"
#include "pose/point_cloud.c"
#include "pose/projection.c"
#include "pose/refiner.c"
#include "pose/results.c"
#include "pose/symmetry.c"
#include "pose/table_scene.c"
#include "pose/verifier.c"
#include "scene/segmentation.c"

#define YAW_COUNT 20
#define YAW_STAGGER 0.15838444f /* the tangent of half the yaw step */
#define PRETEST_SURFELS 56
#define PRETEST_MAX_VIOLATIONS 5
#define PRETEST_MIN_MATCHES 5
#define MATCH_ITERATIONS 6
#define MIN_MATCHES 24
#define UNMATCHED_WEIGHT 0.1f /* an unmatched surfel is no evidence against a pose, but reduces its support */
#define MAX_SCAN_WORK 1500000

/* An entry of scan_anchors: a rotation matrix, then the high point and its height. */
enum { ANCHOR_POINT = 9, ANCHOR_HEIGHT = 12, ANCHOR_FLOATS = 13 };

typedef struct {
    int32_t facing;     /* surfels that face the camera and are above the table */
    int32_t matched;    /* of those, with a depth within max_distance */
    int32_t violations; /* with a greater depth, or outside the frame */
} vacl_correspondences;

/* Projects the first `count` surfels, and fills the cloud with the pixels within max_distance (voxels) of them. */
static vacl_correspondences match_surfels(const vacl_context *context, const vacl_transform *transform, int32_t count,
                                          float max_distance)
{
    const vacl_model *model = fold_model(context->model);
    const int32_t max_violations = count == PRETEST_SURFELS ? PRETEST_MAX_VIOLATIONS : count;
    const float max_residual = max_distance * model->samples_per_voxel;
    vacl_point_cloud *cloud = &context->state->cloud;
    vacl_projection projection;
    vacl_correspondences result;
    int32_t k;
    prepare_projection(context, transform, &projection);
    context->state->work_count += count;
    result.facing = result.violations = cloud->count = 0;
    for (k = 0; k < count && result.violations < max_violations; k++) {
        vacl_projected_point point;
        if (project_surfel(model, &projection, model->surfels + SURFEL_BYTES * k, &point) &&
            is_above_plane(context->roi, point.column, point.row,
                           (int32_t)clamp_to_range(point.depth + max_residual, 65535.0f))) {
            const vacl_line line = get_frame_line(context->frame, point.row);
            const int32_t depth = (int32_t)read_line_depth(&line, point.column);
            const float residual = (float)depth - point.depth;
            result.facing++;
            result.violations += !point.is_inside || residual > max_residual;
            if (point.is_inside && absolute_value(residual) <= max_residual && cloud->count < VACL_MAX_POINTS) {
                cloud->count +=
                    convert_pixel(model, cloud->origin, point.column, point.row, depth, &cloud->points[cloud->count]);
            }
        }
    }
    result.matched = cloud->count;
    return result;
}

/* Whether the match count decreases in every direction along the table. On a larger, flatter object they do not. */
static int is_translation_constrained(const vacl_context *context, const vacl_transform *transform)
{
    const vacl_model *model = context->model;
    const int32_t matched = match_surfels(context, transform, model->surfel_batch, model->scan_fine_distance).matched;
    int32_t direction_index, k;
    for (direction_index = 0; direction_index < 4; direction_index++) {
        vacl_transform moved;
        float direction[3];
        copy_transform(&moved, transform);
        rotate_vector(transform->rotation, context->state->axes + 3 * (direction_index / 2), direction);
        for (k = 0; k < 3; k++) {
            moved.translation[k] += direction[k] * model->scan_coarse_distance * (direction_index % 2 ? -2.0f : 2.0f);
        }
        if (5 * match_surfels(context, &moved, model->surfel_batch, model->scan_fine_distance).matched > 4 * matched) {
            return 0;
        }
    }
    return 1;
}

/* Reduces the correspondence distance, and passes the first hypothesis to the refiner and the verifier. Returns whether
 * it is accepted. */
static int evaluate_scanned_pose(const vacl_context *context)
{
    const vacl_model *model = context->model;
    vacl_search_state *state = context->state;
    vacl_hypothesis *hypothesis = &state->hypotheses[0];
    vacl_transform *transform = &hypothesis->transform;
    vacl_correspondences matches;
    vacl_icp_result icp;
    int32_t k;
    for (k = MATCH_ITERATIONS - 1;; k--) {
        const float distance = model->scan_fine_distance + (model->scan_coarse_distance - model->scan_fine_distance) *
                                                               (float)max_int32(k - 1, 0) * 0.25f;
        matches = match_surfels(context, transform, model->surfel_batch * (k > 0 ? 1 : 2), distance);
        if (matches.matched < MIN_MATCHES ||
            (k > 0 ? 2 * matches.matched < matches.facing : 5 * matches.matched < 3 * matches.facing)) {
            return 0;
        }
        if (k == 0) {
            break;
        }
        run_icp_iteration(context, transform, VACL_MAX_POINTS, distance);
    }
    refine_hypothesis(context, hypothesis, &icp);
    if (!is_stable_pose(model, context->roi, transform, &state->cloud)) {
        return 0;
    }
    verify_hypothesis(context, hypothesis, &icp);
    hypothesis->cost += UNMATCHED_WEIGHT * (float)(matches.facing - matches.matched) / (float)matches.facing;
    /* No competitor is verified here, so the pose must be mostly visible and have no pseudo-symmetry in this view. */
    hypothesis->reasons |= 20 * matches.matched < 17 * matches.facing ? VACL_REASON_OCCLUSION : 0;
    hypothesis->reasons |=
        list_pseudo_symmetries(context, transform, /*is_approximate=*/1) != 0 ? VACL_REASON_SYMMETRY : 0;
    return hypothesis->cost <= context->thresholds->max_clutter_cost && is_translation_constrained(context, transform);
}

/* Tries the stable poses whose high patch may be at the cloud's origin, which is `height` over the table. */
static int scan_stable_poses(const vacl_context *context, float height)
{
    const vacl_model *model = context->model;
    vacl_search_state *state = context->state;
    vacl_transform *transform = &state->hypotheses[0].transform;
    float yaw[9];
    int32_t index, yaw_index, k;
    convert_quaternion(0.0f, 0.0f, YAW_STAGGER, 1.0f, yaw);
    for (index = 0; index < model->scan_anchor_count; index++) {
        const float *anchor = model->scan_anchors + ANCHOR_FLOATS * index;
        const int is_height_match = absolute_value(height - anchor[ANCHOR_HEIGHT]) < 0.5f * model->scan_coarse_distance;
        for (yaw_index = 0; is_height_match && yaw_index < YAW_COUNT; yaw_index++) {
            vacl_correspondences matches;
            premultiply_matrix(yaw, state->axes);
            for (k = 0; k < 3; k++) {
                rotate_vector_inverse(state->axes, anchor + 3 * k, transform->rotation + 3 * k);
                transform->translation[k] = anchor[ANCHOR_POINT + k];
            }
            matches = match_surfels(context, transform, PRETEST_SURFELS, model->scan_coarse_distance);
            if (matches.violations < PRETEST_MAX_VIOLATIONS && matches.matched >= PRETEST_MIN_MATCHES &&
                2 * matches.matched >= matches.facing && evaluate_scanned_pose(context)) {
                return 1;
            }
        }
    }
    return 0;
}

/* The height of a cell's point over the table, minus the camera's. */
static float measure_cell_height(const vacl_context *context, const float *up, int32_t i, int32_t j)
{
    const int32_t depth = read_cell_depth(context->frame, context->roi->plane, i, j);
    float point[3];
    back_project(context->model, i * CELL_SIZE + CELL_SIZE / 2, j * CELL_SIZE + CELL_SIZE / 2, depth, point);
    return dot3(up, point);
}

/* Whether the surface height is monotonic across a cell, which it is not on top of a part. */
static int is_on_slope(const vacl_context *context, const float *up, int32_t i, int32_t j)
{
    const vacl_segmentation *segmentation = (const vacl_segmentation *)context->segmentation;
    const float height = measure_cell_height(context, up, i, j), max_rise = context->model->scan_max_rise;
    int32_t di;
    for (di = 0; di < 2 && i > 0 && j > 0 && i < COLUMNS - 1 && j < ROWS - 1; di++) {
        const int32_t dj = 1 - di;
        if (is_visited(segmentation, i - di, j - dj) && is_visited(segmentation, i + di, j + dj)) {
            const float before = height - measure_cell_height(context, up, i - di, j - dj);
            const float after = measure_cell_height(context, up, i + di, j + dj) - height;
            if ((before > max_rise && after > max_rise) || (before < -max_rise && after < -max_rise)) {
                return 1;
            }
        }
    }
    return 0;
}

static void scan_cell(const vacl_context *context, int32_t i, int32_t j)
{
    vacl_search_state *state = context->state;
    float *axes = state->axes, *up = axes + 6;
    const float camera_height = compute_plane_normal(context->model, context->roi, up);
    const int32_t u = i * CELL_SIZE + CELL_SIZE / 2, v = j * CELL_SIZE + CELL_SIZE / 2;
    set_anchor(state, (float)u, (float)v, (float)read_cell_depth(context->frame, context->roi->plane, i, j));
    if (is_on_slope(context, up, i, j) || is_anchor_explained(context)) {
        return;
    }
    set_origin(context->model, &state->cloud, state->anchor[0], state->anchor[1], state->anchor[2]);
    axes[0] = 1.0f;
    axes[1] = (float)((i + j) & 1) * YAW_STAGGER;
    axes[2] = 0.0f;
    cross3(up, axes, axes + 3);
    normalize_vector(axes + 3);
    cross3(axes + 3, up, axes);
    if (scan_stable_poses(context, dot3(up, state->cloud.origin) + camera_height)) {
        add_pose(context, &state->hypotheses[0]);
    }
}

/* Scans the next above-plane cell for one model, or returns 0 if none is left. */
static int advance_scan_source(vacl_context *context)
{
    vacl_search_state *state = context->state;
    state->is_segmented = 0;
    while (state->cursor < VACL_PART_COUNT * COLUMNS * ROWS && (size_t)state->pose_count < context->capacity &&
           state->work_count < MAX_SCAN_WORK) {
        const int32_t index = state->cursor / (COLUMNS * ROWS), cell = state->cursor % (COLUMNS * ROWS);
        state->cursor++;
        if (cell == 0) {
            select_model(context, index);
            if (context->thresholds->max_clutter_cost == 0.0f || is_model_omitted(context, index)) {
                state->cursor = (index + 1) * COLUMNS * ROWS;
                continue;
            }
        }
        if (is_visited((const vacl_segmentation *)context->segmentation, cell % COLUMNS, cell / COLUMNS)) {
            scan_cell(context, cell % COLUMNS, cell / COLUMNS);
            return 1;
        }
    }
    return 0;
}

#endif
