/* The scene points that ICP registers: in voxels of the model's SDF, about an origin on the part. */
#ifndef VACL_POSE_POINT_CLOUD_C
#define VACL_POSE_POINT_CLOUD_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_model.h"
#include "generated/vacl_samples.h"
#include "vacl_workspace.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/word_copy.c"
#include "scene/part_mask.c"
#include "scene/sampling_grid.c"

#if VACL_HAS_LENS
#include "scene/lens.c"
#endif

#define CLOUD_POINTS 120

/* The undistorted position of (u, v), in pixels from the optical center. (column, row) is a pixel of the frame next to
 * that position. */
static inline void undistort_position(const vacl_model *model, float u, float v, int32_t column, int32_t row,
                                      float *out)
{
    float x = u - model->center_u, y = v - model->center_v;
#if VACL_HAS_LENS
    const int32_t index = get_lens_index(column, row);
    const float gain = (float)compute_lens_gain(column, row, index) * (1.0f / 268435456.0f);
    x *= gain;
    y *= gain;
    if (VACL_LENS_OFFSET_X != 0 || VACL_LENS_OFFSET_Y != 0) {
        x += (float)index * ((float)VACL_LENS_OFFSET_X / 16777216);
        y += (float)index * ((float)VACL_LENS_OFFSET_Y / 16777216);
    }
#else
    (void)column;
    (void)row;
#endif
    out[0] = x;
    out[1] = y;
}

static inline void compute_point(const vacl_model *model, float u, float v, int32_t column, int32_t row, float sample,
                                 float *out)
{
    undistort_position(model, u, v, column, row, out);
    out[2] = sample * model->voxels_per_sample;
    out[0] = out[0] * model->per_focal_u * out[2];
    out[1] = out[1] * model->per_focal_v * out[2];
}

/* For a pixel of the frame. */
static inline void back_project(const vacl_model *model, int32_t u, int32_t v, int32_t sample, float *out)
{
    compute_point(model, (float)u, (float)v, u, v, (float)sample, out);
}

static inline void set_point(vacl_cloud_point *point, const float *position, float scale)
{
    point->xy.values[0] = (int16_t)(position[0] * scale);
    point->xy.values[1] = (int16_t)(position[1] * scale);
    point->z = (int32_t)(position[2] * scale);
}

/* Returns 1, or 0 for a depth that is three diameters away and would overflow a vacl_cloud_point. */
static inline int convert_pixel(const vacl_model *model, const float *origin, int32_t u, int32_t v, int32_t sample,
                                vacl_cloud_point *out)
{
    float position[3];
    back_project(model, u, v, sample, position);
    position[0] -= origin[0];
    position[1] -= origin[1];
    position[2] -= origin[2];
    if (!(dot3(position, position) < 65000.0f)) {
        return 0;
    }
    set_point(out, position, 128.0f);
    return 1;
}

static void set_origin(const vacl_model *model, vacl_point_cloud *cloud, float u, float v, float sample)
{
    const int32_t column = min_int32(max_int32((int32_t)u, 0), VACL_WIDTH - 1),
                  row = min_int32(max_int32((int32_t)v, 0), VACL_HEIGHT - 1);
    compute_point(model, u, v, column, row, sample, cloud->origin);
    copy_words(cloud->ray, cloud->origin, sizeof cloud->ray);
    normalize_vector(cloud->ray);
}

static inline int is_part_at(const vacl_sample *frame, const vacl_part *part, int32_t u, int32_t v)
{
    const vacl_row row = prepare_part_row(frame, part, v);
    return is_part(&row, u);
}

/* The part's run length, in steps along a row or column. It is known to end within the frame. */
static inline int32_t measure_row_run(const vacl_row *row, int32_t u, int32_t du)
{
    int32_t steps = 0;
    for (;;) {
        u += du;
        if (!is_part(row, u)) {
            break;
        }
        steps++;
    }
    return steps;
}

static int32_t measure_column_run(const vacl_sample *frame, const vacl_part *part, int32_t u, int32_t v, int32_t dv)
{
    int32_t steps = 0;
    for (;;) {
        v += dv;
        if (!is_part_at(frame, part, u, v)) {
            break;
        }
        steps++;
    }
    return steps;
}

static inline int is_supporting(const vacl_model *model, const vacl_line *line, int32_t u, int32_t depth)
{
    return (uint32_t)((int32_t)read_line_depth(line, u) - depth + model->support) <= 2 * (uint32_t)model->support;
}

/* A pixel's depth; or 0 if fewer than two of its neighbors support it, as with a flying pixel or isolated noise. */
static inline int32_t read_supported_depth(const vacl_model *model, const vacl_sample *frame, int32_t u, int32_t v)
{
    vacl_line line = get_frame_line(frame, v);
    const int32_t depth = (int32_t)read_line_depth(&line, u);
    int32_t b, support = u > 0 && is_supporting(model, &line, u - 1, depth);
    if (u + 1 < VACL_WIDTH && is_supporting(model, &line, u + 1, depth) && support++) {
        return depth;
    }
    for (b = v - 1; b <= v + 1; b += 2) {
        if ((uint32_t)b < VACL_HEIGHT) {
            line = get_frame_line(frame, b);
            if (is_supporting(model, &line, u, depth) && support++) {
                return depth;
            }
        }
    }
    return 0;
}

/* Marks which pixels of a grid row belong to the part, from a step before `u` to a step after the last. Pixels outside
 * the frame are unknown, and are marked too. */
static void mark_row(const vacl_sample *frame, const vacl_part *part, int32_t u, int32_t du, int32_t v, int32_t count,
                     uint8_t *marks)
{
    const int is_in_frame = (uint32_t)v < VACL_HEIGHT;
    const vacl_row row = prepare_part_row(frame, part, is_in_frame ? v : 0);
    const uint32_t width = is_in_frame ? VACL_WIDTH : 0;
    const uint8_t *end = marks + count + 2;
    do {
        *marks++ = (uint32_t)(u - du) >= width || is_part(&row, u - du);
        u += du;
    } while (marks != end);
}

/* Moves a pixel of the part out to the silhouette, on the sides that have no neighbor, or a pixel short of it if that
 * is not supported. */
static void move_to_boundary(const vacl_model *model, const vacl_sample *frame, const vacl_part *part,
                             const uint8_t *current, int has_above, int has_below, vacl_cloud_point *pixel)
{
    const int32_t u = pixel->xy.values[0], v = pixel->xy.values[1];
    const vacl_row row = prepare_part_row(frame, part, v);
    int32_t offset_u =
                (current[1] ? 0 : measure_row_run(&row, u, 1)) - (current[-1] ? 0 : measure_row_run(&row, u, -1)),
            offset_v = 0;
    if (offset_u == 0) {
        offset_v = (has_below ? 0 : measure_column_run(frame, part, u, v, 1)) -
                   (has_above ? 0 : measure_column_run(frame, part, u, v, -1));
    }
    if ((offset_u || offset_v) && read_supported_depth(model, frame, u + offset_u, v + offset_v) == 0) {
        offset_u -= (offset_u > 0) - (offset_u < 0);
        offset_v -= (offset_v > 0) - (offset_v < 0);
    }
    pixel->xy.values[0] = (int16_t)(u + offset_u);
    pixel->xy.values[1] = (int16_t)(v + offset_v);
}

/* Samples the grid's points, offset by half a step in u or v according to `phase`. Boundary points move out to the
 * silhouette, because only they constrain translation along a flat face. Returns 0 if the cloud overflows. */
static int sample_cloud(const vacl_model *model, const vacl_sample *frame, const vacl_part *part, int phase,
                        vacl_point_cloud *cloud)
{
    const vacl_sampling_grid *grid = &cloud->grid;
    const int32_t du = grid->column_step, dv = grid->row_step;
    const int32_t left = grid->left + ((phase ^ (phase >> 1)) & 1) * (du / 2);
    const int32_t columns = min_int32(grid->columns, (VACL_WIDTH - left + du - 1) / du);
    const int32_t bottom = min_int32(grid->top + grid->rows * dv, VACL_HEIGHT);
    const float origin[3] = {cloud->origin[0], cloud->origin[1], cloud->origin[2]};
    uint8_t marks[3][MAX_GRID_SIDE + 2], *above = marks[0], *current = marks[1], *below = marks[2];
    vacl_cloud_point *pixel = cloud->points, *end = pixel,
                     *point = pixel; /* pixels first, each replaced by its point */
    int32_t i, v = grid->top + (phase & 1) * (dv / 2);
    model = fold_model(model);
    mark_row(frame, part, left, du, v - dv, columns, above);
    mark_row(frame, part, left, du, v, columns, current);
    for (; v < bottom; v += dv) {
        uint8_t *recycled = above;
        mark_row(frame, part, left, du, v + dv, columns, below);
        for (i = 1; i <= columns; i++) {
            if (current[i] && end != cloud->points + VACL_MAX_POINTS) {
                end->xy.values[0] = (int16_t)(left + (i - 1) * du);
                end->xy.values[1] = (int16_t)v;
                if (!(current[i - 1] & current[i + 1] & above[i] & below[i])) {
                    move_to_boundary(model, frame, part, current + i, above[i], below[i], end);
                }
                end++;
            }
        }
        above = current;
        current = below;
        below = recycled;
    }
    for (; pixel != end; pixel++) {
        const int32_t u = pixel->xy.values[0];
        int32_t depth;
        v = pixel->xy.values[1];
        depth = read_supported_depth(model, frame, u, v);
        point += depth != 0 && convert_pixel(model, origin, u, v, depth, point);
    }
    cloud->count = (int32_t)(point - cloud->points);
    return end != cloud->points + VACL_MAX_POINTS;
}

static int resample_cloud(const vacl_model *model, const vacl_sample *frame, const vacl_part *part, int32_t points,
                          vacl_point_cloud *cloud)
{
    vacl_pixel_grid grid;
    build_sampling_grid(frame, part, points, &grid);
    copy_words(&cloud->grid, &grid, sizeof cloud->grid);
    return sample_cloud(model, frame, part, /*phase=*/0, cloud);
}

/* The estimate of the part's size can have a large error, especially for a thin silhouette. */
static void sample_first_cloud(const vacl_model *model, const vacl_sample *frame, const vacl_part *part,
                               vacl_point_cloud *cloud)
{
    int is_within_capacity = resample_cloud(model, frame, part, CLOUD_POINTS, cloud);
    int32_t points =
        is_within_capacity ? CLOUD_POINTS * CLOUD_POINTS / max_int32(cloud->count, 8) : CLOUD_POINTS * 2 / 3;
    if (is_within_capacity && cloud->count >= CLOUD_POINTS / 2) {
        return;
    }
    do {
        is_within_capacity = resample_cloud(model, frame, part, points, cloud);
        points = points * 2 / 3;
    } while (!is_within_capacity && points > 1);
}

#endif
