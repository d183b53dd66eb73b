/* libFuzzer's target. Its bytes are the parameters, then commands that draw a frame, because a changed sample seldom
 * reaches new code. The commands can draw any frame. FUZZ_VIEWS names a file of rendered frames to draw from, and
 * FUZZ_CASE, if set, a file that gets the case as replay.c reads it. */
#include "trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALL, BOX, DISC, CHECKERBOARD, LINES, SPECKLE, PIXEL, VALID_PIXELS, SHAPE_COUNT };
enum { VIEW, VIEW_IN_FRONT, PLANE, NOISE, DEPTH_OFFSET, EXTREMES, SAMPLE, MISSING_DEPTH, FILL_COUNT };

typedef struct {
    uint8_t shape, fill, view, density;
    uint16_t u, v, depth;
    uint8_t width, height;
    int8_t offset_u, offset_v, depth_offset, padding;
} draw_command;

static uint16_t *views;
static size_t view_count;

static uint32_t hash_pixel(int u, int v, uint32_t seed)
{
    const uint32_t mixed = ((uint32_t)(v * WIDTH + u) + seed * 0x9E3779B9u) * 0x85EBCA6Bu;
    return ((mixed ^ mixed >> 15) * 0xC2B2AE35u) >> 16;
}

/* (x, y) is (u, v) from the shape's center. */
static int is_covered(const draw_command *command, int u, int v, int x, int y, int previous)
{
    const int pitch = command->density % 16 + 1;
    switch (command->shape % SHAPE_COUNT) {
    case DISC:
        return 256.0 * 256 * (x * x + y * y) <= (double)command->width * command->width * WIDTH * WIDTH;
    case CHECKERBOARD:
        return (u / pitch + v / pitch) % 2;
    case LINES:
        return u % (4 * pitch) <= command->view % 4 || v % (4 * pitch) <= command->view / 4 % 4;
    case SPECKLE:
        return hash_pixel(u, v, command->view) % 256 <= command->density;
    case PIXEL:
        return x == 0 && y == 0;
    case VALID_PIXELS:
        return previous != 0;
    default:
        return 1;
    }
}

static int read_view_sample(const draw_command *command, int u, int v)
{
    const int column = (u + (command->offset_u + 256) * WIDTH / 256) % WIDTH,
              row = (v + (command->offset_v + 256) * HEIGHT / 256) % HEIGHT;
    const int sample = views[command->view % view_count * PIXELS + row * WIDTH + column];
    return sample == 0 ? 0 : sample + command->depth_offset * MAX_DEPTH_EXTENT / 128;
}

static int compute_sample(const draw_command *command, int u, int v, int x, int y, int previous)
{
    const int depth = MIN_DEPTH + (int)((int64_t)command->depth * (MAX_DEPTH - MIN_DEPTH + 1) >> 16);
    switch (command->fill % FILL_COUNT) {
    case VIEW:
        return read_view_sample(command, u, v);
    case VIEW_IN_FRONT: {
        const int sample = read_view_sample(command, u, v);
        return sample != 0 && (previous == 0 || sample < previous) ? sample : previous;
    }
    case PLANE:
        return depth +
               (int)((int64_t)(x * command->offset_u + y * command->offset_v) * MAX_DEPTH_EXTENT / (16 * WIDTH));
    case NOISE:
        return (previous != 0 ? previous : depth) +
               ((int)(hash_pixel(u, v, command->depth) % 256) - 128) * command->depth_offset * MAX_DEPTH_EXTENT / 16384;
    case DEPTH_OFFSET:
        return previous == 0 ? 0 : previous + command->depth_offset * MAX_DEPTH_EXTENT / 128;
    case EXTREMES:
        return depth +
               (hash_pixel(u, v, command->view) % 256 <= command->density ? -MAX_DEPTH_EXTENT : MAX_DEPTH_EXTENT) *
                   command->depth_offset / 127;
    case SAMPLE:
        return command->depth;
    default:
        return 0;
    }
}

static void draw_shape(const draw_command *command, uint16_t *frame)
{
    const int center_u = command->u % WIDTH, center_v = command->v % HEIGHT,
              is_all = command->shape % SHAPE_COUNT == ALL;
    const int half_u = is_all ? WIDTH : command->width * WIDTH / 255,
              half_v = is_all ? HEIGHT : command->height * HEIGHT / 255;
    int u, v;
    for (v = center_v > half_v ? center_v - half_v : 0; v <= center_v + half_v && v < HEIGHT; v++) {
        for (u = center_u > half_u ? center_u - half_u : 0; u <= center_u + half_u && u < WIDTH; u++) {
            uint16_t *sample = frame + v * WIDTH + u;
            if (is_covered(command, u, v, u - center_u, v - center_v, *sample)) {
                const int value = compute_sample(command, u, v, u - center_u, v - center_v, *sample);
                *sample = (uint16_t)(value < 0 ? 0 : value > 65535 ? 65535 : value);
            }
        }
    }
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    FILE *file = fopen(getenv("FUZZ_VIEWS"), "rb");
    (void)count, (void)arguments;
    REQUIRE(file != NULL && fseek(file, 0, SEEK_END) == 0);
    view_count = (size_t)ftell(file) / (PIXELS * sizeof *views);
    views = malloc(view_count * PIXELS * sizeof *views);
    rewind(file);
    REQUIRE(view_count > 0 && fread(views, PIXELS * sizeof *views, view_count, file) == view_count);
    return fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint16_t *frame;
    const char *case_path = getenv("FUZZ_CASE");
    size_t offset;
    if (size < PARAMETER_BYTES) {
        return 0;
    }
    /* On the heap, which AddressSanitizer surrounds with redzones. */
    frame = frame != NULL ? frame : malloc(PIXELS * sizeof *frame);
    memset(frame, 0, PIXELS * sizeof *frame);
    for (offset = PARAMETER_BYTES; offset + sizeof(draw_command) <= size; offset += sizeof(draw_command)) {
        draw_command next;
        draw_shape(memcpy(&next, data + offset, sizeof next), frame);
    }
    if (case_path != NULL) {
        FILE *file = fopen(case_path, "wb");
        REQUIRE(file != NULL && fwrite(data, PARAMETER_BYTES, 1, file) &&
                fwrite(frame, PIXELS * sizeof *frame, 1, file));
        return fclose(file);
    }
    run_trial(frame, data);
    return 0;
}
