/* Copies and clears structs without the C library. */
#ifndef VACL_POSE_WORD_COPY_C
#define VACL_POSE_WORD_COPY_C

#include <stddef.h>

#include "pose/intrinsics.c"

/* Copies a struct. A plain assignment could make the compiler call memcpy, which freestanding firmware lacks. */
static void copy_words(volatile void *to, const void *from, size_t bytes)
{
    size_t k;
    for (k = 0; k < bytes / 4; k++) {
        ((volatile vacl_word *)to)[k] = ((const vacl_word *)from)[k];
    }
}

/* Zeroes a struct. An initializer could make the compiler call memset. */
static void clear_words(volatile void *to, size_t bytes)
{
    size_t k;
    for (k = 0; k < bytes / 4; k++) {
        ((volatile vacl_word *)to)[k] = 0;
    }
}

#endif
