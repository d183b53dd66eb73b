/* The 64-bit integer square root. */
#ifndef VACL_CORE_SQRT64_C
#define VACL_CORE_SQRT64_C

#include <stdint.h>

/* The square root, rounded down, of a value under 2^62. */
static int32_t compute_sqrt64(int64_t value)
{
    int32_t bit, result = 0;
    for (bit = (int32_t)1 << 30; bit != 0; bit >>= 1) {
        if ((int64_t)(result | bit) * (result | bit) <= value) {
            result |= bit;
        }
    }
    return result;
}

#endif
