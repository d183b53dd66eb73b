#include "trial.h"
#include MODEL_HEADER

#include <stdlib.h>
#include <string.h>

#define MAX_PASSES 16

/* By its four parameters, a pass may have too many or too few rows, or a frame that is offset in u, v and depth. */
static void push_pass(MODEL_SYMBOL(stream) * stream, const SAMPLE_TYPE *frame, const uint8_t *parameters)
{
    const int is_changed = parameters[0] % 4 == 1,
              rows = HEIGHT + (parameters[0] % 16 == 2 ? (int8_t)parameters[1] : 0);
    const int offset_v = is_changed * parameters[1], offset_u = is_changed * parameters[2],
              depth_offset = is_changed * (int8_t)parameters[3];
    int u, v;
    for (v = 0; v < rows; v++) {
        SAMPLE_TYPE *row = malloc(WIDTH * sizeof *row); /* freed when its call returns */
        const SAMPLE_TYPE *source = frame + (v + offset_v) % HEIGHT * STRIDE;
        memcpy(row, source, WIDTH * sizeof *row);
        for (u = 0; is_changed && u < WIDTH; u++) {
            const SAMPLE_TYPE sample = source[(u + offset_u) % WIDTH];
            row[u] = (SAMPLE_TYPE)(sample == 0 ? 0 : sample + depth_offset);
        }
        MODEL_SYMBOL(push_row)(stream, row);
        free(row);
    }
}

int call_entry(const SAMPLE_TYPE *frame, const uint8_t *parameters, int is_repeat)
{
    MODEL_SYMBOL(stream) *stream = allocate_poisoned(sizeof *stream);
    vacl_view *view = allocate_poisoned(sizeof *view);
    vacl_status status = VACL_AGAIN;
    int pass;
    (void)is_repeat;
    MODEL_SYMBOL(begin)(stream);
    for (pass = 0; status == VACL_AGAIN; pass++) {
        REQUIRE(pass < MAX_PASSES);
        push_pass(stream, frame, parameters + 4 * pass);
        status = MODEL_SYMBOL(end)(stream, view);
    }
    REQUIRE(status == VACL_OK ? view->aspect >= 0 && view->aspect < ASPECT_COUNT : view->aspect == -1);
    HASH_OUTPUT(view->aspect);
    HASH_OUTPUT(pass);
    return status;
}
