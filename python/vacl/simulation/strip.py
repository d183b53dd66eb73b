"""Draws trials as one image: a row for each trial, and a tile for each step."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from vacl.simulation.loop import Step, Trial
from vacl.visualization.overlay import write_image
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.transforms import normalize_vectors

FILE_SIGNATURE = "vacl simulation"
MAX_ROWS = 10
TILE_WIDTH, CAPTION_HEIGHT, GAP, ARROW_LENGTH, ARROW_HEAD = 256, 18, 4, 56, 6
ARROW_COLOR = (255, 80, 200)


def write_strip(path: Path, trials: list[Trial], sensor: Sensor) -> None:
    """Draws the first MAX_ROWS trials. An arrow from the fixation point shows the proposed camera motion."""
    rows, size = (
        [trial.proposed for trial in trials[:MAX_ROWS]],
        (TILE_WIDTH, TILE_WIDTH * sensor.height // sensor.width),
    )
    x_pitch, y_pitch = size[0] + GAP, size[1] + CAPTION_HEIGHT + GAP
    strip = Image.new("RGB", (x_pitch * max(map(len, rows)), y_pitch * len(rows)), "white")
    for row, steps in enumerate(rows):
        for column, step in enumerate(steps):
            strip.paste(_render_tile(step, size, sensor), (x_pitch * column, y_pitch * row))
            caption = f"{f'moved {step.travel_deg:.0f} degrees' if column else 'start'}: {step.observation.outcome}"
            ImageDraw.Draw(strip).text((x_pitch * column + GAP, y_pitch * row + size[1] + GAP), caption, "black")
    write_image(path, np.array(strip), FILE_SIGNATURE)


def _render_tile(step: Step, size: tuple[int, int], sensor: Sensor) -> Image.Image:
    observation = step.observation
    tile = ImageOps.fit(Image.fromarray(observation.render_image()), size, Image.Resampling.BOX)
    if observation.fixation_point is not None and observation.view_direction is not None:
        pixel = sensor.project_points(observation.fixation_point)
        ray, tail = normalize_vectors(observation.fixation_point), (pixel + 0.5) * size[0] / sensor.width
        direction = normalize_vectors(
            (observation.view_direction - (observation.view_direction @ ray) * ray)[:2] + 1e-9
        )
        head_base, head_offset = tail + ARROW_LENGTH * direction, ARROW_HEAD * np.array([direction[1], -direction[0]])
        ImageDraw.Draw(tile).line([*tail, *head_base], ARROW_COLOR, 3)
        ImageDraw.Draw(tile).polygon(
            [*(head_base + head_offset), *(head_base + 2 * ARROW_HEAD * direction), *(head_base - head_offset)],
            ARROW_COLOR,
        )
    return tile
