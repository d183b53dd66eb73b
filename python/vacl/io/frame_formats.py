"""Decodes depth files to arrays of their stored values. Each library is imported when its format is first read."""

import io
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from imagecodecs import png_decode
lazy from netpbmfile import NetpbmFile
lazy from tifffile import PHOTOMETRIC, TiffFile

from vacl.io.frame_csv import decode_csv
from vacl_codegen.config.frame_layout import SampleType
from vacl_codegen.config.sensor import Sensor, validate_pixel_count
from vacl_codegen.errors import InputError


def _decode_png(data: bytes, sensor: Sensor) -> NDArray[Any]:
    # Pillow would truncate 16-bit color to 8 bits, and return palette indices as grey levels.
    if data.startswith(b"\x89PNG"):
        if b"IEND" not in data:
            raise InputError("truncated PNG")
        validate_pixel_count(*struct.unpack_from(">II", data, 16))
    return np.asarray(png_decode(data))


def _decode_pgm(data: bytes, sensor: Sensor) -> NDArray[Any]:
    # Pillow would rescale samples whose maxval is not 65535.
    with NetpbmFile(io.BytesIO(data)) as image:
        samples, start = np.asarray(image.asarray()), image.dataoffset
        # The format allows one byte after maxval, so a second one would shift every sample.
        if image.magicnumber == "P5" and data[start - 1 : start + 1] == b"\r\n" and len(data) > start + samples.nbytes:
            raise InputError("its header ends in CR LF, as when a file is written in text mode; write it as binary")
        if samples.max() > image.maxval:
            raise InputError(f"holds {samples.max()}, over its maxval of {image.maxval}; PGM samples are big-endian")
        return samples


def _decode_tiff(data: bytes, sensor: Sensor) -> NDArray[Any]:
    with TiffFile(io.BytesIO(data)) as tiff:
        if len(tiff.pages) != 1:
            raise InputError(f"holds {len(tiff.pages)} images, not one frame")
        page = tiff.pages.first
        validate_pixel_count(page.imagewidth, page.imagelength)
        if page.photometric == PHOTOMETRIC.PALETTE:
            raise InputError("a picture with a palette, not depth; save the sensor's samples")
        return np.asarray(tiff.asarray())


def _decode_npy(data: bytes, sensor: Sensor) -> NDArray[Any]:
    return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)


def _decode_raw(data: bytes, sensor: Sensor) -> NDArray[Any]:
    """A dump of the driver's buffer, or of the C's."""
    sample_types: list[SampleType] = [sensor.sample_type, sensor.source_type]
    if sensor.sample_bits == 8 and not sensor.flag_bits:
        sample_types = ["uint8" if item == "uint16" else item for item in sample_types]
    layouts = {layout.byte_count: layout for layout in map(sensor.build_layout, sample_types)}
    if (layout := layouts.get(len(data))) is None:
        sizes = " and ".join(
            f"a raw dump of {item.stride} x {item.height} {8 * item.dtype.itemsize}-bit samples has {byte_count}"
            for byte_count, item in layouts.items()
        )
        raise InputError(f"{len(data)} bytes, but {sizes}")
    return np.frombuffer(bytearray(data), layout.dtype).reshape(layout.height, layout.stride)[:, : layout.width]


DECODERS: dict[str, Callable[[bytes, Sensor], NDArray[Any]]] = {
    ".png": _decode_png,
    ".pgm": _decode_pgm,
    ".tif": _decode_tiff,
    ".tiff": _decode_tiff,
    ".npy": _decode_npy,
    ".csv": decode_csv,
    ".raw": _decode_raw,
    ".bin": _decode_raw,
}
