"""Explains why a frame has no depth in the distance range: its depths, and likely configuration errors."""

import numpy as np

from vacl_codegen.arrays import Floats, Frame
from vacl_codegen.config.sensor import Sensor

UNIT_FACTORS = (0.1, 10, 0.01, 100)
# A correction is reported if it puts this fraction of valid depths in range, and multiplies their count by this.
MIN_CORRECTED_FRACTION, MIN_GAIN = 0.02, 10


def explain_empty_frame(frame: Frame, sensor: Sensor, depth_range_mm: tuple[float, float]) -> str | None:
    """Returns None if the frame has no valid depth. `depth_range_mm` bounds the depth of the part's points."""
    depths = _decode_depths(frame, sensor)
    if not depths.any():
        return None
    min_depth, max_depth = depth_range_mm

    def count_in_range(candidate: Floats) -> int:
        return int(np.count_nonzero((candidate > min_depth) & (candidate <= max_depth)))

    min_count = max(MIN_CORRECTED_FRACTION * np.count_nonzero(depths), MIN_GAIN * count_in_range(depths))
    summary = (
        f"its depths are {_format_range(depths)}, and the part would be at {min_depth:,.0f} to {max_depth:,.0f} mm"
    )
    swapped = _decode_depths(frame.byteswap(), sensor)
    if count_in_range(swapped) >= min_count and _measure_roughness(swapped) < _measure_roughness(depths):
        return f"{summary}; check the byte order: with bytes swapped they are {_format_range(swapped)}"
    for factor in () if sensor.code else UNIT_FACTORS:
        if count_in_range(depths * factor) >= min_count:
            return (
                f"{summary}; check the depth unit: with 'depth_unit_mm' {sensor.depth_unit_mm * factor:g}, "
                f"not {sensor.depth_unit_mm:g}, they are {_format_range(depths * factor)}"
            )
    return summary


def _decode_depths(frame: Frame, sensor: Sensor) -> Floats:
    """Returns depths in mm, with 0 for missing depth."""
    return np.asarray(sensor.tabulate_depths()[frame & sensor.max_sample] * float(sensor.depth_unit_mm))


def _measure_roughness(depths: Floats) -> float:
    """The mean difference between horizontal neighbours, which the wrong byte order multiplies by 256."""
    return float(np.abs(np.diff(depths)).mean())


def _format_range(depths: Floats) -> str:
    return f"{depths[depths > 0].min():,.6g} to {depths.max():,.6g} mm"
