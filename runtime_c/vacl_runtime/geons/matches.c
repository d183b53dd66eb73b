/* Targets. An object's most discriminative volume is searched for first, and the others only adjacent to those that are
 * verified. A single volume is a one-part object. */
#ifndef VACL_GEONS_MATCHES_C
#define VACL_GEONS_MATCHES_C

#include <stddef.h>
#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "core/min_max.c"
#include "geons/arithmetic.c"
#include "geons/attention.c"
#include "geons/cells.c"
#include "geons/edges.h"
#include "geons/interpretation.c"

enum { MAX_ROOTS = 8, OBJECT_ROOTS = 4 };
#define ALL_REGIONS (~(vacl_set)0)

static inline int32_t convert_to_frame_pixel(int32_t position_q4, int32_t size)
{
    return min_int32(max_int32((VACL_STEP * (position_q4 + 8)) >> 4, 0), size - 1);
}

static void add_volume(const vacl_work *work, const vacl_candidate *candidate, int32_t part, vacl_match *match)
{
    vacl_volume *volume = &match->volumes[match->volume_count++];
    const int32_t node = candidate->node;
    int32_t k, area = 0, x = 0, y = 0;
    volume->regions = candidate->set;
    volume->part = part;
    volume->volume = volume_indices[node_volumes[node]];
    volume->aspect = node;
    volume->score = candidate->score;
    volume->aspect_score = candidate->aspect_score << 9;
    volume->plausibility = candidate->plausibility << 9;
    volume->ambiguous = node_ambiguous[node] || candidate->plausibility < VACL_MIN_UNFLAGGED_PLAUSIBILITY;
    volume->face_count = node_face_counts[node];
    for (k = 0; k < volume->face_count; k++) {
        volume->faces[k].region = candidate->regions[k];
        volume->faces[k].face = (int8_t)face_indices[label_faces[node_labels[node][k]]];
        volume->faces[k].surface = (int8_t)node_surfaces[node][k];
        if (candidate->regions[k] != NONE) {
            const vacl_region *region = &work->regions[candidate->regions[k]];
            const int32_t ambiguity_index = node_ambiguous_labels[node][k] - 1;
            if (ambiguity_index >= 0) {
                volume->faces[k].surface =
                    (int8_t)ambiguous_labels[ambiguity_index]
                                            [region->alternative_surfaces & make_single_bit(ambiguity_index) ? 2 : 1];
            }
            area += region->area;
            x += region->area * region->shape.x;
            y += region->area * region->shape.y;
        }
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a candidate has at least its seed region */
    volume->u = convert_to_frame_pixel(x / area, VACL_WIDTH);
    volume->v = convert_to_frame_pixel(y / area, VACL_HEIGHT);
    match->regions |= candidate->set;
}

static void start_match(const vacl_work *work, const vacl_candidate *candidate, int32_t target, int32_t part,
                        vacl_match *match)
{
    clear_bytes((uint8_t *)match, (int32_t)sizeof *match);
    match->target = target;
    add_volume(work, candidate, part, match);
}

/* The mean over the object's volumes, lowered by the least plausible of those found after the first. */
static void score_match(vacl_match *match, int32_t part_count)
{
    int32_t k, sum = 0, min_plausibility = VACL_CERTAIN, has_unambiguous = 0;
    for (k = 0; k < match->volume_count; k++) {
        sum += match->volumes[k].score;
        min_plausibility = k ? min_int32(min_plausibility, match->volumes[k].plausibility) : min_plausibility;
        has_unambiguous |= !match->volumes[k].ambiguous;
    }
    match->score = (int32_t)(((int64_t)(sum / part_count) * min_plausibility) >> 24);
    match->ambiguous =
        !has_unambiguous || match->volume_count < part_count || min_plausibility < VACL_MIN_UNFLAGGED_PLAUSIBILITY << 9;
}

static vacl_set find_adjacent_regions(const vacl_work *work, vacl_set set)
{
    vacl_set adjacent = 0;
    int32_t k, other;
    for (k = 0; k < work->region_count; k++) {
        for (other = 0; (set & make_single_bit(k)) && other < work->region_count; other++) {
            if ((work->regions[k].adjacent & make_single_bit(other)) &&
                are_depths_close(&work->regions[k], &work->regions[other])) {
                adjacent |= make_single_bit(other);
            }
        }
    }
    return adjacent;
}

static void extend_match(vacl_work *work, vacl_match *match)
{
    const int32_t first = first_part[match->target], part_count = first_part[match->target + 1] - first;
    int32_t k, part, matched_parts = 1 << match->volumes[0].part;
    for (k = 0; k < match->volume_count; k++) {
        for (part = 0; part < part_count; part++) {
            if (!(matched_parts >> part & 1) && (part_attachments[first + part] >> match->volumes[k].part & 1)) {
                const vacl_candidate *best;
                vacl_query query;
                query.volume = part_volumes[first + part];
                query.seeds = find_adjacent_regions(work, match->volumes[k].regions);
                query.allowed = ~match->regions;
                query.max_matches = 1;
                rank_candidates(work, &query);
                best = find_best_candidate(work, ALL_REGIONS, /*excluded=*/0);
                if (best != NULL) {
                    add_volume(work, best, part, match);
                    matched_parts |= 1 << part;
                }
            }
        }
    }
    score_match(match, part_count);
}

/* Inserts `match` into `out`, sorted by score. A match is suppressed by a better one that shares a region with it. */
static size_t rank_match(const vacl_match *match, vacl_match *out, size_t count, size_t capacity)
{
    size_t k, index = 0, retained_count;
    for (; index < count && out[index].score >= match->score; index++) {
        if (out[index].regions & match->regions) {
            return count;
        }
    }
    if (index == capacity) {
        return count;
    }
    for (k = retained_count = index; k < count; k++) {
        if (!(out[k].regions & match->regions)) {
            vacl_match *retained = &out[retained_count++];
            copy_bytes(retained, &out[k], sizeof *out);
        }
    }
    retained_count -= retained_count == capacity;
    for (k = retained_count; k > index; k--) {
        copy_bytes(&out[k], &out[k - 1], sizeof *out);
    }
    copy_bytes(&out[index], match, sizeof *out);
    return retained_count + 1;
}

static size_t find_target(vacl_work *work, int32_t target, vacl_match *out, size_t capacity)
{
    const int32_t first = first_part[target], part_count = first_part[target + 1] - first;
    const int32_t max_roots = part_count > 1 ? OBJECT_ROOTS : capacity < MAX_ROOTS ? (int32_t)capacity : MAX_ROOTS;
    size_t count = 0;
    int32_t part, k;
    work->verified = work->evaluated = 0;
    for (part = 0; part < part_count && (count == 0 || out[0].ambiguous); part++) {
        vacl_candidate roots[MAX_ROOTS];
        const vacl_candidate *best;
        vacl_query query;
        vacl_set excluded = 0;
        int32_t root_count = 0;
        query.volume = part_volumes[first + part];
        query.seeds = query.allowed = ALL_REGIONS;
        query.max_matches = max_roots;
        rank_candidates(work, &query);
        while (root_count < max_roots) {
            best = find_best_candidate(work, ALL_REGIONS, excluded);
            if (best == NULL) {
                break;
            }
            excluded |= best->set;
            vacl_candidate *root = &roots[root_count++];
            copy_bytes(root, best, sizeof *best);
        }
        for (k = 0; k < root_count; k++) {
            vacl_match match;
            start_match(work, &roots[k], target, part, &match);
            extend_match(work, &match);
            if (part_count == 1 || (2 * match.volume_count > part_count && match.score >= VACL_MIN_OBJECT_SCORE)) {
                count = rank_match(&match, out, count, capacity);
            }
        }
    }
    return count;
}

#endif
