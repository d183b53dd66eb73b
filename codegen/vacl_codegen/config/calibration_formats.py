"""The camera that a calibration file describes, for each tool's layout of keys."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.errors import InputError

MATRIX_KEYS = ("camera_matrix", "cameraMatrix", "K", "k")
DISTORTION_KEYS = ("distortion_coefficients", "dist_coeffs", "distCoeffs", "D", "d")
PROJECTION_KEYS = ("projection_matrix", "P", "p")
# Other keys that may hold lens distortion. A file with one must not be read as distortion-free.
DISTORTION_LIKE_KEY = re.compile(r"(?i)dist(?!ance)|coeff|^(k[1-6c]|p[12]|d\d)$")
# Between the images of a BOP scene, as a fraction of the focal length.
MAX_BOP_VARIATION = 0.01
UNKNOWN_FORMAT = "not a calibration file of OpenCV, ROS, Kalibr, Open3D or BOP"

type Entries = dict[str, Any]


@dataclass(frozen=True)
class RegionOfInterest:
    """In unbinned pixels."""

    x_offset: int
    y_offset: int
    width: int
    height: int
    do_rectify: bool


@dataclass(frozen=True)
class CameraCalibration:
    matrix: Floats  # (9,) K, row-major, at full resolution
    size: tuple[int, int] | None  # width and height at full resolution
    distortion: Floats = field(default_factory=lambda: np.zeros(0))  # in OpenCV's order
    distortion_model: str | None = None  # as the file names it
    rectified_matrix: Floats | None = None  # (9,) the left 3 x 3 of P
    binning: tuple[int, int] = (1, 1)
    roi: RegionOfInterest | None = None
    depth_unit_mm: float | None = None


def parse_calibration(entries: Any, camera_name: str | None) -> CameraCalibration:
    """`camera_name` selects a camera of a Kalibr chain."""
    if not (entries and isinstance(entries, dict)):
        raise InputError(UNKNOWN_FORMAT)
    if "cam0" in entries:
        return _parse_kalibr(entries, camera_name)
    if camera_name is not None:
        raise InputError("'camera' selects a camera of a Kalibr chain, but this file is not one")
    if all(key.isdecimal() for key in entries):
        return _parse_bop_scene(list(entries.values()))
    if entries.keys() & {*MATRIX_KEYS}:
        return _parse_opencv_or_ros(entries)
    if "intrinsic_matrix" in entries or "intrinsic" in entries:
        return _parse_open3d(entries.get("intrinsic", entries))
    if entries.keys() >= {"fx", "fy", "cx", "cy"}:
        return _parse_bop_camera(entries)
    raise InputError(f"it has no '{MATRIX_KEYS[0]}', so it is {UNKNOWN_FORMAT}")


def _parse_opencv_or_ros(entries: Entries) -> CameraCalibration:
    model = entries.get("distortion_model") or None
    has_distortion = bool(model or entries.keys() & {*DISTORTION_KEYS})
    if _get_integer(entries, "fisheye_model", 0):  # of OpenCV's calibration sample
        model, has_distortion = "fisheye", True
    elif "fisheye_model" in entries:
        model = model or "plumb_bob"
    if not has_distortion:
        _reject_unrecognized_distortion(entries)
    projection = _get_numbers(entries, *PROJECTION_KEYS) if entries.keys() & {*PROJECTION_KEYS} else np.zeros(12)
    binning_x, binning_y = (max(_get_integer(entries, key, 1), 1) for key in ("binning_x", "binning_y"))
    region = entries.get("roi") if isinstance(entries.get("roi"), dict) else {}
    x, y, width, height = (_get_integer(region or {}, key, 0) for key in ("x_offset", "y_offset", "width", "height"))
    do_rectify = str((region or {}).get("do_rectify")).lower() == "true"
    return CameraCalibration(
        _get_numbers(entries, *MATRIX_KEYS),
        _get_size(entries),
        _get_numbers(entries, *DISTORTION_KEYS) if has_distortion else np.zeros(0),
        model,
        # ROS fills P with zeros where it is unknown.
        projection.reshape(3, -1)[:, :3].ravel() if projection.any() else None,
        (binning_x, binning_y),
        RegionOfInterest(x, y, width, height, do_rectify) if x or y or width or height else None,
    )


def _parse_kalibr(entries: Entries, camera_name: str | None) -> CameraCalibration:
    names = [key for key in entries if re.fullmatch(r"cam\d+", key)]
    if (camera_name is None and len(names) > 1) or camera_name not in (None, *names):
        raise InputError(f"it has the cameras {', '.join(names)}; name one with the sensor file's key 'camera'")
    camera = entries[camera_name or names[0]]
    if camera.get("camera_model") != "pinhole":
        raise InputError(f"its 'camera_model' is {camera.get('camera_model')}, not pinhole")
    model = camera.get("distortion_model", "none")
    width, height = map(round, _get_numbers(camera, "resolution").tolist())
    return CameraCalibration(
        _build_matrix(*_get_numbers(camera, "intrinsics")),
        (width, height),
        np.zeros(0) if model == "none" else _get_numbers(camera, "distortion_coeffs"),
        None if model == "none" else model,
    )


def _parse_open3d(entries: Entries) -> CameraCalibration:
    _reject_unrecognized_distortion(entries)
    column_major = _get_numbers(entries, "intrinsic_matrix")
    return CameraCalibration(column_major.reshape(3, -1).T.ravel(), _get_size(entries))


def _parse_bop_camera(entries: Entries) -> CameraCalibration:
    _reject_unrecognized_distortion(entries)
    matrix = _build_matrix(*(_get_numbers(entries, key).item() for key in ("fx", "fy", "cx", "cy")))
    return CameraCalibration(matrix, _get_size(entries), depth_unit_mm=_get_depth_scale(entries))


def _parse_bop_scene(images: list[Entries]) -> CameraCalibration:
    matrices = np.array([_get_numbers(image, "cam_K") for image in images])
    scales = {_get_depth_scale(image) for image in images} - {None}
    if len(scales) > 1 or np.ptp(matrices, axis=0).max() > MAX_BOP_VARIATION * matrices[0, 0]:
        raise InputError("'cam_K' or 'depth_scale' differs between its images, but a sensor has one of each")
    return CameraCalibration(np.median(matrices, axis=0), None, depth_unit_mm=scales.pop() if scales else None)


def _reject_unrecognized_distortion(entries: Entries) -> None:
    for key in filter(DISTORTION_LIKE_KEY.search, entries):
        if entries[key]:
            raise InputError(
                f"'{key}' may be lens distortion, which is read only as '{DISTORTION_KEYS[0]}' beside "
                f"'{MATRIX_KEYS[0]}'; rename or remove it"
            )


def _build_matrix(fx: float, fy: float, cx: float, cy: float) -> Floats:
    return np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1], float)


def _get_depth_scale(entries: Entries) -> float | None:
    return _get_numbers(entries, "depth_scale").item() if "depth_scale" in entries else None


def _get_size(entries: Entries) -> tuple[int, int] | None:
    width, height = (_get_integer(entries, f"image_{k}", _get_integer(entries, k, 0)) for k in ("width", "height"))
    return (width, height) if width and height else None


def _get_integer(entries: Entries, key: str, default: int) -> int:
    return round(_get_numbers(entries, key).item()) if key in entries else default


def _get_numbers(entries: Entries, *keys: str) -> Floats:
    """The flattened value of the first of `keys` that is present."""
    for key in keys:
        if key in entries:
            value = entries[key]["data"] if isinstance(entries[key], dict) else entries[key]
            try:
                return np.asarray_chkfinite(value, float).ravel()
            except (TypeError, ValueError) as error:
                raise InputError(f"'{key}' must hold finite numbers, not {value}") from error
    raise InputError(f"it has no '{keys[0]}'")
