/* Poses that a symmetry group makes equivalent. An axis of revolution is the model's z. */
#ifndef VACL_POSE_SYMMETRY_C
#define VACL_POSE_SYMMETRY_C

#include <stdint.h>

#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "pose/algebra.c"
#include "pose/word_copy.c"

typedef struct {
    const float *rotations; /* 3 x 3 matrices, the identity first */
    int32_t count, free_axes;
} vacl_symmetry_group;

/* The group under which poses are reported as the same. */
static inline vacl_symmetry_group get_symmetry(const vacl_model *model)
{
    const vacl_symmetry_group group = {
        .rotations = model->symmetries, .count = model->symmetry_count, .free_axes = model->free_axes};
    return group;
}

/* The group under which hypotheses are merged. The verifier chooses within it, by the details that break it. */
static inline vacl_symmetry_group get_search_symmetry(const vacl_model *model)
{
    const vacl_symmetry_group group = {.rotations = model->search_symmetries,
                                       .count = model->search_symmetry_count,
                                       .free_axes = model->search_free_axes};
    return group;
}

static inline void copy_transform(vacl_transform *to, const vacl_transform *from)
{
    copy_words(to, from, sizeof *to);
}

/* Rotates the model about its origin. `out` must not be `transform`. */
static void rotate_transform(const float *rotation, const vacl_transform *transform, vacl_transform *out)
{
    copy_transform(out, transform);
    premultiply_matrix(rotation, out->rotation);
    rotate_vector(rotation, transform->translation, out->translation);
}

/* The equivalent of `transform` whose rotation is nearest to target_matrix. */
static void find_nearest_equivalent(const vacl_symmetry_group *group, const vacl_transform *transform,
                                    const float *target_matrix, vacl_transform *out)
{
    float relative_rotation[9], rotated[9], best_trace = -4.0f;
    int32_t index, k;
    if (group->count == 1 && group->free_axes == 0) {
        copy_transform(out, transform);
        return;
    }
    for (k = 0; k < 3; k++) {
        rotate_vector(transform->rotation, target_matrix + 3 * k, relative_rotation + 3 * k);
    }
    if (group->free_axes == 3) {
        rotate_transform(relative_rotation, transform, out);
        return;
    }
    for (index = 0; index < group->count; index++) {
        const float *flip = group->rotations + 9 * index, *candidate = flip;
        float trace;
        if (group->free_axes == 1) {
            float yaw[3];
            yaw[0] = dot3(relative_rotation, flip) + dot3(relative_rotation + 3, flip + 3) + 1e-12f;
            yaw[1] = dot3(relative_rotation + 3, flip) - dot3(relative_rotation, flip + 3);
            yaw[2] = 0.0f;
            normalize_vector(yaw);
            for (k = 0; k < 3; k++) {
                rotated[k] = yaw[0] * flip[k] - yaw[1] * flip[3 + k];
                rotated[3 + k] = yaw[1] * flip[k] + yaw[0] * flip[3 + k];
                rotated[6 + k] = flip[6 + k];
            }
            candidate = rotated;
        }
        trace = dot3(candidate, relative_rotation) + dot3(candidate + 3, relative_rotation + 3) +
                dot3(candidate + 6, relative_rotation + 6);
        if (index == 0 || trace > best_trace) {
            best_trace = trace;
            rotate_transform(candidate, transform, out);
        }
    }
}

/* The mean squared distance between the corners of the model's box under two transforms, up to `group`. */
static float measure_pose_distance(const vacl_model *model, const vacl_symmetry_group *group,
                                   const vacl_transform *first_transform, const vacl_transform *second_transform)
{
    vacl_transform nearest;
    float first_origin[3], second_origin[3], sum = 0.0f;
    int i, k;
    find_nearest_equivalent(group, first_transform, second_transform->rotation, &nearest);
    rotate_vector_inverse(nearest.rotation, nearest.translation, first_origin);
    rotate_vector_inverse(second_transform->rotation, second_transform->translation, second_origin);
    for (i = 0; i < 3; i++) {
        float change[3];
        for (k = 0; k < 3; k++) {
            change[k] = nearest.rotation[3 * i + k] - second_transform->rotation[3 * i + k];
        }
        sum += model->half_sides_squared[i] * dot3(change, change) +
               (first_origin[i] - second_origin[i]) * (first_origin[i] - second_origin[i]);
    }
    return sum;
}

#endif
