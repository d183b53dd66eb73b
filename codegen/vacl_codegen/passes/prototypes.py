"""The stored distributions of surface types that F13 and F14 compare with."""

import numpy as np

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.execution.part_builds import HostPartCalls
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import build_view_poses
from vacl_codegen.ir.kernels.regions import PATTERN_SIDE, PROTOTYPE_COUNT, REGION_KERNELS
from vacl_codegen.ir.kernels.registry import read_output
from vacl_codegen.ir.manifest import CompileContext
from vacl_codegen.render.noise import make_zero_noise
from vacl_codegen.render.views import Views


def draw_prototypes(code: HostPartCalls, context: CompileContext, part: Part) -> dict[str, tuple[str, ...]]:
    """By lookup table: the kernel's own output for the aspects' noise-free mean views, one digit per cell."""
    directions = np.array([aspect.mean_view for aspect in context.aspects])
    poses = build_view_poses(part, directions, _compute_frame_center(context))
    frames = Views(part.surface, context.sensor, poses, make_zero_noise(context.sensor, len(poses))).render()
    workspaces = code.measure_features(frames, code.kernels)[1]
    fractions = np.array([aspect.share for aspect in context.aspects])
    return {
        kernel.table: _select_prototypes(read_output(code.kernels, workspaces, kernel.name, "types"), fractions)
        for kernel in REGION_KERNELS.values()
        if kernel.table
    }


def _compute_frame_center(context: CompileContext) -> Floats:
    """The 3D position at the center of the frame, which need not be on the optical axis."""
    sensor = context.sensor
    ray = ((sensor.width / 2 - sensor.cx) / sensor.fx, (sensor.height / 2 - sensor.cy) / sensor.fy, 1)
    return np.multiply(ray, context.scene.geometric_mean_mm)


def _select_prototypes(patterns: Ints, fractions: Floats) -> tuple[str, ...]:
    """Many aspects show the same face, so greedily adds the pattern that most reduces the weighted distance."""
    orientations = np.array([patterns, patterns[:, ::-1]])
    distances = (orientations[:, :, None] != patterns).sum(axis=3).min(axis=0)
    fractions, min_distances, chosen = (
        fractions * patterns.any(axis=1),
        np.full(len(patterns), PATTERN_SIDE**2),
        list[str](),
    )
    while len(chosen) < PROTOTYPE_COUNT and min_distances @ fractions > 0:
        best = int(np.argmin(np.where(fractions > 0, np.minimum(distances, min_distances) @ fractions, np.inf)))
        min_distances = np.minimum(min_distances, distances[best])
        chosen.append("".join(map(str, patterns[best])))
    return tuple(chosen)
