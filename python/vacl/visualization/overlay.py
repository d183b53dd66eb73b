"""Draws poses on their frames. The renderer is slow to import, so it is imported on first use."""

import io
from collections import Counter
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
lazy from PIL import Image, PngImagePlugin

from vacl.firmware.parts import Firmware
from vacl.io.output_file import write_output
from vacl.reference.samples import decode_depths
from vacl.results.poses import Pose
from vacl_codegen.arrays import Frame
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.transforms import Poses
lazy from vacl_codegen.render.noise import make_zero_noise
lazy from vacl_codegen.render.views import Views

MAX_IMAGE_SIDE = 768
UNFLAGGED_COLOR, AMBIGUOUS_COLOR, MISSING_DEPTH_COLOR = (0, 230, 80), (255, 160, 0), (20, 20, 60)
SOFTWARE_TAG = "vacl overlay"


def list_overlay_paths(output_path: Path, frames: list[Path]) -> dict[Path, Path]:
    """`output_path` is the image path for a single frame, or a directory for all frames."""
    if output_path.suffix.lower() == ".png":
        if len(frames) > 1:
            raise InputError(f"--overlay {output_path} is one image; give a directory for {len(frames)} frames")
        return dict.fromkeys(frames, output_path)
    stem_counts, paths = Counter[str](), {}
    for frame in frames:
        stem_counts[frame.stem] += 1
        paths[frame] = (
            output_path / f"{frame.stem}{f'.{stem_counts[frame.stem]}' * (stem_counts[frame.stem] > 1)}.overlay.png"
        )
    return paths


def render_depth_image(depths: Frame, min_depth: int, max_depth: int) -> NDArray[np.uint8]:
    """Returns grey RGB, lighter when nearer, normalized to the depths between `min_depth` and `max_depth`."""
    in_range = depths[(depths >= min_depth) & (depths <= max_depth)]
    depth_range = (int(in_range.min()), int(in_range.max()) + 1) if len(in_range) else (0, 1)
    return np.where(
        depths[..., None] > 0, np.interp(depths, depth_range, (235, 60))[..., None], MISSING_DEPTH_COLOR
    ).astype(np.uint8)


def render_overlay(
    firmware: Firmware, frame: Frame, poses: list[Pose], max_side: int = MAX_IMAGE_SIDE
) -> NDArray[np.uint8]:
    """Draws each pose's silhouette and creases in green, or orange if it is ambiguous, zoomed up to `max_side`."""
    constants, zoom = firmware.manifest.context.constants, max(max_side // max(firmware.sensor.shape), 1)
    image = render_depth_image(decode_depths(frame, constants), constants.min_depth, constants.max_depth)
    image = image.repeat(zoom, axis=0).repeat(zoom, axis=1)
    for pose in poses:
        image[_render_edge_mask(firmware, pose, zoom)] = AMBIGUOUS_COLOR if pose.ambiguous else UNFLAGGED_COLOR
    return image


def write_image(path: Path, image: NDArray[np.uint8], software_tag: str) -> None:
    """Writes a PNG, overwriting only a file with the same `software_tag`."""
    info, file = PngImagePlugin.PngInfo(), io.BytesIO()
    info.add_text("Software", software_tag)
    Image.fromarray(image).save(file, "PNG", pnginfo=info)
    write_output(path, file.getvalue(), software_tag.encode())


def write_overlay(path: Path, firmware: Firmware, frame: Frame, poses: list[Pose]) -> None:
    write_image(path, render_overlay(firmware, frame, poses), SOFTWARE_TAG)


def _render_edge_mask(firmware: Firmware, pose: Pose, zoom: int) -> np.ndarray:
    firmware_sensor, part = firmware.sensor, firmware.program.get_model(pose.name).part
    max_depth = float((pose.R @ part.center + pose.t)[2] + part.diameter)
    sensor = replace(
        firmware_sensor.zoom_optics(zoom), depth_unit_mm=max_depth / 65535, noise_mm=0.0, max_slope_deg=90.0
    )
    views = Views(part.surface, sensor, Poses(pose.R[None].copy(), pose.t[None].copy()), make_zero_noise(sensor, 1))
    depths = np.pad(views.render_depths()[0].astype(float), 1, "edge")
    pixel_width = depths[1:-1, 1:-1] / sensor.fx  # in the depth unit
    second_differences = np.abs(np.diff(depths, 2, axis=0))[:, 1:-1] + np.abs(np.diff(depths, 2, axis=1))[1:-1]
    return np.asarray((pixel_width > 0) & (second_differences > 0.3 * pixel_width + 4))
