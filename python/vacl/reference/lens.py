"""Reference implementation of scene/lens.c and scene/plane_row.c."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.lens_constants import LensConstants


def look_up_lens(constants: Constants, lens: LensConstants, u: Any, v: Any) -> tuple[Any, Any]:
    """The index and the Q28 gain of pixels."""
    columns, rows, gains = lens.arrays
    index = columns[u] + rows[v]
    return index, (gains[index] << 14) + lens.slopes[0] * (u - constants.cx // 256) + lens.slopes[1] * (
        v - constants.cy // 256
    )


def compute_lens_ray(constants: Constants, lens: LensConstants, u_q8: int, v_q8: int) -> list[int]:
    index, gain = map(int, look_up_lens(constants, lens, u_q8 >> 8, v_q8 >> 8))
    axes = zip(
        (u_q8 - constants.cx, v_q8 - constants.cy),
        lens.offsets,
        (constants.inverse_fx, constants.inverse_fy),
        strict=True,
    )
    return [(gain * position + index * offset * 4096 >> 28) * per_focal >> 12 for position, offset, per_focal in axes]


def evaluate_plane(constants: Constants, plane: Iterable[int], u: Any, v: Any) -> Any:
    offset, gradient_x, gradient_y = map(int, plane)
    linear = gradient_x * np.asarray(u, int) + gradient_y * np.asarray(v, int)
    if constants.lens is None:
        return offset + linear
    center = gradient_x * ((constants.cx + 128) // 256) + gradient_y * ((constants.cy + 128) // 256)
    index, gain = look_up_lens(constants, constants.lens, u, v)
    index_gradient = gradient_x * constants.lens.offsets[0] + gradient_y * constants.lens.offsets[1] >> 24
    return offset + center + 16 * ((linear - center) * gain >> 32) + index_gradient * index
