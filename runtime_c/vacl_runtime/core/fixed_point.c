/* Q24 fixed point. Results wrap, so no frame can cause undefined behavior. */
#ifndef VACL_CORE_FIXED_POINT_C
#define VACL_CORE_FIXED_POINT_C

#include <stdint.h>

#include "core/min_max.c"

#define ONE ((int32_t)1 << 24)

static inline int32_t mul_q24(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b) >> 24);
}

/* a * b + c * d */
static inline int32_t mul_add_q24(int32_t a, int32_t b, int32_t c, int32_t d)
{
    return (int32_t)(((uint64_t)((int64_t)a * b) + (uint64_t)((int64_t)c * d)) >> 24);
}

static inline int32_t dot_q24(const int32_t *a, const int32_t *b)
{
    return (int32_t)(((uint64_t)((int64_t)a[0] * b[0]) + (uint64_t)((int64_t)a[1] * b[1]) +
                      (uint64_t)((int64_t)a[2] * b[2])) >>
                     24);
}

static inline int32_t add_q24(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

static inline int32_t sub_q24(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a - (uint32_t)b);
}

/* 1 / a. It saturates at 64 if a is under 1/64. */
static inline int32_t compute_reciprocal(int32_t a)
{
    return (int32_t)((0x80000000u / (uint32_t)max_int32(a >> 10, 256)) << 7);
}

/* The square root, to 14 bits; 0 for a of 0 or less. */
static int32_t compute_sqrt(int32_t a)
{
    uint32_t square = (uint32_t)a, shift = 0, guess;
    if (a <= 0) {
        return 0;
    }
    for (; square < (1u << 28); square <<= 4) {
        shift += 2;
    }
    guess = (square >> 16) + 14000; /* accurate enough for three Newton iterations */
    guess = (guess + square / guess) >> 1;
    guess = (guess + square / guess) >> 1;
    guess = (guess + square / guess) >> 1;
    return (int32_t)((guess << 12) >> shift);
}

#endif
