/* Moments of the part's points up to the third order, in a frame that rotates with the part: z along the ray to its
 * centroid, x along the silhouette's long axis toward the farther end, h the residual from the fitted plane.
 *
 * Sums are taken over (i, j, d): column, row and depth, each centered and within +-255. Their means are then fractions
 * of 256, and lengths are fractions of 256 << VACL_DEPTH_SHIFT samples, which is over one diameter. */
#ifndef VACL_KERNELS_MOMENTS_C
#define VACL_KERNELS_MOMENTS_C

#include <stdint.h>

#include "generated/vacl_config.h"
#include "generated/vacl_samples.h"

#include "core/fixed_point.c"
#include "core/min_max.c"
#include "scene/part_mask.c"
#include "scene/sampling_grid.c"

#if VACL_HAS_LENS
#include "scene/lens.c"
#endif

#define MIN_VARIANCE (ONE / 4096) /* regularizes division by a standard deviation in flat and thin views */

/* Indices of the sums, named by their factors. SUM_N is the point count. */
/* clang-format off */
enum {
    SUM_N, SUM_I, SUM_J, SUM_D,
    SUM_II, SUM_IJ, SUM_ID, SUM_JJ, SUM_JD, SUM_DD,
    SUM_III, SUM_IIJ, SUM_IID, SUM_IJJ, SUM_IJD, SUM_IDD, SUM_JJJ, SUM_JJD, SUM_JDD, SUM_DDD,
    SUM_COUNT
};
/* clang-format on */

static inline void accumulate_row_sums(const vacl_row *row, const vacl_pixel_grid *grid, int32_t depth, int32_t i_step,
                                       int32_t j, int64_t *sums)
{
    const int32_t left = grid->left, step = grid->column_step, jj = j * j;
    int32_t u = left + (grid->columns - 1) * step, i = (grid->columns - 1) * (i_step / 2);
    int32_t n = 0, si = 0, sii = 0, siii = 0, sd = 0, sid = 0, siid = 0, sdd = 0, sidd = 0, sddd = 0;
    do {
        if (is_part(row, u)) {
            const int32_t d = (read_row_depth(row, u) - depth) >> VACL_DEPTH_SHIFT, ii = i * i, dd = d * d;
            n++;
            si += i;
            sii += ii;
            siii += ii * i;
            siid += ii * d;
            sd += d;
            sid += i * d;
            sdd += dd;
            sidd += dd * i;
            sddd += dd * d;
        }
        i -= i_step;
        u -= step;
    } while (u >= left);
    if (n == 0) {
        return;
    }
    sums[SUM_N] += n;
    sums[SUM_I] += si;
    sums[SUM_J] += n * j;
    sums[SUM_D] += sd;
    sums[SUM_II] += sii;
    sums[SUM_IJ] += si * j;
    sums[SUM_ID] += sid;
    sums[SUM_JJ] += n * jj;
    sums[SUM_JD] += sd * j;
    sums[SUM_DD] += sdd;
    sums[SUM_III] += siii;
    sums[SUM_IIJ] += sii * j;
    sums[SUM_IID] += siid;
    sums[SUM_IJJ] += si * jj;
    sums[SUM_IJD] += sid * j;
    sums[SUM_IDD] += sidd;
    sums[SUM_JJJ] += n * jj * j;
    sums[SUM_JJD] += sd * jj;
    sums[SUM_JDD] += sdd * j;
    sums[SUM_DDD] += sddd;
}

/* The mean, covariance and third central moments. Returns the number of points. */
static int32_t compute_central_moments(const int64_t *sums, int32_t *mean, int32_t second[3][3], int32_t third[3][3][3])
{
    const int32_t count = (int32_t)sums[SUM_N], inverse_count = ((int32_t)1 << 30) / max_int32(count, 1);
    const int64_t *pair = sums + SUM_II, *triple = sums + SUM_III;
    int a, b, c;
    for (a = 0; a < 3; a++) {
        mean[a] = (int32_t)((sums[SUM_I + a] * inverse_count) >> 14);
    }
    for (a = 0; a < 3; a++) {
        for (b = a; b < 3; b++) {
            second[a][b] = second[b][a] = (int32_t)((*pair++ * inverse_count) >> 22) - mul_q24(mean[a], mean[b]);
        }
    }
    for (a = 0; a < 3; a++) {
        for (b = a; b < 3; b++) {
            const int32_t raw = second[a][b] + mul_q24(mean[a], mean[b]);
            for (c = b; c < 3; c++) {
                third[a][b][c] = third[a][c][b] = third[b][a][c] = third[b][c][a] = third[c][a][b] = third[c][b][a] =
                    (int32_t)((*triple++ * inverse_count) >> 30) - mul_q24(raw, mean[c]) -
                    mul_add_q24(mean[a], second[b][c], mean[b], second[a][c]);
            }
        }
    }
    return count;
}

/* The covariance of (i, j, d) with the coordinate `axis` . (i, j, d). */
static void compute_covariances(int32_t second[3][3], const int32_t *axis, int32_t *out)
{
    out[0] = dot_q24(second[0], axis);
    out[1] = dot_q24(second[1], axis);
    out[2] = dot_q24(second[2], axis);
}

static void scale_vector(int32_t *vector, int32_t factor)
{
    vector[0] = mul_q24(vector[0], factor);
    vector[1] = mul_q24(vector[1], factor);
    vector[2] = mul_q24(vector[2], factor);
}

/* The cosine and sine of the principal axis of a 2 x 2 covariance. */
static void find_principal_axis(int32_t xx, int32_t xy, int32_t yy, int32_t *cosine, int32_t *sine)
{
    int32_t half_difference = sub_q24(xx, yy) >> 1, off_diagonal = xy, radius, inverse;
    if (half_difference == 0 && off_diagonal == 0) {
        half_difference = ONE;
    }
    while (half_difference < ONE / 4 && half_difference > -ONE / 4 && off_diagonal < ONE / 4 &&
           off_diagonal > -ONE / 4) {
        half_difference *= 4;
        off_diagonal *= 4;
    }
    radius = compute_sqrt(mul_add_q24(half_difference, half_difference, off_diagonal, off_diagonal));
    *cosine = half_difference >= 0 ? add_q24(radius, half_difference) : off_diagonal;
    *sine = half_difference >= 0 ? off_diagonal : sub_q24(radius, half_difference);
    inverse = compute_reciprocal(compute_sqrt(mul_add_q24(*cosine, *cosine, *sine, *sine)));
    *cosine = mul_q24(*cosine, inverse);
    *sine = mul_q24(*sine, inverse);
}

static void compute_shape_features(int32_t third[3][3][3], int32_t axes[3][3], int32_t rise_x, int32_t rise_y,
                                   vacl_moments *out)
{
    int32_t contracted_once[3][3], contracted_twice[3], shape[10], *next = shape;
    int32_t skew_x, skew_y, rise_cos2, rise_sin2;
    int a, b, c;
    for (a = 0; a < 3; a++) {
        for (b = 0; b < 3; b++) {
            compute_covariances(third[b], axes[a], contracted_once[b]);
        }
        for (b = a; b < 3; b++) {
            compute_covariances(contracted_once, axes[b], contracted_twice);
            for (c = b; c < 3; c++) {
                *next++ = mul_q24(dot_q24(contracted_twice, axes[c]), 1000);
            }
        }
    }
    out->xxx = shape[0];
    out->xxy = shape[1];
    out->xxh = shape[2];
    out->xyy = shape[3];
    out->xyh = shape[4];
    out->xhh = shape[5];
    out->yyy = shape[6];
    out->yyh = shape[7];
    out->yhh = shape[8];
    out->hhh = shape[9];

    /* These do not depend on the principal axis, which is ill-conditioned when the silhouette is round. */
    skew_x = (out->xxx + out->xyy) * 4096;
    skew_y = (out->xxy + out->yyy) * 4096;
    rise_cos2 = mul_add_q24(rise_x, rise_x, rise_y, sub_q24(0, rise_y));
    rise_sin2 = mul_add_q24(rise_x, rise_y, rise_x, rise_y);
    out->bulge = out->xxh + out->yyh;
    out->skew_uphill = mul_add_q24(skew_x, rise_x, skew_y, rise_y) >> 12;
    out->skew_sideways = mul_add_q24(skew_x, rise_y, -skew_y, rise_x) >> 12;
    out->relief_uphill = mul_add_q24(out->xhh, rise_x, out->yhh, rise_y);
    out->relief_sideways = mul_add_q24(out->xhh, rise_y, -out->yhh, rise_x);
    out->skew_with_relief = mul_add_q24(skew_x, out->xhh * 4, skew_y, out->yhh * 4);
    out->skew_across_relief = mul_add_q24(skew_x, out->yhh * 4, -skew_y, out->xhh * 4);
    out->bend_uphill = mul_add_q24(out->xxh - out->yyh, rise_cos2, 2 * out->xyh, rise_sin2);
    out->bend_sideways = mul_add_q24(2 * out->xyh, rise_cos2, out->yyh - out->xxh, rise_sin2);
}

static inline void clear_sums(volatile int64_t *sums) /* volatile keeps the compiler from calling memset */
{
    int k;
    for (k = 0; k < SUM_COUNT; k++) {
        sums[k] = 0;
    }
}

#if VACL_HAS_LENS
/* Computes the `ray` to the centroid, and the `jacobian`: the x and y displacement at its depth per unit of i, then of
 * j. u_span and v_span are those units in Q8 pixels. */
static void linearize_lens(const vacl_moments *moments, int32_t u_span, int32_t v_span, int32_t *ray,
                           int32_t jacobian[2][2])
{
    const int32_t max_coordinates[2] = {VACL_WIDTH - 1, VACL_HEIGHT - 1};
    const int32_t center[2] = {min_int32(max_int32(moments->center_u, 0), 256 * max_coordinates[0]),
                               min_int32(max_int32(moments->center_v, 0), 256 * max_coordinates[1])};
    int axis, k;
    compute_lens_ray(center[0], center[1], ray);
    for (axis = 0; axis < 2; axis++) {
        const int32_t span = axis ? v_span : u_span, radius = span / 512 + 2;
        const int32_t low = max_int32(center[axis] / 256 - radius, 0),
                      high = min_int32(center[axis] / 256 + radius, max_coordinates[axis]);
        int32_t first[2], last[2];
        compute_lens_ray(axis ? center[0] : 256 * low, axis ? 256 * low : center[1], first);
        compute_lens_ray(axis ? center[0] : 256 * high, axis ? 256 * high : center[1], last);
        for (k = 0; k < 2; k++) {
            const int64_t per_span = (int64_t)((last[k] - first[k]) / (high - low)) * span >> 8;
            jacobian[axis][k] = (int32_t)(per_span * moments->center_depth >> (16 + VACL_DEPTH_SHIFT));
        }
    }
}
#endif

static inline void compute_moment_features(const int64_t *sums, const vacl_pixel_grid *grid, int32_t i_step,
                                           int32_t j_step, int32_t depth, vacl_moments *out)
{
    int32_t mean[3], second[3][3], third[3][3][3], axes[3][3], covariance_x[3], covariance_y[3], covariance_h[3];
    int32_t *const x = axes[0], *const y = axes[1], *const h = axes[2];
    int32_t k, count, u_span, v_span, a, b, aa, inverse_xz_norm, inverse_ray_norm, i_size, j_size, cosine, sine;
    int32_t xx, yy, zz, hh, x_gain, y_gain, rise_x, rise_y, slope_x, slope_y, area, secant, z_gain;
#if VACL_HAS_LENS
    int32_t ray[2], jacobian[2][2];
#endif

    count = compute_central_moments(sums, mean, second, third);

    /* Pixels and samples, Q8. */
    u_span = (grid->column_step << 16) / i_step;
    v_span = (grid->row_step << 16) / j_step;
    out->center_u = (2 * grid->left + (grid->columns - 1) * grid->column_step) * 128 + mul_q24(mean[0], u_span);
    out->center_v = (2 * grid->top + (grid->rows - 1) * grid->row_step) * 128 + mul_q24(mean[1], v_span);
    out->center_depth = depth * 256 + mul_q24(mean[2], 65536 << VACL_DEPTH_SHIFT);

    /* The ray to the centroid is (a, b, 1). Projecting along it removes the distortion of an off-center view. */
#if VACL_HAS_LENS
    linearize_lens(out, u_span, v_span, ray, jacobian);
    a = ray[0];
    b = ray[1];
    i_size = j_size = ONE;
#else
    a = (int32_t)(((int64_t)(out->center_u - VACL_CX) * VACL_INVERSE_FX) >> 12);
    b = (int32_t)(((int64_t)(out->center_v - VACL_CY) * VACL_INVERSE_FY) >> 12);
    i_size = (int32_t)(((((int64_t)u_span * VACL_INVERSE_FX) >> 12) * out->center_depth) >> (16 + VACL_DEPTH_SHIFT));
    j_size = (int32_t)(((((int64_t)v_span * VACL_INVERSE_FY) >> 12) * out->center_depth) >> (16 + VACL_DEPTH_SHIFT));
#endif
    aa = ONE + mul_q24(a, a);
    h[2] = compute_sqrt(aa + mul_q24(b, b));
    inverse_ray_norm = compute_reciprocal(h[2]);
    inverse_xz_norm = compute_reciprocal(compute_sqrt(aa));
    x[0] = mul_q24(i_size, inverse_xz_norm);
    x[1] = x[2] = y[2] = 0;
    h[0] = mul_q24(mul_q24(i_size, a), inverse_ray_norm);
    h[1] = mul_q24(mul_q24(j_size, b), inverse_ray_norm);
    y[0] = mul_q24(mul_q24(h[0], -b), inverse_xz_norm);
    y[1] = mul_q24(mul_q24(mul_q24(j_size, aa), inverse_ray_norm), inverse_xz_norm);
    area = mul_q24(mul_q24(x[0], y[1]), count * i_step * j_step * 256);
#if VACL_HAS_LENS
    area = mul_q24(area, mul_add_q24(jacobian[0][0], jacobian[1][1], jacobian[0][1], sub_q24(0, jacobian[1][0])));
    for (k = 0; k < 3; k++) {
        const int32_t per_i = mul_add_q24(axes[k][0], jacobian[0][0], axes[k][1], jacobian[0][1]);
        axes[k][1] = mul_add_q24(axes[k][0], jacobian[1][0], axes[k][1], jacobian[1][1]);
        axes[k][0] = per_i;
    }
#endif

    compute_covariances(second, x, covariance_x);
    compute_covariances(second, y, covariance_y);
    compute_covariances(second, h, covariance_h);
    find_principal_axis(dot_q24(x, covariance_x), dot_q24(x, covariance_y), dot_q24(y, covariance_y), &cosine, &sine);
    if (mul_add_q24(cosine, dot_q24(x, covariance_h), sine, dot_q24(y, covariance_h)) < 0) {
        cosine = sub_q24(0, cosine);
        sine = sub_q24(0, sine);
    }
    for (k = 0; k < 2; k++) {
        const int32_t rotated_x = mul_add_q24(cosine, x[k], sine, y[k]);
        y[k] = mul_add_q24(cosine, y[k], sub_q24(0, sine), x[k]);
        x[k] = rotated_x;
    }
    compute_covariances(second, x, covariance_x);
    compute_covariances(second, y, covariance_y);
    xx = dot_q24(x, covariance_x);
    yy = dot_q24(y, covariance_y);
    zz = dot_q24(h, covariance_h);

    /* From here x and y are in standard deviations, and h is the residual of z from the fitted plane. */
    x_gain = compute_reciprocal(compute_sqrt(add_q24(xx, MIN_VARIANCE)));
    y_gain = compute_reciprocal(compute_sqrt(add_q24(yy, MIN_VARIANCE)));
    scale_vector(x, x_gain);
    scale_vector(y, y_gain);
    scale_vector(covariance_x, x_gain);
    scale_vector(covariance_y, y_gain);
    rise_x = dot_q24(h, covariance_x);
    rise_y = dot_q24(h, covariance_y);
    h[0] = sub_q24(h[0], mul_add_q24(rise_x, x[0], rise_y, y[0]));
    h[1] = sub_q24(h[1], mul_add_q24(rise_x, x[1], rise_y, y[1]));
    compute_covariances(second, h, covariance_h);
    hh = dot_q24(h, covariance_h);
    scale_vector(h, compute_reciprocal(compute_sqrt(add_q24(hh, MIN_VARIANCE))));

    slope_x = mul_q24(rise_x, x_gain);
    slope_y = mul_q24(rise_y, y_gain);
    secant = compute_sqrt(add_q24(ONE, mul_add_q24(slope_x, slope_x, slope_y, slope_y)));
    out->area = mul_q24(area, VACL_AREA_SCALE);
    out->slanted_area = mul_q24(mul_q24(area, secant), VACL_AREA_SCALE);
    out->length = mul_q24(compute_sqrt(xx), VACL_LENGTH_SCALE);
    out->width = mul_q24(compute_sqrt(yy), VACL_LENGTH_SCALE);
    out->depth_spread = mul_q24(compute_sqrt(zz), VACL_LENGTH_SCALE);
    out->roughness = mul_q24(compute_sqrt(hh), VACL_LENGTH_SCALE);
    out->slanted_length = mul_q24(compute_sqrt(add_q24(xx, mul_q24(rise_x, rise_x))), VACL_LENGTH_SCALE);
    out->slanted_width = mul_q24(compute_sqrt(add_q24(yy, mul_q24(rise_y, rise_y))), VACL_LENGTH_SCALE);
    out->spread = mul_q24(compute_sqrt(add_q24(add_q24(xx, yy), zz)), VACL_LENGTH_SCALE);
    out->slope_x = mul_q24(slope_x, 1000);
    out->slope_y = mul_q24(slope_y, 1000);
    out->slant = mul_q24(secant, 1000);
    out->roundness = mul_q24(mul_q24(x_gain, compute_reciprocal(y_gain)), 1000);
    out->fill = mul_q24(mul_q24(mul_q24(area, x_gain), y_gain), 1000);

    out->x_u = mul_q24(covariance_x[0], u_span);
    out->x_v = mul_q24(covariance_x[1], v_span);
    out->x_depth = mul_q24(covariance_x[2], 65536 << VACL_DEPTH_SHIFT);
    out->y_u = mul_q24(covariance_y[0], u_span);
    out->y_v = mul_q24(covariance_y[1], v_span);
    out->y_depth = mul_q24(covariance_y[2], 65536 << VACL_DEPTH_SHIFT);

    z_gain = compute_reciprocal(compute_sqrt(add_q24(zz, MIN_VARIANCE)));
    compute_shape_features(third, axes, mul_q24(rise_x, z_gain), mul_q24(rise_y, z_gain), out);
}

#if !VACL_IS_STREAM
static void measure_moments(const vacl_sample *frame, const vacl_part *part, int32_t point_count, vacl_moments *out)
{
    vacl_pixel_grid grid;
    int64_t sums[SUM_COUNT];
    int32_t i_step, j_step, k;

    build_sampling_grid(frame, part, point_count, &grid);
    i_step = 2 * (255 / grid.columns);
    j_step = 2 * (255 / grid.rows);
    clear_sums(sums);
    for (k = 0; k < grid.rows; k++) {
        const vacl_row row = prepare_part_row(frame, part, grid.top + k * grid.row_step);
        accumulate_row_sums(&row, &grid, part->depth, i_step, (2 * k - grid.rows + 1) * (j_step / 2), sums);
    }
    compute_moment_features(sums, &grid, i_step, j_step, part->depth, out);
}
#endif

#endif
