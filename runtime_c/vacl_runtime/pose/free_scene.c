/* The free scene has one segment, and any rotation is allowed. */
#ifndef VACL_POSE_FREE_SCENE_C
#define VACL_POSE_FREE_SCENE_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "generated/vacl_samples.h"
#include "vacl_workspace.h"

#include "kernels/part.c"
#include "pose/context.c"
#include "pose/symmetry.c"

typedef struct {
    int32_t count;
    vacl_status rejection_status;
} vacl_segmentation;

static inline vacl_status segment_frame(const vacl_sample *frame, vacl_segmentation *segmentation, vacl_part *part)
{
    segmentation->count = 1;
    segmentation->rejection_status = VACL_EMPTY;
    return find_part(frame, part);
}

static inline void select_segment(const vacl_segmentation *segmentation, int32_t rank, vacl_part *part)
{
    (void)segmentation;
    (void)rank;
    (void)part;
}

static inline int is_above_plane(const vacl_part *part, int32_t u, int32_t v, int32_t depth)
{
    (void)part;
    (void)u;
    (void)v;
    (void)depth;
    return 1;
}

static inline int is_near_stable_pose(const vacl_model *model, const vacl_part *part, const vacl_transform *transform,
                                      float min_cosine)
{
    (void)model;
    (void)part;
    (void)transform;
    (void)min_cosine;
    return 1;
}

static inline int snap_to_stable_pose(const vacl_model *model, const vacl_part *part, const vacl_point_cloud *cloud,
                                      float min_cosine, int require_contact, vacl_transform *transform)
{
    (void)model;
    (void)part;
    (void)cloud;
    (void)min_cosine;
    (void)require_contact;
    (void)transform;
    return 1;
}

static inline int32_t find_nearest_stable_pose(const vacl_model *model, const vacl_part *part,
                                               const vacl_transform *transform)
{
    (void)model;
    (void)part;
    (void)transform;
    return -1;
}

static inline int is_stable_pose(const vacl_model *model, const vacl_part *part, const vacl_transform *transform,
                                 const vacl_point_cloud *cloud)
{
    (void)model;
    (void)part;
    (void)transform;
    (void)cloud;
    return 1;
}

static inline int32_t align_with_stable_pose(const vacl_model *model, const vacl_part *part, int32_t pose_index,
                                             const vacl_transform *transform, vacl_transform *out)
{
    (void)model;
    (void)part;
    (void)pose_index;
    copy_transform(out, transform);
    return 0;
}

static inline void clamp_view_tilt(const vacl_model *model, const vacl_part *part, float *view)
{
    (void)model;
    (void)part;
    (void)view;
}

/* The free scene has no clutter to scan. */
static inline int advance_scan_source(vacl_context *context)
{
    (void)context;
    return 0;
}

#endif
