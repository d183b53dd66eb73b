#include "trial.h"
#include MODEL_HEADER

#include "pose.h"

int call_entry(const SAMPLE_TYPE *frame, const uint8_t *parameters, int is_repeat)
{
    static const size_t capacities[] = {4, 1, 2, 0, 20};
    const size_t capacity = capacities[parameters[0] % 5];
    vacl_pose *poses = allocate_poisoned(capacity * sizeof *poses);
    size_t *found = allocate_poisoned(sizeof *found), k;
    const vacl_status status =
        MODEL_SYMBOL(locate)(frame, allocate_poisoned(sizeof(MODEL_SYMBOL(locate_workspace))), poses, capacity, found);
    (void)is_repeat;
    REQUIRE(*found <= capacity);
    REQUIRE(status != VACL_OK || *found > 0 || capacity == 0);
    for (k = 0; k < *found; k++) {
        REQUIRE(k == 0 || poses[k].ambiguous > poses[k - 1].ambiguous ||
                (poses[k].ambiguous == poses[k - 1].ambiguous && poses[k].score <= poses[k - 1].score));
        check_pose(&poses[k]);
    }
    return status;
}
