"""The decoder in C, its reference implementation and the encoder, against each other and against literal values."""

import re
import shutil
import struct
import subprocess
import sys

import cffi
import numpy as np
import pytest
from msgspec.structs import replace

import vacl
from vacl.reference.samples import decode_samples
from vacl_codegen.backend.amalgamation import CONFIG_HEADER, TranslationUnit, amalgamate
from vacl_codegen.backend.runtime_source import emit_decoder_header
from vacl_codegen.backend.templates import render_template
from vacl_codegen.config.sensor import PRESETS, Sensor
from vacl_codegen.execution.toolchain import build_host_library
from vacl_codegen.ir.kernels.decoding import derive_decoding
from vacl_codegen.render.encoding import encode_samples

# Pixel (1, 1) looks straight ahead, and pixel (u, v) along ((u - 1) / 8, (v - 1) / 8, 1).
PLAIN = Sensor(10, 8, 8.0, 8.0, 1.0, 1.0)
INVERSE = {"sample_bits": 11, "code": (-3.0711e-6, 3.3309e-3, -1.0), "invalid_samples": (2047,)}
SENSORS = {
    **PRESETS,
    "plain": PLAIN,
    "flip_x": replace(PLAIN, flip_x=True),
    "flip_y": replace(PLAIN, flip_y=True),
    "transposed": replace(PLAIN, transpose=True),
    "rotated": replace(PLAIN, transpose=True, flip_x=True),
    "radial": replace(PLAIN, radial=True),
    "inverse": replace(PLAIN, depth_unit_mm=0.5, **INVERSE),
    "bytes": replace(PLAIN, depth_unit_mm=4.0, sample_bits=8, invalid_samples=(254, 255)),
    "everything": replace(PLAIN, transpose=True, flip_x=True, flip_y=True, radial=True, **INVERSE),
    "uint8": replace(PLAIN, depth_unit_mm=4.0, sample_type="uint8", row_stride=13, byte_order="big"),
    "int16": replace(PLAIN, sample_type="int16"),
    "float": replace(PLAIN, sample_type="float"),
    "meters": replace(PLAIN, sample_type="float", float_unit_mm=1000.0, depth_unit_mm=0.3),
    "big_uint16": replace(PLAIN, byte_order="big", min_confidence=300, row_stride=12, flip_y=True),
    "big_int16": replace(PLAIN, byte_order="big", sample_type="int16", transpose=True, row_stride=9, flip_x=True),
    "big_float": replace(PLAIN, byte_order="big", sample_type="float", min_confidence=0.3, confidence_type="float"),
    "byte_confidence": replace(PLAIN, min_confidence=2.5, confidence_type="uint8"),
}
DRIVER = """
void NAME_decode(const vacl_sample *frame, uint16_t *out);
void NAME_decode(const vacl_sample *frame, uint16_t *out)
{
    int32_t u, v;
    for (v = 0; v < VACL_HEIGHT; v++) {
        const vacl_line line = get_frame_line(frame, v);
        for (u = 0; u < VACL_WIDTH; u++) {
            *out++ = (uint16_t)read_line_depth(&line, u);
        }
    }
}
"""


def make_c_name(name):
    return name.replace("-", "_")


def emit_decoder(name, driver=""):
    sensor = SENSORS[name]
    mask_function = render_template("shared/mask.c.j2", {"name": make_c_name(name), "sensor": sensor, "streams": False})
    config = {CONFIG_HEADER: f"#define VACL_WIDTH {sensor.width}\n#define VACL_HEIGHT {sensor.height}\n"}
    source = '/* A decoder. */\n#include "generated/vacl_samples.h"\n' + mask_function + driver
    return amalgamate(TranslationUnit(source, config | emit_decoder_header(sensor, derive_decoding(sensor))))


SOURCES = {f"{name}.c": emit_decoder(name, DRIVER.replace("NAME", make_c_name(name))) for name in SENSORS}


@pytest.fixture(scope="module")
def call_c():
    ffi = cffi.FFI()
    ffi.cdef("".join(f"void {make_c_name(n)}_{f}(void *, void *);" for n in SENSORS for f in ("decode", "mask_frame")))
    library = ffi.dlopen(str(build_host_library(SOURCES, list(SOURCES))))
    return lambda name, function, *arrays: getattr(library, f"{make_c_name(name)}_{function}")(
        *map(ffi.from_buffer, arrays)
    )


@pytest.fixture(scope="module")
def decode_frame(call_c):
    """Decodes a frame with the C, and asserts that the reference agrees."""

    def decode(name, frame):
        frame = frame if frame.dtype == np.float32 else frame.astype(np.uint16)
        depths = np.empty(SENSORS[name].shape, np.uint16)
        assert frame.shape == SENSORS[name].raw_shape
        call_c(name, "decode", SENSORS[name].frame_layout.pack_frames(frame), depths)
        np.testing.assert_array_equal(decode_samples(frame, derive_decoding(SENSORS[name])), depths)
        return depths

    return decode


@pytest.mark.parametrize("name", SENSORS)
def test_c_and_reference_agree_on_any_samples(decode_frame, name):
    sensor, rng = SENSORS[name], np.random.default_rng(0)
    assert decode_frame(name, rng.integers(0, 65536, sensor.raw_shape)).any()
    decode_frame(name, np.full(sensor.raw_shape, 65535))
    assert not decode_frame(name, rng.choice([0, *sensor.invalid_samples], sensor.raw_shape)).any()


@pytest.mark.parametrize("name", SENSORS)
def test_decoding_inverts_the_encoder(decode_frame, name):
    sensor, rng = SENSORS[name], np.random.default_rng(1)
    millimetres = rng.uniform(400, 900, sensor.shape) * (rng.random(sensor.shape) < 0.8)
    depths = np.rint(millimetres / sensor.depth_unit_mm).astype(np.uint16)
    decoded = decode_frame(name, encode_samples(sensor, depths[None])[0])
    np.testing.assert_array_equal(decoded == 0, depths == 0)
    errors = np.abs(decoded.astype(int) - depths) * sensor.depth_unit_mm
    ray_lengths = np.hypot(1, np.linalg.norm(sensor.pixel_rays, axis=-1)) if sensor.radial else 1
    half_code = sensor.compute_depth_step(millimetres * ray_lengths) / 2 + sensor.depth_unit_mm if sensor.code else 0
    assert (errors <= half_code + (sensor.depth_unit_mm if sensor.radial else 0)).all()


@pytest.mark.parametrize(
    ("name", "row", "column"),
    [("plain", 1, 2), ("flip_x", 1, 7), ("flip_y", 6, 2), ("transposed", 2, 1), ("rotated", 2, 8)],
)
def test_flips_and_transposition_orient_the_frame(decode_frame, name, row, column):
    frame = np.zeros(SENSORS[name].raw_shape)
    frame[1, 2] = 500
    assert np.argwhere(decode_frame(name, frame)).tolist() == [[row, column]]


def test_radial_samples_become_z(decode_frame):
    depths = decode_frame("radial", np.full((8, 10), 900))
    # The rays (0, 0, 1), (0.75, 0, 1) and (1, 0.5, 1) are 1, 1.25 and 1.5 long.
    assert [depths[1, 1], depths[1, 7], depths[7, 1], depths[5, 9]] == [900, 720, 720, 600]


@pytest.mark.parametrize(
    ("sensor", "max_error"),
    [
        (replace(PRESETS["kinect-v1"], radial=True), 0.0005),
        (PRESETS["vl53l9cx-raw"], 0.0005),
        (replace(PRESETS["realsense-d405"], radial=True, distortion=(0, 0, 0, 0), distortion_model="fisheye"), 0.0005),
        (replace(PRESETS["arducam-tof"], radial=True, distortion=(-0.1, 0.02, 0.002, -0.001, 0)), 0.0015),
    ],
)
def test_radial_samples_are_divided_by_the_length_of_the_true_ray(sensor, max_error):
    expected = 30_000 / np.hypot(1, np.linalg.norm(sensor.pixel_rays, axis=-1))
    depths = decode_samples(np.full(sensor.raw_shape, 30_000, np.uint16), derive_decoding(sensor))
    assert np.abs(depths / expected - 1).max() < max_error


@pytest.mark.parametrize(
    ("name", "sample", "depth"),
    [
        ("maixsense-a010", 51, 100),
        ("maixsense-a010", 153, 900),
        ("maixsense-a010", 255, 0),
        ("inverse", 759, 2000),  # 1000.06 mm
        ("inverse", 1500, 0),  # beyond infinity
        ("bytes", 253, 253),
        ("bytes", 254, 0),
        ("vl53l9cx", 12000, 0),
        ("vl53l9cx-raw", 0x8000 + 700, 700),
        ("vl53l9cx-float", 12000, 0),
        ("vl53l9cx-za16", 5 << 13 | 300, 300),
        ("vl53l9cx-za16", 2 << 13 | 8191, 0),
        ("maixsense-a010-bytes", 153, 900),
        ("vl53l8cx", 65533, 0),
        ("realsense-d405", 65535, 0),
        ("realsense-d435", 65535, 0),
        ("kinect-v1", 10000, 0),
    ],
)
def test_sample_codes_decode_to_depths(decode_frame, name, sample, depth):
    sensor = SENSORS[name]
    assert decode_frame(name, np.full(sensor.raw_shape, sample))[int(sensor.cy), int(sensor.cx)] == depth


@pytest.mark.parametrize(
    ("name", "row_format", "values", "expected"),
    [
        ("uint8", "10B3x", [1, 255], [1, 255]),
        ("int16", "<10h", [-3, 32767, -32768, 250], [0, 32767, 0, 250]),
        ("big_uint16", ">10H4x", [258, 65280], [258, 65280]),
        ("float", "<10f", [412.75, 800.25, 0.5, 0.49, 65535.4, 65535.5], [413, 800, 1, 0, 65535, 0]),
        ("float", "<10f", [np.nan, np.inf, -np.inf, -300, 1e-40, 1e10], [0] * 6),
        ("big_float", ">10f", [412.75, np.nan, -300], [413, 0, 0]),
        ("meters", "<10f", [0.3, 1.5001, 20, np.inf, -1], [1000, 5000, 0, 0, 0]),
    ],
)
def test_the_c_reads_a_drivers_bytes(call_c, name, row_format, values, expected):
    padding = [0] * (10 - len(values))
    buffer, depths = bytearray(8 * struct.pack(row_format, *values, *padding)), np.empty((8, 10), np.uint16)
    call_c(name, "decode", buffer, depths)
    assert depths.tolist() == 8 * [expected + padding]


@pytest.mark.parametrize("name", ["float", "meters", "big_float"])
def test_c_and_reference_round_any_float_equally(decode_frame, name):
    rng, scale = np.random.default_rng(2), SENSORS[name].frame_layout.float_scale
    ties = ((rng.integers(0, 65537, (30, 8, 10)) + 0.5) / scale).astype(np.float32)
    any_bits = rng.integers(0, 2**32, ties.shape, np.uint32).view(np.float32)
    for frame in np.concatenate([ties, np.nextafter(ties, np.float32(0)), any_bits]):
        decode_frame(name, frame)


def test_float_samples_need_no_float_routine_on_a_core_without_an_fpu():
    if not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("arm-none-eabi-gcc is not installed")
    for name in ("arducam-tof-float.c", "meters.c"):
        command = ["arm-none-eabi-gcc", "-ffreestanding", "-O2", "-mcpu=cortex-m0", "-S", "-xc", "-", "-o", "-"]
        assembly = subprocess.run(command, input=SOURCES[name], capture_output=True, text=True, check=True).stdout
        assert "_decode:" in assembly and set(re.findall(r"__aeabi_\w+", assembly)) <= {"__aeabi_lmul"}


def test_unrepresentable_depths_are_encoded_as_missing():
    depths = np.resize(np.array([253, 254, 300], np.uint16), (1, 8, 10))
    assert encode_samples(SENSORS["bytes"], depths)[0, 0, :3].tolist() == [253, 0, 0]


@pytest.mark.parametrize(
    ("name", "dtype", "confidences", "expected"),
    [
        ("arducam-tof-float", np.float32, [29.75, np.nan, 30, 30.25, -40, np.inf], [0, 0, 7, 7, 0, 7]),
        ("big_float", np.float32, [0.29, 0.3, -0.0, 1], [0, 7, 0, 7]),
        ("big_uint16", np.uint16, [2, 299, 300, 512], [0, 0, 7, 7]),
        ("byte_confidence", np.uint8, [2, 3], [0, 7]),
        ("vl53l5cx", np.uint8, [5, 6, 9, 255], [7, 0, 7, 0]),
        ("arducam-tof", np.uint16, [0, 29, 30, 900], [0, 0, 7, 7]),
    ],
)
def test_masking_clears_rejected_samples(call_c, name, dtype, confidences, expected):
    sensor = SENSORS[name]
    frame, status = np.full(sensor.raw_shape, 7, np.uint16), np.resize(np.array(confidences, dtype), sensor.raw_shape)
    masked = vacl.mask_frame(frame, status, sensor)
    buffer, width = sensor.frame_layout.pack_frames(frame), sensor.raw_shape[1]
    buffer[:, width:] = 9
    call_c(name, "mask_frame", buffer, sensor.mask_layout.pack_frames(status))
    assert masked.tolist() == buffer[:, :width].tolist() == np.resize(expected, sensor.raw_shape).tolist()
    assert (buffer[:, width:] == 9).all()
    with pytest.raises(vacl.InputError, match=r"status: .* shape"):
        vacl.mask_frame(frame, status[1:], sensor)


def test_a_plain_sensor_has_a_trivial_decoder():
    text = emit_decoder("default")
    assert "return line->samples[u];" in text
    assert not any(word in text for word in ("#if", "if (", "static const", "&"))


@pytest.mark.parametrize("compiler", ["gcc", "arm-none-eabi-gcc", "zig"])
def test_decoders_build_without_warnings(tmp_path, compiler):
    if compiler != "zig" and not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "ziglang", "cc"] if compiler == "zig" else [compiler, "-ffreestanding"]
    flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
    link = ["-shared", "-o", "all.so"] if compiler == "zig" else ["-c"]
    subprocess.run([*command, *flags, *link, *SOURCES], cwd=tmp_path, check=True)
