/* Model-side evidence: classifies projected surfels into inliers, occlusion, free-space violations and missing
 * depth. */
#ifndef VACL_POSE_SURFACE_CHECK_C
#define VACL_POSE_SURFACE_CHECK_C

#include <stdint.h>

#include "generated/vacl_model.h"
#include "generated/vacl_samples.h"

#include "pose/context.c"
#include "pose/projection.c"
#include "pose/sdf.c"

#define MAX_OCCLUSION_TESTS 24 /* this many failed surfels already reject the hypothesis */
#define PATCH_CLEARANCE 16     /* Q4 voxels around the line of sight that must be free for a patch to count */

typedef struct {
    int32_t expected;   /* surfels that face the camera and are not self-occluded */
    int32_t occluded;   /* of those: behind another object */
    int32_t clipped;    /* outside the frame */
    int32_t violations; /* with a greater depth */
    int32_t missing;    /* with missing depth */
    int32_t has_patch;  /* whether a connected patch of surface is absent */
} vacl_surface_evidence;

/* Whether a neighbor explains a failed surfel: one on the surface, or a dropout adjacent to a valid depth, as at the
 * rim of a steep face. */
static int has_supporting_neighbor(const vacl_context *context, const vacl_projected_point *point, int32_t depth,
                                   int32_t max_depth)
{
    const int32_t step = fold_model(context->model)->patch_step;
    int side;
    for (side = 0; side < 4; side++) {
        const int32_t neighbor = read_depth(context->frame, point->column + ((side == 0) - (side == 1)) * step,
                                            point->row + ((side == 2) - (side == 3)) * step);
        if (neighbor == 0 ? depth != 0 : neighbor <= max_depth) {
            return 1;
        }
    }
    return 0;
}

/* Of 3 x 3 pixels, `step` apart: how many are beyond max_depth; or -1 if any shows a nearer surface. */
static int32_t count_violating_pixels(const vacl_sample *frame, const vacl_projected_point *point, int32_t step,
                                      int32_t max_depth)
{
    int32_t k, count = 0;
    for (k = 0; k < 9; k++) {
        const int32_t depth = read_depth(frame, point->column + (k % 3 - 1) * step, point->row + (k / 3 - 1) * step);
        if (depth != 0 && depth <= max_depth) {
            return -1;
        }
        count += depth != 0;
    }
    return count;
}

/* Whether a whole patch around a failed surfel is absent. Missing depth counts only where the sensor is not expected to
 * lose patches, and only beyond the width that it erodes from edges. */
static int is_patch_absent(const vacl_context *context, const vacl_projection *projection, const int8_t *surfel,
                           const vacl_projected_point *point, int32_t max_depth)
{
    const vacl_model *model = fold_model(context->model);
    const int32_t missing_step = (int32_t)context->thresholds->missing_patch_step;
    const int32_t facing = measure_facing(projection, surfel + 3);
    float position[3], ray[3];
    int32_t count;
    if (surfel[6] * facing < model->min_projected_inset) { /* rounding to a pixel could take it off its face */
        return 0;
    }
    count = count_violating_pixels(context->frame, point, model->patch_step, max_depth);
    if (count < 0 || count >= (facing < model->min_facing ? 9 : 5)) {
        return count >= 0;
    }
    unpack_position(model, surfel, position);
    compute_view_ray(projection, position, ray);
    return missing_step > 0 && measure_cosine(surfel + 3, ray) >= model->measurable_cosine &&
           count_violating_pixels(context->frame, point, missing_step, max_depth) >= 0 &&
           !is_self_occluded(model, position, ray, PATCH_CLEARANCE);
}

/* Adds `count` surfels from the `first` to `evidence`. Only the first batch is counted; any may start a patch. */
static void check_surfels(const vacl_context *context, const vacl_projection *projection, int32_t first, int32_t count,
                          vacl_surface_evidence *evidence)
{
    const vacl_model *model = fold_model(context->model);
    const int8_t *surfel = model->surfels + SURFEL_BYTES * first, *end = surfel + SURFEL_BYTES * count;
    context->state->work_count += count;
    for (; surfel < end; surfel += SURFEL_BYTES) {
        vacl_projected_point point;
        vacl_line line;
        float position[3];
        const int32_t facing = measure_facing(projection, surfel + 3);
        /* A steeper surfel may have missing depth, but free space still contradicts it. */
        const int is_counted = first == 0 && facing >= model->min_facing;
        int32_t depth, max_depth;
        if (facing < model->min_facing / 2) {
            continue;
        }
        project_point(projection, surfel, &point);
        evidence->expected += is_counted;
        if (!point.is_inside) {
            evidence->clipped += is_counted;
            continue;
        }
        line = get_frame_line(context->frame, point.row);
        depth = (int32_t)read_line_depth(&line, point.column);
        max_depth = (int32_t)point.depth + model->depth_tolerance;
        if (depth != 0 && depth <= max_depth) {
            if (is_counted && depth < max_depth - 3 * model->depth_tolerance) {
                unproject_pixel(model, projection, point.column, point.row, depth, position);
                if (interpolate_sdf(model, position) > model->fine_inlier_threshold) {
                    evidence->occluded++;
                } else {
                    evidence->expected--;
                }
            }
            continue;
        }
        if (!evidence->has_patch) {
            evidence->has_patch = is_patch_absent(context, projection, surfel, &point, max_depth);
        }
        if (!is_counted || has_supporting_neighbor(context, &point, depth, max_depth)) {
            continue;
        }
        /* What occludes it may be too steep for valid depth. */
        unpack_position(model, surfel, position);
        if (evidence->violations + evidence->missing < MAX_OCCLUSION_TESTS &&
            is_self_occluded(model, position, projection->ray, /*clearance=*/0)) {
            evidence->expected--;
        } else {
            evidence->missing += depth == 0;
            evidence->violations += depth != 0;
        }
    }
}

#endif
