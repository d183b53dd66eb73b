/* Attention: from a volume to its aspects to their faces, in the order that the compiler chose, and on to the regions
 * that are most likely to be such a face. */
#ifndef VACL_GEONS_ATTENTION_C
#define VACL_GEONS_ATTENTION_C

#include <stddef.h>
#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "geons/arithmetic.c"
#include "geons/interpretation.c"
#include "geons/plausibility.c"

typedef struct {
    int32_t volume;
    vacl_set seeds;      /* regions at which a search may start */
    vacl_set allowed;    /* regions that a match may contain */
    int32_t max_matches; /* the search ends at this many confident matches */
} vacl_query;

/* Of all interpretations of one region set, keeps the one with the best score by equation 5. */
static vacl_candidate *record_interpretation(vacl_work *work, int32_t node, const vacl_interpretation *interpretation)
{
    vacl_candidate *candidate = work->candidates;
    int32_t k;
    while (candidate < work->candidates + work->candidate_count && candidate->set != interpretation->set) {
        candidate++;
    }
    if (candidate == work->candidates + work->candidate_count) {
        if (work->candidate_count == VACL_GEON_CANDIDATES || work->evaluated == VACL_MAX_SET_EVALUATIONS) {
            return NULL;
        }
        work->candidate_count++;
        candidate->set = interpretation->set;
        candidate->plausibility = compute_plausibility(work, interpretation->set, node_volumes[node]);
    } else if (candidate->aspect_score >= interpretation->aspect_score) {
        return NULL;
    }
    candidate->node = node;
    candidate->aspect_score = interpretation->aspect_score;
    /* Equation 6, times the plausibility. */
    candidate->score =
        (int32_t)(((int64_t)interpretation->aspect_score * node_certainties[node] * candidate->plausibility) >> 21);
    for (k = 0; k < VACL_MAX_FACES; k++) {
        candidate->regions[k] = (int8_t)(k < node_face_counts[node] ? interpretation->regions[k] : NONE);
    }
    return candidate;
}

static int32_t find_most_probable_region(const vacl_work *work, int32_t label, vacl_set region_mask)
{
    int32_t k, best = NONE, best_probability = VACL_MIN_SEED_PROBABILITY - 1;
    for (k = 0; k < work->region_count; k++) {
        if (work->regions[k].labels[label] > best_probability && (region_mask & make_single_bit(k))) {
            best_probability = work->regions[k].labels[label];
            best = k;
        }
    }
    return best;
}

/* False if an additional face may belong to the candidate. */
static int is_confident(const vacl_work *work, const vacl_interpretation *interpretation,
                        const vacl_candidate *candidate)
{
    int32_t k;
    for (k = 0; k < node_face_counts[candidate->node]; k++) {
        if (interpretation->regions[k] == NONE ||
            (work->regions[interpretation->regions[k]].convex_neighbors & ~interpretation->set)) {
            return 0;
        }
    }
    return (interpretation->aspect_score * candidate->plausibility) >> 15 >= VACL_MIN_CONFIDENT_SCORE;
}

/* Stores the candidates in work->candidates. */
static void rank_candidates(vacl_work *work, const vacl_query *query)
{
    vacl_set available = query->allowed, visited = 0;
    int32_t prediction, confident_count = 0;
    work->candidate_count = 0;
    for (prediction = first_prediction[query->volume]; prediction < first_prediction[query->volume + 1]; prediction++) {
        const int32_t node = prediction_nodes[prediction], label = node_labels[node][prediction_orders[prediction][0]];
        int32_t seed;
        if (prediction == 0 || node != prediction_nodes[prediction - 1]) {
            visited = 0;
        }
        while (confident_count < query->max_matches && work->verified < VACL_MAX_VERIFICATIONS) {
            seed = find_most_probable_region(work, label, query->seeds & available & ~visited);
            if (seed == NONE) {
                break;
            }
            vacl_interpretation interpretation;
            const vacl_candidate *candidate;
            verify_aspect(work, prediction, seed, available, &interpretation);
            visited |= interpretation.set;
            candidate = interpretation.aspect_score >= VACL_MIN_ASPECT_SCORE
                            ? record_interpretation(work, node, &interpretation)
                            : NULL;
            if (candidate && is_confident(work, &interpretation, candidate)) {
                available &= ~interpretation.set;
                confident_count++;
            }
        }
    }
}

/* A narrow face lowers the mean of equation 5, but an interpretation that includes it is preferred. */
static int is_subsumed(const vacl_work *work, const vacl_candidate *candidate)
{
    int32_t k;
    for (k = 0; k < work->candidate_count; k++) {
        const vacl_candidate *other = &work->candidates[k];
        if (other != candidate && !(candidate->set & ~other->set) && other->plausibility >= candidate->plausibility) {
            return 1;
        }
    }
    return 0;
}

/* The best candidate that contains a region of `required` and none of `excluded`. */
static const vacl_candidate *find_best_candidate(const vacl_work *work, vacl_set required, vacl_set excluded)
{
    const vacl_candidate *best = NULL;
    int32_t k;
    for (k = 0; k < work->candidate_count; k++) {
        const vacl_candidate *candidate = &work->candidates[k];
        if (candidate->plausibility >= VACL_MIN_PLAUSIBILITY && (candidate->set & required) &&
            !(candidate->set & excluded) && (best == NULL || candidate->score > best->score) &&
            !is_subsumed(work, candidate)) {
            best = candidate;
        }
    }
    return best;
}

#endif
