/* The shape of one or more contours: its principal-axis frame, and moments that are invariant to slant. */
#ifndef VACL_GEONS_SHAPE_C
#define VACL_GEONS_SHAPE_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/division.c"
#include "core/magnitude.c"
#include "core/min_max.c"
#include "core/sqrt64.c"
#include "geons/arithmetic.c"
#include "geons/cells.c"
#include "geons/contour.c"

enum { HARMONICS = 7, SHAPE_FEATURE_COUNT = 3 * HARMONICS + 3 };
enum { SHAPE_SKEW_X = 3, SHAPE_SKEW_Y }; /* the features that hold the mean of z |z|^2 */

static inline int32_t compute_cross_product(int32_t ax, int32_t ay, int32_t bx, int32_t by)
{
    return ax * by - ay * bx;
}

static void compute_shape_frame(const vacl_point *const *contours, int32_t count, vacl_shape *shape)
{
    int64_t area = 0, sx = 0, sy = 0, sxx = 0, sxy = 0, syy = 0;
    int32_t k, n, xx, xy, yy, eigenvalue_gap, cosine, sine, length;
    for (n = 0; n < count; n++) {
        for (k = 0; k < POINTS; k++) {
            const vacl_point *a = &contours[n][k], *b = &contours[n][(k + 1) % POINTS];
            const int32_t twice_area = compute_cross_product(a->x, a->y, b->x, b->y), x = a->x + b->x, y = a->y + b->y;
            area += twice_area;
            sx += (int64_t)twice_area * x;
            sy += (int64_t)twice_area * y;
            sxx += (int64_t)twice_area * (x * x - a->x * b->x);
            syy += (int64_t)twice_area * (y * y - a->y * b->y);
            sxy += (int64_t)twice_area * (x * y + a->x * a->y + b->x * b->y);
        }
    }
    shape->x = (int16_t)clamp_magnitude(divide_saturated(sx, 3 * area), 4096);
    shape->y = (int16_t)clamp_magnitude(divide_saturated(sy, 3 * area), 4096);
    shape->size = (int16_t)max_int32(compute_integer_sqrt((int32_t)(area < 0 ? 0 : area >> 1)), 16);
    xx = clamp_magnitude(divide_saturated(sxx - 4 * sx * shape->x + 6 * area * shape->x * shape->x, 6 * area), 1 << 24);
    yy = clamp_magnitude(divide_saturated(syy - 4 * sy * shape->y + 6 * area * shape->y * shape->y, 6 * area), 1 << 24);
    xy = divide_saturated(sxy - 4 * (sx * shape->y + sy * shape->x) + 12 * area * shape->x * shape->y, 12 * area);
    xy = clamp_magnitude(xy, 1 << 24);
    eigenvalue_gap = compute_sqrt64((int64_t)(xx - yy) * (xx - yy) + 4 * (int64_t)xy * xy);
    shape->length = (int16_t)max_int32(compute_integer_sqrt(2 * (xx + yy + eigenvalue_gap)), 16);
    shape->width = (int16_t)max_int32(compute_integer_sqrt(2 * (xx + yy - eigenvalue_gap)), 16);
    cosine = xx >= yy ? xx - yy + eigenvalue_gap + 1 : 2 * xy;
    sine = xx >= yy ? 2 * xy : eigenvalue_gap - (xx - yy);
    length = 1 + approximate_length(cosine >> 14, sine >> 14);
    shape->major_axis = normalize_vector(cosine / length, sine / length);
    shape->minor_axis.x = (int16_t)-shape->major_axis.y;
    shape->minor_axis.y = shape->major_axis.x;
}

static inline int32_t project_onto_axis(const vacl_point *axis, int32_t x, int32_t y)
{
    return (x * axis->x + y * axis->y) >> 8;
}

/* In the frame where the shape has the second moments of a disc of radius 256. */
static inline vacl_point convert_to_disc(const vacl_shape *shape, int32_t x, int32_t y)
{
    vacl_point point;
    x -= shape->x;
    y -= shape->y;
    point.x = (int16_t)clamp_magnitude((x * shape->major_axis.x + y * shape->major_axis.y) / shape->length, 384);
    point.y = (int16_t)clamp_magnitude((x * shape->minor_axis.x + y * shape->minor_axis.y) / shape->width, 384);
    return point;
}

/* Means of z^3, z |z|^2, z^4, z^2 |z|^2, z^5, z^3 |z|^2 and z^6, real and imaginary, then of |z|^4. */
static void compute_disc_moments(const vacl_point *const *contours, int32_t count, const vacl_shape *shape,
                                 int32_t *means)
{
    int32_t k, n, total = 0;
    clear_words(means, 2 * HARMONICS + 1);
    for (n = 0; n < count; n++) {
        vacl_point a = convert_to_disc(shape, contours[n][POINTS - 1].x, contours[n][POINTS - 1].y);
        for (k = 0; k < POINTS; k++) {
            const vacl_point b = convert_to_disc(shape, contours[n][k].x, contours[n][k].y);
            const int32_t weight = clamp_magnitude(compute_cross_product(a.x, a.y, b.x, b.y) >> 7, 255);
            const int32_t x = (a.x + b.x) >> 1, y = (a.y + b.y) >> 1, square = (x * x + y * y) >> 8;
            const int32_t x2 = (x * x - y * y) >> 8, y2 = (x * y) >> 7;
            const int32_t x3 = (x2 * x - y2 * y) >> 8, y3 = (x2 * y + y2 * x) >> 8;
            total += weight;
            means[0] += weight * x3;
            means[1] += weight * y3;
            means[2] += weight * ((x * square) >> 8);
            means[3] += weight * ((y * square) >> 8);
            means[4] += weight * ((x2 * x2 - y2 * y2) >> 8);
            means[5] += weight * ((x2 * y2) >> 7);
            means[6] += weight * ((x2 * square) >> 8);
            means[7] += weight * ((y2 * square) >> 8);
            means[8] += weight * ((x3 * x2 - y3 * y2) >> 8);
            means[9] += weight * ((x3 * y2 + y3 * x2) >> 8);
            means[10] += weight * ((x3 * square) >> 8);
            means[11] += weight * ((y3 * square) >> 8);
            means[12] += weight * ((x3 * x3 - y3 * y3) >> 9);
            means[13] += weight * ((x3 * y3) >> 8);
            means[14] += weight * ((square * square) >> 8);
            a.x = b.x;
            a.y = b.y;
        }
    }
    for (k = 0; k < 2 * HARMONICS + 1; k++) {
        means[k] /= max_int32(total, 256);
    }
}

/* The axes are then flipped so that the odd moments are positive, which makes the features invariant to reflection. */
static void describe_shape(const vacl_point *const *contours, int32_t count, vacl_shape *shape, int16_t *out)
{
    int32_t means[2 * HARMONICS + 1], k, flip_x, flip_y;
    compute_shape_frame(contours, count, shape);
    compute_disc_moments(contours, count, shape, means);
    flip_x = means[0] + 3 * means[2] < 0 ? -1 : 1;
    flip_y = means[1] + means[3] < 0 ? -1 : 1;
    for (k = 0; k < HARMONICS; k++) {
        const int odd = (0x33 >> k) & 1;
        *out++ = quantize_feature(means[2 * k] * (odd ? flip_x : 1));
        *out++ = quantize_feature(means[2 * k + 1] * flip_y * (odd ? 1 : flip_x));
        *out++ = quantize_feature(
            approximate_length(clamp_magnitude(means[2 * k], 1023), clamp_magnitude(means[2 * k + 1], 1023)));
    }
    *out++ = quantize_feature(means[2 * HARMONICS]);
    *out++ = quantize_feature(compute_log2(shape->length) - compute_log2(shape->width));
    *out = quantize_feature(compute_log2(shape->size));
    shape->major_axis.x = (int16_t)(shape->major_axis.x * flip_x);
    shape->major_axis.y = (int16_t)(shape->major_axis.y * flip_x);
    shape->minor_axis.x = (int16_t)(shape->minor_axis.x * flip_y);
    shape->minor_axis.y = (int16_t)(shape->minor_axis.y * flip_y);
}

#endif
