#include "trial.h"
#include MODEL_HEADER

int call_entry(const SAMPLE_TYPE *frame, const uint8_t *parameters, int is_repeat)
{
    vacl_view *view = allocate_poisoned(sizeof *view);
    const vacl_status status =
        MODEL_SYMBOL(classify)(frame, allocate_poisoned(sizeof(MODEL_SYMBOL(classify_workspace))), view);
    int32_t k;
    (void)parameters, (void)is_repeat;
    REQUIRE(status == VACL_OK ? view->candidate_count > 0 && view->aspect == view->candidates[0] : view->aspect == -1);
    for (k = 0; k < view->candidate_count; k++) {
        REQUIRE(view->candidates[k] < ASPECT_COUNT);
        HASH_OUTPUT(view->candidates[k]);
    }
    HASH_OUTPUT(view->leaf);
    return status;
}
