/* The minimum and maximum of two integers. */
#ifndef VACL_CORE_MIN_MAX_C
#define VACL_CORE_MIN_MAX_C

#include <stdint.h>

static inline int32_t min_int32(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

static inline int32_t max_int32(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

#endif
