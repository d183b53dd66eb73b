/* Finds the segments above the table that are about the part's size, on a grid of cells. Only a sparse set of seeds is
 * read across the frame; other cells are read during region growing. */
#ifndef VACL_SCENE_SEGMENTATION_C
#define VACL_SCENE_SEGMENTATION_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "core/min_max.c"
#include "scene/part_mask.c"
#include "scene/plane_row.c"

#if VACL_HAS_FIXED_PLANE
#include "scene/fixed_plane.c"
#else
#include "scene/plane_fit.c"
#endif

#define CELL_SIZE (1 << VACL_CELL_SHIFT)
#define COLUMNS (VACL_WIDTH / CELL_SIZE)
#define ROWS (VACL_HEIGHT / CELL_SIZE)
#define MAX_SEGMENTS 16
#define MAX_SPAN 29 /* cells, so that a segment and its border fit in a word */
#define QUEUE_CAPACITY 256
#define CELL_BIT_INDEX(i, j)                                                                                           \
    (((j) + 1) * COLUMNS + (i) + 1) /* padded for the neighbors of the first and last cells                            \
                                     */

/* Masks of a 3 x 3 neighborhood, with a bit per cell in row-major order. */
#define ALL_NEIGHBORS 0x1FFu
#define NOT_LEFT 0x1B6u
#define NOT_RIGHT 0x0DBu
#define NOT_ABOVE 0x1F8u
#define NOT_BELOW 0x03Fu

typedef struct {
    int16_t left, right, top, bottom;
    int32_t count, depth;
    uint32_t cells[MAX_SPAN + 1]; /* a bit per cell; row and column indices wrap around */
} vacl_segment;

typedef struct {
    int32_t count;
    vacl_status rejection_status; /* why segments were rejected */
    vacl_segment segments[MAX_SEGMENTS];
    uint8_t order_by_size[MAX_SEGMENTS];
    uint8_t
        visited[CELL_BIT_INDEX(COLUMNS, ROWS) / 8 + 2]; /* cells of all segments, even rejected, except small ones */
} vacl_segmentation;

/* Whether `depth` belongs to neither the table nor the background. Also true for missing depth. */
static inline int is_foreground_pixel(const uint32_t *plane, int32_t u, int32_t v, int32_t depth)
{
    const vacl_plane_row row = prepare_plane_row(plane, v);
    return is_above_table(depth, evaluate_plane_row(&row, u)) && depth <= VACL_MAX_DEPTH;
}

static inline int is_foreground_cell(const uint32_t *plane, int32_t i, int32_t j, int32_t depth)
{
    return is_foreground_pixel(plane, i * CELL_SIZE + CELL_SIZE / 2, j * CELL_SIZE + CELL_SIZE / 2, depth);
}

/* The top of a thin wall is narrower than a cell, and is adjacent to the face that has no valid depth. */
static int32_t read_corner_depth(const vacl_sample *frame, const uint32_t *plane, int32_t i, int32_t j)
{
    int32_t corner;
    for (corner = 0; corner < VACL_CELL_CORNERS; corner++) {
        const int32_t u = i * CELL_SIZE + corner % 2 * (CELL_SIZE - 1),
                      v = j * CELL_SIZE + corner / 2 * (CELL_SIZE - 1);
        const vacl_line line = get_frame_line(frame, v);
        const int32_t depth = (int32_t)read_line_depth(&line, u);
        if (depth >= VACL_MIN_DEPTH && is_foreground_pixel(plane, u, v, depth)) {
            return depth;
        }
    }
    return 0;
}

static inline int32_t read_cell_depth(const vacl_sample *frame, const uint32_t *plane, int32_t i, int32_t j)
{
    const vacl_line line = get_frame_line(frame, j * CELL_SIZE + CELL_SIZE / 2);
    const int32_t depth = (int32_t)read_line_depth(&line, i * CELL_SIZE + CELL_SIZE / 2);
    return depth != 0 ? depth : read_corner_depth(frame, plane, i, j);
}

/* The bits of a cell and of the next eight in its row. */
static inline uint32_t read_visited_bits(const vacl_segmentation *segmentation, int32_t i, int32_t j)
{
    const uint32_t bit = (uint32_t)CELL_BIT_INDEX(i, j);
    return ((uint32_t)segmentation->visited[bit / 8] | (uint32_t)segmentation->visited[bit / 8 + 1] << 8) >> bit % 8;
}

static inline int is_visited(const vacl_segmentation *segmentation, int32_t i, int32_t j)
{
    return (int)(read_visited_bits(segmentation, i, j) & 1);
}

static inline void toggle_visited(vacl_segmentation *segmentation, uint32_t cell)
{
    segmentation->visited[(cell + CELL_BIT_INDEX(0, 0)) / 8] ^= (uint8_t)(1 << (cell + CELL_BIT_INDEX(0, 0)) % 8);
}

/* For a nonzero 9-bit mask: the powers of two are distinct modulo 11. */
static inline uint32_t find_lowest_bit(uint32_t bits)
{
    static const uint8_t bit_indices[11] = {0, 0, 1, 8, 2, 4, 9, 7, 3, 6, 5};
    return bit_indices[(bits & (0 - bits)) % 11];
}

/* Marks the connected component of cell (i, j). A depth discontinuity splits a segment; a face too steep for valid
 * depth does not. A small component is unmarked again. Returns the number of its cells on the frame border. */
static int32_t flood_fill(const vacl_sample *frame, const uint32_t *plane, vacl_segmentation *segmentation, int32_t i,
                          int32_t j, vacl_segment *segment)
{
    static const int8_t column_offsets[9] = {-1, 0, 1, -1, 0, 1, -1, 0, 1},
                        row_offsets[9] = {-1, -1, -1, 0, 0, 0, 1, 1, 1};
    uint16_t queue[QUEUE_CAPACITY];
    uint32_t head, tail = 1, unvisited, k;
    int32_t border_count = 0, left = i, right = i, top = j, bottom = j, depth_sum = 0;
    queue[0] = (uint16_t)(j * COLUMNS + i);
    toggle_visited(segmentation, queue[0]);
    for (k = 0; k <= MAX_SPAN; k++) {
        ((volatile uint32_t *)segment->cells)[k] = 0; /* no memset */
    }
    for (head = 0; head < tail; head++) {
        int32_t depth;
        i = queue[head % QUEUE_CAPACITY] % COLUMNS;
        j = queue[head % QUEUE_CAPACITY] / COLUMNS;
        depth = read_cell_depth(frame, plane, i, j);
        depth_sum += depth;
        segment->cells[(uint32_t)j % (MAX_SPAN + 1)] |= (uint32_t)1 << (i & 31);
        left = min_int32(left, i);
        right = max_int32(right, i);
        top = min_int32(top, j);
        bottom = max_int32(bottom, j);
        unvisited = ALL_NEIGHBORS ^ ((read_visited_bits(segmentation, i - 1, j - 1) & 7) |
                                     (read_visited_bits(segmentation, i - 1, j) & 7) << 3 |
                                     (read_visited_bits(segmentation, i - 1, j + 1) & 7) << 6);
        if (i == 0 || j == 0 || i == COLUMNS - 1 || j == ROWS - 1) {
            unvisited &= (i == 0 ? NOT_LEFT : ALL_NEIGHBORS) & (i == COLUMNS - 1 ? NOT_RIGHT : ALL_NEIGHBORS);
            unvisited &= (j == 0 ? NOT_ABOVE : ALL_NEIGHBORS) & (j == ROWS - 1 ? NOT_BELOW : ALL_NEIGHBORS);
            border_count++;
        }
        for (; unvisited != 0 && tail - head < QUEUE_CAPACITY; unvisited &= unvisited - 1) {
            int32_t a, b, neighbor_depth, max_depth_step = VACL_MAX_CELL_DEPTH_STEP;
            k = find_lowest_bit(unvisited);
            a = i + column_offsets[k];
            b = j + row_offsets[k];
            neighbor_depth = read_cell_depth(frame, plane, a, b);
            if (neighbor_depth < VACL_MIN_DEPTH) {
                if (!is_foreground_cell(plane, a, b, neighbor_depth)) {
                    continue;
                }
                a += column_offsets[k];
                b += row_offsets[k];
                max_depth_step *= 2;
                if ((uint32_t)a >= COLUMNS || (uint32_t)b >= ROWS || is_visited(segmentation, a, b)) {
                    continue;
                }
                neighbor_depth = read_cell_depth(frame, plane, a, b);
                if (neighbor_depth < VACL_MIN_DEPTH) {
                    continue;
                }
            }
            if ((uint32_t)(neighbor_depth - depth + max_depth_step) <= 2 * (uint32_t)max_depth_step &&
                is_foreground_cell(plane, a, b, neighbor_depth)) {
                const uint16_t cell = (uint16_t)(b * COLUMNS + a);
                queue[tail++ % QUEUE_CAPACITY] = cell;
                toggle_visited(segmentation, cell);
            }
        }
    }
    for (head = 0; tail < VACL_MIN_SEGMENT_CELLS && head < tail; head++) {
        toggle_visited(segmentation, queue[head]);
    }
    segment->left = (int16_t)left;
    segment->right = (int16_t)right;
    segment->top = (int16_t)top;
    segment->bottom = (int16_t)bottom;
    segment->count = (int32_t)tail;
    segment->depth = depth_sum / segment->count;
    return border_count;
}

/* Stores the segment grown from seed (i, j), if it may be the part. */
static void grow_segment(const vacl_sample *frame, const uint32_t *plane, vacl_segmentation *segmentation, int32_t i,
                         int32_t j)
{
    vacl_segment overflow_segment, *segment = segmentation->count < MAX_SEGMENTS
                                                  ? &segmentation->segments[segmentation->count]
                                                  : &overflow_segment;
    const int32_t border_count = flood_fill(frame, plane, segmentation, i, j, segment);
    const int32_t span = max_int32(segment->right - segment->left, segment->bottom - segment->top);
    const vacl_status status = segment->count < VACL_MIN_SEGMENT_CELLS ? VACL_EMPTY
                               : span > min_int32(VACL_MAX_EXTENT_TIMES_DEPTH / segment->depth / CELL_SIZE, MAX_SPAN)
                                   ? VACL_CLUTTERED
                               : border_count > 2                    ? VACL_CLIPPED
                               : segmentation->count == MAX_SEGMENTS ? VACL_CROWDED
                                                                     : VACL_OK;
    segmentation->rejection_status = status > segmentation->rejection_status ? status : segmentation->rejection_status;
    if (status == VACL_OK) {
        for (i = segmentation->count;
             i > 0 && segmentation->segments[segmentation->order_by_size[i - 1]].count < segment->count; i--) {
            ((volatile uint8_t *)segmentation->order_by_size)[i] = segmentation->order_by_size[i - 1]; /* no memmove */
        }
        segmentation->order_by_size[i] = (uint8_t)segmentation->count++;
    }
}

/* VACL_OK if there is a candidate segment. Seeds lie on a staggered grid. If they find nothing, the cells between
 * them are used as seeds next. */
static vacl_status segment_frame(const vacl_sample *frame, vacl_segmentation *segmentation, vacl_part *part)
{
    const vacl_status status = find_plane(frame, part->plane);
    const uint32_t plane[3] = {part->plane[0], part->plane[1], part->plane[2]};
    int32_t i, j, phase;
    segmentation->count = 0;
    segmentation->rejection_status = status == VACL_OK ? VACL_EMPTY : status;
    for (i = 0; i < (int32_t)sizeof segmentation->visited; i++) {
        ((volatile uint8_t *)segmentation->visited)[i] = 0;
    }
    for (phase = 0; status == VACL_OK && segmentation->count == 0 && phase < VACL_SEED_STEP; phase++) {
        for (j = 0; j < ROWS; j++) {
            for (i = (phase + 2 * j) % VACL_SEED_STEP; i < COLUMNS; i += VACL_SEED_STEP) {
                const int32_t depth = read_cell_depth(frame, plane, i, j);
                if (is_foreground_cell(plane, i, j, depth) && depth >= VACL_MIN_DEPTH &&
                    !is_visited(segmentation, i, j)) {
                    grow_segment(frame, part->plane, segmentation, i, j);
                }
            }
        }
    }
    return segmentation->count > 0 ? VACL_OK : segmentation->rejection_status;
}

/* Sets `part` to the segment of this `rank`: its cells, and adjacent cells that belong to no other segment. */
static void select_segment(const vacl_segmentation *segmentation, int32_t rank, vacl_part *part)
{
    const vacl_segment *segment = &segmentation->segments[segmentation->order_by_size[rank]];
    const int32_t left = max_int32(segment->left - 1, 0), top = max_int32(segment->top - 1, 0);
    const int32_t columns = min_int32(segment->right + 2, COLUMNS) - left;
    uint32_t above = 0, current = 0, others = 0;
    int32_t i, j;
    for (j = top; j <= top + 32; j++) {
        uint32_t below = 0, others_below = 0;
        if (j >= segment->top && j <= segment->bottom) {
            below = segment->cells[j % (MAX_SPAN + 1)];
            below = below >> (left & 31) | below << (-left & 31);
        }
        for (i = 0; j <= min_int32(segment->bottom + 1, ROWS - 1) && i < columns; i += 8) {
            others_below |= (read_visited_bits(segmentation, left + i, j) & ((1u << min_int32(columns - i, 8)) - 1))
                            << i;
        }
        if (j > top) {
            const uint32_t dilated = above | current | below;
            part->cells[j - top - 1] = ((dilated | dilated << 1 | dilated >> 1) & ~others) | current;
        }
        above = current;
        current = below;
        others = others_below;
    }
    part->left = left * CELL_SIZE;
    part->top = top * CELL_SIZE;
    part->right = min_int32((segment->right + 2) * CELL_SIZE, VACL_WIDTH) - 1;
    part->bottom = min_int32((segment->bottom + 2) * CELL_SIZE, VACL_HEIGHT) - 1;
    part->depth = segment->depth;
    part->min_depth = max_int32(segment->depth - VACL_MAX_DEPTH_EXTENT, VACL_MIN_DEPTH);
    part->max_depth = min_int32(segment->depth + VACL_MAX_DEPTH_EXTENT, VACL_MAX_DEPTH);
    part->pixels = segment->count * CELL_SIZE * CELL_SIZE;
}

/* The largest segment. */
static inline vacl_status find_part(const vacl_sample *frame, vacl_part *out)
{
    vacl_segmentation segmentation;
    const vacl_status status = segment_frame(frame, &segmentation, out);
    if (status == VACL_OK) {
        select_segment(&segmentation, /*rank=*/0, out);
    }
    return status;
}

#endif
