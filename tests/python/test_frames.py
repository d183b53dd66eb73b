import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from msgspec.structs import replace

from vacl.cli.empty_frame import explain_empty_frame
from vacl.io.frames import convert_to_frame, list_frame_paths, read_frame
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.errors import InputError

SENSOR = Sensor(12, 8, 20.0, 20.0, 5.5, 3.5)
DEPTH = np.arange(96, dtype=np.uint16).reshape(8, 12) * 37
METERS = np.where(DEPTH == 0, np.nan, DEPTH / 1000)


def serialize_array(save, array, **options):
    file = io.BytesIO()
    save(file, array, **options)
    return file.getvalue()


def encode_csv(array=DEPTH, separator=","):
    return serialize_array(np.savetxt, array, fmt="%g", delimiter=separator)


def format_with_thousands(array, separator):
    return "\n".join(separator.join(f"{value:,}" for value in row) for row in array)


def encode_png(array):
    return bytes(imagecodecs.png_encode(array))


def assert_frame(frame, expected=DEPTH):
    assert frame.dtype == np.uint16
    assert frame.flags.c_contiguous
    assert frame.tolist() == expected.tolist()


@pytest.fixture
def load_frame(tmp_path):
    def load_frame(name, data, units=None, sensor=SENSOR):
        (tmp_path / name).write_bytes(data)
        return read_frame(tmp_path / name, sensor, units)

    return load_frame


SAMPLES = {
    "a.PNG": encode_png(DEPTH),
    "maxval.pgm": b"P5\n# depth\n12 8\n4095\n" + DEPTH.astype(">u2").tobytes(),
    "text.pgm": b"P2\n12 8\n4095\n" + encode_csv(separator=" "),
    "a.tif": serialize_array(tifffile.imwrite, DEPTH, byteorder=">", compression="lzw"),
    "a.npy": serialize_array(np.save, np.asfortranarray(DEPTH.astype(">i4"))),
    "a.csv": encode_csv(),
    "excel.csv": b"\xef\xbb\xbf" + encode_csv().replace(b"\n", b"\r\n"),
    "semicolons.csv": encode_csv(separator=";"),
    "tabs.csv": encode_csv(separator="\t"),
    "spaces.csv": encode_csv(separator=" "),
    "empty_cell.csv": encode_csv()[1:],
    "trailing_comma.csv": b"# depth\n" + encode_csv().replace(b"\n", b",\n"),
    "padded.csv": b"sep=;\n" + encode_csv(separator=";").replace(b"\n", b";;\n") + (b";" * 13 + b"\n") * 2,
    "quoted.csv": serialize_array(np.savetxt, DEPTH, fmt='"%d"', delimiter=","),
    "a.raw": DEPTH.astype("<u2").tobytes(),
}
LENGTHS = {
    "float32.tiff": serialize_array(tifffile.imwrite, METERS.astype(np.float32), compression="lzw"),
    "float64.tiff": serialize_array(tifffile.imwrite, METERS),
    "extra_axis.npy": serialize_array(np.save, METERS[:, :, None]),
    "a.csv": encode_csv(METERS),
    "decimal_commas.csv": encode_csv(METERS, ";").replace(b".", b","),
}
INVALID_FILES = {
    "empty.png": (b"", "empty"),
    "a.jpg": (b"x", "must end in"),
    "grey.png": (encode_png(DEPTH.astype(np.uint8)), "picture, not depth"),
    "colour.png": (encode_png(np.zeros((8, 12, 3), np.uint8)), "picture, not depth"),
    "rgb48.png": (encode_png(np.dstack([DEPTH] * 3)), "3 channels"),
    "transposed.png": (encode_png(DEPTH.T.copy()), "8 x 12 pixels, but the sensor has 12 x 8"),
    "truncated.png": (encode_png(DEPTH)[:-30], "truncated"),
    "truncated.pgm": (SAMPLES["maxval.pgm"][:-30], "truncated"),
    "truncated_text.pgm": (SAMPLES["text.pgm"][:-30], "truncated"),
    "windows.pgm": (b"P5\r\n12 8\r\n65535\r\n" + DEPTH.astype(">u2").tobytes(), "CR LF"),
    "little_endian.pgm": (b"P5\n12 8\n4095\n" + DEPTH.astype("<u2").tobytes(), "maxval of 4095.*big-endian"),
    "truncated.tif": (serialize_array(tifffile.imwrite, DEPTH)[:-30], "truncated"),
    "truncated.npy": (SAMPLES["a.npy"][:-30], "truncated"),
    "truncated.csv": (encode_csv()[:-30], "line 8 has"),
    "truncated.raw": (SAMPLES["a.raw"][:-2], "190 bytes, .* 12 x 8 .* 192"),
    "stack.tif": (serialize_array(tifffile.imwrite, np.stack([DEPTH] * 2)), "2 images"),
    "mask.npy": (serialize_array(np.save, DEPTH > 0), "bool values"),
    "metres.npy": (serialize_array(np.save, METERS), "0.037 at row 0, column 1 is fractional.*--frame-units"),
    "negative.npy": (serialize_array(np.save, -METERS), "negative"),
    "large.npy": (serialize_array(np.save, DEPTH * 100.0), "over 65535.*--frame-units"),
    "commas_or_thousands.csv": (
        format_with_thousands(DEPTH, ";").encode(),
        "line 3.*semicolons: '1,036' may be a fraction or",
    ),
    "points_or_thousands.csv": (
        format_with_thousands(DEPTH, ";").replace(",", ".").encode(),
        "'1.036' may be a fraction or",
    ),
    "quoted_thousands.csv": (
        ('"' + format_with_thousands(DEPTH, '","').replace("\n", '"\n"') + '"').encode(),
        "line 3.*'1,036'",
    ),
    "both_marks.csv": (
        encode_csv(METERS, ";").replace(b".", b",", 1),
        "'0,037' has a comma, but other numbers have points",
    ),
    "wider.csv": (encode_csv(np.hstack([DEPTH, DEPTH[:, :1]])), "13 x 8 pixels"),
    "huge.csv": ((b"," * 2100 + b"\n") * 2100, "2101 x 2100 pixels are over the limit"),
    "huge.png": (encode_png(np.zeros((2100, 2100), np.uint16)), "over the limit of 2048 x 2048"),
    "huge.tif": (
        serialize_array(tifffile.imwrite, np.zeros((2100, 2100), np.uint16), compression="zlib"),
        "over the limit",
    ),
    "palette.tif": (serialize_array(tifffile.imwrite, DEPTH, colormap=np.zeros((3, 65536), np.uint16)), "palette"),
    "header.csv": (b"x," * 11 + b"x\n" + encode_csv(), "line 1.*no header"),
    "error_cell.csv": (b"#N/A" + encode_csv()[1:], "line 1.*#N/A"),
    "utf16.csv": (encode_csv().decode().encode("utf-16"), "not UTF-8"),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_gives_the_raw_samples(load_frame, name):
    assert_frame(load_frame(name, SAMPLES[name]))


@pytest.mark.parametrize("name", LENGTHS)
def test_lengths_are_converted_to_the_sensors_unit(load_frame, name):
    assert_frame(load_frame(name, LENGTHS[name], "m", replace(SENSOR, depth_unit_mm=0.1)), DEPTH * 10)


@pytest.mark.parametrize(("values", "units"), [(DEPTH, "m"), (DEPTH * 1.0, "m"), (METERS, "mm")])
def test_lengths_out_of_range_are_rejected(load_frame, values, units):
    with pytest.raises(InputError, match=r"outside the sensor's 1 to 65535 mm.*--frame-units"):
        load_frame("a.npy", serialize_array(np.save, values), units)


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_files_are_rejected_with_name_and_cause(load_frame, name):
    data, cause = INVALID_FILES[name]
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load_frame(name, data)


def test_meters_read_as_millimeters_are_rejected(load_frame):
    with pytest.raises(InputError, match=r"maximum depth is only 3\.515 mm"):
        load_frame("a.npy", serialize_array(np.save, np.where(METERS < 1, 0, METERS)), "mm")


@pytest.mark.parametrize("background", [np.inf, -np.inf, 1e10, np.finfo(np.float32).min, 65504, 100 + METERS])
def test_background_of_a_float_frame_is_missing_depth(load_frame, background):
    is_part = (DEPTH > 1000) & (DEPTH < 2000)
    frame = load_frame("a.npy", serialize_array(np.save, np.where(is_part, METERS, background).astype(np.float32)), "m")
    assert_frame(frame, DEPTH * is_part)


def test_infinite_raw_samples_are_missing_depth():
    assert_frame(convert_to_frame(np.where(DEPTH == 0, np.inf, DEPTH), SENSOR))


def test_a_path_may_be_a_string(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_png(DEPTH))
    assert_frame(read_frame(str(tmp_path / "a.png"), SENSOR))


def test_a_realsense_viewer_snapshot_has_one_frame(tmp_path):
    for stream in ("Depth", "Infrared"):
        (tmp_path / f"a_{stream}_metadata.csv").write_text(f"Frame Info: \nType,{stream}\nFormat,Z16\n")
        (tmp_path / f"a_{stream}.raw").touch()
        (tmp_path / f"a_{stream}.png").touch()
    (tmp_path / "b_metadata.csv").write_bytes(encode_csv())
    assert [path.name for path in list_frame_paths([tmp_path])] == ["a_Depth.raw", "b_metadata.csv"]


def test_an_empty_frame_is_explained():
    part, depth_range_mm = 220 + DEPTH // 74, (170, 370)
    assert "byte order: with bytes swapped they are 220 to 267 mm" in explain_empty_frame(
        part.byteswap(), SENSOR, depth_range_mm
    )
    assert "'depth_unit_mm' 0.1, not 1, they are 220 to 267 mm" in explain_empty_frame(
        part * 10, SENSOR, depth_range_mm
    )
    wall = explain_empty_frame(part + 540, SENSOR, depth_range_mm)
    assert wall == "its depths are 760 to 807 mm, and the part would be at 170 to 370 mm"
    assert explain_empty_frame(part * 0, SENSOR, depth_range_mm) is None


def test_conforming_array_is_not_copied():
    assert convert_to_frame(DEPTH, SENSOR) is DEPTH


@pytest.mark.parametrize(
    "array",
    [
        DEPTH.tolist(),
        np.asfortranarray(DEPTH),
        DEPTH.astype(">u2"),
        np.where(DEPTH == 0, np.nan, DEPTH),
        np.ma.masked_equal(np.where(DEPTH == 0, 9, DEPTH), 9),
    ],
)
def test_other_arrays_are_converted(array):
    assert_frame(convert_to_frame(array, SENSOR))


@pytest.mark.parametrize(
    ("array", "cause"),
    [(DEPTH[1:], "12 x 7 pixels"), (METERS, "fractional.*depth unit"), (None, "object"), ([[1], [1, 2]], "shape")],
)
def test_invalid_arrays_are_rejected(array, cause):
    with pytest.raises(InputError, match=cause):
        convert_to_frame(array, SENSOR)


def test_directories_expand_in_natural_order(tmp_path):
    for name in ["f10.png", "F2.PNG", "f1.npy", "3.csv", "notes.txt", "._f1.png"]:
        (tmp_path / name).touch()
    paths = list_frame_paths([tmp_path / "absent.png", tmp_path])
    assert [path.name for path in paths] == ["absent.png", "3.csv", "f1.npy", "F2.PNG", "f10.png"]


def test_directory_without_frames_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no frame files"):
        list_frame_paths([tmp_path])


def test_importing_loads_no_format_library():
    script = "import sys, vacl.io.frames; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"imagecodecs", "netpbmfile", "numba", "scipy", "tifffile", "trimesh"}.intersection(loaded)
