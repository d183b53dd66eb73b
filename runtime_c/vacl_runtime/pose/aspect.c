/* Maps a view direction to its aspect. */
#ifndef VACL_POSE_ASPECT_C
#define VACL_POSE_ASPECT_C

#include <stdint.h>

#include "generated/vacl_model.h"

#include "pose/algebra.c"
#include "pose/cube_map.c"

/* The aspect of a unit view direction in the CAD frame, by its canonical equivalent; -1 outside the range of views. */
static int32_t look_up_aspect(const vacl_model *model, const float *view)
{
    float equivalent[3], best = -2.0f;
    int32_t k;
    rotate_vector(model->view_symmetries, view, equivalent);
    if (model->view_free_axes == 0) {
        for (k = 0; k < model->view_symmetry_count; k++) {
            float other[3];
            rotate_vector(model->view_symmetries + 9 * k, view, other);
            if (dot3(other, model->view_guides) > best) {
                best = dot3(other, model->view_guides);
                rotate_vector(model->view_symmetries + 9 * k, view, equivalent);
            }
        }
    } else {
        const float axial = model->view_free_axes == 1 ? dot3(view, model->view_guides) : 1.0f;
        const float height = model->view_symmetry_count > 1 ? absolute_value(axial) : axial;
        const float square = clamp_to_range(1.0f - height * height, 1.0f) + 1e-30f,
                    radial = square * inverse_sqrt(square);
        for (k = 0; k < 3; k++) {
            equivalent[k] = height * model->view_guides[k] + radial * model->view_guides[3 + k];
        }
    }
    return model->aspect_of_bin[find_direction_bin(model, equivalent, CUBE_SIDE)] - 1;
}

#endif
