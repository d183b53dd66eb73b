"""Reads depth frames from files and arrays, validates them and converts them to the sensor's raw samples."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vacl.io.frame_formats import DECODERS
from vacl_codegen.arrays import Bools, Frame
from vacl_codegen.config.frame_layout import MAX_SAMPLE, round_float_samples
from vacl_codegen.config.input_file import open_input_file
from vacl_codegen.config.quantization import tabulate_nearest_samples
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.config.units import MM_PER_UNIT, Unit
from vacl_codegen.errors import InputError

MAX_FILE_MB = 256
MIN_STEPS = 10  # of depth; no compilable part is nearer, but a frame in meters read as mm is
# Renderers write such a value where a ray hits nothing. It is not a valid depth in any unit.
MIN_BACKGROUND_VALUE = 1e6
# With this fraction of a float frame's pixels in the sensor's range, its unit is correct and the rest are too far.
MIN_IN_RANGE_FRACTION = 0.05
SNAPSHOT_METADATA = "_metadata.csv"
SAMPLE_DTYPE = np.dtype(np.uint16)


def read_frame(path: str | os.PathLike[str], sensor: Sensor, units: Unit | None = None) -> Frame:
    """The file's values are raw samples, or lengths if `units` is given."""
    path = Path(path)
    with open_input_file(path, DECODERS, MAX_FILE_MB) as data:
        values = DECODERS[path.suffix.lower()](data, sensor)
        return _convert_to_samples(
            values, sensor, units, "if the values are lengths, state their unit with --frame-units"
        )


def convert_to_frame(array: ArrayLike, sensor: Sensor) -> Frame:
    """Raw samples as a C-contiguous uint16 array of `sensor.raw_shape`; one that is already so is not copied."""
    if type(array) is np.ndarray and array.dtype == SAMPLE_DTYPE and array.shape == sensor.raw_shape:
        flags, max_value = array.flags, _get_max_value(sensor)
        if flags.c_contiguous and flags.aligned and (max_value == MAX_SAMPLE or array.max() <= max_value):
            return array
    advice = f"divide lengths by the sensor's depth unit ({sensor.depth_unit_mm:g} mm) and round them"
    if sensor.code:
        advice = "pass the sensor's own codes, not lengths"
    try:
        return _convert_to_samples(np.ma.filled(array, 0), sensor, None, advice)
    except ValueError as error:
        raise InputError(f"frame: {error}") from error


def mask_frame(frame: ArrayLike, status: ArrayLike, sensor: Sensor) -> Frame:
    """A copy of `frame` with missing depth where the sensor's status or confidence array rejects the sample."""
    if not (sensor.valid_statuses or sensor.min_confidence):
        raise InputError("the sensor has neither 'valid_statuses' nor 'min_confidence', so it has nothing to mask by")
    statuses = np.asarray(status)
    if statuses.shape != sensor.raw_shape or statuses.dtype.kind not in "uif":
        raise InputError(
            f"status: {statuses.dtype.name} of shape {statuses.shape}, not numbers of shape {sensor.raw_shape}"
        )
    is_valid = np.isin(statuses, sensor.valid_statuses) if sensor.valid_statuses else statuses >= sensor.min_confidence
    # Masking comes first, as a rejected sample may hold anything.
    samples = np.ma.filled(frame, 0)
    return convert_to_frame(np.where(is_valid, _validate_depth_array(samples, sensor), 0), sensor)


def list_frame_paths(paths: Iterable[Path], suffixes: Collection[str] = DECODERS) -> list[Path]:
    """Replaces each directory by the frame files directly in it, with 2.png before 10.png."""
    return [frame for path in paths for frame in (_list_directory_frames(path, suffixes) if path.is_dir() else [path])]


def _list_directory_frames(directory: Path, suffixes: Collection[str]) -> list[Path]:
    try:
        files = [path for path in directory.iterdir() if not path.name.startswith(".") and not path.is_dir()]
    except OSError as error:
        raise InputError(f"{directory}: {error.strerror}") from error
    skipped = _list_snapshot_sidecars(files) if ".raw" in suffixes else set()
    frames = [path for path in files if path.suffix.lower() in suffixes and path not in skipped]
    if not frames:
        raise InputError(f"{directory}: no frame files ({', '.join(suffixes)}) in this directory")
    return sorted(frames, key=_get_natural_sort_key)


def _list_snapshot_sidecars(files: list[Path]) -> set[Path]:
    """RealSense Viewer saves each stream as a .raw, a .png for display and a metadata file. Only one .raw is depth."""
    sidecars = set[Path]()
    for path in (path for path in files if path.name.endswith(SNAPSHOT_METADATA)):
        try:
            with path.open("rb") as file:
                header = file.read(256)
        except OSError:
            continue  # reported when it is read as a frame
        if header.startswith(b"Frame Info:"):
            stem = path.name.removesuffix(SNAPSHOT_METADATA)
            extensions = ("png",) if re.search(rb"(?m)^Type,Depth\b", header) else ("png", "raw")
            sidecars |= {path, *(path.with_name(f"{stem}.{extension}") for extension in extensions)}
    return sidecars


def _get_natural_sort_key(path: Path) -> tuple[list[int | str], str]:
    tokens = re.split(r"(\d+)", path.stem.casefold())
    return [int(token) if token.isdecimal() else token for token in tokens], path.name


def _get_max_value(sensor: Sensor) -> int:
    return MAX_SAMPLE if sensor.flag_bits else sensor.max_sample


def _convert_to_samples(values: NDArray[Any], sensor: Sensor, units: Unit | None, advice: str) -> Frame:
    values, max_value = _validate_depth_array(values, sensor), _get_max_value(sensor)
    if units is None and values.dtype.kind == "u" and np.iinfo(values.dtype).max <= max_value:
        return values.astype(SAMPLE_DTYPE, order="C")
    is_float = values.dtype.kind == "f"
    is_driver_float = units is None and is_float and sensor.source_type == "float"
    samples = (_round_float_frame(values, sensor, advice) if is_driver_float else values).astype(np.float64)
    if sensor.source_type in ("int16", "float"):
        samples[samples < 0] = 0
    if is_float:
        # ROS REP 117: +inf is too far, -inf too near, and NaN an error.
        samples[~(np.abs(samples) < MIN_BACKGROUND_VALUE)] = 0
    _reject_invalid(samples < 0, values, "is negative; depth is positive, with 0 or NaN for missing depth")
    if units is None:
        _reject_invalid(samples > max_value, values, f"is over {max_value}, so not a raw sample; {advice}")
        _reject_invalid(samples != np.rint(samples), values, f"is fractional, so not a raw sample; {advice}")
        return samples.astype(SAMPLE_DTYPE, order="C")
    step, depths = sensor.depth_unit_mm, sensor.tabulate_depths()
    low, high = depths[depths > 0].min(), depths.max()
    steps: NDArray[np.float64] = np.rint(samples * (MM_PER_UNIT[units] / step))
    if is_float and _is_background(steps, steps > high):
        samples, steps = np.where(steps > high, 0, samples), np.where(steps > high, 0, steps)
    _reject_invalid(
        (steps > high) | ((steps < low) & (samples > 0)),
        values,
        f"is outside the sensor's {step * low:g} to {step * high:g} mm when read in {units}; check --frame-units",
    )
    if 0 < steps.max() < MIN_STEPS:
        max_measured = f"{samples.max() * MM_PER_UNIT[units]:g} mm"
        raise InputError(f"its maximum depth is only {max_measured} when read in {units}; check --frame-units")
    return np.ascontiguousarray(tabulate_nearest_samples(sensor)[steps.astype(int)])


def _round_float_frame(values: NDArray[Any], sensor: Sensor, advice: str) -> Frame:
    """Rejects fractional values that all round to a few steps, since they are lengths in another unit."""
    scale = sensor.frame_layout.float_scale
    valid_values = values[(values > 0) & (values < MIN_BACKGROUND_VALUE)]
    if (valid_values % 1).any() and (max_measured := float(valid_values.max()) * scale) < MIN_STEPS:
        raise InputError(f"its maximum depth is only {max_measured * sensor.depth_unit_mm:g} mm; {advice}")
    return round_float_samples(values, scale)


def _is_background(steps: NDArray[np.float64], is_too_far: Bools) -> bool:
    """Whether the depths beyond the sensor's range are a far plane or a distant scene, and not an incorrect unit."""
    in_range_count = np.count_nonzero(steps[~is_too_far])
    is_constant = is_too_far.any() and np.ptp(steps[is_too_far]) == 0
    return bool(in_range_count >= (1 if is_constant else MIN_IN_RANGE_FRACTION * steps.size))


def _validate_depth_array(values: NDArray[Any], sensor: Sensor) -> NDArray[Any]:
    if values.dtype.kind not in "uif":
        raise InputError(f"holds {values.dtype.name} values, not real numbers")
    if values.dtype.itemsize == 1 and sensor.sample_bits > 8:
        raise InputError("an 8-bit picture, not depth; save the sensor's 16-bit samples")
    image = values.squeeze()
    if image.ndim == 3 and image.shape[2] <= 4:
        raise InputError(f"has {image.shape[2]} channels, but depth has one")
    if image.shape != sensor.raw_shape:
        size = f"{image.shape[1]} x {image.shape[0]} pixels" if image.ndim == 2 else f"an array of shape {values.shape}"
        rows, columns = sensor.raw_shape
        raise InputError(f"{size}, but the sensor has {columns} x {rows} (width x height)")
    return image


def _reject_invalid(is_invalid: Bools, values: NDArray[Any], cause: str) -> None:
    if is_invalid.any():
        row, column = np.argwhere(is_invalid)[0]
        raise InputError(f"{values[row, column]!s} at row {row}, column {column} {cause}")
