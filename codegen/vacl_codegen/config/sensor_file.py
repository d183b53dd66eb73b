"""The keys of a sensor file, merged with those that it inherits from a preset or a calibration file."""

from pathlib import Path
from typing import Any

from vacl_codegen.config.intrinsics_file import read_intrinsics
from vacl_codegen.config.lens import reorient_distortion
from vacl_codegen.config.toml_file import convert_value_types, describe_unknown_name, read_toml
from vacl_codegen.errors import InputError

PRESET_FILES = dict(sorted((path.stem, path) for path in Path(__file__).with_name("presets").glob("*.toml")))
INTRINSICS = ("fx", "fy", "cx", "cy")
LENS_KEYS = ("distortion", "distortion_model")
FILE_KEYS = ("extends", "intrinsics", "rectified", "camera")
# These determine how the keys of a preset or a calibration are inherited.
LAYOUT_KEY_TYPES = {"width": int, "height": int, "transpose": bool, "flip_x": bool, "flip_y": bool}
ENCODING_KEY_TYPES = {"sample_bits": int, "depth_unit_mm": float}
CALIBRATION_OPTIONS = {"rectified": bool, "camera": str}
TRANSPOSED_KEYS = {"width": "height", "height": "width", "fx": "fy", "fy": "fx", "cx": "cy", "cy": "cx"}


def read_sensor_values(path: Path) -> dict[str, Any]:
    file_values = convert_value_types(
        read_toml(path), LAYOUT_KEY_TYPES | ENCODING_KEY_TYPES | CALIBRATION_OPTIONS, str(path)
    )
    if path in PRESET_FILES.values():
        del file_values["about"]
    if "intrinsics" not in file_values and (options := file_values.keys() & CALIBRATION_OPTIONS):
        raise InputError(f"{path}: '{min(options)}' says how to read a calibration file, so it needs 'intrinsics'")
    preset, calibration, is_rectified, camera_name = (file_values.pop(key, None) for key in FILE_KEYS)
    inherited = {} if preset is None else _read_preset_values(path, str(preset))
    if file_values.get("transpose") is True and not inherited.get("transpose"):
        inherited = _transpose_keys(inherited)
    if calibration is not None or file_values.keys() & {"fx", "fy", "distortion"}:
        # Coefficients are valid only with the focal length that they were fitted with.
        inherited = {key: value for key, value in inherited.items() if key not in LENS_KEYS}
    values = inherited | file_values
    if calibration is not None:
        if duplicate_keys := file_values.keys() & {*INTRINSICS}:
            raise InputError(f"{path}: give 'intrinsics' or '{min(duplicate_keys)}', not both")
        calibrated = _read_oriented_intrinsics(path, str(calibration), values, is_rectified, camera_name)
        _validate_lens_keys(path, file_values, calibrated, is_rectified)
        return _override_preset(inherited, calibrated | file_values)
    is_resized = any(values[side] != inherited[side] for side in ("width", "height") if side in inherited)
    if is_resized and not file_values.keys() >= {*INTRINSICS}:
        raise InputError(f"{path}: the size is not that of '{preset}', so give fx, fy, cx and cy too, or 'intrinsics'")
    return _override_preset(inherited, file_values)


def _override_preset(preset: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Invalid samples are not inherited if they do not fit `sample_bits`, or mark `max_depth_mm` in another unit."""
    values, unit_mm = preset | overrides, preset.get("depth_unit_mm", 1)
    if "invalid_samples" in values.keys() - overrides:
        clamp = preset.get("max_depth_mm", 0) / unit_mm if values.get("depth_unit_mm", 1) != unit_mm else None
        values["invalid_samples"] = [
            sample
            for sample in preset["invalid_samples"]
            if sample != clamp and sample.bit_length() <= values.get("sample_bits", 16)
        ]
    return values


def _read_preset_values(path: Path, preset: str) -> dict[str, Any]:
    if preset not in PRESET_FILES:
        raise InputError(f"{path}: 'extends': {describe_unknown_name('preset', preset, PRESET_FILES)}")
    return read_sensor_values(PRESET_FILES[preset])


def _transpose_keys(values: dict[str, Any]) -> dict[str, Any]:
    return {TRANSPOSED_KEYS.get(key, key): value for key, value in values.items()}


def _read_oriented_intrinsics(
    path: Path, calibration: str, values: dict[str, Any], is_rectified: bool | None, camera_name: str | None
) -> dict[str, Any]:
    """A calibration describes raw frames, so it is transposed and flipped as they are."""
    reorient_keys = _transpose_keys if values.get("transpose") else dict
    raw_values = reorient_keys(values)
    size = None
    if "width" in raw_values or "height" in raw_values:
        size = raw_values.get("width", 0), raw_values.get("height", 0)
        if not all(type(side) is int and side > 0 for side in size):
            raise InputError(f"{path}: give both 'width' and 'height', in whole pixels, or neither")
    keys: dict[str, Any] = reorient_keys(read_intrinsics(path.parent / calibration, size, is_rectified, camera_name))
    for flip, center, side in (("flip_x", "cx", "width"), ("flip_y", "cy", "height")):
        if values.get(flip):
            keys[center] = keys[side] - 1 - keys[center]
    if "distortion" in keys and (keys | values).get("distortion_model") != "fisheye":
        orientation = (bool(values.get(key)) for key in ("transpose", "flip_x", "flip_y"))
        keys["distortion"] = reorient_distortion(keys["distortion"], *orientation)
    return keys


def _validate_lens_keys(
    path: Path, file_values: dict[str, Any], calibrated: dict[str, Any], is_rectified: bool | None
) -> None:
    """The sensor file's lens keys may complete those of its calibration file, but not contradict them."""
    if is_rectified and (lens_keys := file_values.keys() & {*LENS_KEYS}):
        raise InputError(f"{path}: rectified frames have no distortion, so remove '{min(lens_keys)}' or 'rectified'")
    if "distortion" in file_values and any(calibrated.get("distortion", ())):
        raise InputError(f"{path}: its calibration file has distortion coefficients, so remove 'distortion'")
    model = calibrated.get("distortion_model")
    if model and file_values.get("distortion_model", model) != model:
        raise InputError(
            f"{path}: 'distortion_model' is {file_values['distortion_model']}, but its calibration file's is {model}"
        )
