/* Saturating 64-bit division without the compiler's runtime library. */
#ifndef VACL_CORE_DIVISION_C
#define VACL_CORE_DIVISION_C

#include <stdint.h>

/* Division of 64-bit sums, bit by bit: the / operator would need a library call. It rounds toward zero and saturates,
 * and returns 0 unless `divisor` is positive. */
static int32_t divide_saturated(int64_t dividend, int64_t divisor)
{
    const uint64_t magnitude = (uint64_t)(dividend < 0 ? -dividend : dividend);
    uint64_t remainder = magnitude >> 31;
    uint32_t bit, result = 0;
    if (divisor <= 0) {
        return 0;
    }
    if (remainder >= (uint64_t)divisor) {
        return dividend < 0 ? -INT32_MAX : INT32_MAX;
    }
    for (bit = 1u << 30; bit != 0; bit >>= 1) {
        remainder = 2 * remainder + (((uint32_t)magnitude & bit) != 0);
        if (remainder >= (uint64_t)divisor) {
            remainder -= (uint64_t)divisor;
            result |= bit;
        }
    }
    return dividend < 0 ? -(int32_t)result : (int32_t)result;
}

#endif
