/* How depth or brightness varies over a region: a cubic in the frame of its shape. */
#ifndef VACL_GEONS_SURFACE_C
#define VACL_GEONS_SURFACE_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/magnitude.c"
#include "core/min_max.c"
#include "geons/arithmetic.c"
#include "geons/cells.c"
#include "geons/edges.h"
#include "geons/shape.c"

enum { PLANE_TERMS = 3, QUADRIC_TERMS = 6, TERMS = 10, SURFACE_FEATURE_COUNT = TERMS + 11 };

/* Nearly orthogonal on a disc, so that a few iterations solve for their weights. */
static void compute_cubic_terms(vacl_point position, int16_t *terms)
{
    const int32_t x = position.x, y = position.y, xx = (x * x) >> 8, yy = (y * y) >> 8;
    terms[0] = 256;
    terms[1] = (int16_t)(2 * x);
    terms[2] = (int16_t)(2 * y);
    terms[3] = (int16_t)(4 * xx - 160);
    terms[4] = (int16_t)((x * y) >> 6);
    terms[5] = (int16_t)(4 * yy - 160);
    terms[6] = (int16_t)clamp_magnitude((x * (xx - 96)) >> 5, 2047);
    terms[7] = (int16_t)clamp_magnitude((y * (xx - 32)) >> 5, 2047);
    terms[8] = (int16_t)clamp_magnitude((x * (yy - 32)) >> 5, 2047);
    terms[9] = (int16_t)clamp_magnitude((y * (yy - 96)) >> 5, 2047);
}

typedef struct {
    int16_t rows[VACL_GEON_SAMPLES][TERMS + 1]; /* the terms, then the relief */
    int32_t products[TERMS][TERMS + 1];
    int32_t weights[TERMS]; /* Q10 */
    int32_t count;
} vacl_cubic;

static void sum_products(vacl_cubic *cubic)
{
    int32_t i, j, n;
    for (i = 0; i < TERMS; i++) {
        for (j = i; j <= TERMS; j++) {
            int32_t sum = 0;
            for (n = 0; n < cubic->count; n++) {
                sum += cubic->rows[n][i] * cubic->rows[n][j];
            }
            cubic->products[i][j] = sum / max_int32(cubic->count, 1) >> 8;
            if (j < TERMS) {
                cubic->products[j][i] = cubic->products[i][j];
            }
        }
    }
}

static inline int32_t get_regularization(int32_t term)
{
    return term < PLANE_TERMS ? 1 : term < QUADRIC_TERMS ? 4 : 16;
}

/* Fits the first term_count terms by Gauss-Seidel, and returns the mean error. Regularization keeps poorly constrained
 * terms small. */
static int32_t fit_terms(vacl_cubic *cubic, int32_t term_count)
{
    int32_t iteration, i, j, error = 0;
    for (iteration = 0; iteration < 4; iteration++) {
        for (i = 0; i < term_count; i++) {

            int32_t residual = cubic->products[i][TERMS] * 1024;
            cubic->weights[i] = 0;
            for (j = 0; j < term_count; j++) {
                residual -= cubic->products[i][j] * cubic->weights[j];
            }
            cubic->weights[i] = clamp_magnitude(residual / (cubic->products[i][i] + get_regularization(i)), 8191);
        }
    }
    for (i = 0; i < cubic->count; i++) {
        int32_t fitted = 0;
        for (j = 0; j < term_count; j++) {
            fitted += cubic->rows[i][j] * cubic->weights[j];
        }
        error += absolute_int32(cubic->rows[i][TERMS] - (fitted >> 10));
    }
    return 4 * error / max_int32(cubic->count, 1);
}

static void compute_region_normal(vacl_region *region, int32_t ray_x, int32_t ray_y)
{
    const vacl_shape *shape = &region->shape;
    const int32_t x = (region->slopes[0] * shape->major_axis.x + region->slopes[1] * shape->minor_axis.x) >> 8;
    const int32_t y = (region->slopes[0] * shape->major_axis.y + region->slopes[1] * shape->minor_axis.y) >> 8;
    const int32_t z = -256 - ((ray_x * x + ray_y * y) >> 8),
                  length = max_int32(compute_integer_sqrt(x * x + y * y + z * z), 1);
    region->normal[0] = (int16_t)(256 * x / length);
    region->normal[1] = (int16_t)(256 * y / length);
    region->normal[2] = (int16_t)(256 * z / length);
}

static void describe_surface(vacl_work *work, int32_t index, int16_t *out)
{
    vacl_region *region = &work->regions[index];
    const vacl_shape *shape = &region->shape;
    const vacl_cell_sample *samples = work->scratch.regions[index].samples;
    const int32_t ray_x = clamp_magnitude(16 * (shape->x - VACL_CENTER_X) / VACL_FOCAL, 1023);
    const int32_t ray_y = clamp_magnitude(16 * (shape->y - VACL_CENTER_Y) / VACL_FOCAL, 1023);
    /* From radii of the disc to sizes of the region, Q6. */
    const int32_t per_length = min_int32(64 * shape->size / shape->length, 1023);
    const int32_t per_width = min_int32(64 * shape->size / shape->width, 1023);
    vacl_cubic cubic;
    int32_t k, total = 0;

    cubic.count = region->sample_count;
    for (k = 0; k < cubic.count; k++) {
        total += samples[k].value;
    }
    region->mean = total / max_int32(cubic.count, 1);
    for (k = 0; k < cubic.count; k++) {
        compute_cubic_terms(convert_to_disc(shape, 16 * samples[k].u, 16 * samples[k].v), cubic.rows[k]);
        cubic.rows[k][TERMS] =
            (int16_t)clamp_magnitude(compute_relief(samples[k].value, region->mean, shape->size), 2047);
    }
    sum_products(&cubic);
    clear_words(cubic.weights, TERMS);
    *out++ = quantize_feature(compute_log2(fit_terms(&cubic, PLANE_TERMS)));
    region->slopes[0] = (int16_t)clamp_magnitude((cubic.weights[1] * per_length) >> 7, 2047);
    region->slopes[1] = (int16_t)clamp_magnitude((cubic.weights[2] * per_width) >> 7, 2047);
    compute_region_normal(region, ray_x, ray_y);
    *out++ = quantize_feature(compute_log2(fit_terms(&cubic, QUADRIC_TERMS)));
    *out++ = region->curvatures[0] = quantize_feature((((cubic.weights[3] * per_length) >> 6) * per_length) >> 8);
    *out++ = region->curvatures[1] = quantize_feature((((cubic.weights[4] * per_length) >> 6) * per_width) >> 8);
    *out++ = region->curvatures[2] = quantize_feature((((cubic.weights[5] * per_width) >> 6) * per_width) >> 8);
    /* The principal curvatures are the sum and difference of these two. */
    *out++ = quantize_feature(approximate_length(region->curvatures[0] - region->curvatures[2], region->curvatures[1]));
    *out++ = quantize_feature(compute_log2(fit_terms(&cubic, TERMS)));
    for (k = 1; k < TERMS; k++) {
        *out++ = quantize_feature(cubic.weights[k]);
    }
    *out++ = quantize_feature(project_onto_axis(&shape->major_axis, region->normal[0], region->normal[1]));
    *out++ = quantize_feature(project_onto_axis(&shape->minor_axis, region->normal[0], region->normal[1]));
    *out++ = quantize_feature(project_onto_axis(&shape->major_axis, ray_x, ray_y));
    *out++ = quantize_feature(project_onto_axis(&shape->minor_axis, ray_x, ray_y));
    *out = quantize_feature(estimate_noise_level(work, region));
}

#endif
