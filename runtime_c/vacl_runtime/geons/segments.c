/* Splits a contour into straight, convex and concave segments, and finds which are parallel or symmetric. */
#ifndef VACL_GEONS_SEGMENTS_C
#define VACL_GEONS_SEGMENTS_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/magnitude.c"
#include "core/min_max.c"
#include "geons/arithmetic.c"
#include "geons/cells.c"
#include "geons/contour.c"
#include "geons/shape.c"

enum { MAX_SEGMENTS = VACL_GEON_MAX_SEGMENTS, MAX_COLLINEAR_ANGLE = 57, MAX_TANGENT_ERROR = 90 };

/* The features of a contour's segments. Indices 1 to 3 are the lengths by kind. */
enum {
    SEGMENT_COUNT = 0,
    SEGMENT_RELATION_LENGTHS = 4,
    SEGMENT_MAX_STRAIGHT = 7,
    SEGMENT_MAX_CONVEX,
    SEGMENT_MAX_CONCAVE,
    SEGMENT_ANGLE_BINS,
    SEGMENT_FEATURE_COUNT = SEGMENT_ANGLE_BINS + 4
};

/* A contour segment. Its point indices start at `first` and may wrap around. */
typedef struct {
    int32_t first, count, dx, dy, chord, heading;
    int32_t width;       /* twice the area between it and its chord, over the chord: 4/3 of the sagitta */
    int32_t is_occluded; /* whether most of it is an occluder's edge, or the frame border */
} vacl_polyline;

static inline const vacl_point *get_contour_point(const vacl_contour *contour, int32_t k)
{
    return &contour->points[k & (POINTS - 1)];
}

static int32_t find_farthest_point(const vacl_contour *contour, int32_t x, int32_t y)
{
    int32_t k, best = 0, max_distance_squared = -1;
    for (k = 0; k < POINTS; k++) {
        const int32_t dx = contour->points[k].x - x, dy = contour->points[k].y - y;
        if (dx * dx + dy * dy > max_distance_squared) {
            max_distance_squared = dx * dx + dy * dy;
            best = k;
        }
    }
    return best;
}

/* Douglas-Peucker simplification. Returns the number of corners, or MAX_SEGMENTS + 1 on overflow. */
static int32_t find_corners(const vacl_contour *contour, int32_t start, int32_t tolerance, int32_t *corners)
{
    const vacl_point *first = get_contour_point(contour, start);
    int32_t stack[MAX_SEGMENTS + 1], depth = 2, count = 1;
    corners[0] = start;
    stack[0] = start + POINTS;
    stack[1] = start + max_int32((find_farthest_point(contour, first->x, first->y) - start) & (POINTS - 1), 1);
    while (depth > 0) {
        const vacl_point *a = get_contour_point(contour, corners[count - 1]),
                         *b = get_contour_point(contour, stack[depth - 1]);
        int32_t k, farthest_index = -1, max_distance = tolerance * approximate_length(b->x - a->x, b->y - a->y);
        for (k = corners[count - 1] + 1; k < stack[depth - 1]; k++) {
            const vacl_point *p = get_contour_point(contour, k);
            const int32_t distance =
                absolute_int32(compute_cross_product(p->x - a->x, p->y - a->y, b->x - a->x, b->y - a->y));
            if (distance > max_distance) {
                max_distance = distance;
                farthest_index = k;
            }
        }
        if (farthest_index < 0) {
            corners[count++] = stack[--depth];
        } else if (count + depth > MAX_SEGMENTS) {
            return MAX_SEGMENTS + 1;
        } else {
            stack[depth++] = farthest_index;
        }
    }
    return count - 1;
}

static void measure_polyline(const vacl_contour *contour, int32_t first, int32_t count, vacl_polyline *segment)
{
    const vacl_point *start = get_contour_point(contour, first);
    int32_t k, x = 0, y = 0, area = 0, occluded_count = 0;
    for (k = first; k < first + count; k++) {
        const int32_t next_x = get_contour_point(contour, k + 1)->x - start->x,
                      next_y = get_contour_point(contour, k + 1)->y - start->y;
        area += compute_cross_product(x, y, next_x, next_y) >> 1;
        occluded_count += contour->contacts[k & (POINTS - 1)] >= VACL_CONTACT_OCCLUDED << CONTACT_SHIFT;
        x = next_x;
        y = next_y;
    }
    segment->first = first;
    segment->count = count;
    segment->dx = x;
    segment->dy = y;
    segment->chord = max_int32(compute_integer_sqrt(x * x + y * y), 1);
    segment->heading = compute_angle(x, y);
    segment->width = 2 * clamp_magnitude(area / segment->chord, 1 << 19);
    segment->is_occluded = 2 * occluded_count > count;
}

/* Two sides are one segment if they are collinear, or curved with a continuous tangent. */
static int is_continuation(const vacl_polyline *a, const vacl_polyline *b)
{
    const int32_t heading_change = wrap_angle(b->heading - a->heading), sign = heading_change < 0 ? -1 : 1;
    const int32_t before = sign * 489 * a->width / a->chord, after = sign * 489 * b->width / b->chord;
    const int curved = min_int32(before, after) > sign * heading_change / 6 &&
                       absolute_int32(sign * heading_change - before - after) < MAX_TANGENT_ERROR;
    return a->is_occluded == b->is_occluded && (sign * heading_change < MAX_COLLINEAR_ANGLE || curved);
}

static int32_t split_contour(const vacl_contour *contour, const vacl_shape *shape, vacl_polyline *segments)
{
    const int32_t start = find_farthest_point(contour, shape->x, shape->y);
    int32_t corners[MAX_SEGMENTS + 1], breakpoints[MAX_SEGMENTS + 1], side_count, k, count = 0, segment_count = 0;
    int32_t tolerance = max_int32(shape->size / 25, 13);
    for (;;) {
        side_count = find_corners(contour, start, tolerance, corners);
        if (side_count <= MAX_SEGMENTS) {
            break;
        }
        tolerance *= 2;
    }
    for (k = 0; k < side_count; k++) {
        measure_polyline(contour, corners[k], corners[k + 1] - corners[k], &segments[k]);
    }
    for (k = 0; k < side_count; k++) {
        if (!is_continuation(&segments[(k + side_count - 1) % side_count], &segments[k])) {
            breakpoints[count++] = corners[k];
        }
    }
    if (count == 0) {
        breakpoints[count++] = start;
    }
    breakpoints[count] = breakpoints[0] + POINTS;
    for (k = 0; k < count; k++) {
        if (breakpoints[k + 1] - breakpoints[k] > VACL_MIN_SEGMENT_POINTS) {
            vacl_polyline *segment = &segments[segment_count++];
            measure_polyline(contour, breakpoints[k], breakpoints[k + 1] - breakpoints[k], segment);
        }
    }
    return segment_count;
}

/* Symmetric segments are mirror images, possibly skewed: the lines that join their ends are parallel. */
static int32_t classify_relation(const vacl_contour *contour, const vacl_polyline *a, const vacl_polyline *b,
                                 int32_t kind, int32_t other_kind)
{
    const vacl_point *from = get_contour_point(contour, a->first), *to = get_contour_point(contour, b->first);
    const int32_t dx = to->x - from->x, dy = to->y - from->y;
    const int32_t connector_angle = compute_angle(dx - a->dx, dy - a->dy) - compute_angle(dx + b->dx, dy + b->dy);
    const int nested = kind == VACL_STRAIGHT ? other_kind == kind : kind + other_kind == VACL_CONVEX + VACL_CONCAVE;
    if (nested && absolute_int32(wrap_angle(a->heading - b->heading + 512)) < VACL_MAX_PARALLEL_ANGLE) {
        return VACL_PARALLEL;
    }
    return kind == other_kind && absolute_int32(wrap_angle(connector_angle)) < VACL_MAX_PARALLEL_ANGLE ? VACL_SYMMETRIC
                                                                                                       : VACL_UNRELATED;
}

static void store_segment(const vacl_contour *contour, const vacl_shape *shape, const vacl_polyline *segment,
                          vacl_contour_segment *output)
{
    const int32_t midpoint = (segment->first + segment->count / 2) & (POINTS - 1);
    const int32_t contact = contour->contacts[midpoint] >> CONTACT_SHIFT;
    const int is_closed = segment->count == POINTS;
    output->bend = (int16_t)(is_closed ? 255 : clamp_magnitude(192 * segment->width / segment->chord, 255));
    output->kind =
        absolute_int32(output->bend) < VACL_MAX_STRAIGHT_BEND || (absolute_int32(segment->width) < 13 && !is_closed)
            ? VACL_STRAIGHT
        : output->bend > 0 ? VACL_CONVEX
                           : VACL_CONCAVE;
    output->normal = is_closed ? normalize_vector(shape->minor_axis.x, shape->minor_axis.y)
                               : normalize_vector(segment->dy, -segment->dx);
    output->first = (uint8_t)(segment->first & (POINTS - 1));
    output->count = (uint8_t)segment->count;
    output->contact = (uint8_t)(segment->is_occluded               ? VACL_CONTACT_OCCLUDED
                                : contact >= VACL_CONTACT_OCCLUDED ? VACL_CONTACT_FREE
                                                                   : contact);
    output->neighbor = contour->contacts[midpoint] & CODE_MASK;
    output->relation = VACL_UNRELATED;
}

/* The fraction of the contour in each kind and relation, and the angles between the long straight segments. */
static void compute_segment_features(const vacl_region *region, const vacl_polyline *polylines, int16_t *out)
{
    int32_t sums[SEGMENT_FEATURE_COUNT], k, other;
    clear_words(sums, SEGMENT_FEATURE_COUNT);
    for (k = 0; k < region->segment_count; k++) {
        const vacl_contour_segment *segment = &region->segments[k];
        if (segment->contact == VACL_CONTACT_OCCLUDED) {
            continue;
        }
        sums[SEGMENT_COUNT] += 32;
        sums[segment->kind] += 4 * segment->count;
        sums[SEGMENT_RELATION_LENGTHS + segment->relation] += 4 * segment->count;
        sums[SEGMENT_MAX_STRAIGHT] =
            max_int32(sums[SEGMENT_MAX_STRAIGHT], segment->kind == VACL_STRAIGHT ? 4 * segment->count : 0);
        sums[SEGMENT_MAX_CONVEX] = max_int32(sums[SEGMENT_MAX_CONVEX], segment->bend * segment->count / 16);
        sums[SEGMENT_MAX_CONCAVE] = max_int32(sums[SEGMENT_MAX_CONCAVE], -segment->bend * segment->count / 16);
        for (other = 0; other < k; other++) {
            const int32_t angle_difference =
                absolute_int32(wrap_angle(polylines[k].heading - polylines[other].heading + 512));
            if (region->segments[other].contact != VACL_CONTACT_OCCLUDED && angle_difference < 160) {
                sums[SEGMENT_ANGLE_BINS + angle_difference / 40] +=
                    4 * min_int32(segment->count, region->segments[other].count);
            }
        }
    }
    for (k = 0; k < SEGMENT_FEATURE_COUNT; k++) {
        out[k] = quantize_feature(sums[k]);
    }
}

static void describe_segments(const vacl_contour *contour, vacl_region *region, int16_t *out)
{
    vacl_polyline polylines[MAX_SEGMENTS];
    const int32_t count = split_contour(contour, &region->shape, polylines);
    vacl_contour_segment *segments = region->segments;
    int32_t k;
    region->segment_count = count;
    for (k = 0; k < count; k++) {
        store_segment(contour, &region->shape, &polylines[k], &segments[k]);
    }
    for (k = 0; count >= 4 && k < count; k++) {
        const int32_t other = (k + 2) % count;
        segments[k].relation = (uint8_t)classify_relation(contour, &polylines[k], &polylines[other], segments[k].kind,
                                                          segments[other].kind);
    }
    compute_segment_features(region, polylines, out);
}

#endif
