/* Point-to-plane ICP of the cloud against the model's SDF. */
#ifndef VACL_POSE_ICP_C
#define VACL_POSE_ICP_C

#include <stdint.h>

#include "generated/vacl_model.h"
#include "vacl_workspace.h"

#include "core/min_max.c"
#include "pose/algebra.c"
#include "pose/context.c"
#include "pose/intrinsics.c"
#include "pose/sdf.c"

#define DAMPING 0.0015f /* for each point; damps unconstrained directions */
#define FIXED_AXIS_DAMPING 1e5f

/* The Jacobian's columns: rotation, translation, then these. */
enum { RESIDUAL_COLUMN = 6, SCALE_COLUMN, STRETCH_COLUMN, JACOBIAN_COLUMNS };

typedef struct {
    float mean_residual; /* after the step: the mean of (distance / inlier_threshold)^2, each term at most 1 */
    float outlier_score; /* before it: the mean square of those terms, which noise adds little to */
    float step_squared;  /* about the squared displacement of the part's rim */
} vacl_icp_result;

/* Solves the system in place. Only the upper triangle is read; column 6 is the right-hand side and then the solution.
 * Returns the reduction of the sum of squares. */
static float solve_system(float m[6][7])
{
    float reduction = 0.0f;
    int i, j, k;
    UNROLLED
    for (i = 0; i < 6; i++) {
        reduction += m[i][6] * m[i][6] / m[i][i];
        UNROLLED
        for (j = i + 1; j < 6; j++) {
            const float factor = m[i][j] / m[i][i];
            UNROLLED
            for (k = j; k < 7; k++) {
                m[j][k] -= factor * m[i][k];
            }
        }
    }
    UNROLLED
    for (i = 5; i >= 0; i--) {
        UNROLLED
        for (j = i + 1; j < 6; j++) {
            m[i][6] -= m[i][j] * m[j][6];
        }
        m[i][6] /= m[i][i];
    }
    return reduction;
}

/* transpose(vector) inverse(H) vector, for the H that solve_system has factored into `m`. Overwrites `vector`. */
static float compute_inverse_form(float m[6][7], float *vector)
{
    float sum = 0.0f;
    int i, j;
    UNROLLED
    for (i = 0; i < 6; i++) {
        const float ratio = vector[i] / m[i][i];
        sum += vector[i] * ratio;
        UNROLLED
        for (j = i + 1; j < 6; j++) {
            vector[j] -= m[i][j] * ratio;
        }
    }
    return sum;
}

/* Writes a row for each of `count` points: the derivatives of its distance by a rotation about the grid's pivot and by
 * a translation, the distance in Q10 of the inlier threshold, and the derivatives by scale and by a stretch of the long
 * axis; all with a robust Q5 weight. `sums` gets the sum of the squared distances, each at most 1023, and that of their
 * squares. */
static void build_jacobian(const vacl_model *model, const vacl_sdf_transform *transform, const vacl_point_cloud *cloud,
                           int32_t count, int32_t inverse_threshold, vacl_jacobian *out, int32_t *sums)
{
    const int32_t stride = (cloud->count << 8) / count;
    int32_t k, index = stride / 2, sum = 0, squares = 0;
    model = fold_model(model);
    for (k = 0; k < count; k++) {
        vacl_sdf_sample sample;
        int32_t residual, capped, weight, x, y, z;
        sample_sdf(model, transform, &cloud->points[index >> 8], &sample);
        residual = SATURATED((int32_t)((int64_t)sample.distance * inverse_threshold >> 32), 15);
        capped = SATURATED(residual * residual >> 10, 11);
        sum += capped;
        squares += capped * capped;
        weight = (int32_t)(((33u << 20) - 1) / (uint32_t)((1 << 20) + residual * residual));
        x = sample.normal[0] * weight;
        y = sample.normal[1] * weight;
        z = sample.normal[2] * weight;
        out->columns[0].values[k] = (int16_t)((sample.node[1] * z - sample.node[2] * y) >> 6);
        out->columns[1].values[k] = (int16_t)((sample.node[2] * x - sample.node[0] * z) >> 6);
        out->columns[2].values[k] = (int16_t)((sample.node[0] * y - sample.node[1] * x) >> 6);
        out->columns[3].values[k] = (int16_t)x;
        out->columns[4].values[k] = (int16_t)y;
        out->columns[5].values[k] = (int16_t)z;
        out->columns[RESIDUAL_COLUMN].values[k] = (int16_t)(residual * weight >> 5);
        x *= sample.node[0];
        y *= sample.node[1];
        z *= sample.node[2];
        out->columns[SCALE_COLUMN].values[k] = (int16_t)((x + y + z) >> 7);
        out->columns[STRETCH_COLUMN].values[k] = (int16_t)((model->long_axis == 0   ? x
                                                            : model->long_axis == 1 ? y
                                                                                    : z) >>
                                                           7);
        index += stride;
    }
    for (k = 0; k < JACOBIAN_COLUMNS && count % 2; k++) {
        out->columns[k].values[count] = 0;
    }
    sums[0] = sum;
    sums[1] = squares;
}

static inline float get_column_unit(int column, float inlier_threshold)
{
    return column < 3                  ? 1.0f / 16
           : column < 6                ? 1.0f / 1024
           : column == RESIDUAL_COLUMN ? inlier_threshold * (1.0f / 1024)
                                       : 0.125f;
}

/* Each pass makes a long row and a short one, whose nine sums stay in registers. */
static void accumulate_normal_equations(vacl_jacobian *jacobian, int32_t count, float inlier_threshold)
{
    int32_t k;
    int i, j;
    UNROLLED
    for (i = 0; i < 3; i++) {
        int32_t upper[7], lower[7];
        UNROLLED
        for (j = 0; j < 7; j++) {
            upper[j] = lower[j] = 0;
        }
        for (k = 0; k != (count + 1) / 2; k++) {
            UNROLLED
            for (j = i; j < 7; j++) {
                const vacl_pair *pair = &jacobian->columns[j].pairs[k];
                upper[j] = add_products(upper[j], &jacobian->columns[i].pairs[k], pair);
                if (j >= 5 - i) {
                    lower[j] = add_products(lower[j], &jacobian->columns[5 - i].pairs[k], pair);
                }
            }
        }
        UNROLLED
        for (j = i; j < 7; j++) {
            const float unit = get_column_unit(j, inlier_threshold);
            jacobian->system[i][j] = (float)upper[j] * (get_column_unit(i, inlier_threshold) * unit);
            if (j >= 5 - i) {
                jacobian->system[5 - i][j] = (float)lower[j] * (get_column_unit(5 - i, inlier_threshold) * unit);
            }
        }
    }
}

/* The row of the normal equations for SCALE_COLUMN or STRETCH_COLUMN, at the pose that the last iteration reached on
 * the whole cloud: the products with the six pose columns, with the residual and with itself. */
static void accumulate_scale_row(const vacl_jacobian *jacobian, int column, int32_t count, float inlier_threshold,
                                 float *row)
{
    int32_t sums[8], k;
    int j;
    UNROLLED
    for (j = 0; j < 8; j++) {
        sums[j] = 0;
    }
    for (k = 0; k != (count + 1) / 2; k++) {
        const vacl_pair *scale_pair = &jacobian->columns[column].pairs[k];
        UNROLLED
        for (j = 0; j < 8; j++) {
            sums[j] = add_products(sums[j], scale_pair, j < 7 ? &jacobian->columns[j].pairs[k] : scale_pair);
        }
    }
    UNROLLED
    for (j = 0; j < 8; j++) {
        row[j] =
            (float)sums[j] * (get_column_unit(SCALE_COLUMN, inlier_threshold) * get_column_unit(j, inlier_threshold));
    }
    for (j = 0; j < 6; j++) {
        row[6] -= row[j] * jacobian->system[j][6];
    }
}

static void copy_upper_triangle(float to[6][7], float from[6][7])
{
    int i, j;
    UNROLLED
    for (i = 0; i < 6; i++) {
        UNROLLED
        for (j = i; j < 6; j++) {
            ((volatile float *)to[i])[j] = from[i][j]; /* volatile keeps the compiler from calling memcpy */
        }
    }
}

/* Applies the solution in `m`, and returns its squared size; or 0, with no change, if it is too large or a NaN. */
static float apply_step(const vacl_model *model, float m[6][7], vacl_transform *transform)
{
    const float size = model->radius_squared * (m[0][6] * m[0][6] + m[1][6] * m[1][6] + m[2][6] * m[2][6]) +
                       (m[3][6] * m[3][6] + m[4][6] * m[4][6] + m[5][6] * m[5][6]);
    float rotation[9], offset[3];
    int i;
    if (!(size < 16.0f * model->radius_squared)) {
        return 0.0f;
    }
    convert_quaternion(m[0][6], m[1][6], m[2][6], -2.0f, rotation);
    premultiply_matrix(rotation, transform->rotation);
    UNROLLED
    for (i = 0; i < 3; i++) {
        offset[i] = transform->translation[i] - model->grid_pivot[i];
    }
    UNROLLED
    for (i = 0; i < 3; i++) {
        transform->translation[i] = dot3(rotation + 3 * i, offset) + model->grid_pivot[i] - m[3 + i][6];
    }
    return size;
}

/* Runs one iteration on at most max_points points. Residuals above inlier_threshold (voxels) are down-weighted. */
static vacl_icp_result run_icp_iteration(const vacl_context *context, vacl_transform *transform, int32_t max_points,
                                         float inlier_threshold)
{
    const vacl_model *model = fold_model(context->model);
    const vacl_point_cloud *cloud = &context->state->cloud;
    const int32_t count = min_int32(max_points, cloud->count);
    vacl_jacobian *jacobian = &context->state->jacobian;
    vacl_sdf_transform quantized;
    vacl_icp_result result;
    float reduction;
    int32_t sums[2];
    int i;

    context->state->work_count += count;
    quantize_transform(model, transform, cloud, &quantized);
    build_jacobian(model, &quantized, cloud, count, (int32_t)(1073741824.0f / inlier_threshold), jacobian, sums);
    accumulate_normal_equations(jacobian, count, inlier_threshold);
    UNROLLED
    for (i = 0; i < 3; i++) { /* by the whole cloud, so that a subset does not move a weakly constrained pose far */
        jacobian->system[i][i] += DAMPING * model->radius_squared * (float)cloud->count;
        jacobian->system[3 + i][3 + i] += DAMPING * (float)cloud->count;
    }
    if (model->search_free_axes == 1) { /* noise in the normals would rotate the pose about its axis */
        jacobian->system[2][2] += FIXED_AXIS_DAMPING;
    }
    if (max_points == VACL_MAX_POINTS) {
        copy_upper_triangle(jacobian->information, jacobian->system);
    }
    reduction = solve_system(jacobian->system) / (inlier_threshold * inlier_threshold);
    result.mean_residual = ((float)sums[0] * (1.0f / 1024) - reduction) / (float)count;
    result.outlier_score = (float)sums[1] * (1.0f / 1048576) / (float)count;
    result.step_squared = apply_step(model, jacobian->system, transform);
    return result;
}

#endif
