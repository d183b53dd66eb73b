#include <math.h>
#include <string.h>

#define POSE_VALUE_BYTES (offsetof(vacl_pose, rotation_stddev_deg) + sizeof(float))

static inline float dot(const float *a, const float *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline void corrupt_word(vacl_pose *pose, uint8_t word_index, const uint8_t *word)
{
    memcpy((char *)pose + 4 * (word_index % (POSE_VALUE_BYTES / 4)), word, 4);
}

static inline void check_pose(const vacl_pose *pose)
{
    int row, other;
    for (row = 0; row < 3; row++) {
        REQUIRE(isfinite(pose->t[row]));
        for (other = 0; other < 3; other++) {
            REQUIRE(fabsf(dot(pose->R + 3 * row, pose->R + 3 * other) - (row == other)) < 0.001f);
        }
    }
    REQUIRE(pose->score >= 0.0f && pose->score <= 1.0f);
    REQUIRE(!pose->ambiguous == !pose->reasons);
    REQUIRE(pose->visible_fraction >= 0.0f && pose->visible_fraction <= 1.0f);
    REQUIRE(isfinite(pose->position_stddev_mm) && isfinite(pose->rotation_stddev_deg));
    REQUIRE(pose->aspect >= -1 && pose->aspect < ASPECT_COUNT);
    hash_output(pose, POSE_VALUE_BYTES);
    hash_output(pose->name, strlen(pose->name));
}
