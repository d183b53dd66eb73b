/* The pose search: segment, generate hypotheses, refine, verify, select. Each step does one unit of that, and keeps its
 * progress in the workspace. */
#ifndef VACL_POSE_PIPELINE_C
#define VACL_POSE_PIPELINE_C

#include <stddef.h>
#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "generated/vacl_tree.h"
#include "vacl_workspace.h"

#include "kernels/part.c"
#include "pose/context.c"
#include "pose/hypothesis_set.c"
#include "pose/results.c"
#include "pose/scene.h"
#include "pose/source_track.c"
#include "pose/source_tree.c"
#include "pose/word_copy.c"

#if VACL_HAS_TABLE
#include "pose/source_scan.c"
#endif

enum { PHASE_TRACK, PHASE_SEGMENT, PHASE_MODEL, PHASE_HYPOTHESIS, PHASE_SCAN, PHASE_DONE };

/* A single rejected segment is another object, on which a scan could give a false positive. */
#define MIN_CLUTTER_EVIDENCE 2

static void enter_phase(vacl_search_state *state, int32_t phase)
{
    state->phase = phase;
    state->segment_index = state->cursor = 0;
}

static void begin_search(vacl_context *context)
{
    vacl_search_state *state = context->state;
    vacl_segmentation *segmentation = (vacl_segmentation *)context->segmentation;
    const vacl_pose *last = context->last;
    const vacl_status status = segment_frame(context->frame, segmentation, &context->features->part);
    const int is_cluttered =
        segmentation->rejection_status == VACL_CLUTTERED || segmentation->rejection_status == VACL_CROWDED;
    (void)find_part; /* on a table, only classify assumes that the largest segment is the part */
    state->status = (int32_t)(status == VACL_OK ? VACL_NO_FIT : status);
    state->work_count = state->pose_count = 0;
    state->clutter_evidence = is_cluttered ? MIN_CLUTTER_EVIDENCE : 0;
    state->tracked_model = -1;
    state->searched_segments = 0;
    select_model(context, /*index=*/0);
    if (status != VACL_OK && !is_cluttered) {
        enter_phase(state, PHASE_DONE);
    } else if (last != NULL && !last->ambiguous && (uint32_t)last->part < VACL_PART_COUNT) {
        state->tracked_model = last->part;
        enter_phase(state, PHASE_TRACK);
    } else {
        enter_phase(state, PHASE_SEGMENT);
    }
}

/* Makes the next segment the region of interest, or returns 0 if none is left. */
static int load_next_segment(const vacl_context *context)
{
    const vacl_segmentation *segmentation = (const vacl_segmentation *)context->segmentation;
    vacl_part *roi = &context->features->part;
    int32_t rank;
    if (context->state->segment_index >= segmentation->count) {
        return 0;
    }
    rank = context->state->segment_index++;
    select_segment(segmentation, rank, roi);
    set_anchor(context->state, (float)(roi->left + roi->right) * 0.5f, (float)(roi->top + roi->bottom) * 0.5f,
               (float)roi->depth);
    return 1;
}

static void begin_segment(const vacl_context *context)
{
    vacl_search_state *state = context->state;
    state->leaf = traverse_tree(context->frame, context->features);
    state->searched_segments |= 1u << (state->segment_index - 1);
    state->model_rank = -1;
    state->selected_model = -1;
    state->phase = PHASE_MODEL;
}

/* Selects the tracked model, then the most likely untried one that the leaf has poses of. Returns 0 if none is left. */
static int load_next_model(vacl_context *context)
{
    vacl_search_state *state = context->state;
    int32_t index;
    while (state->model_rank < VACL_PART_COUNT) {
        const int32_t rank = state->model_rank++;
        for (index = 0; index < VACL_PART_COUNT; index++) {
            if ((index == state->tracked_model ? -1 : models[index].leaf_rank[state->leaf]) == rank &&
                !is_model_omitted(context, index)) {
                select_model(context, index);
                return 1;
            }
        }
    }
    return 0;
}

/* Keeps the better of the current model's best hypothesis and the selected one. It is flagged unless the frame
 * contradicts the other. */
static void compare_with_selected(vacl_search_state *state)
{
    const vacl_hypothesis *best = &state->hypotheses[0];
    const int has_selected = state->selected_model >= 0;
    const int is_best_valid = !(best->reasons & VACL_REASON_SHAPE);
    const int is_selected_valid = has_selected && !(state->selected.reasons & VACL_REASON_SHAPE);
    if (!has_selected || (is_best_valid == is_selected_valid ? best->cost < state->selected.cost : is_best_valid)) {
        copy_words(&state->selected, best, sizeof *best);
        copy_words(state->selected_origin, state->cloud.origin, sizeof state->selected_origin);
        state->selected_model = state->model_index;
    }
    if (is_best_valid && is_selected_valid) {
        state->selected.reasons |= VACL_REASON_OTHER_MODEL;
    }
}

static void finish_segment(vacl_context *context)
{
    vacl_search_state *state = context->state;
    state->phase = state->tracked_model < 0 ? PHASE_SEGMENT : PHASE_TRACK;
    if (state->selected_model < 0) {
        state->clutter_evidence++;
        return;
    }
    select_model(context, state->selected_model);
    copy_words(state->cloud.origin, state->selected_origin, sizeof state->selected_origin);
    if (is_last_pose_selected(context)) {
        state->pose_count = 0;
        state->phase = PHASE_DONE;
    }
    add_pose(context, &state->selected);
    state->status = VACL_OK;
}

static void run_search_step(vacl_context *context)
{
    vacl_search_state *state = context->state;
    switch (state->phase) {
    case PHASE_TRACK:
        if (!load_next_segment(context)) {
            state->tracked_model = -1;
            enter_phase(state, PHASE_SEGMENT);
        } else if (is_near_last_pose(context)) {
            begin_segment(context);
        }
        break;
    case PHASE_SEGMENT:
        if (!load_next_segment(context)) {
            enter_phase(state, state->clutter_evidence >= MIN_CLUTTER_EVIDENCE ? PHASE_SCAN : PHASE_DONE);
        } else if (!(state->searched_segments >> (state->segment_index - 1) & 1) && !is_anchor_explained(context)) {
            begin_segment(context);
        }
        break;
    case PHASE_MODEL:
        if (!load_next_model(context)) {
            finish_segment(context);
        } else if (begin_tree_source(context)) {
            if (state->model_index == state->tracked_model) {
                evaluate_last_pose(context);
            }
            state->phase = PHASE_HYPOTHESIS;
        }
        break;
    case PHASE_HYPOTHESIS:
        if (!advance_tree_source(context)) {
            if (select_hypothesis(context)) {
                compare_with_selected(state);
            }
            state->phase = PHASE_MODEL;
        }
        break;
    default:
        if (!advance_scan_source(context)) {
            enter_phase(state, PHASE_DONE);
        }
        break;
    }
}

/* Runs the whole search. With context->last, it begins with the segments near that pose, and ends if it finds it there.
 */
static vacl_status run_search(vacl_context *context, size_t *found)
{
    const vacl_search_state *state = context->state;
    context->roi = &context->features->part;
    begin_search(context);
    while (state->phase != PHASE_DONE) {
        run_search_step(context);
    }
    *found = (size_t)state->pose_count;
    if (((const vacl_segmentation *)context->segmentation)->rejection_status == VACL_CROWDED) {
        return VACL_CROWDED;
    }
    return state->pose_count > 0 ? VACL_OK : (vacl_status)state->status;
}

#endif
