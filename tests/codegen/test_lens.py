"""The lens models against OpenCV 4.14's projectPoints and fisheye.projectPoints, and against ST's model."""

import numpy as np
import pytest

from vacl_codegen.config.sensor import PRESETS, Sensor

POINTS = np.array([[-210.0, 150, 300], [120, -40, 400]])
RATIONAL = (0.52, -2.6, 0.0007, -0.0003, 1.5, 0.4, -2.45, 1.43)


@pytest.mark.parametrize(
    ("model", "coefficients", "focal_length", "expected"),
    [
        ("radial_tangential", (-0.25, 0.06, 0.004, -0.003), 420, [[69.387, 417.877], [444.472, 195.108]]),
        (None, (-0.056, 0.064, -0.0006, 0.0008, -0.0205), 392, [[52.338, 429.59], [439.116, 196.749]]),
        (None, RATIONAL, 504, [[-54.454, 506.145], [474.708, 184.926]]),
        ("fisheye", (-0.02, 0.03, -0.01, 0.002), 380, [[103.122, 393.164], [432.234, 199.062]]),
        ("fisheye", (0, 0, 0, 0), 380, [[102.33, 393.733], [432.413, 199.002]]),
    ],
)
def test_projection_and_its_inverse_match_opencv(model, coefficients, focal_length, expected):
    sensor = Sensor(640, 480, focal_length, focal_length + 2, 322, 236, distortion=coefficients, distortion_model=model)
    np.testing.assert_allclose(sensor.project_points(POINTS), expected, atol=1e-3)
    np.testing.assert_allclose(sensor.compute_rays(np.array(expected)), POINTS[:, :2] / POINTS[:, 2:], atol=1e-5)


@pytest.mark.parametrize("name", [name for name in PRESETS if name.startswith("vl53l9cx")])
def test_the_vl53l9cx_presets_have_the_rays_of_sts_library(name):
    offsets = np.dstack(np.meshgrid(np.arange(54) - 26.5, np.arange(42) - 20.5))
    expected = offsets / (1 - 0.00015 * np.sum(offsets**2, axis=-1, keepdims=True))
    np.testing.assert_allclose(PRESETS[name].pixel_rays * 2428.16 / 40.68, expected, atol=0.03)
