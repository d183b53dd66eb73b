/* The magnitude of an integer. */
#ifndef VACL_CORE_MAGNITUDE_C
#define VACL_CORE_MAGNITUDE_C

#include <stdint.h>

#include "core/min_max.c"

static inline int32_t clamp_magnitude(int32_t value, int32_t limit)
{
    return min_int32(max_int32(value, -limit), limit);
}

static inline int32_t absolute_int32(int32_t value)
{
    return value < 0 ? -value : value;
}

#endif
