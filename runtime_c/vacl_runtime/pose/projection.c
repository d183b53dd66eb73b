/* Projection between the model under one pose and the frame's pixels. */
#ifndef VACL_POSE_PROJECTION_C
#define VACL_POSE_PROJECTION_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "generated/vacl_samples.h"
#include "vacl_workspace.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/intrinsics.c"
#include "pose/point_cloud.c"

#define SURFEL_BYTES 7 /* a packed position, a Q7 normal, and the Q4 voxels to the nearest convex edge */

typedef struct {
    const vacl_transform *transform;
    /* From a packed position to its column and row (with a lens, its ray), each times its depth, and that depth. */
    float matrix[3][4];
    float ray[3];              /* from the camera to the cloud's origin, in the model */
    float camera[3];           /* its position in the model */
    int32_t view_direction[3]; /* the unit vector to the camera, Q7 */
} vacl_projection;

typedef struct {
    float u, v, depth;   /* a pixel's center is at 0.5; the depth is in samples */
    int32_t column, row; /* the first pixel if the point is not inside the frame */
    int32_t is_inside;
} vacl_projected_point;

/* The model's origin, in voxels of the camera's frame. */
static void compute_model_center(const vacl_transform *transform, const vacl_point_cloud *cloud, float *out)
{
    rotate_vector_inverse(transform->rotation, transform->translation, out);
    out[0] = cloud->origin[0] - out[0];
    out[1] = cloud->origin[1] - out[1];
    out[2] = cloud->origin[2] - out[2];
}

static void prepare_projection(const vacl_context *context, const vacl_transform *transform, vacl_projection *out)
{
    const vacl_model *model = fold_model(context->model);
    const vacl_point_cloud *cloud = &context->state->cloud;
    float center[3];
    int i, k;
    out->transform = transform;
    compute_model_center(transform, cloud, center);
    UNROLLED
    for (k = 0; k < 4; k++) {
        float scaled[3];
        UNROLLED
        for (i = 0; i < 3; i++) {
            const float *m = transform->rotation + i, *box = model->box_center;
            scaled[i] = model->samples_per_voxel * (k < 3 ? m[3 * k] * model->packed_scale[k]
                                                          : m[0] * box[0] + m[3] * box[1] + m[6] * box[2] + center[i]);
        }
#if VACL_HAS_LENS
        out->matrix[0][k] = scaled[0] * model->lens_ray_scale;
        out->matrix[1][k] = scaled[1] * model->lens_ray_scale;
#else
        out->matrix[0][k] = scaled[0] * model->focal_u + scaled[2] * (model->center_u + 0.5f);
        out->matrix[1][k] = scaled[1] * model->focal_v + scaled[2] * (model->center_v + 0.5f);
#endif
        out->matrix[2][k] = scaled[2];
    }
    rotate_vector(transform->rotation, cloud->ray, out->ray);
    for (k = 0; k < 3; k++) {
        out->camera[k] = transform->translation[k] - dot3(transform->rotation + 3 * k, cloud->origin);
        out->view_direction[k] = (int32_t)(out->ray[k] * -128.0f);
    }
}

/* Whether 0 <= value < high, by one comparison of their bits. -0 is not. */
static inline int is_in_range(float value, float high)
{
    vacl_float_bits a, b;
    a.value = value;
    b.value = high;
    return a.bits < b.bits;
}

/* 128 * 127 * the cosine between a Q7 normal and the direction to the camera. */
static inline int32_t measure_facing(const vacl_projection *projection, const int8_t *normal)
{
    return normal[0] * projection->view_direction[0] + normal[1] * projection->view_direction[1] +
           normal[2] * projection->view_direction[2];
}

#if VACL_HAS_LENS
/* Replaces the scaled ray in point->u and point->v with its column and row. Returns 0 if it is beyond the frame's
 * corners. All models have the same lens. */
static inline int distort_ray(vacl_projected_point *point)
{
    const float x = point->u, y = point->v, square = x * x + y * y, *tangential = models->lens_tangential;
    float scale;
    if (!is_in_range(square, models->lens_scale_count)) {
        return 0;
    }
    scale = models->lens_scales[(int32_t)square];
    if (models->has_tangential) {
        scale += tangential[0] * x + tangential[1] * y;
        point->u = x * scale + square * tangential[2];
        point->v = y * scale + square * tangential[3];
    } else {
        point->u = x * scale;
        point->v = y * scale;
    }
    point->u += models->center_u + 0.5f;
    point->v = point->v * models->lens_aspect + (models->center_v + 0.5f);
    return 1;
}
#endif

static inline void project_point(const vacl_projection *projection, const int8_t *packed, vacl_projected_point *out)
{
    const float position[3] = {(float)packed[0], (float)packed[1], (float)packed[2]};
    out->depth = dot3(projection->matrix[2], position) + projection->matrix[2][3];
    out->is_inside = out->column = out->row = 0;
    out->u = out->v = 0.0f;
    if (is_in_range(out->depth - 1.0f, 65535.0f)) {
        out->u = (dot3(projection->matrix[0], position) + projection->matrix[0][3]) / out->depth;
        out->v = (dot3(projection->matrix[1], position) + projection->matrix[1][3]) / out->depth;
#if VACL_HAS_LENS
        if (!distort_ray(out)) {
            return;
        }
#endif
        if (is_in_range(out->u, VACL_WIDTH) && is_in_range(out->v, VACL_HEIGHT)) {
            out->is_inside = 1;
            out->column = (int32_t)out->u;
            out->row = (int32_t)out->v;
        }
    }
}

/* Returns whether the surfel faces the camera enough to be measured, and projects it if so. */
static inline int project_surfel(const vacl_model *model, const vacl_projection *projection, const int8_t *surfel,
                                 vacl_projected_point *out)
{
    if (measure_facing(projection, surfel + 3) < model->min_facing) {
        return 0;
    }
    project_point(projection, surfel, out);
    return 1;
}

static inline void unpack_position(const vacl_model *model, const int8_t *packed, float *out)
{
    out[0] = (float)packed[0] * model->packed_scale[0] + model->box_center[0];
    out[1] = (float)packed[1] * model->packed_scale[1] + model->box_center[1];
    out[2] = (float)packed[2] * model->packed_scale[2] + model->box_center[2];
}

/* The unit vector from the camera to a position of the model. */
static void compute_view_ray(const vacl_projection *projection, const float *position, float *out)
{
    out[0] = position[0] - projection->camera[0];
    out[1] = position[1] - projection->camera[1];
    out[2] = position[2] - projection->camera[2];
    normalize_vector(out);
}

/* Between a Q7 normal and the direction back along `ray`. */
static inline float measure_cosine(const int8_t *normal, const float *ray)
{
    return ((float)normal[0] * ray[0] + (float)normal[1] * ray[1] + (float)normal[2] * ray[2]) * (-1.0f / 127);
}

/* The position in the model of a pixel's depth. */
static void unproject_pixel(const vacl_model *model, const vacl_projection *projection, int32_t u, int32_t v,
                            int32_t depth, float *out)
{
    float point[3];
    int k;
    compute_point(fold_model(model), (float)u, (float)v, min_int32(max_int32(u, 0), VACL_WIDTH - 1),
                  min_int32(max_int32(v, 0), VACL_HEIGHT - 1), (float)depth, point);
    UNROLLED
    for (k = 0; k < 3; k++) {
        out[k] = dot3(projection->transform->rotation + 3 * k, point) + projection->camera[k];
    }
}

/* The depth at the nearest pixel of the frame; 0 is missing depth. */
static int32_t read_depth(const vacl_sample *frame, int32_t u, int32_t v)
{
    const vacl_line line = get_frame_line(frame, min_int32(max_int32(v, 0), VACL_HEIGHT - 1));
    return (int32_t)read_line_depth(&line, min_int32(max_int32(u, 0), VACL_WIDTH - 1));
}

#endif
