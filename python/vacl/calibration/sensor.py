"""Estimates a sensor's noise, its depth type (radial or Z) and the table plane from frames of the empty table."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike
lazy from scipy.optimize import nnls

from vacl.api import FilePath
from vacl.calibration.plane_fit import PlaneFit, compute_fitted_values, compute_rms, fit_plane
from vacl.io.frames import convert_to_frame, list_frame_paths, read_frame
from vacl.io.output_file import write_output
from vacl.reference.samples import decode_samples
from vacl_codegen.arrays import Floats, Frame
from vacl_codegen.config.sensor import Sensor, load_sensor
from vacl_codegen.config.units import Unit
from vacl_codegen.errors import InputError
from vacl_codegen.ir.kernels.decoding import derive_decoding

FILE_SIGNATURE = "# Written by vacl calibrate, which may replace this file while it starts with this line."
MAX_SAMPLES, MAX_FRAMES = 20_000, 100  # samples per frame; frames per calibration
MIN_SAMPLES = 24
MIN_COVERAGE = 0.25  # of a frame's pixels, on the plane
# As fractions of depth: no usable sensor is noisier, and tables and lenses add less curvature.
MAX_RELATIVE_NOISE, MAX_RELATIVE_CURVATURE = 0.04, 0.005
MIN_RADIAL_CURVATURE = 0.002  # radial depth must curve a plane by this fraction of its depth to be distinguished from Z
EFFECTIVE_SAMPLE_COUNT = 100  # neighboring errors are correlated, so more samples add little certainty
MIN_GROWTH_DEPTH_RATIO, GROWTH_BIN_COUNT, MIN_BIN_SAMPLES = 1.3, 8, 200


@dataclass(frozen=True)
class Calibration:
    sensor: Sensor  # with the noise, `radial` and `plane` estimated from the frames
    frames: int
    on_plane: float  # the inlier fraction
    depths_mm: tuple[float, float]  # the table's minimum and maximum depth
    is_radial_determined: bool  # if False, `radial` keeps its input value
    is_growth_measured: bool  # if False, the noise terms keep the input sensor's proportions


def calibrate(
    frames: FilePath | Iterable[FilePath | ArrayLike],
    sensor: FilePath,
    out: FilePath | None = None,
    *,
    frame_units: Unit | None = None,
) -> Calibration:
    """`frames` are files, directories or raw sample arrays from a static camera. Writes the sensor file to `out`."""
    input_sensor = load_sensor(os.fspath(sensor))
    samples = {
        name: _sample_depths(name, frame, input_sensor)
        for name, frame in _load_frames(frames, input_sensor, frame_units).items()
    }
    _require_one_plane(samples, input_sensor)
    pooled = np.concatenate(list(samples.values()))
    fits = _fit_planes(pooled, input_sensor)
    detected_radial = _detect_radial_depth(pooled, min(fits, key=lambda fit: fit.median_error))
    radial = input_sensor.radial if detected_radial is None else detected_radial
    fit = fits[radial]
    near, far = np.quantile(fit.depths, [0.01, 0.99]).tolist()
    is_growth_measured = far > MIN_GROWTH_DEPTH_RATIO * near and len(fit.depths) >= GROWTH_BIN_COUNT * MIN_BIN_SAMPLES
    noise = _fit_noise_curve(fit, input_sensor) if is_growth_measured else _scale_noise(fit, input_sensor)
    x, y, z, distance = fit.plane
    calibrated = replace(
        input_sensor,
        radial=radial,
        plane=(round(x, 6), round(y, 6), round(z, 6), round(distance, 2)),
        **{key: float(f"{value:.3g}") for key, value in noise.items()},
    )
    if out is not None:
        write_output(Path(out), f"{FILE_SIGNATURE}\n{calibrated.format_toml()}".encode(), FILE_SIGNATURE.encode())
    return Calibration(
        calibrated,
        len(samples),
        float(fit.inliers.mean()),
        (near, far),
        detected_radial is not None,
        is_growth_measured,
    )


def _load_frames(
    frames: FilePath | Iterable[FilePath | ArrayLike], sensor: Sensor, units: Unit | None
) -> dict[str, Frame]:
    frames_by_name = dict[str, Frame]()
    for index, item in enumerate([frames] if isinstance(frames, str | os.PathLike) else frames):
        if isinstance(item, str | os.PathLike):
            paths = list_frame_paths([Path(item)])[: MAX_FRAMES + 1]
            frames_by_name |= {str(path): read_frame(path, sensor, units) for path in paths}
        else:
            frames_by_name[f"frame {index}"] = convert_to_frame(item, sensor)
        if len(frames_by_name) > MAX_FRAMES:
            raise InputError(f"calibration takes at most {MAX_FRAMES} frames, and a few are enough")
    if not frames_by_name:
        raise InputError("calibration needs a frame of the empty table")
    return frames_by_name


def _sample_depths(name: str, frame: Frame, sensor: Sensor) -> Floats:
    """Returns (n, 4): the ray's x / z and y / z, its depth in mm, and the fraction of the frame it represents."""
    depths = decode_samples(frame, derive_decoding(replace(sensor, radial=False)))
    v, u = np.nonzero(depths)
    if len(v) < max(MIN_SAMPLES, MIN_COVERAGE * depths.size):
        raise InputError(f"{name}: no plane in view: only {len(v):,} of {depths.size:,} pixels have a valid depth")
    selected = np.random.default_rng(0).permutation(len(v))[:MAX_SAMPLES]
    coverage = np.full(len(v), len(v) / len(selected) / depths.size)
    return np.column_stack([sensor.pixel_rays[v, u], depths[v, u] * sensor.depth_unit_mm, coverage])[selected]


def _fit_planes(samples: Floats, sensor: Sensor) -> tuple[PlaneFit, PlaneFit]:
    """Returns two fits: with the samples interpreted as Z depth, and as radial depth."""
    rays, lengths = np.column_stack([samples[:, :2], np.ones(len(samples))]), samples[:, 2]
    steps = sensor.compute_depth_step(lengths)
    return fit_plane(rays, lengths, steps), fit_plane(rays, lengths / np.linalg.norm(rays, axis=1), steps)


def _require_one_plane(samples: dict[str, Floats], sensor: Sensor) -> None:
    fits = {name: _fit_planes(frame_samples, sensor) for name, frame_samples in samples.items()}
    radial = min((False, True), key=lambda radial: sum(fit_pair[radial].median_error for fit_pair in fits.values()))
    first_name, first = next((name, fit_pair[radial]) for name, fit_pair in fits.items())
    for name, fit_pair in fits.items():
        fit = fit_pair[radial]
        if error_message := _find_fit_error(fit, float(samples[name][fit.inliers, 3].sum()), sensor):
            raise InputError(f"{name}: no plane in view: {error_message}")
        gap_mm = compute_rms(fit.depths * (fit.depths * (fit.rays @ first.slopes) - 1))
        if gap_mm > 1.5 * max(fit.rms_error_mm, first.rms_error_mm, sensor.depth_unit_mm):
            raise InputError(
                f"{name}: its plane is {gap_mm:.1f} mm from that of {first_name}; keep the camera and the table still"
            )


def _find_fit_error(fit: PlaneFit, coverage: float, sensor: Sensor) -> str | None:
    depth = float(np.median(fit.depths))
    x, y = fit.rays[:, :2].T
    cubics = np.column_stack([x**i * y**j for i in range(4) for j in range(4 - i)])
    fitted_errors = compute_fitted_values(cubics, fit.errors)
    curvature_mm, residual_mm = compute_rms(fitted_errors), compute_rms(fit.errors - fitted_errors)
    if coverage < MIN_COVERAGE:
        return f"the largest plane covers only {coverage:.0%} of the frame"
    if fit.rms_error_mm > MAX_RELATIVE_NOISE * depth:
        return f"the depths have an RMS error of {fit.rms_error_mm:.0f} mm from the best-fit plane, at {depth:.0f} mm"
    if curvature_mm > max(MAX_RELATIVE_CURVATURE * depth, residual_mm):
        return f"the surface deviates from a plane by {curvature_mm:.1f} mm, as radial or Z depth; check the intrinsics"
    if depth > 0.999 * sensor.max_range_mm:
        return f"the frame is saturated, or beyond the sensor's {sensor.max_range_mm:g} mm"
    return None


def _detect_radial_depth(samples: Floats, fit: PlaneFit) -> bool | None:
    """Radial depths of a plane curve. Returns None unless the samples clearly show all or none of that curvature."""
    lengths = samples[fit.inliers, 2]
    tilts = fit.rays * fit.depths[:, None] ** 2
    # In inverse depth both kinds are exactly linear; the weights convert its errors back to mm.
    curvature = fit.depths * (1 / np.linalg.norm(fit.rays, axis=1) - 1)
    curvature -= compute_fitted_values(tilts, curvature)
    size = compute_rms(curvature)
    if size < MIN_RADIAL_CURVATURE * fit.depths.mean():
        return None
    curvature_fraction = float(np.mean(curvature * fit.depths**2 / lengths)) / size**2
    uncertainty = 2 * fit.rms_error_mm / size / math.sqrt(min(len(lengths), EFFECTIVE_SAMPLE_COUNT))
    radial = curvature_fraction > 0.5
    return radial if abs(curvature_fraction - radial) + uncertainty < 0.4 else None


def _estimate_noise_stddev(errors: Floats, depths: Floats, sensor: Sensor) -> float:
    """The noise standard deviation without quantization, which the compiler adds back."""
    return math.sqrt(max(float(np.mean(errors**2 - sensor.compute_depth_step(depths) ** 2 / 12)), 0))


def _scale_noise(fit: PlaneFit, sensor: Sensor) -> dict[str, float]:
    measured, expected = (
        _estimate_noise_stddev(fit.errors, fit.depths, sensor),
        compute_rms(sensor.compute_unquantized_noise(fit.depths)),
    )
    if expected == 0:
        return {"noise_mm": measured}
    keys = ("noise_mm", "noise_mm_per_m", "noise_mm_per_m2")
    return {key: getattr(sensor, key) * measured / expected for key in keys}


def _fit_noise_curve(fit: PlaneFit, sensor: Sensor) -> dict[str, float]:
    """Growth starts at the table's nearest edge, so that noise is not extrapolated lower at unmeasured depths."""
    bins = np.array_split(np.argsort(fit.depths), GROWTH_BIN_COUNT)
    depths = np.array([fit.depths[indices].mean() for indices in bins])
    stddevs = [_estimate_noise_stddev(fit.errors[indices], fit.depths[indices], sensor) for indices in bins]
    constant, linear, square = nnls(np.vander((depths - depths[0]) / 1000, 3, increasing=True), stddevs)[0]
    return {"noise_mm": constant, "noise_mm_per_m": linear, "noise_mm_per_m2": square, "noise_from_mm": depths[0]}
