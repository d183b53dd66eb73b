"""Calibration, on frames from a ray caster that shares no code with the compiler's."""

import numpy as np
import pytest
from msgspec.structs import replace

import vacl
from vacl_codegen.config.sensor import PRESETS, load_sensor

NORMAL = np.array([0.2, -0.4, -1]) / np.sqrt(1.2)
FRONTAL_NORMAL = np.array([0, 0, -1.0])
DEFAULT = PRESETS["default"]


def compute_rays(sensor):
    return np.dstack([sensor.pixel_rays, np.ones(sensor.shape)])


def render_plane(sensor=DEFAULT, normal=NORMAL, distance=500, radial=0.0, noise=lambda z: 2.0, count=3):
    """Oriented Z depths in mm, times the ray's length to the power `radial`."""
    rays, rng = compute_rays(sensor), np.random.default_rng(0)
    z = -distance / (rays @ normal)
    return z * np.linalg.norm(rays, axis=2) ** radial + noise(z) * rng.standard_normal((count, *sensor.shape))


def write_sensor_file(directory, sensor):
    (directory / "input.toml").write_text(sensor.format_toml())
    return directory / "input.toml"


def assert_plane(sensor, normal=NORMAL, distance=500, tolerance_deg=0.1, tolerance_mm=0.5):
    assert np.degrees(np.arccos(min(np.dot(sensor.plane[:3], normal), 1))) < tolerance_deg
    assert sensor.plane[3] == pytest.approx(distance, abs=tolerance_mm)


@pytest.mark.parametrize("radial", [False, True])
@pytest.mark.parametrize("is_input_radial", [False, True])
def test_estimates_plane_noise_and_depth_type(tmp_path, radial, is_input_radial):
    result = vacl.calibrate(
        render_plane(radial=radial).round(), write_sensor_file(tmp_path, replace(DEFAULT, radial=is_input_radial))
    )
    assert result.is_radial_determined and result.sensor.radial == radial
    assert_plane(result.sensor)
    assert result.sensor.compute_noise(550.0) == pytest.approx(2, rel=0.1)


def test_a_tilted_plane_is_found_through_a_distorting_lens():
    result = vacl.calibrate(render_plane(PRESETS["vl53l9cx"], radial=1).round(), "vl53l9cx")
    assert result.is_radial_determined and result.sensor.radial
    assert_plane(result.sensor)


def test_estimates_depth_dependent_noise():
    result = vacl.calibrate(
        render_plane(normal=np.array([0, -0.6, -0.8]), noise=lambda z: 4e-6 * z**2).round(), "default"
    )
    assert result.is_growth_measured
    assert result.sensor.compute_noise(np.array([520.0, 850.0])) == pytest.approx([1.08, 2.89], rel=0.1)


def test_frontal_plane_scales_the_input_noise_terms():
    result = vacl.calibrate(
        render_plane(PRESETS["vl53l9cx"], FRONTAL_NORMAL, 1000, noise=lambda z: 12).round(), "vl53l9cx"
    )
    assert not result.is_growth_measured
    assert (result.sensor.noise_mm, result.sensor.noise_mm_per_m) == pytest.approx((6, 6), rel=0.05)


def test_quantization_noise_is_not_counted_twice():
    codes = np.rint(5.1 * np.sqrt(render_plane(PRESETS["maixsense-a010"], radial=1, noise=lambda z: 3)))
    result = vacl.calibrate(codes.astype(np.uint8), "maixsense-a010").sensor
    assert result.radial and result.compute_unquantized_noise(550.0) == pytest.approx(3, rel=0.2)
    assert_plane(result)


def test_calibrates_a_mirrored_sensor_of_64_zones():
    result = vacl.calibrate(render_plane(PRESETS["vl53l5cx"], count=10).round()[:, :, ::-1], "vl53l5cx")
    assert result.is_radial_determined and not result.sensor.radial
    assert_plane(result.sensor, tolerance_deg=0.5, tolerance_mm=2)


def test_object_on_the_plane_is_excluded_as_outliers():
    frames = render_plane()
    frames[:, 20:80, 30:90] -= 60
    result = vacl.calibrate(frames.round(), "default")
    assert result.on_plane == pytest.approx(0.78, abs=0.01)
    assert_plane(result.sensor)


def test_noise_free_frame_gives_zero_noise():
    result = vacl.calibrate([np.full((128, 128), 400)], "default").sensor
    assert (result.plane, result.noise_mm, result.radial) == ((0, 0, -1, 400), 0, False)


@pytest.mark.parametrize("is_input_radial", [False, True])
@pytest.mark.parametrize(("focal", "power"), [(2000.0, 1), (450.0, 0.5)])
def test_reports_an_undetermined_depth_type(tmp_path, command, is_input_radial, focal, power):
    sensor = replace(DEFAULT, fx=focal, fy=focal, radial=is_input_radial)
    np.save(tmp_path / "f.npy", render_plane(sensor, radial=power, count=1).round())
    out = tmp_path / "out.toml"
    status, text, _ = command(
        "calibrate", tmp_path / "f.npy", "--sensor", write_sensor_file(tmp_path, sensor), "-o", out
    )
    assert status == 0 and "cannot distinguish radial depth from Z" in text
    assert load_sensor(str(out)).radial == is_input_radial


RAYS = compute_rays(DEFAULT)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (np.zeros((128, 128)), "only 0 of 16,384 pixels"),
        (np.full((128, 128), 65535), "saturated"),
        (np.random.default_rng(0).uniform(300, 900, (128, 128)), "RMS error"),
        (500 - 150 * (RAYS[..., :2] ** 2).sum(axis=2), "deviates from a plane"),
        (500 + 30 * np.sin(12 * RAYS[..., 0]), "no plane"),
        (
            500 + 8 * np.sin(40 * RAYS[..., 0]) * np.sin(40 * RAYS[..., 1]) + 400 * RAYS[..., 0] ** 2,
            "deviates from a plane",
        ),
    ],
)
def test_rejects_frames_without_a_plane(tmp_path, frame, message):
    with pytest.raises(vacl.InputError, match=f"frame 0: .*{message}"):
        vacl.calibrate([frame.round()], "default", tmp_path / "out.toml")
    assert not list(tmp_path.iterdir())


def test_rejects_frames_of_different_planes():
    with pytest.raises(vacl.InputError, match=r"frame 1: its plane is .* from that of frame 0"):
        vacl.calibrate([render_plane()[0].round(), render_plane(distance=510)[0].round()], "default")


def test_overwrites_only_a_generated_file(tmp_path):
    out, user_file = tmp_path / "new" / "out.toml", write_sensor_file(tmp_path, DEFAULT)
    vacl.calibrate(render_plane().round(), "default", out)
    recalibrated = vacl.calibrate(render_plane(distance=600).round(), out, out)
    assert load_sensor(str(out)) == recalibrated.sensor
    assert_plane(recalibrated.sensor, distance=600)
    with pytest.raises(vacl.InputError, match="holds something else"):
        vacl.calibrate(render_plane().round(), user_file, user_file)
    assert user_file.read_text() == DEFAULT.format_toml()


@pytest.mark.parametrize("scene", ["learn02", "learn20", "learn40"])
def test_calibrates_real_kinect_frames(shared_data, scene):
    from imagecodecs import imread

    directory = shared_data / "solids"
    result = vacl.calibrate(directory / "depth" / f"{scene}.png", directory / "sensor.toml")
    sensor, depth, label = (
        result.sensor,
        *(imread(directory / subdirectory / f"{scene}.png") for subdirectory in ("depth", "label")),
    )
    heights = (compute_rays(sensor) @ sensor.plane[:3] * depth + sensor.plane[3])[
        (depth > 0) & (label > 0) & (label < 10)
    ]
    assert result.is_radial_determined and not sensor.radial
    assert np.median(np.abs(heights)) < 2.5
    assert 1 < sensor.compute_noise(600.0) < sensor.compute_noise(1300.0) / 1.5 < 5


def test_calibrates_externally_simulated_frames(shared_data):
    directory = shared_data / "simulated" / "angle-table"
    frames = sorted(directory.glob("test/*/depth/*.png"))
    assert vacl.calibrate(frames[0], directory / "sensor.toml").sensor.compute_noise(350.0) == pytest.approx(1, rel=0.1)
    with pytest.raises(vacl.InputError, match="keep the camera and the table still"):
        vacl.calibrate(frames[:2], directory / "sensor.toml")


@pytest.mark.parametrize("name", ["driller", "bunny"])
def test_rejects_real_frames_without_an_empty_plane(shared_data, name):
    with pytest.raises(vacl.InputError, match="no plane in view"):
        vacl.calibrate(next((shared_data / name).glob("test/*/depth")), shared_data / name / "sensor.toml")
