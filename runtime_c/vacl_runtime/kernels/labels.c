/* The label map: the needle map segmented at creases and depth discontinuities, with the target region and its largest
 * neighbor.
 *
 * Smooth connected components become regions first. Normals are blurred near a crease, so each node there then joins
 * the region on whose surface it lies. Large components that remain have high curvature, and become separate
 * regions. */
#ifndef VACL_KERNELS_LABELS_C
#define VACL_KERNELS_LABELS_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "core/magnitude.c"
#include "core/min_max.c"
#include "core/vectors.c"
#include "kernels/needles.c"

#define MAX_REGIONS ((int32_t)(sizeof(((vacl_labels *)0)->area) / sizeof(int32_t)) - 1)
#define MAX_SMOOTH_REGIONS (MAX_REGIONS - 4)
#define MIN_SMOOTH_NODES 6
#define MIN_CURVED_NODES 12
#define GROWTH_ITERATIONS 2
#define ADJACENCY_DISTANCE 2 /* a depth discontinuity leaves a line of nodes that belong to neither side */

enum { NEWLY_ASSIGNED = 64, MARK_SMALL = 253, MARK_SMOOTH = 254, MARK_UNASSIGNED = 255 };

static int is_smooth(const vacl_needles *needles, int32_t node)
{
    int grid_axis, axis;
    for (grid_axis = 0; grid_axis < 2; grid_axis++) {
        const int32_t offset = grid_axis ? needles->columns : 1, before = node - offset, after = node + offset;
        const int32_t from = needles->area_factor[before] != 0 && is_connected(needles, node, before) ? before : node;
        const int32_t to = needles->area_factor[after] != 0 && is_connected(needles, node, after) ? after : node;
        int32_t normal_delta[3];
        for (axis = 0; axis < 3; axis++) {
            normal_delta[axis] = needles->normal[3 * to + axis] - needles->normal[3 * from + axis];
        }
        if (compute_dot_product(normal_delta, normal_delta) > VACL_CREASE_THRESHOLD) {
            return 0;
        }
    }
    return 1;
}

/* Labels the connected nodes that share the mark of `seed`, or marks them as small. Returns whether there are at least
 * min_size. */
static int fill_component(const vacl_needles *needles, int32_t seed, int32_t label, int32_t min_size, uint8_t *labels)
{
    uint16_t queue[MAX_NODES];
    const uint8_t mark = labels[seed];
    int32_t size = 1, head;
    int direction;
    queue[0] = (uint16_t)seed;
    labels[seed] = MARK_SMALL;
    for (head = 0; head < size; head++) {
        for (direction = 0; direction < 4; direction++) {
            const int32_t other = queue[head] + (direction & 1 ? needles->columns : 1) * (direction & 2 ? -1 : 1);
            if (labels[other] == mark && needles->area_factor[other] != 0 &&
                is_connected(needles, queue[head], other)) {
                labels[other] = MARK_SMALL;
                queue[size++] = (uint16_t)other;
            }
        }
    }
    for (head = 0; size >= min_size && head < size; head++) {
        labels[queue[head]] = (uint8_t)label;
    }
    return size >= min_size;
}

/* Labels each component with this `mark`. While the region count exceeds max_regions, it doubles min_size. */
static void label_components(const vacl_needles *needles, uint8_t mark, int32_t min_size, int32_t max_regions,
                             vacl_labels *out)
{
    const int32_t node_count = needles->rows * needles->columns, initial_count = out->regions;
    int32_t node;
    for (;; min_size *= 2) {
        for (node = 0; node < node_count && out->regions <= max_regions; node++) {
            if (out->label[node] == mark && needles->area_factor[node] != 0) {
                out->regions += fill_component(needles, node, out->regions + 1, min_size, out->label);
            }
        }
        if (out->regions <= max_regions) {
            break;
        }
        for (node = 0; node < node_count; node++) {
            if (out->label[node] > initial_count && out->label[node] <= MARK_SMALL) {
                out->label[node] = mark;
            }
        }
        out->regions = initial_count;
        out->crowded = 1;
    }
    for (node = 0; node < node_count; node++) {
        if (out->label[node] == MARK_SMALL) {
            out->label[node] = MARK_UNASSIGNED;
        }
    }
}

/* Assigns `node` to the region of the neighbor whose source has the nearest tangent plane, if that is within half a
 * pitch. */
static void assign_to_nearest_region(const vacl_needles *needles, int32_t node, vacl_labels *out)
{
    int32_t min_distance = (max_int32(needles->pitch[0], needles->pitch[1]) * NORMAL_LENGTH) >> 5, i, j;
    int axis;
    for (j = -1; j <= 1; j++) {
        for (i = -1; i <= 1; i++) {
            const int32_t other = node + j * needles->columns + i, source = out->source[other];
            int32_t height = 0;
            if (out->label[other] == 0 || out->label[other] > MAX_REGIONS) {
                continue;
            }
            for (axis = 0; axis < 3; axis++) {
                height += needles->normal[3 * source + axis] *
                          (needles->point[3 * node + axis] - needles->point[3 * source + axis]);
            }
            if (absolute_int32(height) < min_distance) {
                min_distance = absolute_int32(height);
                out->label[node] = (uint8_t)(out->label[other] + NEWLY_ASSIGNED);
                out->source[node] = (uint16_t)source;
            }
        }
    }
}

static void grow_regions(const vacl_needles *needles, vacl_labels *out)
{
    const int32_t node_count = needles->rows * needles->columns;
    int32_t node;
    for (node = 0; node < node_count; node++) {
        if (out->label[node] == MARK_UNASSIGNED) {
            assign_to_nearest_region(needles, node, out);
        }
    }
    for (node = 0; node < node_count; node++) {
        if (out->label[node] != MARK_UNASSIGNED) {
            out->label[node] &= NEWLY_ASSIGNED - 1;
        }
    }
}

/* Q6, relative to a fronto-parallel node at the origin's depth. */
static inline int32_t compute_node_area(const vacl_needles *needles, const vacl_labels *labels, int32_t node)
{
    return (needles->hits[node] * needles->area_factor[labels->source[node]] + 8) >> 4;
}

static void measure_regions(const vacl_needles *needles, vacl_labels *out)
{
    int32_t node, label, distance;
    int grid_axis;
    for (label = 0; label <= MAX_REGIONS; label++) {
        ((volatile int32_t *)out->area)[label] = 0; /* volatile keeps the compiler from calling memset */
        ((volatile int32_t *)out->touches)[label] = 0;
    }
    for (node = 0; node < needles->rows * needles->columns; node++) {
        label = out->label[node];
        if (label == 0 || label == MARK_UNASSIGNED) {
            out->label[node] = 0;
            continue;
        }
        out->area[label] += compute_node_area(needles, out, node);
        for (grid_axis = 0; grid_axis < 2; grid_axis++) {
            for (distance = 1; distance <= ADJACENCY_DISTANCE; distance++) {
                const int32_t other = out->label[max_int32(node - distance * (grid_axis ? needles->columns : 1), 0)];
                if (other != 0 && other != label) {
                    out->touches[label] |= (int32_t)1 << other;
                    out->touches[other] |= (int32_t)1 << label;
                }
            }
        }
    }
}

/* Among the labels in label_mask; 0 if there is none. */
static int32_t find_largest_region(const vacl_labels *labels, int32_t label_mask)
{
    int32_t label, largest = 0;
    for (label = 1; label <= labels->regions; label++) {
        if ((label_mask >> label & 1) && labels->area[label] > labels->area[largest]) {
            largest = label;
        }
    }
    return largest;
}

static void build_label_map(const vacl_needles *needles, vacl_labels *out)
{
    int32_t node, iteration;
    for (node = 0; node < needles->rows * needles->columns; node++) {
        const int smooth = needles->area_factor[node] != 0 && is_smooth(needles, node);
        out->label[node] = smooth ? MARK_SMOOTH : needles->hits[node] != 0 ? MARK_UNASSIGNED : 0;
        out->source[node] = (uint16_t)node;
    }
    out->regions = out->crowded = 0;
    label_components(needles, MARK_SMOOTH, MIN_SMOOTH_NODES, MAX_SMOOTH_REGIONS, out);
    for (iteration = 0; iteration < GROWTH_ITERATIONS; iteration++) {
        grow_regions(needles, out);
    }
    label_components(needles, MARK_UNASSIGNED, MIN_CURVED_NODES, MAX_REGIONS, out);
    measure_regions(needles, out);
    out->chosen[0] = find_largest_region(out, INT32_MAX);
    out->chosen[1] = find_largest_region(out, out->touches[out->chosen[0]]);
}

#endif
