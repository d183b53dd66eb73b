/* Face recovery: every region is described, and gets a probability for each face. */
#ifndef VACL_GEONS_FACES_C
#define VACL_GEONS_FACES_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "geons/arithmetic.c"
#include "geons/boundary_groups.c"
#include "geons/cells.c"
#include "geons/contour.c"
#include "geons/network.c"
#include "geons/segments.c"
#include "geons/shape.c"
#include "geons/surface.c"
#include "geons/topology.c"

static void describe_region(vacl_work *work, int32_t index)
{
    vacl_region *region = &work->regions[index];
    vacl_point *stored_points = work->scratch.regions[index].points;
    vacl_contour contour;
    const vacl_point *boundary = contour.points;
    int16_t *out = region->features;
    int32_t k;

    trace_contour(work, index, &contour);
    describe_shape(&boundary, /*count=*/1, &region->shape, out);
    out += SHAPE_FEATURE_COUNT;
    describe_surface(work, index, out);
    out += SURFACE_FEATURE_COUNT;
    describe_segments(&contour, region, out);
    describe_contacts(work, index, &contour, out + SEGMENT_FEATURE_COUNT);
    for (k = 0; k < POINTS; k++) { /* overwrites the samples, which are no longer needed */
        stored_points[k].x = contour.points[k].x;
        stored_points[k].y = contour.points[k].y;
    }
}

static void describe_regions(vacl_work *work)
{
    int32_t index;
    for (index = 0; index < work->region_count; index++) {
        clear_bytes(work->shared[index], work->region_count);
        work->regions[index].adjacent = 0;
    }
    for (index = 0; index < work->region_count; index++) {
        describe_region(work, index);
    }
    for (index = 0; index < work->region_count; index++) {
        describe_neighbors(work, index,
                           work->regions[index].features + VACL_GEON_FEATURE_COUNT - NEIGHBOR_FEATURE_COUNT);
    }
}

static void compute_face_features(vacl_region *region, int16_t *in)
{
    int32_t k;
    for (k = 0; k < VACL_GEON_FEATURE_COUNT; k++) {
        in[k] = region->features[k];
    }
    match_groups(region, in + VACL_GEON_FEATURE_COUNT);
}

/* The hierarchy's probabilities, from the boundary groups, are combined with all measured features. A label is a face
 * of a specific volume. */
static void label_region(vacl_region *region)
{
    int16_t in[VACL_GEON_FEATURE_COUNT + VACL_FACE_COUNT], hidden_layer[VACL_FACE_WIDTH],
        embedding[VACL_GEON_EMBEDDING_SIZE], out[VACL_FACE_OUTPUT_COUNT];
    int32_t faces[VACL_FACE_COUNT], k;

    compute_face_features(region, in);
    apply_layer(in, VACL_GEON_FEATURE_COUNT + VACL_FACE_COUNT, face_weights_0, face_biases_0, face_shifts[0], RELU_MIN,
                hidden_layer, VACL_FACE_WIDTH);
    apply_layer(hidden_layer, VACL_FACE_WIDTH, face_weights_1, face_biases_1, face_shifts[1], RELU_MIN, embedding,
                VACL_GEON_EMBEDDING_SIZE);
    apply_layer(embedding, VACL_GEON_EMBEDDING_SIZE, face_weights_2, face_biases_2, face_shifts[2], LOGIT_MIN, out,
                VACL_FACE_OUTPUT_COUNT);
    apply_softmax(out, VACL_LABEL_COUNT + VACL_AMBIGUOUS_LABEL_COUNT + 1);
    region->alternative_surfaces = 0;
    for (k = 0; k < VACL_AMBIGUOUS_LABEL_COUNT; k++) {
        int16_t *label = &out[ambiguous_labels[k][0]];
        region->alternative_surfaces |= out[VACL_LABEL_COUNT + k] > *label ? make_single_bit(k) : 0;
        *label = (int16_t)(*label + out[VACL_LABEL_COUNT + k]);
    }
    clear_words(faces, VACL_FACE_COUNT);
    for (k = 0; k < VACL_LABEL_COUNT; k++) {
        region->labels[k] = (uint8_t)(out[k] >> 7);
        faces[label_faces[k]] += out[k];
    }
    for (k = 0; k < VACL_FACE_COUNT; k++) {
        region->faces[k] = (uint8_t)(faces[k] >> 7);
    }
    for (k = 0; k < VACL_GEON_EMBEDDING_SIZE; k++) {
        region->embedding[k] = (uint8_t)(embedding[k] >> 2);
    }
}

static void recover_faces(vacl_work *work)
{
    int32_t index;
    describe_regions(work);
    for (index = 0; index < work->region_count; index++) {
        label_region(&work->regions[index]);
    }
    work->verified = work->evaluated = 0;
}

#endif
