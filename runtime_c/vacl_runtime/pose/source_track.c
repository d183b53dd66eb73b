/* Hypothesis source: the pose in the last frame. It only precedes the tree's hypotheses, which still compete with it:
 * a move to a pseudo-symmetric pose leaves the last pose with a low residual. */
#ifndef VACL_POSE_SOURCE_TRACK_C
#define VACL_POSE_SOURCE_TRACK_C

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "pose/context.c"
#include "pose/hypothesis_set.c"
#include "pose/results.c"

/* Whether context->last may be a pose of the segment at the anchor. */
static int is_near_last_pose(const vacl_context *context)
{
    vacl_transform transform;
    return convert_pose_at_anchor(context->state, &models[context->last->part], context->last, &transform);
}

static void evaluate_last_pose(const vacl_context *context)
{
    if (convert_pose(&context->state->cloud, context->model, context->last, get_free_slot(context))) {
        evaluate_hypothesis(context, /*is_coarse=*/0);
    }
}

/* Whether the selected hypothesis is uncontradicted, and where context->last was. */
static int is_last_pose_selected(const vacl_context *context)
{
    const vacl_search_state *state = context->state;
    vacl_transform last;
    return state->selected_model == state->tracked_model && !(state->selected.reasons & VACL_REASON_SHAPE) &&
           convert_pose(&state->cloud, context->model, context->last, &last) &&
           is_within_distance(context, &last, &state->selected.transform, context->model->max_tracked_distance);
}

#endif
