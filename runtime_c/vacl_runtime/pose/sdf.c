/* The model as a signed distance field (SDF): a grid of distances in Q4 voxels, negative inside. */
#ifndef VACL_POSE_SDF_C
#define VACL_POSE_SDF_C

#include <stdint.h>

#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/intrinsics.c"
#include "pose/point_cloud.c"

/* Points are looked up this many Q7 voxels toward the camera, and extrapolated back along the gradient. The grid is
 * smooth there even where a wall is thinner than a voxel. */
#define STAND_OFF 64
/* A point nearest to a surface that faces away by more than this cosine, in Q12, has penetrated a wall. */
#define MAX_BACKFACING_COSINE 1440
#define WALL_OFFSET 4096 /* the distance by which it is moved back */
#define MAX_TRANSLATION 256.0f

typedef struct {
    vacl_cloud_point rotation[3]; /* rows, Q14 */
    int32_t translation[3];       /* from the grid's center node, with the stand-off, in voxels << 21 */
    int32_t ray[3];               /* Q7 */
} vacl_sdf_transform;

typedef struct {
    int32_t node[3];   /* from the center node */
    int32_t normal[3]; /* Q5 */
    int32_t distance;  /* beyond the surface, in Q12 voxels */
} vacl_sdf_sample;

static inline void quantize_transform(const vacl_model *model, const vacl_transform *transform,
                                      const vacl_point_cloud *cloud, vacl_sdf_transform *out)
{
    int k;
    UNROLLED
    for (k = 0; k < 3; k++) {
        const float *row = transform->rotation + 3 * k;
        const float translation =
            clamp_to_range(transform->translation[k] - model->grid_pivot[k] + MAX_TRANSLATION, 2.0f * MAX_TRANSLATION);
        set_point(&out->rotation[k], row, 16384.0f);
        out->ray[k] = (int32_t)(dot3(row, cloud->ray) * 128.0f);
        out->translation[k] = (int32_t)((translation - MAX_TRANSLATION) * 2097152.0f) - STAND_OFF * 128 * out->ray[k];
    }
}

/* The tangent plane from the nearest node and its six neighbors. */
static inline void sample_sdf(const vacl_model *model, const vacl_sdf_transform *lookup, const vacl_cloud_point *point,
                              vacl_sdf_sample *out)
{
    const int32_t sides[3] = {model->grid_x, model->grid_y, model->grid_z};
    const int32_t strides[3] = {sides[1] * sides[2], sides[2], 1};
    const int8_t *voxel = model->distances + (sides[0] / 2 * strides[0] + sides[1] / 2 * strides[1] + sides[2] / 2);
    int32_t offset[3], distance, ray_cosine = 0;
    int k;
    UNROLLED
    for (k = 0; k < 3; k++) {
        const int32_t position = add_products(lookup->translation[k], &lookup->rotation[k].xy, &point->xy) +
                                 lookup->rotation[k].z * point->z;
        const int32_t first = 1 - sides[k] / 2;
        const uint32_t from_first = (uint32_t)(position + (1 - 2 * first) * (1 << 20));
        int32_t node = first + (int32_t)(from_first >> 21);
        offset[k] = (int32_t)((uint32_t)position << 11) >> 25; /* from that node, in one instruction */
        if (from_first >= (uint32_t)(sides[k] - 2) << 21) {
            node = position < 0 ? first : first + sides[k] - 3;
            offset[k] = (position >> 14) - 128 * node;
        }
        out->node[k] = node;
        voxel += node * strides[k];
    }
    distance = 256 * *voxel;
    UNROLLED
    for (k = 0; k < 3; k++) {
        out->normal[k] = SATURATED(voxel[strides[k]] - voxel[-strides[k]], 7);
        distance += out->normal[k] * offset[k];
        ray_cosine += out->normal[k] * lookup->ray[k];
    }
    distance += ray_cosine >> 1; /* the stand-off */
    /* The offset moves the target of a point that has penetrated a wall back through that wall. */
    out->distance = ray_cosine > MAX_BACKFACING_COSINE ? distance + WALL_OFFSET : distance;
}

/* The trilinear distance in voxels at a position of the model. Outside the grid, the overshoot is added. */
static float interpolate_sdf(const vacl_model *model, const float *position)
{
    const int32_t sides[3] = {model->grid_x, model->grid_y, model->grid_z};
    const int32_t x = sides[1] * sides[2], y = sides[2];
    const int8_t *voxel;
    int32_t index = 0, weight[3], overshoot = 0, lower, upper, k;
    UNROLLED
    for (k = 0; k < 3; k++) {
        const float shifted = clamp_to_range(position[k] + model->grid_origin[k] + 256.0f, 512.0f);
        const int32_t coordinate = (int32_t)(shifted * 64.0f) - 256 * 64;
        const int32_t inside = min_int32(max_int32(coordinate, 0), (sides[k] - 1) * 64 - 1);
        overshoot = max_int32(overshoot, max_int32(coordinate - inside, inside - coordinate));
        index = index * sides[k] + (inside >> 6);
        weight[k] = inside & 63;
    }
    voxel = model->distances + index;
#define LERP(a, b, w) ((a) * 64 + ((b) - (a)) * (w))
    lower = LERP(voxel[0], voxel[1], weight[2]);
    lower = LERP(lower, LERP(voxel[y], voxel[y + 1], weight[2]), weight[1]);
    upper = LERP(voxel[x], voxel[x + 1], weight[2]);
    upper = LERP(upper, LERP(voxel[x + y], voxel[x + y + 1], weight[2]), weight[1]);
    return (float)(LERP(lower, upper, weight[0]) + overshoot * 65536) * (1.0f / 4194304);
#undef LERP
}

/* Whether the model lies between a position on its surface and the camera, or within `clearance` (Q4 voxels) of that
 * line once the line has left the surface. */
static int is_self_occluded(const vacl_model *model, const float *position, const float *ray, int32_t clearance)
{
    int32_t ray_length = 0; /* Q4 voxels */
    for (;;) {
        const float offset = 1.5f + (float)ray_length * 0.0625f;
        const float x = position[0] + model->grid_origin[0] + 0.5f - offset * ray[0];
        const float y = position[1] + model->grid_origin[1] + 0.5f - offset * ray[1];
        const float z = position[2] + model->grid_origin[2] + 0.5f - offset * ray[2];
        int32_t distance;
        if (!(x >= 0.0f && x < (float)model->grid_x && y >= 0.0f && y < (float)model->grid_y && z >= 0.0f &&
              z < (float)model->grid_z)) {
            return 0;
        }
        distance = model->distances[((int32_t)x * model->grid_y + (int32_t)y) * model->grid_z + (int32_t)z];
        if (distance < min_int32(clearance, ray_length / 4)) {
            return 1;
        }
        ray_length += max_int32(distance, 16);
    }
}

#endif
