/* Looks up a region's contour segments in the hierarchy: all of them as a face, and each visible run as a boundary
 * group. */
#ifndef VACL_GEONS_BOUNDARY_GROUPS_C
#define VACL_GEONS_BOUNDARY_GROUPS_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "core/min_max.c"
#include "geons/cells.c"
#include "geons/contour.c"

enum { CLOSED = 1 << 28, HAS_HOLE = 1 << 29 };

typedef struct {
    vacl_region *region;
    int32_t longest;
    const uint8_t *probabilities; /* Pr(face | the longest group) */
} vacl_groups;

static void match_group_code(vacl_groups *best, int32_t code, int32_t point_count)
{
    int32_t low = 0, high = VACL_GROUP_CODE_COUNT - 1, face;
    const uint8_t *probabilities;
    while (low < high) {
        const int32_t middle = (low + high) / 2;
        if (group_codes[middle] < code) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (group_codes[low] != code) {
        return;
    }
    probabilities = group_faces[group_of_code[low]];
    for (face = 0; face < VACL_FACE_COUNT; face++) {
        if (probabilities[face] != 0 && best->region->group_points[face] < point_count) {
            best->region->group_points[face] = (uint8_t)point_count;
        }
    }
    if (point_count > best->longest) {
        best->longest = point_count;
        best->probabilities = probabilities;
    }
}

/* Writes each face's probability by the hierarchy alone, weighted by the length of the group that supports it. */
static void match_groups(vacl_region *region, int16_t *out)
{
    const int32_t count = region->segment_count;
    vacl_groups best;
    int32_t start, k, closed_code = region->has_hole ? CLOSED | HAS_HOLE : CLOSED,
                      is_complete = count <= VACL_MAX_GROUP_SEGMENTS;
    best.region = region;
    best.longest = 0;
    best.probabilities = group_faces[0];
    clear_bytes(region->group_points, VACL_FACE_COUNT);
    for (k = 0; k < count && is_complete; k++) {
        closed_code |= (region->segments[k].kind | region->segments[k].relation << 2) << 4 * k;
        is_complete = region->segments[k].contact != VACL_CONTACT_OCCLUDED;
    }
    if (is_complete) {
        match_group_code(&best, closed_code, POINTS);
    }
    for (start = 0; start < count; start++) {
        int32_t code = 0, point_count = 0;
        for (k = 0; k < min_int32(count, VACL_MAX_GROUP_SEGMENTS); k++) {
            const vacl_contour_segment *segment = &region->segments[(start + k) % count];
            if (segment->contact == VACL_CONTACT_OCCLUDED) {
                break;
            }
            code |= segment->kind << 4 * k;
            code |= k < 2 ? 0 : region->segments[(start + k - 2) % count].relation << (4 * k - 6);
            point_count += segment->count;
            match_group_code(&best, code, point_count);
        }
    }
    for (k = 0; k < VACL_FACE_COUNT; k++) {
        out[k] = (int16_t)(best.probabilities[k] * best.longest / POINTS);
    }
}

#endif
