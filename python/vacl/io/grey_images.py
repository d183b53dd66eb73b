"""Grey images from files and arrays."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from PIL import Image

from vacl.io.frames import MAX_FILE_MB
from vacl_codegen.config.input_file import open_input_file
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.errors import InputError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".npy")


def read_grey(path: str | os.PathLike[str], sensor: Sensor) -> NDArray[np.uint8]:
    """A color image is converted to luma."""
    with open_input_file(Path(path), IMAGE_SUFFIXES, MAX_FILE_MB) as data:
        if Path(path).suffix.lower() == ".npy":
            return _validate_grey_image(np.lib.format.read_array(io.BytesIO(data), allow_pickle=False), sensor)
        image = Image.open(io.BytesIO(data))
        if image.mode.startswith(("I", "F")):
            raise InputError("its samples have over 8 bits, as depth has, but this firmware takes 8-bit grey images")
        _require_size(image.size[::-1], sensor)  # before decoding a very large image
        return _validate_grey_image(np.array(image.convert("L")), sensor)


def convert_to_grey(array: ArrayLike, sensor: Sensor) -> NDArray[np.uint8]:
    try:
        return _validate_grey_image(np.asarray(array), sensor)
    except ValueError as error:
        raise InputError(f"frame: {error}") from error


def _require_size(shape: tuple[int, ...], sensor: Sensor) -> None:
    if shape != sensor.raw_shape:
        size = f"{shape[1]} x {shape[0]} pixels" if len(shape) == 2 else f"an array of shape {shape}"
        raise InputError(f"{size}, but the camera has {sensor.raw_shape[1]} x {sensor.raw_shape[0]} grey pixels")


def _validate_grey_image(values: NDArray[Any], sensor: Sensor) -> NDArray[np.uint8]:
    _require_size(values.squeeze().shape, sensor)
    if values.dtype.kind not in "uif":
        raise InputError(f"holds {values.dtype.name} values, not grey levels")
    if values.dtype != np.uint8 and (is_invalid := ~np.isin(values, np.arange(256))).any():
        raise InputError(f"holds {values[is_invalid][0]!s}, but grey levels are whole numbers from 0 to 255")
    return np.ascontiguousarray(values.squeeze(), np.uint8)
