"""The sphere of view directions as an equal-area (Hammer) map, with z up and the front, -y, at the center."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from vacl_codegen.arrays import Floats
from vacl_codegen.ir.aspect_map import NO_ASPECT, AspectMap
from vacl_codegen.report.images import encode_png_uri, get_color

WIDTH, HEIGHT = 560, 280
OUTSIDE_VIEWS = (238, 240, 243)
MIN_LABEL_RADIUS = 4  # pixels
AXES = {"front": (0, -1, 0), "right": (1, 0, 0), "left": (-1, 0, 0), "top": (0, 0, 1), "bottom": (0, 0, -1)}


def project_directions(directions: Floats) -> list[list[float]]:
    """x and y on the map."""
    half_longitude, latitude = (
        np.arctan2(directions[:, 0], -directions[:, 1]) / 2,
        np.arcsin(directions[:, 2].clip(-1, 1)),
    )
    scale = np.sqrt(1 + np.cos(latitude) * np.cos(half_longitude))
    x, y = np.cos(latitude) * np.sin(half_longitude) / scale, np.sin(latitude) / scale
    return list(np.column_stack([(1 + x) * WIDTH / 2, (1 - y) * HEIGHT / 2]).round(1).tolist())


def project_axes() -> dict[str, list[float]]:
    return dict(zip(AXES, project_directions(np.array(list(AXES.values()), float)), strict=True))


def draw_aspect_map(aspects: AspectMap) -> tuple[str, list[tuple[int, int, int]]]:
    """The image, and (aspect, x, y) for each aspect that is large enough for a label."""
    row, column = np.indices((HEIGHT, WIDTH)) + 0.5
    x, y = 2 * column / WIDTH - 1, 1 - 2 * row / HEIGHT
    inside = x**2 + y**2 < 1
    scale = np.sqrt(2 - x[inside] ** 2 - y[inside] ** 2)
    longitude, height = 2 * np.arctan2(x[inside] * scale, scale**2 - 1), y[inside] * scale
    ring = np.sqrt(np.maximum(1 - height**2, 0))
    labels = np.full(inside.shape, NO_ASPECT - 1)
    labels[inside] = aspects.find_aspects(
        np.column_stack([ring * np.sin(longitude), -ring * np.cos(longitude), height])
    )
    border = (labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))
    is_axis_label = np.any([(abs(column - u) < 12) & (abs(row - v) < 4) for u, v in project_axes().values()], axis=0)
    clearance, shown = (
        distance_transform_edt(inside & ~border & ~is_axis_label),
        np.unique(labels[labels >= 0]).tolist(),
    )
    label_positions = [(aspect, int(np.argmax(clearance * (labels == aspect)))) for aspect in shown]
    indices = np.where(labels >= 0, np.searchsorted(shown, labels) + 2, 1) * (inside & ~border)
    image = encode_png_uri(indices, [OUTSIDE_VIEWS, *map(get_color, shown)])
    return image, [
        (aspect, pixel % WIDTH, pixel // WIDTH)
        for aspect, pixel in label_positions
        if clearance.flat[pixel] >= MIN_LABEL_RADIUS
    ]
