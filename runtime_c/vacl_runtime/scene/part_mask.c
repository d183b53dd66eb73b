/* The part's pixel mask: a depth range and, on a table, the pixels of one segment that are above the plane. Kernels
 * read the frame only through these functions. */
#ifndef VACL_SCENE_PART_MASK_C
#define VACL_SCENE_PART_MASK_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#if VACL_HAS_TABLE
#include "scene/plane_row.c"
#endif

typedef struct {
    vacl_line line;
    uint32_t min_depth; /* the part's depths are min_depth .. min_depth + span */
    uint32_t span;
#if VACL_HAS_TABLE
    vacl_plane_row plane;
    int32_t first_cell;
    uint32_t cells; /* the segment's cell mask; bit 0 is first_cell */
#endif
} vacl_row;

static inline vacl_row prepare_part_row(const vacl_sample *frame, const vacl_part *part, int32_t v)
{
#if VACL_HAS_TABLE
    const uint32_t cell = (uint32_t)((v >> VACL_CELL_SHIFT) - (part->top >> VACL_CELL_SHIFT));
#endif
    vacl_row row;
    row.line = get_frame_line(frame, v);
    row.min_depth = (uint32_t)part->min_depth;
    row.span = (uint32_t)(part->max_depth - part->min_depth);
#if VACL_HAS_TABLE
    row.plane = prepare_plane_row(part->plane, v);
    row.first_cell = part->left >> VACL_CELL_SHIFT;
    row.cells = cell < 32 ? part->cells[cell] : 0;
#endif
    return row;
}

static inline int32_t read_row_depth(const vacl_row *row, int32_t u)
{
    return (int32_t)read_line_depth(&row->line, u);
}

#if VACL_HAS_TABLE
/* plane_inverse_depth is VACL_INVERSE_DEPTH_SCALE * 256 / the plane's depth. */
static inline int is_above_table(int32_t depth, int32_t plane_inverse_depth)
{
    /* The high word alone has the sign, which avoids a 64-bit comparison. */
    return (int32_t)(((int64_t)(depth + VACL_PLANE_CLEARANCE) * plane_inverse_depth -
                      (int64_t)VACL_INVERSE_DEPTH_SCALE * 256) >>
                     32) < 0;
}

#endif
static inline int is_part(const vacl_row *row, int32_t u)
{
#if VACL_HAS_TABLE
    const uint32_t cell = (uint32_t)((u >> VACL_CELL_SHIFT) - row->first_cell);
    return cell < 32 && (row->cells >> cell & 1) && read_line_depth(&row->line, u) - row->min_depth <= row->span &&
           is_above_table(read_row_depth(row, u), evaluate_plane_row(&row->plane, u));
#else
    return read_line_depth(&row->line, u) - row->min_depth <= row->span;
#endif
}

#endif
