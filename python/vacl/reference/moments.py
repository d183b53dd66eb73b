"""Reference implementation of kernels/moments.c."""

from itertools import combinations_with_replacement, product

import numpy as np

from vacl.reference.fixed_point import ONE, compute_reciprocal, compute_sqrt, dot_q24, mul_add_q24, mul_q24, wrap_int32
from vacl.reference.lens import compute_lens_ray
from vacl.reference.part_mask import Result, compute_part_mask
from vacl.reference.sampling_grid import build_sampling_grid
from vacl.reference.stream import build_window_grid
from vacl_codegen.arrays import Frame, Ints
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.lens_constants import LensConstants

MIN_VARIANCE = ONE // 4096

Vector = list[int]


def _compute_central_moments(points: Ints) -> tuple[Vector, list[Vector], list[list[Vector]]]:
    """The mean, covariance and third central moments of (3, n) points."""
    weight = 2**30 // max(points.shape[1], 1)

    def compute_raw_moment(*axes: int) -> int:
        return int(points[list(axes)].prod(axis=0).sum()) * weight >> (6 + 8 * len(axes))

    def compute_third_moment(a: int, b: int, c: int) -> int:
        return (
            compute_raw_moment(a, b, c)
            - mul_q24(compute_raw_moment(a, b), mean[c])
            - mul_add_q24(mean[a], second[b][c], mean[b], second[a][c])
        )

    mean = [compute_raw_moment(a) for a in range(3)]
    second = [[compute_raw_moment(a, b) - mul_q24(mean[a], mean[b]) for b in range(3)] for a in range(3)]
    third: dict[tuple[int, ...], int]
    third = {axes: compute_third_moment(*axes) for axes in combinations_with_replacement(range(3), 3)}
    return mean, second, [[[third[tuple(sorted((a, b, c)))] for c in range(3)] for b in range(3)] for a in range(3)]


def _compute_covariances(matrix: list[Vector], axis: Vector) -> Vector:
    return [dot_q24(row, axis) for row in matrix]


def _compute_inverse_stddev(variance: int) -> int:
    return compute_reciprocal(compute_sqrt(variance + MIN_VARIANCE))


def _find_principal_axis(xx: int, xy: int, yy: int) -> tuple[int, int]:
    cosine_term, sine_term = wrap_int32(xx - yy) >> 1, xy
    cosine_term = cosine_term if cosine_term or sine_term else ONE
    while max(abs(cosine_term), abs(sine_term)) < ONE // 4:
        cosine_term, sine_term = 4 * cosine_term, 4 * sine_term
    radius = compute_sqrt(mul_add_q24(cosine_term, cosine_term, sine_term, sine_term))
    cosine, sine = (radius + cosine_term, sine_term) if cosine_term >= 0 else (sine_term, radius - cosine_term)
    inverse = compute_reciprocal(compute_sqrt(mul_add_q24(cosine, cosine, sine, sine)))
    return mul_q24(cosine, inverse), mul_q24(sine, inverse)


def _compute_shape_features(third: list[list[Vector]], axes: dict[str, Vector], rise_x: int, rise_y: int) -> Result:
    m = {
        a + b + c: mul_q24(
            dot_q24(_compute_covariances([_compute_covariances(item, axes[a]) for item in third], axes[b]), axes[c]),
            1000,
        )
        for a, b, c in combinations_with_replacement("xyh", 3)
    }
    skew_x, skew_y = (m["xxx"] + m["xyy"]) * 4096, (m["xxy"] + m["yyy"]) * 4096
    cosine_term, sine_term = mul_add_q24(rise_x, rise_x, rise_y, -rise_y), mul_add_q24(rise_x, rise_y, rise_x, rise_y)
    return m | {
        "bulge": m["xxh"] + m["yyh"],
        "skew_uphill": mul_add_q24(skew_x, rise_x, skew_y, rise_y) >> 12,
        "skew_sideways": mul_add_q24(skew_x, rise_y, -skew_y, rise_x) >> 12,
        "relief_uphill": mul_add_q24(m["xhh"], rise_x, m["yhh"], rise_y),
        "relief_sideways": mul_add_q24(m["xhh"], rise_y, -m["yhh"], rise_x),
        "skew_with_relief": mul_add_q24(skew_x, 4 * m["xhh"], skew_y, 4 * m["yhh"]),
        "skew_across_relief": mul_add_q24(skew_x, 4 * m["yhh"], -skew_y, 4 * m["xhh"]),
        "bend_uphill": mul_add_q24(m["xxh"] - m["yyh"], cosine_term, 2 * m["xyh"], sine_term),
        "bend_sideways": mul_add_q24(2 * m["xyh"], cosine_term, m["yyh"] - m["xxh"], sine_term),
    }


def _linearize_lens(
    constants: Constants, lens: LensConstants, moments: Result, spans: Result
) -> tuple[Vector, list[Vector]]:
    max_indices, jacobian = {"u": constants.width - 1, "v": constants.height - 1}, []
    center = {axis: min(max(moments[f"center_{axis}"], 0), 256 * last) for axis, last in max_indices.items()}
    for axis, span in ((axis, spans[axis]) for axis in max_indices):
        low, high = (min(max(center[axis] // 256 + sign * (span // 512 + 2), 0), max_indices[axis]) for sign in (-1, 1))
        first, last = (compute_lens_ray(constants, lens, *(center | {axis: 256 * end}).values()) for end in (low, high))
        per_pixel = (int((b - a) / (high - low)) for a, b in zip(first, last, strict=True))
        jacobian.append(
            [(item * span >> 8) * moments["center_depth"] >> 16 + constants.depth_shift for item in per_pixel]
        )
    return compute_lens_ray(constants, lens, *center.values()), jacobian


def measure_moments(frame: Frame, constants: Constants, part: Result, points: int) -> Result:
    rows, columns = (
        build_window_grid(constants, part, points)
        if constants.decoding.scan
        else build_sampling_grid(frame, part, points)
    )
    samples = frame[np.ix_(rows, columns)]
    row, column = np.nonzero(compute_part_mask(frame, part)[np.ix_(rows, columns)])
    i_half, j_half = 255 // len(columns), 255 // len(rows)
    i, j = (2 * column - len(columns) + 1) * i_half, (2 * row - len(rows) + 1) * j_half
    mean, second, third = _compute_central_moments(
        np.array([i, j, samples[row, column].astype(int) - part["depth"] >> constants.depth_shift])
    )

    spans = {
        "u": (columns.step << 15) // i_half,
        "v": (rows.step << 15) // j_half,
        "depth": 65536 << constants.depth_shift,
    }
    centers = (columns[0] + columns[-1]) * 128, (rows[0] + rows[-1]) * 128, part["depth"] * 256
    out = {f"center_{name}": centers[axis] + mul_q24(mean[axis], spans[name]) for axis, name in enumerate(spans)}

    if constants.lens:
        (a, b), jacobian = _linearize_lens(constants, constants.lens, out, spans)
        i_size = j_size = ONE
    else:
        a, b = (
            (out["center_u"] - constants.cx) * constants.inverse_fx >> 12,
            (out["center_v"] - constants.cy) * constants.inverse_fy >> 12,
        )
        i_size = (spans["u"] * constants.inverse_fx >> 12) * out["center_depth"] >> (16 + constants.depth_shift)
        j_size = (spans["v"] * constants.inverse_fy >> 12) * out["center_depth"] >> (16 + constants.depth_shift)
    aa = ONE + mul_q24(a, a)
    ray = compute_sqrt(aa + mul_q24(b, b))
    inverse_ray_norm, inverse_xz_norm = compute_reciprocal(ray), compute_reciprocal(compute_sqrt(aa))
    z = [mul_q24(i_size, a, inverse_ray_norm), mul_q24(j_size, b, inverse_ray_norm), ray]
    x, y = (
        [mul_q24(i_size, inverse_xz_norm), 0, 0],
        [mul_q24(z[0], -b, inverse_xz_norm), mul_q24(j_size, aa, inverse_ray_norm, inverse_xz_norm), 0],
    )
    area = mul_q24(x[0], y[1], len(row) * i_half * j_half * 1024)
    if constants.lens:
        area = mul_q24(area, dot_q24(jacobian[0], [jacobian[1][1], -jacobian[1][0]]))
        x, y, z = ([dot_q24(item[:2], jacobian[0]), dot_q24(item[:2], jacobian[1]), item[2]] for item in (x, y, z))

    def compute_covariance(one: Vector, other: Vector) -> int:
        return dot_q24(one, _compute_covariances(second, other))

    cosine, sine = _find_principal_axis(compute_covariance(x, x), compute_covariance(x, y), compute_covariance(y, y))
    if mul_add_q24(cosine, compute_covariance(x, z), sine, compute_covariance(y, z)) < 0:
        cosine, sine = -cosine, -sine
    x, y = ([mul_add_q24(c, x[axis], s, y[axis]) for axis in range(3)] for c, s in ((cosine, sine), (-sine, cosine)))
    xx, yy, zz = compute_covariance(x, x), compute_covariance(y, y), compute_covariance(z, z)
    x_gain, y_gain = _compute_inverse_stddev(xx), _compute_inverse_stddev(yy)
    axis_steps = {
        "x": [mul_q24(e, x_gain) for e in _compute_covariances(second, x)],
        "y": [mul_q24(e, y_gain) for e in _compute_covariances(second, y)],
    }
    x, y = [mul_q24(e, x_gain) for e in x], [mul_q24(e, y_gain) for e in y]
    rise_x, rise_y = dot_q24(z, axis_steps["x"]), dot_q24(z, axis_steps["y"])
    h = [z[axis] - mul_add_q24(rise_x, x[axis], rise_y, y[axis]) for axis in range(3)]
    hh = compute_covariance(h, h)

    slope_x, slope_y = mul_q24(rise_x, x_gain), mul_q24(rise_y, y_gain)
    secant = compute_sqrt(ONE + mul_add_q24(slope_x, slope_x, slope_y, slope_y))
    variances = {"length": xx, "width": yy, "depth_spread": zz, "roughness": hh, "spread": xx + yy + zz}
    variances |= {"slanted_length": xx + mul_q24(rise_x, rise_x), "slanted_width": yy + mul_q24(rise_y, rise_y)}
    ratios = {"slope_x": slope_x, "slope_y": slope_y, "slant": secant}
    ratios |= {"roundness": mul_q24(x_gain, compute_reciprocal(y_gain)), "fill": mul_q24(area, x_gain, y_gain)}
    out |= {"area": mul_q24(area, constants.area_scale), "slanted_area": mul_q24(area, secant, constants.area_scale)}
    out |= {name: mul_q24(compute_sqrt(variance), constants.length_scale) for name, variance in variances.items()}
    out |= {name: mul_q24(ratio, 1000) for name, ratio in ratios.items()}
    out |= {
        f"{s}_{name}": mul_q24(axis_steps[s][axis], spans[name]) for s, (axis, name) in product("xy", enumerate(spans))
    }
    axes = {"x": x, "y": y, "h": [mul_q24(e, _compute_inverse_stddev(hh)) for e in h]}
    return out | _compute_shape_features(
        third, axes, mul_q24(rise_x, _compute_inverse_stddev(zz)), mul_q24(rise_y, _compute_inverse_stddev(zz))
    )
