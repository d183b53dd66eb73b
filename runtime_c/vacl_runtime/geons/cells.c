/* The map has a byte for each cell of the grid: two flags, and a code.
 *
 * The first pass writes each cell's edge strength, from 1. Labeling converts that to a region number, or for a cell on
 * an edge into UNLABELED and up, the weakest first. 0 is missing data. */
#ifndef VACL_GEONS_CELLS_C
#define VACL_GEONS_CELLS_C

#include <stddef.h>
#include <stdint.h>

#include "generated/vacl_config.h"

enum { OCCLUDED_FLAG = 0x80, OCCLUDING_FLAG = 0x40, CODE_MASK = 0x3F, UNLABELED = 56 };
enum { CELLS = VACL_COLUMNS * VACL_ROWS, MARGIN = VACL_GEON_MARGIN, RING = VACL_GEON_RING };

/* Rows of the grid are stored in a ring buffer, with a margin at each side. */
static inline uint32_t get_ring_index(int32_t v)
{
    return (uint32_t)(v + RING) % RING;
}

static void clear_words(int32_t *words, int32_t count)
{
    while (count-- > 0) {
        *words++ = 0;
    }
}

static void clear_bytes(uint8_t *bytes, int32_t count)
{
    while (count-- > 0) {
        *bytes++ = 0;
    }
}

/* Assigning a struct would call memcpy. */
static void copy_bytes(void *destination, const void *source, size_t count)
{
    while (count-- > 0) {
        ((uint8_t *)destination)[count] = ((const uint8_t *)source)[count];
    }
}

#endif
