import numpy as np
import pytest

from vacl_codegen.config.options import Budgets, make_spec
from vacl_codegen.config.sensor import PRESETS, load_sensor
from vacl_codegen.errors import InputError

SENSOR = "width = 128\nheight = 128\nfx = 160\nfy = 160.0\ncx = 63.5\ncy = 63.5\n"


def test_sensor_file_with_bom_and_crlf_loads(tmp_path):
    (tmp_path / "s.toml").write_bytes(SENSOR.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_sensor(str(tmp_path / "s.toml")) == PRESETS["default"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SENSOR + "noise = 1", "'noise'; did you mean 'noise_mm'"),
        (SENSOR + "noise_mm = -1", "'noise_mm'"),
        (SENSOR + "noise_mm = nan", "'noise_mm' must be a finite"),
        (SENSOR + 'noise_mm = "inf"', "'noise_mm'"),
        (SENSOR + "noise_mm = 1,5", "line 7"),
        (SENSOR + "depth_unit_mm = true", "'depth_unit_mm'"),
        (SENSOR.replace("fy = 160.0\n", ""), "fy"),
        (SENSOR.replace("width = 128", "width = 100000"), "'width'"),
        (SENSOR.replace("cx = 63.5", "cx = 0"), "'cx'"),
        (SENSOR.replace("fx = 160", "fx = 3.6"), "pixels, not mm"),
    ],
)
def test_invalid_sensor_field_is_named_in_the_error(tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_sensor(str(tmp_path / "s.toml"))


def test_string_and_python_values_give_the_same_spec():
    from_strings = make_spec("house", {"distance": "260 : 360", "accuracy": "98%", "flash": "48 KB", "ram": "4096"})
    from_values = make_spec("house", {"distance": np.array([260, 360]), "accuracy": 0.98, "flash": 49152, "ram": "4k"})
    assert from_strings.distance == from_values.distance == (260, 360)
    assert from_strings.budgets == from_values.budgets == Budgets(0.98, 49152, 4096)


def test_model_file_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "s.toml").write_text(SENSOR.replace("160", "170"))
    (tmp_path / "m.toml").write_text('model = "2 way.stl"\nsensor = "s.toml"\ndistance = [200, 300]\nseed = 4')
    spec = make_spec(tmp_path / "m.toml", {"seed": 5, "units": None})
    assert spec.models == {"part_2_way": str(tmp_path / "2 way.stl")}
    assert (spec.name, spec.sensor.fx, spec.distance, spec.options.seed) == ("part_2_way", 170, (200, 300), 5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"distance": "360:260"}, "NEAR <= FAR"),
        ({"distance": "260,5:360"}, "NEAR:FAR"),
        ({"distance": "260:inf"}, "NEAR:FAR"),
        ({"views": "0,0,0:30"}, "--views"),
        ({"accuracy": "101"}, "--accuracy"),
        ({"flash": "48.000"}, "--flash"),
        ({"ram": 0}, "--ram"),
        ({"target": "cortex_m4"}, "did you mean 'cortex-m4'"),
        ({"sensor": "nowhere.toml"}, "nowhere.toml"),
        ({"distanse": "1:2"}, "did you mean 'distance'"),
    ],
)
def test_invalid_option_is_named_in_the_error(options, cause):
    with pytest.raises(InputError, match=cause):
        make_spec("house", options)
