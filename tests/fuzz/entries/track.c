#include "trial.h"
#include MODEL_HEADER

#include "pose.h"

enum { TRANSLATED, ROTATED, ONE_WORD_CORRUPTED, ANY_BYTES, NO_POSE, MUTATION_COUNT };

/* Mostly the frame's own pose, perturbed, since any other is rejected immediately. */
static void generate_last_pose(const SAMPLE_TYPE *frame, const uint8_t *parameters, vacl_pose *last)
{
    const int mutation = parameters[0] % MUTATION_COUNT;
    const float angle = (int8_t)parameters[5] / 64.0f;
    size_t found, k;
    memset(last, 0, sizeof *last);
    memcpy(last, parameters + 4, POSE_VALUE_BYTES);
    if (mutation >= ANY_BYTES) {
        return;
    }
    MODEL_SYMBOL(locate)(frame, allocate_poisoned(sizeof(MODEL_SYMBOL(locate_workspace))), last, 1, &found);
    last->ambiguous = 0;
    for (k = 0; k < 3 && mutation <= ROTATED; k++) {
        float *column = last->R + k, *next = last->R + 3 + k;
        const float rotated = *column * cosf(angle) - *next * sinf(angle);
        last->t[k] += (int8_t)parameters[2 + k] / 4.0f;
        if (mutation == ROTATED) {
            *next = *column * sinf(angle) + *next * cosf(angle);
            *column = rotated;
        }
    }
    if (mutation == ONE_WORD_CORRUPTED) {
        corrupt_word(last, parameters[2], parameters + 4);
    }
}

int call_entry(const SAMPLE_TYPE *frame, const uint8_t *parameters, int is_repeat)
{
    static vacl_pose last_pose;
    vacl_pose *last = allocate_poisoned(sizeof *last), *out = parameters[1] % 2 ? last : allocate_poisoned(sizeof *out),
              before;
    vacl_status status;
    if (!is_repeat) {
        generate_last_pose(frame, parameters, &last_pose);
    }
    memcpy(last, &last_pose, sizeof last_pose);
    memcpy(&before, out, sizeof before);
    status = MODEL_SYMBOL(track)(frame, allocate_poisoned(sizeof(MODEL_SYMBOL(locate_workspace))),
                                 parameters[0] % MUTATION_COUNT == NO_POSE ? NULL : last, out);
    if (status == VACL_OK) {
        check_pose(out);
    } else {
        REQUIRE(memcmp(&before, out, sizeof before) == 0);
    }
    return status;
}
