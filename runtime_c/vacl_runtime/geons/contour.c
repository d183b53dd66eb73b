/* A region's outer contour as POINTS points, clockwise in the image, in Q4 cells, and the neighbor at each point. */
#ifndef VACL_GEONS_CONTOUR_C
#define VACL_GEONS_CONTOUR_C

#include <stdint.h>

#include "generated/vacl_config.h"

#include "geons/cells.c"

enum { POINTS = VACL_GEON_POINTS, CONTACT_SHIFT = 6 };

typedef struct {
    vacl_point points[POINTS + 1]; /* the last repeats the first */
    uint8_t contacts[POINTS];      /* a VACL_CONTACT_ value in the flag bits, and a region number or 0 */
} vacl_contour;

/* A crack between two cells: the one inside, and the heading with which the outside is on the left. */
typedef struct {
    int32_t u, v, du, dv;
} vacl_crack;

static inline int is_in_grid(int32_t u, int32_t v)
{
    return (uint32_t)u < VACL_COLUMNS && (uint32_t)v < VACL_ROWS;
}

static inline int32_t get_edge_code(const vacl_work *work, int32_t u, int32_t v)
{
    return is_in_grid(u, v) ? work->map[v * VACL_COLUMNS + u] & CODE_MASK : 0;
}

static inline void find_next_crack(const vacl_work *work, int32_t region_number, vacl_crack *crack)
{
    const int32_t du = crack->du, dv = crack->dv, u = crack->u + du, v = crack->v + dv;
    if (get_edge_code(work, u, v) != region_number) {
        crack->du = -dv;
        crack->dv = du;
    } else if (get_edge_code(work, u + dv, v - du) != region_number) {
        crack->u = u;
        crack->v = v;
    } else {
        crack->u = u + dv;
        crack->v = v - du;
        crack->du = dv;
        crack->dv = -du;
    }
}

static int32_t classify_crack_contact(const vacl_work *work, int32_t region_number, const vacl_crack *crack)
{
    const int32_t flags = work->map[crack->v * VACL_COLUMNS + crack->u] & ~CODE_MASK;
    int32_t gap, other = 0, contact;
    if (!is_in_grid(crack->u + crack->dv, crack->v - crack->du)) {
        return VACL_CONTACT_BORDER << CONTACT_SHIFT;
    }
    for (gap = 1; gap <= 3 && other == 0; gap++) {
        other = get_edge_code(work, crack->u + gap * crack->dv, crack->v - gap * crack->du);
        other = other >= UNLABELED ? 0 : other;
    }
    other = other == region_number ? 0 : other;
    contact = flags == OCCLUDED_FLAG                 ? VACL_CONTACT_OCCLUDED
              : flags == 0 && other != 0 && gap <= 3 ? VACL_CONTACT_JOINED
                                                     : VACL_CONTACT_FREE;
    return contact << CONTACT_SHIFT | other;
}

static void trace_contour(vacl_work *work, int32_t index, vacl_contour *contour)
{
    vacl_region *region = &work->regions[index];
    const int32_t u = region->first_cell % VACL_COLUMNS, v = region->first_cell / VACL_COLUMNS;
    vacl_crack crack, next;
    int32_t count = 0, crack_index = 0, k;

    crack.u = u;
    crack.v = v;
    crack.du = 1;
    crack.dv = 0;
    do {
        find_next_crack(work, index + 1, &crack);
        count++;
    } while (crack.u != u || crack.v != v || crack.du != 1);
    next.u = u;
    next.v = v;
    next.du = 1;
    next.dv = 0;
    /* The points are evenly spaced on the polyline through the cracks' midpoints. */
    for (k = 0; k < POINTS; k++) {
        const int32_t fraction = k * count % POINTS;
        int32_t x, y;
        for (; crack_index <= k * count / POINTS; crack_index++) {
            crack.u = next.u;
            crack.v = next.v;
            crack.du = next.du;
            crack.dv = next.dv;
            find_next_crack(work, index + 1, &next);
        }
        x = (2 * crack.u + crack.dv) * (POINTS - fraction) + (2 * next.u + next.dv) * fraction;
        y = (2 * crack.v - crack.du) * (POINTS - fraction) + (2 * next.v - next.du) * fraction;
        contour->points[k].x = (int16_t)(x >> 3);
        contour->points[k].y = (int16_t)(y >> 3);
        contour->contacts[k] = (uint8_t)classify_crack_contact(work, index + 1, &crack);
    }
    contour->points[POINTS].x = contour->points[0].x;
    contour->points[POINTS].y = contour->points[0].y;
    region->perimeter = count;
}

#endif
