/* The face topology graph: which regions are adjacent, their shared boundary lengths, and their edges' convexity. */
#ifndef VACL_GEONS_TOPOLOGY_C
#define VACL_GEONS_TOPOLOGY_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/min_max.c"
#include "geons/arithmetic.c"
#include "geons/cells.c"
#include "geons/contour.c"
#include "geons/edges.h"
#include "geons/shape.c"

/* The features of a region's neighbors. The last five describe the one across its longest convex edge. */
enum {
    NEIGHBOR_CONVEX_FRACTION,
    NEIGHBOR_CONCAVE_FRACTION,
    NEIGHBOR_CONVEX_COSINE,
    NEIGHBOR_CONCAVE_COSINE,
    NEIGHBOR_LOG_SIZE,
    NEIGHBOR_LOG_ELONGATION,
    NEIGHBOR_X,
    NEIGHBOR_Y,
    NEIGHBOR_CONVEXITY,
    NEIGHBOR_FEATURE_COUNT
};

static void describe_contacts(vacl_work *work, int32_t index, const vacl_contour *contour, int16_t *out)
{
    vacl_region *region = &work->regions[index];
    const int32_t enclosed_area = region->shape.size * region->shape.size >> 8;
    int32_t sums[4][3], k;
    clear_words(sums[0], 3);
    clear_words(sums[1], 3);
    clear_words(sums[2], 3);
    clear_words(sums[3], 3);
    for (k = 0; k < POINTS; k++) {
        const int32_t contact = contour->contacts[k] >> CONTACT_SHIFT, other = (contour->contacts[k] & CODE_MASK) - 1;
        const vacl_point position = convert_to_disc(&region->shape, contour->points[k].x, contour->points[k].y);
        sums[contact][0] += 4;
        sums[contact][1] += position.x;
        sums[contact][2] += position.y;
        if (other >= 0) {
            work->shared[index][other] = (uint8_t)(work->shared[index][other] + (contact == VACL_CONTACT_JOINED));
            region->adjacent |= make_single_bit(other);
            work->regions[other].adjacent |= make_single_bit(index);
        }
    }
    region->border_fraction = sums[VACL_CONTACT_BORDER][0];
    region->occluded_fraction = sums[VACL_CONTACT_OCCLUDED][0] + sums[VACL_CONTACT_BORDER][0];
    region->has_hole = 8 * region->area < 7 * enclosed_area;
    for (k = VACL_CONTACT_JOINED; k <= VACL_CONTACT_OCCLUDED; k++) {
        *out++ = quantize_feature(sums[k][0]);
        *out++ = quantize_feature(sums[k][1] >> 5);
        *out++ = quantize_feature(sums[k][2] >> 5);
    }
    *out++ = quantize_feature(region->border_fraction);
    *out++ = quantize_feature(256 * region->area / max_int32(enclosed_area, 1));
    *out++ = quantize_feature(256 * region->seed_area / region->area);
    *out = quantize_feature(256 * region->perimeter / region->shape.size);
}

/* A Q8 fraction of a's perimeter. A region in a's hole has the only record of their contour. */
static int32_t measure_shared_boundary(const vacl_work *work, int32_t a, int32_t b)
{
    const int32_t reverse_count = work->shared[b][a] * work->regions[b].perimeter / work->regions[a].perimeter;
    return 4 * (work->shared[a][b] ? work->shared[a][b] : min_int32(reverse_count, POINTS));
}

static void describe_neighbors(vacl_work *work, int32_t index, int16_t *out)
{
    vacl_region *region = &work->regions[index];
    int32_t sums[NEIGHBOR_FEATURE_COUNT], other, longest[2] = {0, 0};
    clear_words(sums, NEIGHBOR_FEATURE_COUNT);
    region->joined = region->convex_neighbors = 0;
    for (other = 0; other < work->region_count; other++) {
        if (work->shared[index][other] + work->shared[other][index] >= VACL_MIN_SHARED_POINTS) {
            const vacl_shape *shape = &work->regions[other].shape;
            const vacl_point crease = measure_crease(region, &work->regions[other]);
            const int32_t shared_fraction = measure_shared_boundary(work, index, other), concave = crease.x <= 0;
            region->joined |= make_single_bit(other);
            region->convex_neighbors |= concave ? 0 : make_single_bit(other);
            sums[NEIGHBOR_CONVEX_FRACTION + concave] += shared_fraction;
            if (shared_fraction > longest[concave]) {
                longest[concave] = shared_fraction;
                sums[NEIGHBOR_CONVEX_COSINE + concave] = crease.y;
                if (!concave) {
                    const vacl_point position = convert_to_disc(&region->shape, shape->x, shape->y);
                    sums[NEIGHBOR_LOG_SIZE] = compute_log2(shape->size) - compute_log2(region->shape.size);
                    sums[NEIGHBOR_LOG_ELONGATION] = compute_log2(shape->length) - compute_log2(shape->width);
                    sums[NEIGHBOR_X] = position.x;
                    sums[NEIGHBOR_Y] = position.y;
                    sums[NEIGHBOR_CONVEXITY] = crease.x;
                }
            }
        }
    }
    region->convex_fraction = sums[NEIGHBOR_CONVEX_FRACTION];
    for (other = 0; other < NEIGHBOR_FEATURE_COUNT; other++) {
        out[other] = quantize_feature(sums[other]);
    }
}

#endif
