"""Images that are embedded in the page."""

import base64
import colorsys
import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Part
from vacl_codegen.geometry.transforms import Poses, normalize_vectors
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.render.noise import make_zero_noise
from vacl_codegen.render.views import Views

Color = tuple[int, int, int]
GREY: Color = (190, 198, 208)
SHADES = 48
LIGHT = normalize_vectors(
    np.array([-0.35, -0.55, -1.0])
)  # the direction to the light, which is above and left of the camera
DISTANCE = 5  # diameters


def get_color(index: int) -> Color:
    """A light color that is distinct from those of neighboring indices."""
    red, green, blue = colorsys.hls_to_rgb((0.58 + 0.381966 * index) % 1, (0.72, 0.62, 0.8)[index % 3], 0.62)
    return round(255 * red), round(255 * green), round(255 * blue)


def encode_png_uri(indices: Ints, palette: ArrayLike) -> str:
    """A data: URL. Index 0 is transparent, and the others are 1-based indices into `palette`."""
    image, file = Image.fromarray(indices.astype(np.uint8)), io.BytesIO()
    image.putpalette([255, 255, 255, *np.asarray(palette, int).ravel().tolist()])
    image.save(file, "PNG", transparency=0)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


@cache_pass
def render_part_images(part: Part, directions: Floats, colors: Sequence[Color], side: int) -> list[str]:
    """Renders the part from each direction, with z up where possible."""
    forward = -normalize_vectors(directions)
    up = np.where(np.abs(forward[:, 2:]) > 0.99, [0.0, 1, 0], [0.0, 0, 1])
    right = normalize_vectors(np.cross(forward, up))
    rotations = np.ascontiguousarray(np.stack([right, np.cross(forward, right), forward], axis=1))
    depth = DISTANCE * part.diameter
    focal, center = 0.48 * side * depth / part.radius, (side - 1) / 2
    sensor = Sensor(side, side, focal, focal, center, center, (depth + part.diameter) / 65535, 0.0, 90.0)
    poses = Poses(rotations, np.array([0, 0, depth]) - rotations @ part.center)
    frames = Views(part.surface, sensor, poses, make_zero_noise(sensor, len(poses))).render_depths()
    pixel = depth / focal / sensor.depth_unit_mm
    return [
        encode_png_uri(
            _compute_shades(frame / pixel), np.linspace(0.25, 1.08, SHADES)[:, None] * np.minimum(color, 236)
        )
        for frame, color in zip(frames, colors, strict=True)
    ]


def _compute_shades(depths: Floats) -> Ints:
    """Shade indices from 1, and 0 off the part. `depths` is in pixels. Silhouettes, steps and creases are dark."""
    padded = np.pad(depths, 1, "edge")
    gradient_x, gradient_y = np.diff(padded[1:-1], axis=1), np.diff(padded[:, 1:-1], axis=0)
    normals = normalize_vectors(np.dstack([gradient_x[:, 1:], gradient_y[1:], -np.ones(depths.shape)]))
    backward_normals = normalize_vectors(np.dstack([gradient_x[:, :-1], gradient_y[:-1], -np.ones(depths.shape)]))
    light = np.clip(0.3 + 0.7 * normals @ LIGHT, 0, 1) * np.where(
        np.sum(normals * backward_normals, axis=2) < 0.9, 0.45, 1
    )
    return np.where(depths > 0, 1 + np.rint(light * (SHADES - 1)), 0).astype(np.uint8)
