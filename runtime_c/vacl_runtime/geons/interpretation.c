/* Verification: an interpretation tree assigns the other faces of a predicted aspect to regions around the matched
 * one. */
#ifndef VACL_GEONS_INTERPRETATION_C
#define VACL_GEONS_INTERPRETATION_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "core/min_max.c"
#include "geons/arithmetic.c"
#include "geons/contour.c"

enum { NONE = -1, MAX_BRANCHES = 200 };

typedef struct {
    int32_t regions[VACL_MAX_FACES]; /* for each of the aspect's faces, or NONE */
    vacl_set set;
    int32_t aspect_score; /* equation 5, Q15 */
} vacl_interpretation;

/* Candidate regions for face `order[depth]`: those joined to the region of every earlier face that it joins. */
static vacl_set find_candidate_regions(const vacl_work *work, int32_t node, const uint8_t *order,
                                       const int32_t *assignment, int32_t depth, vacl_set allowed)
{
    int32_t k, is_constrained = 0;
    for (k = 0; k < depth; k++) {
        if (assignment[k] != NONE) {
            allowed &= ~make_single_bit(assignment[k]);
            if (node_joins[node][order[depth]] >> order[k] & 1) {
                allowed &= work->regions[assignment[k]].joined;
                is_constrained = 1;
            }
        }
    }
    return is_constrained ? allowed : 0;
}

static void score_interpretation(const vacl_work *work, int32_t node, vacl_interpretation *interpretation)
{
    const int32_t count = node_face_counts[node];
    int32_t k, sum = 0;
    interpretation->set = 0;
    for (k = 0; k < count; k++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the search always reaches a leaf */
        if (interpretation->regions[k] != NONE) {
            const vacl_region *region = &work->regions[interpretation->regions[k]];
            const int32_t face = label_faces[node_labels[node][k]];
            sum += region->faces[face] * max_int32(region->group_points[face], VACL_MIN_GROUP_POINTS);
            interpretation->set |= make_single_bit(interpretation->regions[k]);
        }
    }
    interpretation->aspect_score = sum * (32768 / 256 / POINTS) / count;
}

/* Depth first. A face may also be unmatched, which is tried last. The most likely leaf is kept. */
static void verify_aspect(vacl_work *work, int32_t prediction, int32_t seed, vacl_set allowed,
                          vacl_interpretation *interpretation)
{
    const int32_t node = prediction_nodes[prediction], count = node_face_counts[node];
    const uint8_t *order = prediction_orders[prediction];
    int32_t assignment[VACL_MAX_FACES], next[VACL_MAX_FACES + 1], sums[VACL_MAX_FACES + 1];
    int32_t k, depth = 1, best_score = -1, branch_count = 0;
    vacl_set domains[VACL_MAX_FACES + 1];

    work->verified++;
    assignment[0] = seed;
    sums[1] = next[1] = 0;
    while (depth > 0 && (branch_count < MAX_BRANCHES || best_score < 0)) {
        if (depth == count) {
            for (k = 0; sums[depth] > best_score && k < count; k++) {
                interpretation->regions[order[k]] = assignment[k];
            }
            best_score = max_int32(best_score, sums[depth]);
            depth--;
        } else if (next[depth] > work->region_count) {
            depth--;
        } else {
            const int32_t label = node_labels[node][order[depth]];
            if (next[depth] == 0) {
                domains[depth] = find_candidate_regions(work, node, order, assignment, depth, allowed);
            }
            for (k = next[depth]; k < work->region_count; k++) {
                if (work->regions[k].labels[label] >= VACL_MIN_LABEL_PROBABILITY &&
                    (domains[depth] & make_single_bit(k))) {
                    break;
                }
            }
            next[depth] = k + 1;
            assignment[depth] = k < work->region_count ? k : NONE;
            sums[depth + 1] = sums[depth] + (k < work->region_count ? work->regions[k].labels[label] : 0);
            next[++depth] = 0;
            branch_count++;
        }
    }
    score_interpretation(work, node, interpretation);
}

#endif
