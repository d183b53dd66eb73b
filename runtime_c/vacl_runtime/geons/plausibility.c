/* The probability, from their features, that a set of regions is the whole visible part of one volume. Contours alone
 * are insufficient: at tens of pixels no face is exactly parallel or straight. */
#ifndef VACL_GEONS_PLAUSIBILITY_C
#define VACL_GEONS_PLAUSIBILITY_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "core/magnitude.c"
#include "core/min_max.c"
#include "geons/arithmetic.c"
#include "geons/edges.h"
#include "geons/network.c"
#include "geons/shape.c"
#include "geons/topology.c"

/* The features of a pair of regions. */
enum {
    PAIR_CONVEXITY,
    PAIR_COSINE,
    PAIR_LOG_AREA_RATIO,
    PAIR_SHARED_FRACTION,
    PAIR_X,
    PAIR_Y,
    PAIR_AXIS_COSINE,
    PAIR_FEATURE_COUNT
};

enum { SET_FEATURE_COUNT = 2 * VACL_GEON_EMBEDDING_SIZE + SHAPE_FEATURE_COUNT + 3 * PAIR_FEATURE_COUNT + 4 };

static void measure_pair(const vacl_work *work, int32_t first, int32_t second, int16_t *out)
{
    const vacl_region *a = &work->regions[first], *b = &work->regions[second];
    const vacl_point crease = measure_crease(a, b), position = convert_to_disc(&a->shape, b->shape.x, b->shape.y);
    out[PAIR_CONVEXITY] = quantize_feature(crease.x);
    out[PAIR_COSINE] = quantize_feature(crease.y);
    out[PAIR_LOG_AREA_RATIO] = quantize_feature(compute_log2(a->area) - compute_log2(b->area));
    out[PAIR_SHARED_FRACTION] = quantize_feature(measure_shared_boundary(work, second, first));
    out[PAIR_X] = position.x;
    out[PAIR_Y] = position.y;
    out[PAIR_AXIS_COSINE] = quantize_feature(
        absolute_int32(project_onto_axis(&a->shape.major_axis, b->shape.major_axis.x, b->shape.major_axis.y)));
}

/* Regions are numbered from the largest seed region, and the network takes them in that order. */
static void compute_set_features(const vacl_work *work, vacl_set set, int16_t *out)
{
    const vacl_point *contours[VACL_MAX_FACES];
    int32_t face_regions[VACL_MAX_FACES], sums[3] = {0, 0, 0}, count = 0, perimeter = 0, k, n;
    vacl_shape shape;

    for (k = 0; k < work->region_count && count < VACL_MAX_FACES; k++) {
        if (set & make_single_bit(k)) {
            contours[count] = work->scratch.regions[k].points;
            face_regions[count++] = k;
        }
    }
    for (k = 0; k < VACL_GEON_EMBEDDING_SIZE; k++) {
        int32_t other_sum = 0;
        for (n = 1; n < count; n++) {
            other_sum += work->regions[face_regions[n]].embedding[k];
        }
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript): `set` is not empty */
        *out++ = work->regions[face_regions[0]].embedding[k];
        *out++ = (int16_t)(other_sum / max_int32(count - 1, 1));
    }
    describe_shape(contours, count, &shape, out);
    out += SHAPE_FEATURE_COUNT;
    for (k = 0; k < 3; k++) {
        const int32_t first = k / 2, second = 1 + (k > 0);
        if (second < count) {
            measure_pair(work, face_regions[first], face_regions[second], out);
        }
        for (n = 0; second >= count && n < PAIR_FEATURE_COUNT; n++) {
            out[n] = 0;
        }
        out += PAIR_FEATURE_COUNT;
    }
    for (n = 0; n < count; n++) {
        const vacl_region *region = &work->regions[face_regions[n]];
        const int32_t length = min_int32(region->perimeter, 4096);
        perimeter += length;
        sums[0] += length * region->occluded_fraction;
        sums[1] += length * region->convex_fraction;
        for (k = 0; k < count; k++) {
            sums[2] += length * measure_shared_boundary(work, face_regions[n], face_regions[k]);
        }
    }
    out[0] = (int16_t)(64 * count);
    out[1] = quantize_feature(sums[0] / perimeter);
    out[2] = quantize_feature((sums[1] - sums[2]) / perimeter);
    out[3] = quantize_feature(sums[2] / perimeter);
}

/* A probability scaled by 32767. */
static int32_t compute_plausibility(vacl_work *work, vacl_set set, int32_t volume)
{
    int16_t in[SET_FEATURE_COUNT], hidden_1[VACL_SET_WIDTH], hidden_2[VACL_SET_WIDTH / 2], out[VACL_SET_OUTPUT_COUNT];
    work->evaluated++;
    compute_set_features(work, set, in);
    apply_layer(in, SET_FEATURE_COUNT, set_weights_0, set_biases_0, set_shifts[0], RELU_MIN, hidden_1, VACL_SET_WIDTH);
    apply_layer(hidden_1, VACL_SET_WIDTH, set_weights_1, set_biases_1, set_shifts[1], RELU_MIN, hidden_2,
                VACL_SET_WIDTH / 2);
    apply_layer(hidden_2, VACL_SET_WIDTH / 2, set_weights_2, set_biases_2, set_shifts[2], LOGIT_MIN, out,
                VACL_SET_OUTPUT_COUNT);
    apply_softmax(out, VACL_VOLUME_COUNT + 1);
    return out[volume];
}

#endif
