"""Draws matches on their frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image, ImageDraw

from vacl.firmware.geons import GeonFirmware
from vacl.reference.samples import decode_samples
from vacl.results.matches import Match
from vacl.visualization.overlay import AMBIGUOUS_COLOR, MAX_IMAGE_SIDE, UNFLAGGED_COLOR, render_depth_image
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.kernels.decoding import derive_decoding

ARROW_COLOR, ARROW_LENGTH = (255, 80, 200), 40


def render_match_overlay(
    firmware: GeonFirmware, frame: Records, matches: list[Match], max_side: int = MAX_IMAGE_SIDE, annotates: bool = True
) -> NDArray[np.uint8]:
    """Returns the oriented image, with each face outlined in green, or in orange if its match is ambiguous.

    `annotates` adds each match's rank and score, the surfaces' names, and the direction of its move.
    """
    sensor, zoom = firmware.sensor, max(max_side // max(firmware.sensor.shape), 1)

    def zoom_image(image: Records) -> Records:
        return sensor.orient_frames(image).repeat(zoom, axis=0).repeat(zoom, axis=1)

    if firmware.grey:
        pixels = np.dstack([zoom_image(frame)] * 3)
    else:
        depths = decode_samples(frame, derive_decoding(sensor))
        max_depth = int(1.5 * np.median(depths[depths > 0])) if depths.any() else 1
        pixels = render_depth_image(depths, 1, max_depth).repeat(zoom, axis=0).repeat(zoom, axis=1)
    for match in reversed(matches):
        for face in match.faces:
            mask = np.pad(zoom_image(face.mask), 1)
            inner = mask[:-2, 1:-1] & mask[2:, 1:-1] & mask[1:-1, :-2] & mask[1:-1, 2:]
            pixels[mask[1:-1, 1:-1] & ~inner] = AMBIGUOUS_COLOR if match.ambiguous else UNFLAGGED_COLOR
    draw = ImageDraw.Draw(image := Image.fromarray(pixels))
    for rank, match in enumerate(matches if annotates else (), 1):
        text_style: dict[str, Any] = {
            "fill": AMBIGUOUS_COLOR if match.ambiguous else UNFLAGGED_COLOR,
            "stroke_width": 1,
            "stroke_fill": "black",
        }
        rows, columns = np.nonzero(zoom_image(match.mask))
        draw.text(
            (float(columns.mean()), max(int(rows.min()), 14)),
            f"{rank}: {match.score:.2f}",
            anchor="md",
            font_size=13,
            **text_style,
        )
        for face in match.faces:
            draw.text(
                tuple(np.argwhere(zoom_image(face.mask)).mean(axis=0)[::-1]), face.surface, anchor="mm", **text_style
            )
        if match.move is not None and match.ambiguous:
            tail = np.array([columns.mean(), rows.mean()]) + 14 * match.move
            draw.line([*tail, *(head := tail + ARROW_LENGTH * match.move)], ARROW_COLOR, 2)
            draw.circle(tuple(head), 3, ARROW_COLOR)
    return np.array(image)
