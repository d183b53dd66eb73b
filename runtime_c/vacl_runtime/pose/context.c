/* The arguments of one call of the pose search. All that outlives a step is in `state`, in the caller's workspace. */
#ifndef VACL_POSE_CONTEXT_C
#define VACL_POSE_CONTEXT_C

#include <stddef.h>
#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "generated/vacl_samples.h"
#include "vacl_workspace.h"

/* For the compiler's calibration: replaces the thresholds of model `part` and omits the other models; or, for part -1,
 * replaces those of every model. */
typedef struct {
    int32_t part;
    vacl_thresholds thresholds[VACL_PART_COUNT];
} vacl_calibration;

typedef struct {
    const vacl_sample *frame;
    vacl_features *features;
    const vacl_part *roi;
    vacl_search_state *state;
    void *segmentation;
    const vacl_calibration *calibration; /* NULL in firmware */
    const vacl_pose *last;               /* NULL unless tracking */
    vacl_pose *poses;
    size_t capacity;
    const vacl_model *model; /* models[state->model_index] */
    const vacl_thresholds *thresholds;
} vacl_context;

static inline int is_model_omitted(const vacl_context *context, int32_t index)
{
    return context->calibration != NULL && context->calibration->part >= 0 && context->calibration->part != index;
}

static void select_model(vacl_context *context, int32_t index)
{
    const vacl_calibration *calibration = context->calibration;
    context->state->model_index = index;
    context->model = &models[index];
    context->thresholds =
        calibration != NULL ? &calibration->thresholds[calibration->part < 0 ? index : 0] : &models[index].thresholds;
}

/* With one model, this lets the compiler constant-fold its parameters into a loop. */
static inline const vacl_model *fold_model(const vacl_model *model)
{
    return VACL_PART_COUNT == 1 ? models : model;
}

#endif
