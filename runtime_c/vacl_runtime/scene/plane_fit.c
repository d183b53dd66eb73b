/* Finds the table: of the planes through three samples of a sparse grid, the one with the most inliers. */
#ifndef VACL_SCENE_PLANE_FIT_C
#define VACL_SCENE_PLANE_FIT_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "core/division.c"
#include "core/min_max.c"
#include "scene/plane_row.c"

#if VACL_HAS_LENS
#include "generated/vacl_lens.h"
#endif

#define PLANE_GRID_SIDE 12
#define MIN_PLANE_INLIERS 16

typedef struct {
    int32_t inverse_depths[PLANE_GRID_SIDE * PLANE_GRID_SIDE]; /* 0 for an invalid sample */
    int32_t offset, gradient_x,
        gradient_y; /* the plane, Q8: its value at the first sample and its gradients per step */
} vacl_plane_grid;

/* `plane` is the plane's inverse depth at the sample, Q8. */
static inline int is_plane_inlier(int32_t inverse_depth, int32_t plane)
{
    const int32_t tolerance = inverse_depth * VACL_PLANE_TOLERANCE >> 8;
    return inverse_depth != 0 && (uint32_t)(plane - 256 * inverse_depth + tolerance) <= 2 * (uint32_t)tolerance;
}

/* Exits early, with an undercount, once the count cannot exceed best_count. */
static int32_t count_plane_inliers(const vacl_plane_grid *grid, int32_t best_count)
{
    int32_t i, j, count = 0;
    for (j = 0; j < PLANE_GRID_SIDE && count + (PLANE_GRID_SIDE - j) * PLANE_GRID_SIDE > best_count; j++) {
        int32_t plane = grid->offset + grid->gradient_y * j;
        for (i = 0; i < PLANE_GRID_SIDE; i++) {
            count += is_plane_inlier(grid->inverse_depths[j * PLANE_GRID_SIDE + i], plane);
            plane += grid->gradient_x;
        }
    }
    return count;
}

/* Whether the plane is in front of the camera and within the maximum table tilt. This also bounds its coefficients. */
static int is_plausible_plane(const vacl_plane_grid *grid)
{
    const int64_t x = (int64_t)grid->gradient_x * VACL_GRID_FX >> 16,
                  y = (int64_t)grid->gradient_y * VACL_GRID_FY >> 16;
    const int64_t z =
        (grid->offset + ((int64_t)grid->gradient_x * VACL_GRID_CX + (int64_t)grid->gradient_y * VACL_GRID_CY) / 256) >>
        8;
    return z > 0 && z < 1 << 19 && x > -8 * z && x < 8 * z && y > -8 * z && y < 8 * z &&
           x * x + y * y <= z * z * VACL_MAX_TILT_TANGENT_SQUARED;
}

/* Least squares over the inliers. Returns the inlier count. */
static int32_t refit_plane(vacl_plane_grid *grid)
{
    int32_t i, j, n = 0, si = 0, sj = 0, sii = 0, sij = 0, sjj = 0;
    int64_t sw = 0, siw = 0, sjw = 0, ii, ij, jj;
    for (j = 0; j < PLANE_GRID_SIDE; j++) {
        int32_t plane = grid->offset + grid->gradient_y * j, row_n = 0, row_i = 0, row_w = 0, row_iw = 0;
        for (i = 0; i < PLANE_GRID_SIDE; i++) {
            const int32_t w = grid->inverse_depths[j * PLANE_GRID_SIDE + i];
            if (is_plane_inlier(w, plane)) {
                row_n++;
                row_i += i;
                sii += i * i;
                row_w += w;
                row_iw += i * w;
            }
            plane += grid->gradient_x;
        }
        n += row_n;
        si += row_i;
        sj += row_n * j;
        sij += row_i * j;
        sjj += row_n * j * j;
        sw += row_w;
        siw += row_iw;
        sjw += j * row_w;
    }
    ii = n * sii - si * si;
    ij = n * sij - si * sj;
    jj = n * sjj - sj * sj;
    siw = n * siw - si * sw;
    sjw = n * sjw - sj * sw;
    if (n < MIN_PLANE_INLIERS || ii * jj == ij * ij) {
        return 0;
    }
    grid->gradient_x = divide_saturated(256 * (jj * siw - ij * sjw), ii * jj - ij * ij);
    grid->gradient_y = divide_saturated(256 * (ii * sjw - ij * siw), ii * jj - ij * ij);
    grid->offset = divide_saturated(256 * sw - (int64_t)grid->gradient_x * si - (int64_t)grid->gradient_y * sj, n);
    return is_plausible_plane(grid) ? n : 0;
}

/* The grid is regular in the frame of a pinhole, where a plane is linear. Returns 0 outside the frame. */
static inline uint32_t read_grid_depth(const vacl_sample *frame, int32_t i, int32_t j)
{
#if VACL_HAS_LENS
    const int32_t u = lens_grid_pixels[2 * (j * PLANE_GRID_SIDE + i)],
                  v = lens_grid_pixels[2 * (j * PLANE_GRID_SIDE + i) + 1];
#else
    const int32_t u = VACL_GRID_LEFT + i * VACL_GRID_DU, v = VACL_GRID_TOP + j * VACL_GRID_DV;
#endif
    const vacl_line line = get_frame_line(frame, min_int32(v, VACL_HEIGHT - 1));
    return u < VACL_WIDTH && v < VACL_HEIGHT ? read_line_depth(&line, u) : 0;
}

static vacl_status find_plane(const vacl_sample *frame, uint32_t *plane)
{
    vacl_plane_grid grid;
    int32_t i, j, k, valid_count = 0, saturated_count = 0, best_count = 0, offset = 0, gradient_u = 0, gradient_v = 0;
    for (j = 0; j < PLANE_GRID_SIDE; j++) {
        for (i = 0; i < PLANE_GRID_SIDE; i++) {
            const uint32_t depth = read_grid_depth(frame, i, j);
            const int is_valid = depth >= VACL_MIN_PLANE_DEPTH && depth <= VACL_MAX_PLANE_DEPTH;
            grid.inverse_depths[j * PLANE_GRID_SIDE + i] = is_valid ? (int32_t)(VACL_INVERSE_DEPTH_SCALE / depth) : 0;
            valid_count += is_valid;
            saturated_count += depth == UINT16_MAX;
        }
    }
    /* Right triangles are tested in pseudorandom order, with legs toward the grid's center: long ones first. */
    for (k = 0; k < PLANE_GRID_SIDE * PLANE_GRID_SIDE && 5 * best_count < 3 * valid_count; k++) {
        const int32_t corner = (k * 89 + 13) % (PLANE_GRID_SIDE * PLANE_GRID_SIDE), leg = k % 3 == 2   ? 2
                                                                                          : k % 3 == 1 ? 3
                                                                                                       : 5;
        const int32_t di = corner % PLANE_GRID_SIDE < PLANE_GRID_SIDE / 2 ? leg : -leg,
                      dj = corner / PLANE_GRID_SIDE < PLANE_GRID_SIDE / 2 ? leg : -leg;
        const int32_t *inverse_depth = grid.inverse_depths + corner;
        int32_t count;
        if (inverse_depth[0] == 0 || inverse_depth[di] == 0 || inverse_depth[dj * PLANE_GRID_SIDE] == 0) {
            continue;
        }
        grid.gradient_x = 256 * (inverse_depth[di] - inverse_depth[0]) / di;
        grid.gradient_y = 256 * (inverse_depth[dj * PLANE_GRID_SIDE] - inverse_depth[0]) / dj;
        grid.offset = 256 * inverse_depth[0] - grid.gradient_x * (corner % PLANE_GRID_SIDE) -
                      grid.gradient_y * (corner / PLANE_GRID_SIDE);
        if (!is_plausible_plane(&grid)) {
            continue;
        }
        count = count_plane_inliers(&grid, best_count);
        if (count > best_count) {
            best_count = count;
            offset = grid.offset;
            gradient_u = grid.gradient_x;
            gradient_v = grid.gradient_y;
        }
    }
    grid.offset = offset;
    grid.gradient_x = gradient_u;
    grid.gradient_y = gradient_v;
    if (best_count == 0 || refit_plane(&grid) == 0 || 5 * refit_plane(&grid) <= valid_count) {
        return 2 * saturated_count > PLANE_GRID_SIDE * PLANE_GRID_SIDE ? VACL_SATURATED : VACL_NO_PLANE;
    }
    gradient_u = grid.gradient_x / VACL_GRID_DU;
    gradient_v = grid.gradient_y / VACL_GRID_DV;
    plane[PLANE_OFFSET] = (uint32_t)(grid.offset - gradient_u * VACL_GRID_LEFT - gradient_v * VACL_GRID_TOP);
    plane[PLANE_GRADIENT_X] = (uint32_t)gradient_u;
    plane[PLANE_GRADIENT_Y] = (uint32_t)gradient_v;
    return VACL_OK;
}

#endif
