"""Every compile's integer sums are bounded, or it is rejected."""

import re
from contextlib import suppress

import numpy as np
import pytest
from msgspec.structs import replace

from vacl_codegen.config.scene import Scene, StablePose, resolve_distance
from vacl_codegen.config.sensor import PRESETS, Sensor
from vacl_codegen.errors import InputError
from vacl_codegen.ir.kernels import accumulators
from vacl_codegen.ir.kernels.accumulators import check_accumulators
from vacl_codegen.ir.kernels.constants import derive_kernel_constants
from vacl_codegen.passes.pose.sdf_model import FINEST_VOXEL, GRID_MARGIN
from vacl_runtime import read_runtime_file

STABLE_POSES = (StablePose((0, 0, 1), 1, 1),)


def derive_constants(sensor, diameter=100.0, distance=None, rests=()):
    scene = Scene(*resolve_distance(diameter, 1, sensor, distance), stable_poses=rests)
    return derive_kernel_constants(diameter, 0.6 * diameter, sensor, scene, np.array([sensor.width * sensor.height]))


def sample_constants(rng):
    def sample_log_uniform(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    width, height, unit = (
        round(sample_log_uniform(8, 2048)),
        round(sample_log_uniform(8, 2048)),
        sample_log_uniform(0.001, 10),
    )
    focal, diameter = sample_log_uniform(2, 20_000), unit * sample_log_uniform(10, 40_000)
    center = (rng.uniform(1, side - 2) for side in (width, height))
    sensor = Sensor(
        width,
        height,
        focal,
        focal * sample_log_uniform(0.5, 2),
        *center,
        unit,
        diameter * sample_log_uniform(1e-4, 0.1),
    )
    near = diameter * sample_log_uniform(0.5, 3) * max(focal / min(width, height), 1)
    return derive_constants(sensor, diameter, (near, near * sample_log_uniform(1, 8)), STABLE_POSES * rng.integers(2))


def test_the_bounds_reject_no_linear_sensor_that_can_see_its_part():
    rng, accepted = np.random.default_rng(0), []
    while len(accepted) < 1000:
        with suppress(ValueError):
            accepted.append(sample_constants(rng))
    assert max(constants.depth_shift for constants in accepted) >= 7
    for constants in accepted:
        check_accumulators(constants)


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_are_within_the_bounds(preset):
    for rests in ((), STABLE_POSES):
        check_accumulators(derive_constants(PRESETS[preset], 250.0 if "d405" in preset else 600.0, rests=rests))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"depth_shift": 0, "max_depth_extent": 300}, "a row's third moment"),
        ({"depth_shift": 15}, "the centroid's depth"),
        ({"depth_shift": 7, "max_depth": 65534, "inverse_fx": 2**26}, "a probe's depth"),
        ({"flat_radius": 10**6}, "surface's type"),
        ({"area_scale": 2**31}, "VACL_AREA_SCALE"),
    ],
)
def test_constants_that_would_overflow_are_rejected(change, message):
    with pytest.raises(InputError, match=message):
        check_accumulators(replace(derive_constants(PRESETS["default"]), **change))


def test_a_plane_in_metres_is_rejected_before_any_work(command, tmp_path):
    (tmp_path / "sensor.toml").write_text('extends = "default"\nplane = [0, 0, -1, 0.45]')
    options = "--scene", "table", "--distance", "400:500", "--sensor", tmp_path / "sensor.toml"
    status, _, error = command("compile", "house", "-o", tmp_path / "out", *options)
    assert status == 2
    assert re.search("table's inverse depth .* 32 bits; check the sensor's 'plane'", error)
    assert "Grouping" not in error


@pytest.mark.parametrize(
    ("file", "macro"),
    [
        ("scene/sampling_grid.c", "MAX_GRID_SIDE"),
        ("core/vectors.c", "MAX_COMPONENT"),
        ("core/vectors.c", "UNIT_LENGTH"),
        ("kernels/needles.c", "MAX_COORDINATE"),
        ("kernels/needles.c", "NORMAL_LENGTH"),
    ],
)
def test_the_bounds_match_the_c_macros(file, macro):
    assert int(re.search(rf"#define {macro} (\d+)", read_runtime_file(file))[1]) == getattr(accumulators, macro)


def test_the_icp_sums_fit_on_the_longest_grid_with_the_steepest_gradients():
    workspace_text, sdf_text, icp_text = (
        read_runtime_file(f"pose/{name}") for name in ("vacl_workspace.h", "sdf.c", "icp.c")
    )
    points = int(re.search(r"VACL_MAX_POINTS (\d+)", workspace_text)[1])
    gradient = 2 ** (int(re.search(r"normal\[k\] = SATURATED\(.*, (\d+)\);", sdf_text)[1]) - 1)
    weight = int(re.search(r"weight = .*\((\d+)u << 20\) - 1", icp_text)[1]) - 1
    shift = int(re.search(r"sample\.node\[2\] \* y\) >> (\d+)", icp_text)[1])
    max_node = (np.ceil(1 / FINEST_VOXEL + 2 * GRID_MARGIN) + 1) // 2
    row = max(2 * max_node * gradient * weight / 2**shift, gradient * weight)
    scale_shift = int(re.search(r"x \+ y \+ z\) >> (\d+)", icp_text)[1])
    row = max(row, 3 * max_node * gradient * weight / 2**scale_shift)
    assert row < 2**15 and points * row**2 < 2**31
