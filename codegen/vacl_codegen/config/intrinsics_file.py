"""The intrinsics of the frames that a sensor sends, from a calibration file."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy from xml.etree.ElementTree import fromstring

import numpy as np
lazy import yaml

from vacl_codegen.arrays import Floats
from vacl_codegen.config.calibration_formats import CameraCalibration, parse_calibration
from vacl_codegen.config.input_file import open_input_file
from vacl_codegen.config.lens import COEFFICIENT_COUNTS
from vacl_codegen.errors import InputError

# Skew is ignored if it moves no ray by more than this fraction of the depth.
MAX_SKEW_ERROR = 0.01
# If a file has no size, a principal point farther than this fraction from the image center implies another size.
MAX_PRINCIPAL_POINT_OFFSET = 0.1
# K and P are interchangeable if their rays differ by no more than this fraction of the depth.
MAX_PROJECTION_DIFFERENCE = 0.005
# By their names in ROS, Kalibr and OpenCV.
DISTORTION_MODELS = {
    **dict.fromkeys(("plumb_bob", "rational_polynomial", "radtan"), "radial_tangential"),
    **dict.fromkeys(("equidistant", "fisheye"), "fisheye"),
}


def _parse_yaml(data: bytes) -> Any:
    # OpenCV's first line is not YAML. The base loader ignores its tags, and leaves numbers as strings.
    text = re.sub(r"%YAML:[\d.]+", "", data.decode("utf-8-sig"))
    return next(yaml.load_all(text, yaml.BaseLoader))


def _parse_xml(data: bytes) -> Any:
    return {entry.tag: entry.findtext("data", "").split() or entry.text for entry in fromstring(data)}


PARSERS: dict[str, Callable[[bytes], Any]] = {
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
    ".xml": _parse_xml,
    ".json": json.loads,
}


def read_intrinsics(
    path: Path, size: tuple[int, int] | None, is_rectified: bool | None = None, camera_name: str | None = None
) -> dict[str, Any]:
    """Sensor keys for the raw frame. The other arguments are the sensor file's values, or None."""
    with open_input_file(path, PARSERS, 500) as data:
        camera = parse_calibration(PARSERS[path.suffix.lower()](data), camera_name)
        _validate_matrix("camera matrix", camera.matrix)
        matrix, raw_size = _crop_and_bin(camera, _select_matrix(camera, is_rectified, size))
        fx, skew, cx, _, fy, cy = matrix[:6].tolist()
        width, height = _resolve_size(raw_size, size, cx, cy)
        if abs(skew) / fx * max(cy, height - 1 - cy) / fy > MAX_SKEW_ERROR:
            raise InputError(f"its camera matrix has a skew of {skew:g}; calibrate again with the skew fixed at 0")
        if is_rectified and camera.roi and camera.roi.do_rectify and camera.distortion.any():
            raise InputError(
                "its 'roi' has 'do_rectify', so it is not that of the rectified frames; give fx, fy, cx, cy"
            )
        keys = {"width": width, "height": height, "fx": fx, "fy": fy, "cx": cx, "cy": cy}
        keys |= {} if is_rectified else _convert_distortion(camera)
        return keys if camera.depth_unit_mm is None else keys | {"depth_unit_mm": camera.depth_unit_mm}


def _validate_matrix(name: str, matrix: Floats) -> None:
    if len(matrix) != 9 or matrix[[3, 6, 7, 8]].tolist() != [0, 0, 0, 1] or not min(matrix[[0, 4]]) > 0:
        raise InputError(f"the {name} is {matrix.tolist()}, not fx, 0, cx, 0, fy, cy, 0, 0, 1")


def _select_matrix(camera: CameraCalibration, is_rectified: bool | None, size: tuple[int, int] | None) -> Floats:
    """K describes raw frames and P rectified ones. The file does not specify which the sensor sends."""
    raw, rectified = camera.matrix, camera.rectified_matrix
    if is_rectified and rectified is None:
        raise InputError("'rectified' is true, but it has no projection matrix P to describe rectified frames")
    if rectified is None or is_rectified is False:
        return raw
    _validate_matrix("left 3 x 3 of the projection matrix", rectified)
    if is_rectified:
        return rectified
    corners = np.array([[0, 0], np.subtract(camera.size or size or (1, 1), 1)])
    rays = [(corners - matrix[[2, 5]]) / matrix[[0, 4]] for matrix in (raw, rectified)]
    if np.abs(rays[0] - rays[1]).max() > MAX_PROJECTION_DIFFERENCE:
        k, p = ("({:g}, {:g}, {:g}, {:g})".format(*matrix[[0, 4, 2, 5]]) for matrix in (raw, rectified))
        raise InputError(
            f"(fx, fy, cx, cy) is {k} in K, for raw frames, but {p} in P, for rectified ones; "
            "add 'rectified = true' to the sensor file to use P, or 'rectified = false' to use K"
        )
    return raw


def _crop_and_bin(camera: CameraCalibration, matrix: Floats) -> tuple[Floats, tuple[int, int] | None]:
    """The matrix and the size after the region of interest and then the binning, with pixel centers at integers."""
    rows, size = matrix.reshape(3, 3).copy(), camera.size
    if roi := camera.roi:
        ends = roi.x_offset + roi.width, roi.y_offset + roi.height
        if (
            min(roi.width, roi.height) < 1
            or min(roi.x_offset, roi.y_offset) < 0
            or np.greater(ends, size or ends).any()
        ):
            raise InputError(
                f"its 'roi', {roi.width} x {roi.height} at ({roi.x_offset}, {roi.y_offset}), is not inside the image"
            )
        rows[:2, 2] -= roi.x_offset, roi.y_offset
        size = roi.width, roi.height
    for row, binning in zip(rows, camera.binning, strict=False):
        row[2] -= (binning - 1) / 2
        row /= binning
    return rows.ravel(), size and (size[0] // camera.binning[0], size[1] // camera.binning[1])


def _resolve_size(
    declared_size: tuple[int, int] | None, size: tuple[int, int] | None, cx: float, cy: float
) -> tuple[int, int]:
    if declared_size:
        if size not in (None, declared_size):
            raise InputError(
                f"it is for {declared_size[0]} x {declared_size[1]} pixels, but the sensor sends {size[0]} x {size[1]}"
            )
        return declared_size
    if size is None:
        raise InputError("it states no image size, so the sensor file needs 'width' and 'height'")
    if (
        max(abs((center + 0.5) / side - 0.5) for center, side in zip((cx, cy), size, strict=True))
        > MAX_PRINCIPAL_POINT_OFFSET
    ):
        raise InputError(
            f"its principal point, ({cx:g}, {cy:g}), is far from the center of {size[0]} x {size[1]} pixels, so it "
            "seems to be for another size; if it is correct, put fx, fy, cx and cy in the sensor file"
        )
    return size


def _convert_distortion(camera: CameraCalibration) -> dict[str, Any]:
    """The sensor keys `distortion` and `distortion_model`, as far as the file states them."""
    name, coefficients = camera.distortion_model, camera.distortion
    if name and name not in DISTORTION_MODELS:
        raise InputError(f"its lens distortion model, {name}, is not one of {', '.join(DISTORTION_MODELS)}")
    model = DISTORTION_MODELS[name or "plumb_bob"]
    max_count = max(COEFFICIENT_COUNTS[model])
    if coefficients[max_count:].any():
        raise InputError(
            f"it has {len(coefficients)} distortion coefficients, but those after the first {max_count} must be 0: "
            "thin-prism and tilted-sensor models are not supported"
        )
    if not len(coefficients) and model != "fisheye":
        return {}
    if len(coefficients) < 4:
        raise InputError(f"it has {len(coefficients)} distortion coefficients, but every model has at least 4")
    keys = {"distortion": coefficients[:max_count].tolist()}
    return keys | {"distortion_model": model} if name else keys
