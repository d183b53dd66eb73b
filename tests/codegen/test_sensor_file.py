import json

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from vacl_codegen.config.sensor import PRESETS, Sensor, load_sensor
from vacl_codegen.errors import InputError

MATRIX = [161.0, 0.0, 62.0, 0.0, 159.0, 45.0, 0.0, 0.0, 1.0]
CAMERA = Sensor(128, 96, 161.0, 159.0, 62.0, 45.0)
OPENCV_YAML = """%YAML:1.0
---
image_width: 128
image_height: 96
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 161., 0., 62., 0., 159., 45., 0., 0., 1. ]
distortion_coefficients: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ 0e-02, 0., 0., 0., 0. ]
"""
OPENCV_XML = """<?xml version="1.0"?>
<opencv_storage><image_width>128</image_width><image_height>96</image_height>
<camera_matrix type_id="opencv-matrix"><rows>3</rows><cols>3</cols><dt>d</dt><data>
    161. 0. 62. 0. 159. 45. 0. 0. 1.</data></camera_matrix>
<distortion_coefficients type_id="opencv-matrix"><data>0. 0. 0. 0. 0.</data></distortion_coefficients>
</opencv_storage>
"""
ROS = f"""image_width: 128
image_height: 96
camera_matrix: {{rows: 3, cols: 3, data: {MATRIX}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}}
"""
ROS_MESSAGE = f"height: 96\nwidth: 128\ndistortion_model: ''\nD: []\nK: {MATRIX}\n---\n"
BOP = json.dumps({image: {"cam_K": MATRIX, "depth_scale": 0.1} for image in "01"})
OPEN3D = json.dumps({"width": 128, "height": 96, "intrinsic_matrix": [161, 0, 0, 0, 159, 0, 62, 45, 1]})
BOP_CAMERA = json.dumps({"width": 128, "height": 96, "fx": 161, "fy": 159, "cx": 62, "cy": 45})
KALIBR = """cam0:
  camera_model: pinhole
  intrinsics: [161, 159, 62, 45]
  distortion_model: radtan
  distortion_coeffs: [0, 0, 0, 0]
  resolution: [128, 96]
"""
PROJECTION = "projection_matrix: {rows: 3, cols: 4, data: [150, 0, 64, 0, 0, 150, 44, 0, 0, 0, 1, 0]}\n"
ROI = "roi: {x_offset: 30, y_offset: 10, width: 64, height: 60, do_rectify: false}\n"
SIZE = "width = 128\nheight = 96\n"
BROWN = [-0.2, 0.05, 0.001, -0.002, 0.01]
RATIONAL = [*BROWN, 0.1, 0.02, 0.003]


def format_ros_calibration(model, coefficients):
    return ROS.replace("plumb_bob", model).replace("[0, 0, 0, 0, 0]", str(coefficients))


@pytest.fixture
def load_text(tmp_path):
    def write_and_load(text, calibration=None, contents=None):
        if calibration:
            (tmp_path / calibration).write_text(contents)
            text += f'\nintrinsics = "{calibration}"'
        (tmp_path / "s.toml").write_text(text)
        return load_sensor(str(tmp_path / "s.toml"))

    return write_and_load


def test_extends_inherits_a_preset(load_text):
    assert load_text('extends = "vl53l9cx-raw"\nnoise_mm = 7') == replace(PRESETS["vl53l9cx-raw"], noise_mm=7.0)
    transposed = load_text('extends = "realsense-d435"\ntranspose = true\nflip_x = true')
    assert (transposed.raw_shape, transposed.shape, transposed.cx) == ((480, 848), (848, 480), 239.5)


@pytest.mark.parametrize("name", PRESETS)
def test_sensor_round_trips_through_toml_and_json(load_text, name):
    sensor = replace(PRESETS[name], plane=(0.1, -0.7, -0.9, 412.0))
    assert load_text(sensor.format_toml()) == msgspec.json.decode(msgspec.json.encode(sensor), type=Sensor) == sensor


def test_plane_normal_is_normalized_and_its_distance_unchanged(load_text):
    assert load_text('extends = "default"\nplane = [0, -3, -4, 500]').plane == (0, -0.6, -0.8, 500)


def test_noise_includes_depth_dependence_and_quantization():
    kinect, maix = PRESETS["kinect-v1"], PRESETS["maixsense-a010"]
    assert kinect.compute_noise(np.array([300.0, 1400.0, 2400.0])) == pytest.approx([1.2, 3.1, 8.8])
    # Codes 152 and 154 encode 888.3 and 911.8 mm.
    assert maix.compute_depth_step(900.0) == pytest.approx(11.76, abs=0.01)
    assert maix.compute_noise(900.0) == pytest.approx(np.hypot(9.2, 11.76 / 12**0.5), abs=0.01)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plane = [0, 0, 1, 500]", "toward the camera"),
        ("plane = [0, 0, -1, -500]", "distance over 0"),
        ("plane = [0, 0, 0, 500]", "normal that is not 0"),
        ("plane = [0, 0, -1, inf]", "'plane' must be a finite"),
        ("plane = [0, -1, 500]", "'plane'"),
        ("code = [0.2, 0, 2]", "'code' needs 'sample_bits'"),
        ("code = [0.2, 0, 0]\nsample_bits = 8", "under 16 depths"),
        ("invalid_samples = [256]\nsample_bits = 8", "256, over 8 bits"),
        ("valid_statuses = [5]\nmin_confidence = 30", "not both"),
        ("min_depth_mm = 900\nmax_depth_mm = 200", "'min_depth_mm'"),
        ("distortion = [0.1, 0, 0]", "3 numbers, not 4 or 5 or 8"),
        ('distortion = [0, 0, 0, 0, 0]\ndistortion_model = "fisheye"', "5 numbers, not 4"),
        ('distortion_model = "fisheye"', "0 numbers"),
        ('distortion_model = "equidistant"', "'distortion_model'"),
        ("distortion = [0, 0, 0, 0]", "four coefficients"),
        ("distortion = [-0.2, 0.05, 0.1, 0, 0]", "p1 or p2 over"),
        ("distortion = [-1.2, 0, 0, 0, 0]", "folds the image over"),
        ('fx = 60\nfy = 60\ndistortion = [0, 0, 0, 0]\ndistortion_model = "fisheye"', "over 63 degrees"),
        ("row_stride = 127", "under the 128 samples of a row"),
        ('sample_type = "double"', "'sample_type'"),
        ('sample_type = "uint8"\nsample_bits = 12', "uint8 has 8"),
        ('sample_type = "uint8"\ninvalid_samples = [256]', "over 8 bits"),
        ("float_unit_mm = 1000", "needs sample_type"),
        ('sample_type = "float"\nfloat_unit_mm = 1e30', "differ by more than a factor"),
        ('confidence_type = "uint8"\nmin_confidence = 256', "over the 255"),
        ("width = 96", "give fx, fy, cx and cy too"),
        ('radial = "no"', "'radial'"),
        ('intrinsic = "camera.yaml"', "did you mean 'intrinsics'"),
        ("rectified = true", "needs 'intrinsics'"),
        ('intrinsics = "absent.yaml"', "absent.yaml"),
    ],
)
def test_invalid_keys_are_rejected(load_text, line, message):
    with pytest.raises(InputError, match=message):
        load_text(f'extends = "default"\n{line}')


def test_unknown_preset_suggests_the_closest_name(load_text):
    with pytest.raises(InputError, match="did you mean 'kinect-v1'"):
        load_text('extends = "kinect"')


@pytest.mark.parametrize(
    ("name", "contents"), [("c.yml", OPENCV_YAML), ("c.xml", OPENCV_XML), ("c.yaml", ROS), ("c.yaml", ROS_MESSAGE)]
)
def test_opencv_and_ros_files_give_the_intrinsics(load_text, name, contents):
    assert load_text("", name, contents) == load_text(SIZE, name, contents) == CAMERA


def test_bop_scene_camera_gives_the_depth_unit(load_text):
    assert load_text(SIZE, "scene_camera.json", BOP) == replace(CAMERA, depth_unit_mm=0.1)
    assert load_text(SIZE + "depth_unit_mm = 1", "scene_camera.json", BOP) == CAMERA


def test_a_missing_depth_scale_keeps_the_presets_unit(load_text):
    scene = json.dumps({"0": {"cam_K": [385, 0, 320.5, 0, 385, 238.5, 0, 0, 1]}})
    assert load_text('extends = "realsense-d405"', "scene_camera.json", scene).depth_unit_mm == 0.1


@pytest.mark.parametrize(
    ("text", "name", "contents"),
    [
        ("", "open3d.json", OPEN3D),
        ("", "open3d_parameters.json", f'{{"extrinsic": [], "intrinsic": {OPEN3D}}}'),
        ("", "camera.json", BOP_CAMERA),
        ("", "camchain.yaml", KALIBR),
        ('camera = "cam1"', "camchain.yaml", KALIBR.replace("161", "200") + KALIBR.replace("cam0", "cam1")),
        ("", "no_distortion.yml", OPENCV_YAML.partition("distortion_coefficients")[0]),
        ("", "similar_p.yaml", ROS + "P: [161.5, 0, 62.2, 0, 0, 159, 45, 0, 0, 0, 1, 0]"),
        ("", "zeros.yaml", ROS + f"P: {[0] * 12}\nbinning_x: 0\nroi: {{x_offset: 0, width: 0, height: 0}}"),
        ("rectified = false", "c.yaml", ROS + PROJECTION),
    ],
)
def test_each_calibration_format_gives_the_same_camera(load_text, text, name, contents):
    assert load_text(text, name, contents) == CAMERA


def test_bop_camera_file_gives_the_depth_unit(load_text):
    assert load_text("", "camera.json", BOP_CAMERA.replace("}", ', "depth_scale": 0.1}')).depth_unit_mm == 0.1


def test_rectified_frames_use_the_projection_matrix_without_distortion(load_text):
    distorted = ROS.replace("[0, 0, 0, 0, 0]", "[-0.3, 0, 0, 0, 0]") + PROJECTION
    assert load_text("rectified = true", "c.yaml", distorted) == Sensor(128, 96, 150.0, 150.0, 64.0, 44.0)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("binning_x: 2\nbinning_y: 2", Sensor(64, 48, 80.5, 79.5, 30.75, 22.25)),
        (ROI, Sensor(64, 60, 161.0, 159.0, 32.0, 35.0)),
        (ROI + "binning_x: 4\nbinning_y: 3", Sensor(16, 20, 40.25, 53.0, 7.625, 34 / 3)),
    ],
)
def test_the_region_of_interest_is_applied_before_the_binning(load_text, lines, expected):
    assert load_text("", "c.yaml", ROS + lines) == expected


@pytest.mark.parametrize(
    ("text", "contents", "coefficients", "model"),
    [
        ("", format_ros_calibration("plumb_bob", BROWN), BROWN, None),
        ("", format_ros_calibration("rational_polynomial", RATIONAL), RATIONAL, None),
        ("", format_ros_calibration("", RATIONAL + [0] * 6), RATIONAL, None),
        ("", format_ros_calibration("", BROWN + [0] * 7), BROWN, None),
        ("", format_ros_calibration("equidistant", [0] * 4), [0] * 4, "fisheye"),
        ("", format_ros_calibration("", BROWN[:4]) + "fisheye_model: 1", BROWN[:4], "fisheye"),
        ("", format_ros_calibration("", BROWN[:4]) + "fisheye_model: 0", [*BROWN[:4], 0], None),
        ("", KALIBR.replace("[0, 0, 0, 0]", str(BROWN[:4])), [*BROWN[:4], 0], None),
        ("", KALIBR.replace("radtan", "equidistant"), [0] * 4, "fisheye"),
        ('distortion_model = "fisheye"', format_ros_calibration("", BROWN[:4]), BROWN[:4], "fisheye"),
        ('distortion_model = "radial_tangential"', format_ros_calibration("", [0] * 4), [], None),
        (f"distortion = {BROWN}", ROS, BROWN, None),
    ],
)
def test_calibration_files_give_the_distortion(load_text, text, contents, coefficients, model):
    sensor = load_text(text, "c.yaml", contents)
    assert (list(sensor.distortion), sensor.distortion_model) == (coefficients, model)


@pytest.mark.parametrize(
    ("preset", "line", "expected"),
    [
        ("kinect-v1", "noise_mm = 2", (10000,)),
        ("kinect-v1", "depth_unit_mm = 0.2", ()),
        ("realsense-d435", "depth_unit_mm = 0.1", (65535,)),
        ("realsense-d435", "sample_bits = 12", ()),
    ],
)
def test_invalid_samples_are_inherited_only_for_a_compatible_encoding(load_text, preset, line, expected):
    assert load_text(f'extends = "{preset}"\n{line}').invalid_samples == expected


def test_a_pinhole_is_equal_with_and_without_zeros(load_text):
    assert load_text('extends = "default"\ndistortion = [0, 0, 0, 0, 0]') == PRESETS["default"]


def test_a_presets_distortion_is_inherited_only_with_its_focal_length(load_text):
    assert load_text('extends = "vl53l9cx"\ncx = 26').distortion == PRESETS["vl53l9cx"].distortion != ()
    assert load_text('extends = "vl53l9cx"\nfx = 52\nfy = 55').lens is None
    assert load_text(f'extends = "vl53l9cx"\n{SIZE}', "c.json", OPEN3D).lens is None


@pytest.mark.parametrize("model", ["plumb_bob", "equidistant"])
@pytest.mark.parametrize("keys", ["transpose", "flip_x", "flip_y", "transpose flip_x", "transpose flip_x flip_y"])
def test_each_pixel_keeps_its_ray_when_the_frame_is_reoriented(load_text, model, keys):
    contents = format_ros_calibration(model, BROWN[:4])
    raw_rays = load_text("", "c.yaml", contents).pixel_rays
    sensor = load_text("".join(f"{key} = true\n" for key in keys.split()), "c.yaml", contents)
    x, y = sensor.orient_frames(np.moveaxis(raw_rays, -1, 0))[:: -1 if sensor.transpose else 1]
    expected = np.dstack([-x if sensor.flip_x else x, -y if sensor.flip_y else y])
    np.testing.assert_allclose(sensor.pixel_rays, expected, atol=1e-9)


def test_intrinsics_are_reoriented_with_the_frame(load_text):
    expected = Sensor(96, 128, 159.0, 161.0, 50.0, 62.0, transpose=True, flip_x=True)
    assert load_text("transpose = true\nflip_x = true", "c.yaml", ROS) == expected


@pytest.mark.parametrize(
    ("text", "name", "contents", "message"),
    [
        ('extends = "kinect-v1"', "c.yaml", ROS, "c.yaml: it is for 128 x 96 pixels, but the sensor sends 640 x 480"),
        ("fx = 160", "c.yaml", ROS, "'intrinsics' or 'fx', not both"),
        (
            "",
            "c.yaml",
            format_ros_calibration("thin_prism", [0] * 12),
            "c.yaml: its lens distortion model, thin_prism, is not",
        ),
        ("", "c.yaml", format_ros_calibration("", [0] * 11 + [0.01]), "after the first 8 must be 0"),
        ("", "c.yaml", format_ros_calibration("", [0.1, 0]), "2 distortion coefficients"),
        (
            "",
            "c.yaml",
            format_ros_calibration("", [0.1] * 6).replace("0.1, 0.1, 0.1]", "0, 0, 0]"),
            "6 numbers, not 4 or 5 or 8",
        ),
        ("", "c.yaml", format_ros_calibration("", [0] * 4), "four coefficients.*add distortion_model"),
        ("", "c.yaml", ROS.replace("161.0, 0.0", "161.0, 6.0"), "skew of 6"),
        ('distortion_model = "fisheye"', "c.yaml", ROS, "fisheye, but its calibration file's is radial_tangential"),
        (f"distortion = {BROWN}", "c.yaml", format_ros_calibration("plumb_bob", BROWN), "so remove 'distortion'"),
        (f"distortion = {BROWN}\nrectified = true", "c.yaml", ROS + PROJECTION, "rectified frames have no distortion"),
        ("", "c.yaml", ROS.replace("distortion_coefficients", "lens"), "no 'distortion_coefficients'"),
        ("", "c.yaml", ROS.replace(str(MATRIX), "[161, 0, 0, 0, 159, 0, 62, 45, 1]"), "the camera matrix is"),
        ("", "c.yaml", ROS + PROJECTION, r"161, 159, 62, 45\) in K.*150, 150, 64, 44\) in P.*'rectified = true'"),
        ("rectified = true", "c.yaml", ROS, "no projection matrix P"),
        ("", "c.yaml", ROS + ROI.replace("30", "90"), "not inside the image"),
        ("", "c.yml", OPENCV_YAML.replace("distortion_coefficients", "dist"), "'dist' may be lens distortion"),
        ("", "c.json", BOP_CAMERA.replace("}", ', "k1": -0.2}'), "'k1' may be lens distortion"),
        ("", "c.yaml", KALIBR + KALIBR.replace("cam0", "cam1"), "cam0, cam1; name one"),
        ("", "c.yaml", KALIBR.replace("radtan", "fov"), "model, fov, is not"),
        ("", "c.yaml", KALIBR.replace("pinhole", "omni"), "omni, not pinhole"),
        ("", "c.yaml", "words", "not a calibration file"),
        ("", "c.json", BOP, "needs 'width' and 'height'"),
        ("width = 256\nheight = 192", "c.json", BOP, "for another size"),
        (SIZE, "c.json", BOP.replace("161.0", "170.0", 1), "differs between its images"),
    ],
)
def test_invalid_calibration_files_are_rejected(load_text, text, name, contents, message):
    with pytest.raises(InputError, match=message):
        load_text(text, name, contents)


@pytest.mark.parametrize("line", ["width = 128.0", 'width = "128"', 'fx = "160"', "noise_mm = 1"])
def test_numbers_may_be_integers_floats_or_strings(tmp_path, line):
    (tmp_path / "s.toml").write_text(f'extends = "default"\n{line}')
    assert load_sensor(str(tmp_path / "s.toml")) == PRESETS["default"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "the file is empty"),
        ("width = 128\nheight = 128\ncx = 1\ncy = 1", "'fx', 'fy' are missing"),
        ("width =\xa0128\n", "line 1, column 8): 'width =\\xa0128'"),
        ("noise_mm = 1,5\n", "'noise_mm = 1,5'"),
        ('intrinsics = "C:\\Users\\cam.yaml"\n', "write / in paths"),
        ('extends = "default"\nnoise_mm = "1,5"', "'noise_mm': expected a number, not '1,5'"),
        ('extends = "default"\nnoise_mm = "inf"', "'noise_mm' must be a finite number"),
        ('extends = "default"\ntranspose = "sideways"', "'transpose': expected true or false"),
        ('extends = "default"\nplane = [0, 0, "up", 9]', "'plane[2]': expected a number"),
        ('extends = "default"\nNoise_MM = 2', "did you mean 'noise_mm'?"),
    ],
)
def test_syntax_and_type_errors_quote_the_input(tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError) as error_info:
        load_sensor(str(tmp_path / "s.toml"))
    assert cause in str(error_info.value)


@pytest.mark.parametrize("focal", ["Infinity", "null", '"n/a"'])
def test_calibration_with_a_non_finite_value_is_rejected(tmp_path, focal):
    (tmp_path / "c.json").write_text(f'{{"0": {{"cam_K": [{focal}, 0, 63.5, 0, 160, 63.5, 0, 0, 1]}}}}')
    (tmp_path / "s.toml").write_text('extends = "default"\nintrinsics = "c.json"')
    with pytest.raises(InputError, match="'cam_K' must hold finite numbers"):
        load_sensor(str(tmp_path / "s.toml"))
