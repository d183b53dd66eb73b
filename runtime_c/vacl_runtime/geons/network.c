/* A small network in integers. Inputs and activations are under 1024 and weights under 8192, so that no sum of 256
 * products overflows. Weights are stored four outputs at a time. */
#ifndef VACL_GEONS_NETWORK_C
#define VACL_GEONS_NETWORK_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_tables.h"

#include "core/min_max.c"

enum { RELU_MIN = 0, LOGIT_MIN = -1023, MAX_ACTIVATION = 1023 }; /* the range of a layer's outputs */

static void apply_layer(const int16_t *in, int32_t input_count, const int16_t *weights, const int32_t *biases,
                        int32_t shift, int32_t min_output, int16_t *out, int32_t output_count)
{
    for (; output_count > 0; output_count -= 4) {
        const int16_t *next = in, *end = in + input_count;
        int32_t a = 0, b = 0, c = 0, d = 0;
        do {
            const int32_t value = *next++;
            if (value != 0) {
                a += value * weights[0];
                b += value * weights[1];
                c += value * weights[2];
                d += value * weights[3];
            }
            weights += 4;
        } while (next != end);
        out[0] = (int16_t)min_int32(max_int32((a >> shift) + biases[0], min_output), MAX_ACTIVATION);
        out[1] = (int16_t)min_int32(max_int32((b >> shift) + biases[1], min_output), MAX_ACTIVATION);
        out[2] = (int16_t)min_int32(max_int32((c >> shift) + biases[2], min_output), MAX_ACTIVATION);
        out[3] = (int16_t)min_int32(max_int32((d >> shift) + biases[3], min_output), MAX_ACTIVATION);
        biases += 4;
        out += 4;
    }
}

/* Softmax: converts Q4 logits to probabilities scaled by 32767. */
static void apply_softmax(int16_t *values, int32_t count)
{
    int32_t k, max_logit = values[0], total = 0;
    for (k = 1; k < count; k++) {
        max_logit = max_int32(max_logit, values[k]);
    }
    for (k = 0; k < count; k++) {
        values[k] = (int16_t)exponentials[min_int32(max_logit - values[k], VACL_EXPONENTIAL_COUNT - 1)];
        total += values[k];
    }
    for (k = 0; k < count; k++) {
        values[k] = (int16_t)(values[k] * 32767 / total);
    }
}

#endif
