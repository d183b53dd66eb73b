/* The next view that disambiguates a pose. The lookup table was built by estimating the part's pose from all
 * directions. */
#ifndef VACL_POSE_NEXT_VIEW_C
#define VACL_POSE_NEXT_VIEW_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "pose/algebra.c"
#include "pose/cube_map.c"
#include "pose/scene.h"

#define VIEW_SIDE 6
#define VIEW_CELLS (6 * VIEW_SIDE * VIEW_SIDE)

/* The center of a bin of directions. */
static void compute_bin_direction(const vacl_model *model, int32_t cell, float *out)
{
    const int32_t face = cell / (VIEW_SIDE * VIEW_SIDE), pitch = CUBE_SIDE / VIEW_SIDE;
    out[face / 2] = face % 2 ? -1.0f : 1.0f;
    out[(face / 2 + 1) % 3] = model->cube_edges[cell / VIEW_SIDE % VIEW_SIDE * pitch + pitch / 2 - 1];
    out[(face / 2 + 2) % 3] = model->cube_edges[cell % VIEW_SIDE * pitch + pitch / 2 - 1];
    normalize_vector(out);
}

/* Returns 0, and leaves `out` unchanged, if the pose is unflagged, is invalid, or no view can help. */
static int find_next_view(const vacl_part *part, const vacl_pose *pose, float *out)
{
    const vacl_model *model;
    vacl_transform transform, equivalent;
    float view_direction[3], view[3];
    int32_t k, stable_pose_index, target;
    if (!pose->ambiguous || (uint32_t)pose->part >= VACL_PART_COUNT) {
        return 0;
    }
    model = &models[pose->part];
    for (k = 0; k < 3; k++) {
        rotate_vector(pose->R, model->model_axes + 3 * k, transform.rotation + 3 * k);
        view_direction[k] = -(dot3(pose->R + 3 * k, model->model_center_mm) + pose->t[k]);
        transform.translation[k] = 0.0f;
    }
    if (!orthonormalize_rotation(transform.rotation)) {
        return 0;
    }
    stable_pose_index = align_with_stable_pose(model, part, pose->resting, &transform, &equivalent);
    if (stable_pose_index < 0) {
        return 0;
    }
    rotate_vector(equivalent.rotation, view_direction, view);
    target = model->next_views[stable_pose_index * VIEW_CELLS + find_direction_bin(model, view, VIEW_SIDE)];
    if (target == 0) {
        return 0;
    }
    compute_bin_direction(model, target - 1, view);
    rotate_vector_inverse(equivalent.rotation, view, out);
    clamp_view_tilt(model, part, out);
    return 1;
}

#endif
