#include "trial.h"
#include MODEL_HEADER

#include "pose.h"

/* Uses the frame's own pose, flagged as ambiguous, and often with one word corrupted. */
int call_entry(const SAMPLE_TYPE *frame, const uint8_t *parameters, int is_repeat)
{
    MODEL_SYMBOL(locate_workspace) *work = allocate_poisoned(sizeof *work);
    vacl_pose *pose = allocate_poisoned(sizeof *pose);
    float *direction = allocate_poisoned(3 * sizeof *direction);
    size_t found;
    const vacl_status status = MODEL_SYMBOL(locate)(frame, work, pose, 1, &found);
    int is_written;
    (void)is_repeat;
    if (found == 0) {
        return status;
    }
    pose->ambiguous = 1;
    if (parameters[0] % 2) {
        corrupt_word(pose, parameters[1], parameters + 4);
    }
    is_written = MODEL_SYMBOL(next_view)(work, pose, direction);
    if (is_written) {
        REQUIRE(fabsf(dot(direction, direction) - 1.0f) < 0.001f);
        hash_output(direction, 3 * sizeof *direction);
    }
    HASH_OUTPUT(is_written);
    return status;
}
