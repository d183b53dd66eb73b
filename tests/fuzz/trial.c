/* Calls an entry point twice, on differently poisoned memory, and aborts unless both results are equal. */
#include "trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *blocks[16];
static size_t block_count;
static int poison_byte;
static uint64_t digest;

void fail_assertion(const char *condition)
{
    fprintf(stderr, "Assertion failed: %s\n", condition);
    abort();
}

void *allocate_poisoned(size_t bytes)
{
    REQUIRE(block_count < sizeof blocks / sizeof *blocks);
    return blocks[block_count++] = memset(malloc(bytes), poison_byte, bytes);
}

void hash_output(const void *value, size_t bytes)
{
    const uint8_t *next = value;
    while (bytes-- > 0) {
        digest = (digest ^ *next++) * 0x100000001B3u;
    }
}

/* The buffer of the sensor's driver, whose padding is poisoned. */
static SAMPLE_TYPE *pack_frame(const uint16_t *frame)
{
    SAMPLE_TYPE *buffer = allocate_poisoned(HEIGHT * STRIDE * sizeof *buffer);
    size_t u, v, byte;
    for (v = 0; v < HEIGHT; v++) {
        for (u = 0; u < WIDTH; u++) {
            const SAMPLE_TYPE sample = (SAMPLE_TYPE)(frame[v * WIDTH + u] / FLOAT_SCALE);
            buffer[v * STRIDE + u] = sample;
            for (byte = 0; IS_BIG_ENDIAN && byte < sizeof sample; byte++) {
                ((uint8_t *)&buffer[v * STRIDE + u])[byte] = ((const uint8_t *)&sample)[sizeof sample - 1 - byte];
            }
        }
    }
    return buffer;
}

int run_trial(const uint16_t *frame, const uint8_t *parameters)
{
    uint64_t digests[2];
    int status = 0, is_repeat;
    for (is_repeat = 0; is_repeat < 2; is_repeat++) {
        /* All ones is a NaN, and -1. */
        poison_byte = is_repeat ? 0xFF : parameters[PARAMETER_BYTES - 1] & 0x7F;
        digest = 1;
        status = call_entry(pack_frame(frame), parameters, is_repeat);
        HASH_OUTPUT(status);
        digests[is_repeat] = digest;
        while (block_count > 0) {
            free(blocks[--block_count]);
        }
    }
    if (digests[0] != digests[1]) {
        fail_assertion("the result does not depend on the workspace's initial contents");
    }
    return status;
}
