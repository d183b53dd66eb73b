"""Reference implementation of kernels/needles.c. Pairs are (along u, along v)."""

from itertools import product

import numpy as np

from vacl.reference.part_mask import Result, compute_part_mask
from vacl.reference.sampling_grid import build_sampling_grid
from vacl.reference.vectors import MAX_COMPONENT, UNIT_LENGTH, divide_toward_zero, scale_to_unit_length
from vacl_codegen.arrays import Bools, Frame, Ints
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.regions import MAX_NODES

MAX_COORDINATE, NORMAL_LENGTH = 8191, 127


def compute_node_tangents(constants: Constants, step: int) -> Ints:
    return np.array(
        [inverse_focal * 256 * step >> 12 for inverse_focal in (constants.inverse_fx, constants.inverse_fy)]
    )


def _compute_ray_tangents(constants: Constants, positions: Ints) -> Ints:
    return (
        np.asarray((positions - [constants.cx, constants.cy]) * [constants.inverse_fx, constants.inverse_fy], np.int64)
        >> 12
    )


def is_connected(needles: Result, nodes: Ints, others: Ints) -> Bools:
    depth_difference = np.abs(needles["point"][others, 2] - needles["point"][nodes, 2])
    return np.asarray((needles["hits"][others] > 0) & (depth_difference <= needles["max_depth_step"]))


def _compute_node_grid(frame: Frame, constants: Constants, part: Result) -> tuple[Ints, Ints, int]:
    """Returns the first node's pixel, the column and row counts, and the step."""
    step = min(constants.node_pitch // max(part["depth"], 1) + 1, constants.width // 4)
    rows, columns = build_sampling_grid(frame, part, 1024)
    covered = compute_part_mask(frame, part)[
        rows[0] : rows[-1] + rows.step : step, columns[0] : columns[-1] + columns.step : step
    ]
    positions = np.argwhere(covered.T) * step + [columns[0], rows[0]]
    positions = positions if len(positions) else np.zeros((1, 2), int)
    first, last = np.maximum(positions.min(axis=0) - step // 2, 0), positions.max(axis=0) + step // 2
    while (counts := (last - first) // step + 3).prod() > MAX_NODES:
        step += 1
    return first - step, np.asarray(counts, np.int64), step


def build_needle_map(frame: Frame, constants: Constants, part: Result) -> Result:
    first, counts, step = _compute_node_grid(frame, constants, part)
    depth, half = max(16 * part["depth"] >> constants.depth_shift, 1), step // 2
    ray = _compute_ray_tangents(constants, 256 * first + 128 * ((counts - 1) * step + half))
    origin, pitch = (
        np.append(ray * depth >> 24, depth),
        np.minimum(compute_node_tangents(constants, step) * 16 * depth >> 24, 32767),
    )
    out: Result = {"left": first[0], "top": first[1], "columns": counts[0], "rows": counts[1], "step": step}
    out |= {
        "ray": ray,
        "origin": origin,
        "pitch": pitch,
        "max_depth_step": pitch.max() * constants.max_node_depth_step >> 8,
    }

    lines = np.indices((counts[1], counts[0]))[::-1].reshape(2, -1).T
    pixels, corners = first + lines * step, np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    sample_pixels = pixels[:, None] + half * corners
    inside = ((lines > 0) & (lines < counts - 1))[:, None] & (sample_pixels < [constants.width, constants.height])
    samples = frame[tuple((sample_pixels * inside).T[::-1])].T
    hit = inside.all(axis=2) & compute_part_mask(frame, part)[tuple((sample_pixels * inside).T[::-1])].T
    hits = hit.sum(axis=1)
    divisors = np.maximum(hits, 1)[:, None]
    z = 16 * (samples.astype(int) * hit).sum(axis=1, keepdims=True) // divisors >> constants.depth_shift
    points = (
        np.hstack(
            [_compute_ray_tangents(constants, 256 * pixels + 256 * half * (hit @ corners) // divisors) * z >> 24, z]
        )
        - origin
    )
    points = np.clip(points, -MAX_COORDINATE, MAX_COORDINATE) * (hits > 0)[:, None]
    out |= {"hits": hits, "point": points, "normal": np.zeros_like(points), "area_factor": np.zeros_like(hits)}

    nodes, offsets = np.flatnonzero(hits), np.array(list(product((-1, 0, 1), repeat=2)))
    others = nodes[:, None] + offsets @ [1, counts[0]]
    joined = is_connected(out, nodes[:, None], others)
    tangents = np.clip(
        offsets.T @ ((points[others] - points[nodes, None]) * joined[..., None]), -MAX_COMPONENT, MAX_COMPONENT
    )
    fitted = joined.sum(axis=1) > 3
    nodes, normals = nodes[fitted], scale_to_unit_length(np.cross(tangents[fitted, 1], tangents[fitted, 0]))
    facing = (
        -(normals[:, :2] * (_compute_ray_tangents(constants, 256 * pixels[nodes]) >> 12)).sum(axis=1)
        - normals[:, 2] * UNIT_LENGTH
        >> 12
    )
    depths = 256 + np.clip(divide_toward_zero(points[nodes, 2] * 256, depth), -255, 255)
    out["area_factor"][nodes] = np.maximum(16 * depths**2 // np.maximum(facing, UNIT_LENGTH // 8), 1)
    out["normal"][nodes] = normals * NORMAL_LENGTH + 2048 >> 12
    return out
