/* Viewpoint control. The aspect prediction graph gives each aspect an arc to a better one. Its event contours are
 * recognized among the recovered contour segments by their features, and the camera moves along the sum of their
 * normals. */
#ifndef VACL_GEONS_MOVES_C
#define VACL_GEONS_MOVES_C

#include <stddef.h>
#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "core/magnitude.c"
#include "core/min_max.c"
#include "geons/arithmetic.c"
#include "geons/attention.c"
#include "geons/cells.c"
#include "geons/contour.c"
#include "geons/interpretation.c"
#include "geons/matches.c"
#include "geons/segments.c"
#include "geons/shape.c"

/* The features of a move direction. */
enum {
    MOVE_BEND,
    MOVE_ABS_BEND,
    MOVE_LENGTH,
    MOVE_OCCLUSION,
    MOVE_INWARD_COSINE,
    MOVE_ABS_INWARD_COSINE,
    MOVE_CURVATURE_RATIO,
    MOVE_SLOPE,
    MOVE_ABS_SLOPE,
    MOVE_ELONGATION,
    MOVE_TAPER,
    MOVE_RELATIVE_AREA,
    MOVE_INWARD_AREA,
    MOVE_BIAS,
    MOVE_FEATURE_COUNT
};

/* The columns of node_arcs. */
enum { ARC_TARGET, ARC_DEGREES, ARC_MORE_LIKELY, ARC_WEIGHTS, ARC_EVENTS };

/* A face's position and size relative to its volume. */
typedef struct {
    vacl_point inward;     /* toward the other faces */
    int32_t relative_area; /* of its area over their mean */
} vacl_face_placement;

static void compute_face_placement(const vacl_work *work, const vacl_volume *volume, const vacl_region *region,
                                   vacl_face_placement *placement)
{
    int32_t k, x = 0, y = 0, area = 0, count = 0;
    for (k = 0; k < volume->face_count; k++) {
        if (volume->faces[k].region != NONE) {
            const vacl_region *other = &work->regions[volume->faces[k].region];
            x += other->shape.x - region->shape.x;
            y += other->shape.y - region->shape.y;
            area += other->area;
            count++;
        }
    }
    placement->inward = normalize_vector(x >> 1, y >> 1);
    placement->relative_area = min_int32(256 * count * region->area / area - 256, 256);
}

/* A face with one contour segment has two move directions. */
static inline int32_t count_move_directions(const vacl_region *region)
{
    return region->segment_count == 1 ? 2 : region->segment_count;
}

static inline vacl_point get_move_normal(const vacl_region *region, int32_t direction_index)
{
    const int32_t sign = direction_index < region->segment_count ? 1 : -1;
    vacl_point normal;
    normal.x = (int16_t)(sign * region->segments[direction_index % region->segment_count].normal.x);
    normal.y = (int16_t)(sign * region->segments[direction_index % region->segment_count].normal.y);
    return normal;
}

static void compute_move_features(const vacl_region *region, int32_t direction_index,
                                  const vacl_face_placement *placement, int32_t *features)
{
    const vacl_contour_segment *segment = &region->segments[direction_index % region->segment_count];
    const vacl_point normal = get_move_normal(region, direction_index);
    const int32_t x = project_onto_axis(&region->shape.major_axis, normal.x, normal.y), xx = (x * x) >> 8;
    const int32_t y = project_onto_axis(&region->shape.minor_axis, normal.x, normal.y), yy = (y * y) >> 8;
    const int32_t cross_term = region->curvatures[1] * ((x * y) >> 8);
    const int32_t normal_curvature =
        absolute_int32(region->curvatures[0] * xx + cross_term + region->curvatures[2] * yy) >> 8;
    const int32_t tangent_curvature =
        absolute_int32(region->curvatures[0] * yy - cross_term + region->curvatures[2] * xx) >> 8;
    features[MOVE_BEND] = clamp_magnitude(segment->bend, 96);
    features[MOVE_ABS_BEND] = absolute_int32(features[MOVE_BEND]);
    features[MOVE_LENGTH] = 4 * segment->count;
    features[MOVE_OCCLUSION] = segment->contact == VACL_CONTACT_OCCLUDED ? 256 : 0;
    features[MOVE_INWARD_COSINE] = project_onto_axis(&placement->inward, normal.x, normal.y);
    features[MOVE_ABS_INWARD_COSINE] = absolute_int32(features[MOVE_INWARD_COSINE]);
    features[MOVE_CURVATURE_RATIO] =
        256 * (tangent_curvature - normal_curvature) / (tangent_curvature + normal_curvature + 32);
    features[MOVE_SLOPE] = clamp_magnitude((region->slopes[0] * x + region->slopes[1] * y) >> 8, 256);
    features[MOVE_ABS_SLOPE] = absolute_int32(features[MOVE_SLOPE]);
    features[MOVE_ELONGATION] = xx * (region->shape.length - region->shape.width) / region->shape.length;
    features[MOVE_TAPER] =
        clamp_magnitude((region->features[SHAPE_SKEW_X] * x + region->features[SHAPE_SKEW_Y] * y) >> 6,
                        256); /* toward the narrow end */
    features[MOVE_RELATIVE_AREA] = placement->relative_area;
    features[MOVE_INWARD_AREA] = (placement->relative_area * features[MOVE_INWARD_COSINE]) >> 8;
    features[MOVE_BIAS] = 256;
}

static int32_t count_surface_faces(const vacl_volume *volume, int32_t surface)
{
    int32_t k, count = 0;
    for (k = 0; k < volume->face_count; k++) {
        count += volume->faces[k].surface == surface;
    }
    return count;
}

/* Chooses one contour segment, or two that meet at a corner. Returns 0 if no face has any. */
static int select_move_direction(const vacl_work *work, const vacl_volume *volume, int32_t first_row, vacl_move *move)
{
    int32_t face, direction_index, k, best_score = 0, has_best = 0, x = 0, y = 0;
    vacl_point direction;
    for (face = 0; face < volume->face_count; face++) {
        const int32_t index = volume->faces[face].region;
        const vacl_region *region = &work->regions[max_int32(index, 0)];
        const int32_t direction_count = index == NONE ? 0 : count_move_directions(region);
        const int16_t *weights = move_weights[first_row + face];
        int32_t scores[2][MAX_SEGMENTS], features[MOVE_FEATURE_COUNT];
        vacl_face_placement placement;
        compute_face_placement(work, volume, region, &placement);
        for (direction_index = 0; direction_index < direction_count; direction_index++) {
            int32_t single_score = 0, corner_score = 0;
            compute_move_features(region, direction_index, &placement, features);
            for (k = 0; k < MOVE_FEATURE_COUNT; k++) {
                single_score += features[k] * weights[k];
                corner_score += features[k] * weights[MOVE_FEATURE_COUNT + k];
            }
            scores[0][direction_index] = single_score;
            scores[1][direction_index] = corner_score;
        }
        for (k = 0; k < (direction_count > 2 ? 2 * direction_count : direction_count); k++) {
            const int32_t first = k % direction_count,
                          second = k < direction_count ? first : (first + 1) % direction_count;
            const int32_t score = scores[k >= direction_count][first] + scores[k >= direction_count][second];
            if (!has_best || score > best_score) {
                const vacl_contour_segment *segment = &region->segments[first % region->segment_count];
                const int32_t point_index =
                    segment->first + (k < direction_count ? segment->count / 2 : segment->count);
                const vacl_point *point = &work->scratch.regions[index].points[point_index & (POINTS - 1)];
                x = get_move_normal(region, first).x + get_move_normal(region, second).x;
                y = get_move_normal(region, first).y + get_move_normal(region, second).y;
                move->u = convert_to_frame_pixel(point->x, VACL_WIDTH);
                move->v = convert_to_frame_pixel(point->y, VACL_HEIGHT);
                move->face = face;
                best_score = score;
                has_best = 1;
            }
        }
    }
    direction = normalize_vector(x, y);
    move->x = direction.x * frame_to_camera[0][0] + direction.y * frame_to_camera[0][1];
    move->y = direction.x * frame_to_camera[1][0] + direction.y * frame_to_camera[1][1];
    return x != 0 || y != 0;
}

static int propose_move(const vacl_work *work, const vacl_volume *volume, vacl_move *move)
{
    const int16_t *arc = node_arcs[volume->aspect];
    int32_t k;
    clear_bytes((uint8_t *)move, (int32_t)sizeof *move);
    if (arc[ARC_TARGET] == NONE || !(volume->ambiguous || arc[ARC_MORE_LIKELY]) ||
        !select_move_direction(work, volume, arc[ARC_WEIGHTS], move)) {
        return 0;
    }
    move->aspect = arc[ARC_TARGET];
    move->degrees = arc[ARC_DEGREES];
    move->less_ambiguous = volume->ambiguous;
    move->more_likely = arc[ARC_MORE_LIKELY];
    for (k = 0; k < volume->face_count; k++) {
        if (volume->faces[k].surface != node_surfaces[volume->aspect][k]) {
            return 1; /* the arc's events are those of the default surfaces */
        }
    }
    for (k = 0; k < VACL_SURFACE_COUNT; k++) {
        if (arc[ARC_EVENTS + k] != 0) {
            vacl_event *event = &move->events[move->event_count++];
            event->surface = (int8_t)k;
            event->change = (int8_t)arc[ARC_EVENTS + k];
            event->seen = (int8_t)count_surface_faces(volume, k);
        }
    }
    return 1;
}

/* Attends only to the regions at pixel (u, v) and those joined to them. */
static int confirm_move(vacl_work *work, vacl_move *move, int32_t u, int32_t v, vacl_match *match)
{
    const vacl_candidate *best;
    vacl_query query;
    vacl_set fixated = 0;
    int32_t k;
    query.seeds = 0;
    for (k = 0; k < 9; k++) {
        const int32_t code = get_edge_code(work, u / VACL_STEP + 3 * (k % 3 - 1), v / VACL_STEP + 3 * (k / 3 - 1));
        if (code != 0 && code < UNLABELED) {
            fixated |= make_single_bit(code - 1);
            query.seeds |= make_single_bit(code - 1) | work->regions[code - 1].joined;
        }
    }
    query.volume = node_volumes[move->aspect];
    query.allowed = ALL_REGIONS;
    query.max_matches = MAX_ROOTS;
    work->verified = work->evaluated = 0;
    rank_candidates(work, &query);
    best = find_best_candidate(work, fixated, /*excluded=*/0);
    if (best == NULL) {
        return 0;
    }
    start_match(work, best, query.volume, /*part=*/0, match);
    score_match(match, /*part_count=*/1);
    for (k = 0; k < move->event_count; k++) {
        vacl_event *event = &move->events[k];
        event->confirmed =
            (int8_t)((count_surface_faces(&match->volumes[0], event->surface) - event->seen) * event->change > 0);
    }
    return 1;
}

#endif
