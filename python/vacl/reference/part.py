"""Reference implementation of kernels/part.c."""

import numpy as np

from vacl.reference.part_mask import FrameRejectedError, Result, Segmentation, compute_part_mask
from vacl.reference.scene.segmentation import segment_table_frame
from vacl.reference.stream import scan_for_part
from vacl_codegen.arrays import Frame
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.status import Status


def segment_frame(frame: Frame, constants: Constants) -> Segmentation:
    if constants.on_table is None:
        roi = (
            scan_for_part(frame, constants, constants.decoding.scan)
            if constants.decoding.scan
            else _find_isolated_part(frame, constants)
        )
        return Segmentation([roi | {"plane": [], "cells": []}])
    return segment_table_frame(frame, constants, constants.on_table)


def find_part(frame: Frame, constants: Constants) -> Result:
    segments, status, *_ = segment_frame(frame, constants)
    if not segments:
        raise FrameRejectedError(status)
    return segments[0]


def _find_isolated_part(frame: Frame, constants: Constants) -> Result:
    step, in_range = (
        constants.coarsest_step,
        compute_part_mask(frame, {"min_depth": constants.min_depth, "max_depth": constants.max_depth}),
    )
    while True:
        v, u = np.array(np.nonzero(in_range[step // 2 :: step, step // 2 :: step])) * step + step // 2
        if len(u) >= 6 or step == constants.finest_step:
            break
        step = max(step // 2, constants.finest_step)
    if len(u) < 3:
        raise FrameRejectedError(Status.EMPTY)
    depth = int(frame[v, u].sum()) // len(u)
    max_diameter_px = constants.max_extent_times_depth // depth
    if len(u) > 0xFFFF or max(np.ptp(u), np.ptp(v)) > max_diameter_px:
        raise FrameRejectedError(Status.CLUTTERED)
    left, right = max(int(u.min()) - step, 0), min(int(u.max()) + step, constants.width - 1)
    top, bottom = max(int(v.min()) - step, 0), min(int(v.max()) + step, constants.height - 1)
    roi = {"left": left, "right": right, "top": top, "bottom": bottom, "depth": depth, "pixels": len(u) * step**2}
    roi |= {
        "min_depth": max(depth - constants.max_depth_extent, constants.min_depth),
        "max_depth": min(depth + constants.max_depth_extent, constants.max_depth),
    }

    rows, columns = slice(top, bottom + 1, constants.finest_step), slice(left, right + 1, constants.finest_step)
    mask = compute_part_mask(frame, roi)
    edges = [mask[row, columns] for row in {top, bottom} & {0, constants.height - 1}]
    edges += [mask[rows, column] for column in {left, right} & {0, constants.width - 1}]
    if sum(edge.sum() for edge in edges) * constants.finest_step > max_diameter_px // 12 + 1:
        raise FrameRejectedError(Status.CLIPPED)
    return roi
