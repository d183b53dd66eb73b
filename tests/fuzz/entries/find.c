#include "trial.h"
#include MODEL_HEADER

typedef MODEL_SYMBOL(find_workspace) workspace;

/* Proposes a move from each volume of `match`, and confirms at a chosen pixel, which may be outside the frame. */
static void check_match(workspace *work, const vacl_match *match, const uint8_t *parameters)
{
    int32_t k;
    REQUIRE(match->volume_count > 0 && match->volume_count <= VACL_MAX_VOLUMES);
    REQUIRE(match->score >= 0 && match->score <= VACL_CERTAIN && match->regions != 0);
    HASH_OUTPUT(*match);
    for (k = 0; k < match->volume_count; k++) {
        const vacl_volume *volume = &match->volumes[k];
        const int32_t u = parameters[0] % 2 ? volume->u : (int8_t)parameters[1] * (1 << parameters[2] % 24);
        vacl_match confirmed;
        vacl_move move;
        REQUIRE(volume->u >= 0 && volume->u < WIDTH && volume->v >= 0 && volume->v < HEIGHT);
        REQUIRE(MODEL_SYMBOL(region_at)(work, u, volume->v) < work->region_count);
        if (MODEL_SYMBOL(propose)(work, volume, &move)) {
            REQUIRE(move.x != 0 || move.y != 0);
            if (MODEL_SYMBOL(confirm)(work, &move, u, volume->v, &confirmed)) {
                HASH_OUTPUT(confirmed);
            }
            HASH_OUTPUT(move);
        }
    }
}

int call_entry(const SAMPLE_TYPE *frame, const uint8_t *parameters, int is_repeat)
{
    const size_t capacity = parameters[3] % 8 == 7 ? parameters[4] % 2 * 20u : 1u + parameters[3] % 8;
    workspace *work = allocate_poisoned(sizeof *work);
    vacl_match *matches = allocate_poisoned(capacity * sizeof *matches);
    vacl_status status;
    size_t found, k;
    int target;
    (void)is_repeat;
    status = MODEL_SYMBOL(find)(frame, work, 0, matches, capacity, &found);
    REQUIRE(found ? status == VACL_OK || status == VACL_CROWDED : status != VACL_OK);
    for (target = -1; target < 16; target++) { /* includes invalid targets */
        found = MODEL_SYMBOL(attend)(work, target, matches, capacity);
        REQUIRE(found <= capacity);
        for (k = 0; k < found; k++) {
            REQUIRE(k == 0 || (matches[k].score <= matches[k - 1].score && !(matches[k].regions & matches[0].regions)));
            check_match(work, &matches[k], parameters);
        }
    }
    return status;
}
