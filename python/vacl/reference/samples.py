"""Reference implementation of shared/samples.h.j2."""

import numpy as np

from vacl.reference.lens import evaluate_plane
from vacl_codegen.arrays import Frame
from vacl_codegen.config.frame_layout import round_float_samples
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.decoding import COSINE_BITS, Decoding


def decode_depths(frame: Frame, constants: Constants) -> Frame:
    depths = decode_samples(frame, constants.decoding)
    if table := constants.decoding.table:
        v, u = np.ogrid[: constants.height, : constants.width]
        inverse_depths = evaluate_plane(constants, (table.offset, table.gradient_x, table.gradient_y), u, v)
        depths = depths * ((depths.astype(int) + table.clearance) * inverse_depths < table.limit)
    return depths


def decode_samples(frame: Frame, decoding: Decoding) -> Frame:
    """Converts raw samples to oriented Z depths in the sensor's unit, with 0 for missing depth."""
    if frame.dtype.kind == "f":
        frame = round_float_samples(frame, decoding.float_scale)
    if decoding.is_signed:
        frame = np.maximum(frame.astype(np.int16), 0).astype(np.uint16)
    oriented = frame.T if decoding.transpose else frame
    depths = oriented[:: -1 if decoding.flip_y else 1, :: -1 if decoding.flip_x else 1] & decoding.mask
    if decoding.code_depths:
        depths = np.take(decoding.code_depths, depths)
    if decoding.invalid:
        depths[np.isin(depths, decoding.invalid)] = 0
    if decoding.cosines:
        cosines = np.take(decoding.cosines, np.add.outer(decoding.row_slants, decoding.column_slants))
        depths = (depths * cosines + (1 << COSINE_BITS - 1)) >> COSINE_BITS
    return np.ascontiguousarray(depths, np.uint16)
