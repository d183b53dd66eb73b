/* Compiler and core specifics that keep the inner loops short. Every compiler and core gets the same bits. */
#ifndef VACL_POSE_INTRINSICS_C
#define VACL_POSE_INTRINSICS_C

#include <stdint.h>

#include "vacl_workspace.h"

#include "core/min_max.c" /* IWYU pragma: keep */

#if defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 8)
#define UNROLLED _Pragma("GCC unroll 7")
#else
#define UNROLLED
#endif

/* A word of any struct, exempt from type-based alias analysis. */
#if defined(__GNUC__)
typedef uint32_t __attribute__((may_alias)) vacl_word;
#else
typedef uint32_t vacl_word;
#endif

/* Two 16-bit products, in one instruction on cores with Arm's DSP extension. */
static inline int32_t add_products(int32_t sum, const vacl_pair *a, const vacl_pair *b)
{
#if defined(__GNUC__) && defined(__ARM_FEATURE_SIMD32)
    __asm__("smlad %0, %1, %2, %3" : "=r"(sum) : "r"(a->word), "r"(b->word), "r"(sum));
    return sum;
#else
    return sum + (a->values[0] * b->values[0] + a->values[1] * b->values[1]);
#endif
}

/* Within a signed number of `bits`. */
#if defined(__ARM_FEATURE_SAT) && (defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 10))
#define SATURATED(value, bits) ((int32_t)__builtin_arm_ssat(value, bits))
#else
#define SATURATED(value, bits) max_int32(min_int32(value, (1 << (bits)) / 2 - 1), -(1 << (bits)) / 2)
#endif

#endif
