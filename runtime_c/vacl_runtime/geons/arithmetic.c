/* Integer arithmetic. Angles are in Q10 revolutions; fractions and unit vectors are Q8. */
#ifndef VACL_GEONS_ARITHMETIC_C
#define VACL_GEONS_ARITHMETIC_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/magnitude.c"
#include "core/min_max.c"

/* A network's input. */
static inline int16_t quantize_feature(int32_t a)
{
    return (int16_t)clamp_magnitude(a, 1023);
}

/* The length of a vector, to 4%. */
static inline int32_t approximate_length(int32_t x, int32_t y)
{
    const int32_t a = absolute_int32(x), b = absolute_int32(y);
    return (max_int32(a, b) * 123 + min_int32(a, b) * 51) >> 7;
}

/* The square root, rounded down. */
static int32_t compute_integer_sqrt(int32_t square)
{
    int32_t estimate = 1, remaining_bits, next_estimate;
    if (square <= 0) {
        return 0;
    }
    for (remaining_bits = square; remaining_bits != 0; remaining_bits >>= 2) {
        estimate <<= 1;
    }
    for (;;) {
        next_estimate = (estimate + square / estimate) >> 1;
        if (next_estimate >= estimate) {
            return estimate;
        }
        estimate = next_estimate;
    }
}

/* 32 log2(a + 1), linearly interpolated between powers of 2. */
static int32_t compute_log2(int32_t a)
{
    int32_t value = (min_int32(a, 1 << 24) + 1) << 5, result = -32;
    for (; value >= 64; value >>= 1) {
        result += 32;
    }
    return result + value;
}

/* From -512 to 511. */
static inline int32_t wrap_angle(int32_t angle)
{
    return (int32_t)((uint32_t)(angle + 512) & 1023) - 512;
}

static int32_t compute_angle(int32_t x, int32_t y)
{
    const int32_t a = absolute_int32(x), b = absolute_int32(y),
                  ratio = 256 * min_int32(a, b) / max_int32(max_int32(a, b), 1);
    const int32_t octant_angle = ratio / 2 + ((45 * ratio * (256 - ratio)) >> 16);
    const int32_t quadrant_angle = b > a ? 256 - octant_angle : octant_angle,
                  half_plane_angle = x < 0 ? 512 - quadrant_angle : quadrant_angle;
    return y < 0 ? -half_plane_angle : half_plane_angle;
}

/* For components under 32768. The zero vector stays zero. */
static vacl_point normalize_vector(int32_t x, int32_t y)
{
    const int32_t length = max_int32(compute_integer_sqrt(x * x + y * y), 1);
    vacl_point unit;
    unit.x = (int16_t)clamp_magnitude(256 * x / length, 256);
    unit.y = (int16_t)clamp_magnitude(256 * y / length, 256);
    return unit;
}

static inline vacl_set make_single_bit(int32_t region)
{
    /* Two words, as small cores shift 64 bits only through a library. */
    return region < 32 ? (vacl_set)(1u << region) : (vacl_set)(1u << (region - 32)) << 32;
}

#endif
