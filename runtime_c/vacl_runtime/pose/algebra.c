/* Vectors and rotations in float32, without libm. Every sum is taken left to right, as the reference takes it. */
#ifndef VACL_POSE_ALGEBRA_C
#define VACL_POSE_ALGEBRA_C

#include <stdint.h>

#include "pose/intrinsics.c"

typedef union {
    float value;
    uint32_t bits;
} vacl_float_bits;

static inline float absolute_value(float a)
{
    return a < 0.0f ? -a : a;
}

static inline float clamp_to_range(float value, float high)
{
    return value > 0.0f ? (value < high ? value : high) : 0.0f;
}

static inline float dot3(const float *a, const float *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline void cross3(const float *a, const float *b, float *out)
{
    out[0] = a[1] * b[2] - a[2] * b[1];
    out[1] = a[2] * b[0] - a[0] * b[2];
    out[2] = a[0] * b[1] - a[1] * b[0];
}

/* Matrices are 3 x 3, row-major. out = m v */
static inline void rotate_vector(const float *m, const float *v, float *out)
{
    out[0] = dot3(m, v);
    out[1] = dot3(m + 3, v);
    out[2] = dot3(m + 6, v);
}

/* out = transpose(m) v */
static inline void rotate_vector_inverse(const float *m, const float *v, float *out)
{
    out[0] = m[0] * v[0] + m[3] * v[1] + m[6] * v[2];
    out[1] = m[1] * v[0] + m[4] * v[1] + m[7] * v[2];
    out[2] = m[2] * v[0] + m[5] * v[1] + m[8] * v[2];
}

/* m = left m */
static void premultiply_matrix(const float *left, float *m)
{
    int k;
    UNROLLED
    for (k = 0; k < 3; k++) {
        const float x = m[k], y = m[3 + k], z = m[6 + k];
        m[k] = left[0] * x + left[1] * y + left[2] * z;
        m[3 + k] = left[3] * x + left[4] * y + left[5] * z;
        m[6 + k] = left[6] * x + left[7] * y + left[8] * z;
    }
}

/* 1 / sqrt(a), for a > 0: an initial estimate from the exponent, then Newton iterations. */
static float inverse_sqrt(float a)
{
    vacl_float_bits estimate;
    int step;
    estimate.value = a;
    estimate.bits = 0x5F3759DFu - (estimate.bits >> 1);
    for (step = 0; step < 3; step++) {
        estimate.value *= 1.5f - 0.5f * a * estimate.value * estimate.value;
    }
    return estimate.value;
}

static void normalize_vector(float *v)
{
    const float scale = inverse_sqrt(dot3(v, v) + 1e-30f);
    v[0] *= scale;
    v[1] *= scale;
    v[2] *= scale;
}

/* Removes rounding error from a rotation. Returns 0 if it is far from orthonormal, or contains a NaN. */
static int orthonormalize_rotation(float *m)
{
    float third[3], error[3];
    cross3(m, m + 3, third);
    error[0] = dot3(m, m) - 1.0f;
    error[1] = dot3(m + 3, m + 3) - 1.0f;
    error[2] = dot3(third, m + 6) - 1.0f;
    cross3(m, m + 3, m + 6);
    normalize_vector(m);
    normalize_vector(m + 6);
    cross3(m + 6, m, m + 3);
    return dot3(error, error) < 0.01f;
}

/* The rotation of a quaternion of any length but 0. */
static void convert_quaternion(float x, float y, float z, float w, float *out)
{
    const float s = 2.0f / (x * x + y * y + z * z + w * w);
    out[0] = 1.0f - s * (y * y + z * z);
    out[1] = s * (x * y - z * w);
    out[2] = s * (x * z + y * w);
    out[3] = s * (x * y + z * w);
    out[4] = 1.0f - s * (x * x + z * z);
    out[5] = s * (y * z - x * w);
    out[6] = s * (x * z - y * w);
    out[7] = s * (y * z + x * w);
    out[8] = 1.0f - s * (x * x + y * y);
}

#endif
