"""`vacl sensors` and `vacl calibrate`."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from typer import Argument, Option

from vacl.calibration.sensor import Calibration, calibrate
from vacl.cli.parameters import AsJson, FrameUnits
from vacl_codegen.config.sensor import PRESETS, Sensor, load_sensor
from vacl_codegen.config.sensor_file import PRESET_FILES
from vacl_codegen.config.toml_file import read_toml


def sensors_command(
    sensor: Annotated[str | None, Argument(metavar="[PRESET|FILE]", help="Show all keys of this sensor.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the sensor presets, and what is unconfirmed in each."""
    if sensor is not None:
        loaded_sensor = load_sensor(sensor)
        print(msgspec.json.encode(loaded_sensor).decode() if as_json else loaded_sensor.format_toml().rstrip())
        return
    metadata = {name: {"unconfirmed": [], **read_toml(path)["about"]} for name, path in PRESET_FILES.items()}
    if as_json:
        print(
            msgspec.json.encode({name: {**about, "sensor": PRESETS[name]} for name, about in metadata.items()}).decode()
        )
        return
    for name, about in metadata.items():
        print(f"{name:<22}{about['name']}\n{'':<22}{', '.join(_list_sensor_properties(PRESETS[name]))}")
        if about["unconfirmed"]:
            print(f"{'':<22}unconfirmed: {', '.join(about['unconfirmed'])}")


def _list_sensor_properties(sensor: Sensor) -> Iterator[str]:
    edges = [(-0.5, sensor.cy), (sensor.width - 0.5, sensor.cy), (sensor.cx, -0.5), (sensor.cx, sensor.height - 0.5)]
    left, right, top, bottom = np.degrees(np.arctan(np.linalg.norm(sensor.compute_rays(np.array(edges)), axis=1)))
    yield f"{sensor.width} x {sensor.height}, {left + right:.0f} x {top + bottom:.0f} degrees"
    if sensor.lens:
        yield "lens distortion"
    samples = f"{sensor.sample_bits}-bit codes" if sensor.code else f"steps of {sensor.depth_unit_mm:g} mm"
    yield f"{'radial' if sensor.radial else 'Z'} in {samples}"
    if sensor.sample_type != "uint16":
        yield f"{sensor.frame_layout.c_type} frames"
    yield f"noise {sensor.compute_noise(500.0):.2g} mm at 0.5 m"
    if sensor.flip_x != sensor.flip_y:
        yield "mirrored"
    if sensor.valid_statuses or sensor.min_confidence:
        yield f"{'status' if sensor.valid_statuses else 'confidence'} array"


def calibrate_command(
    frames: Annotated[list[Path], Argument(metavar="FRAME...", help="Of the empty table, or directories of them.")],
    sensor: Annotated[str, Option(metavar="PRESET|FILE", help="Gives the intrinsics and the sample encoding.")],
    out: Annotated[Path, Option("-o", "--out", metavar="FILE", help="The sensor file to write.")],
    frame_units: FrameUnits = None,
) -> None:
    """Measure the noise, the table's plane and whether depth is radial."""
    calibration = calibrate(frames, sensor, out, frame_units=frame_units)
    print("\n".join(f"{label:<14}{text}" for label, text in [*_list_calibration_rows(calibration), ("Output", out)]))


def _list_calibration_rows(calibration: Calibration) -> Iterator[tuple[str, str]]:
    sensor = calibration.sensor
    assert sensor.plane
    _, _, facing, distance = sensor.plane
    yield "Frames", f"{calibration.frames}, with {calibration.on_plane:.0%} of their depths on the plane"
    yield "Plane", f"{distance:.1f} mm from the camera, which tilts {math.degrees(math.acos(-facing)):.1f} degrees"
    kind = "radial" if sensor.radial else "Z"
    if calibration.is_radial_determined:
        yield "Depth", kind
    else:
        yield (
            "Depth",
            f"these frames cannot distinguish radial depth from Z, so it stays {kind}; fill the view with a flat wall",
        )
    noise_values = dict.fromkeys(
        f"{sensor.compute_noise(depth):.3g} mm at {depth:.0f} mm" for depth in calibration.depths_mm
    )
    yield "Noise", ", ".join(noise_values)
    if not calibration.is_growth_measured:
        yield "", "too few depths in view to measure how it grows, so it keeps the sensor file's proportions"
