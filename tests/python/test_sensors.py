"""Sensors through the public interface: the preset list, frame files and compiles."""

import json

import numpy as np
import pytest
from imagecodecs import png_encode
from msgspec.structs import replace

import vacl
from vacl.io.bop import read_depth_image
from vacl.io.frames import convert_to_frame
from vacl_codegen.config.scene import resolve_distance
from vacl_codegen.config.sensor import PRESETS, load_sensor
from vacl_codegen.render.sampling import RandomStream, sample_views

MAIX = PRESETS["maixsense-a010"]
CODES = np.resize(np.arange(256, dtype=np.uint8), (100, 100))


def test_sensors_command_lists_the_presets(command):
    status, text, _ = command("sensors")
    assert status == 0 and all(f"\n{name} " in f"\n{text}" for name in PRESETS)
    assert "8 x 8, 45 x 45 degrees" in text and "unconfirmed: Z depth (disputed)" in text
    assert "54 x 42, 54 x 41 degrees, lens distortion" in text
    assert json.loads(command("sensors", "--json")[1])["realsense-d405"]["sensor"]["depth_unit_mm"] == 0.1
    assert "flip_x = true\n" in command("sensors", "vl53l8cx")[1]
    assert command("sensors", "kinect")[0] == 2


@pytest.mark.parametrize(
    ("name", "data"),
    [("f.raw", CODES.tobytes()), ("f.png", png_encode(CODES)), ("f.pgm", b"P5 100 100 255\n" + CODES.tobytes())],
    ids=["raw", "png", "pgm"],
)
def test_frames_of_an_8_bit_sensor_are_read(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    frame = vacl.read_frame(tmp_path / name, MAIX)
    assert frame.dtype == np.uint16 and (frame == CODES).all()


def test_lengths_are_not_interpreted_as_codes(tmp_path):
    np.save(tmp_path / "mm.npy", np.full((100, 100), 903, np.uint16))
    with pytest.raises(vacl.InputError, match=r"903 at row 0, column 0 is over 255.*--frame-units"):
        vacl.read_frame(tmp_path / "mm.npy", MAIX)
    with pytest.raises(vacl.InputError, match="over 255"):
        convert_to_frame(np.load(tmp_path / "mm.npy"), MAIX)
    assert (vacl.read_frame(tmp_path / "mm.npy", MAIX, "mm") == 153).all()


def test_length_equal_to_the_invalid_sample_is_missing_depth(tmp_path):
    np.save(tmp_path / "m.npy", np.full((42, 54), 12.0))
    assert not vacl.read_frame(tmp_path / "m.npy", PRESETS["vl53l9cx"], "m").any()


@pytest.mark.parametrize(
    ("sensor", "dtype", "values", "expected"),
    [
        (PRESETS["arducam-tof"], "<f4", [412.75, 800.25, -1, np.nan], [413, 800, 0, 0]),
        (PRESETS["arducam-tof"], "<u2", [413, 800], [413, 800]),
        (PRESETS["vl53l8cx"], "<i2", [250, -3], [250, 0]),
        (replace(PRESETS["default"], byte_order="big", row_stride=130), ">u2", [258, 300], [258, 300]),
        (replace(PRESETS["default"], sample_type="float", float_unit_mm=1000.0), "<f4", [0.4127, np.inf], [413, 0]),
    ],
)
def test_driver_buffer_is_read_from_a_dump_and_an_array(tmp_path, sensor, dtype, values, expected):
    buffer = np.full((sensor.height, sensor.row_stride or sensor.width), 77, dtype)
    buffer[:, : sensor.width] = np.resize(values, sensor.width)
    buffer.tofile(tmp_path / "f.raw")
    for frame in (vacl.read_frame(tmp_path / "f.raw", sensor), convert_to_frame(buffer[:, : sensor.width], sensor)):
        assert frame.dtype == np.uint16 and frame.tolist() == np.resize(expected, sensor.shape).tolist()


def test_a_float_frame_in_meters_is_not_rounded_to_millimeters():
    with pytest.raises(vacl.InputError, match=r"maximum depth is only 0\.8 mm"):
        convert_to_frame(np.full((180, 240), 0.8, np.float32), PRESETS["arducam-tof-float"])


def test_transposed_frames_keep_the_raw_shape():
    sensor = replace(PRESETS["vl53l9cx"], transpose=True)
    assert convert_to_frame(np.ones((54, 42)), sensor).shape == (54, 42)
    with pytest.raises(vacl.InputError, match="54 x 42 pixels, but the sensor has 42 x 54"):
        convert_to_frame(np.ones((42, 54), np.uint16), sensor)


def test_radial_coded_transposed_sensor_is_as_accurate_as_a_plain_one(tmp_path):
    plain = replace(PRESETS["default"], width=144, cx=68.0)
    encoded = replace(plain, radial=True, transpose=True, flip_y=True, sample_bits=10, code=(0.025, 0.0, 2.0))
    accuracies = []
    for sensor in (plain, replace(encoded, valid_statuses=(5,), sample_type="float", byte_order="big", row_stride=131)):
        (tmp_path / "s.toml").write_text(sensor.format_toml())
        options = {"sensor": tmp_path / "s.toml", "samples": 3000, "locate": sensor is not plain}
        firmware = vacl.compile("house", tmp_path / "out", **options)
        accuracies.append(firmware.manifest.metrics.accuracy)
    assert accuracies[0] > 0.85 and accuracies[1] == pytest.approx(accuracies[0], abs=0.03)
    assert vacl.load(tmp_path / "out").sensor == load_sensor(str(tmp_path / "s.toml"))
    header = (tmp_path / "out/src/house.h").read_text()
    assert "HOUSE_FRAME_WIDTH 128" in header and "void house_mask_frame(float *frame" in header
    sources = [path.read_text() for path in (tmp_path / "out").rglob("*.c")]
    assert sum("void house_mask_frame(" in source for source in sources) == 1, "a second definition would not link"
    assert firmware.check(8).differences == ()

    # Independently encoded frames detect errors that the compiler's encoder and decoder share.
    context, part = firmware.manifest.context, firmware.program.models[0].part
    views = sample_views(part, plain, context.scene, 100, 5, RandomStream.CHECK)
    v, u = np.indices(plain.shape)
    distances = views.render() * np.sqrt(1 + ((u - 68) / 160) ** 2 + ((v - 63.5) / 160) ** 2)
    frames = np.rint(40 * np.sqrt(distances))[:, ::-1].swapaxes(1, 2)
    predictions = np.array([firmware.classify(frame).aspect or 0 for frame in frames])
    assert (
        firmware.program.models[0].aspects.is_accepted(views.poses.compute_view_directions(part), predictions).mean()
        > 0.8
    )
    poses = [
        (firmware.locate(frame)[:1], R, t)
        for frame, R, t in zip(frames, views.poses.rotations, views.poses.translations, strict=True)
    ]
    assert (
        sum(
            np.allclose(pose.R, R, atol=0.1) and np.allclose(pose.t, t, atol=8)
            for estimates, R, t in poses
            for pose in estimates
        )
        > 80
    )


def test_bop_images_are_encoded_for_the_sensor(tmp_path):
    depths = np.zeros((100, 100), np.uint16)
    depths[3, 0] = 9000
    (tmp_path / "d.png").write_bytes(png_encode(depths))
    frame = read_depth_image(tmp_path / "d.png", 0.1, replace(MAIX, flip_x=True))
    assert frame[3, 99] == frame.sum() == 153


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_has_a_valid_distance_for_a_part_of_120_mm(name):
    near, far = resolve_distance(120.0, 1.0, PRESETS[name], None)
    assert PRESETS[name].min_depth_mm <= near - 60 < far + 60 <= PRESETS[name].max_range_mm


def test_distance_outside_the_sensor_range_is_rejected(tmp_path):
    with pytest.raises(vacl.InputError, match=r"would leave the sensor's 500 to 10000 mm.*--distance 5\d\d:"):
        vacl.compile("house", tmp_path, sensor="kinect-v1", distance="300:400")
