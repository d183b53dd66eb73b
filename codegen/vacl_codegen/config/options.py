"""The options of a compile, from keywords and a model file. Both strings and Python values are accepted."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from vacl_codegen.config.identifiers import build_library_name, make_c_identifier
from vacl_codegen.config.named_values import NamedValues, Point, read_faces, read_priors, read_unit_costs
from vacl_codegen.config.sensor import PRESETS, Sensor, load_sensor
from vacl_codegen.config.targets import TARGETS
from vacl_codegen.config.toml_file import convert_to_record, describe_unknown_name, read_toml
from vacl_codegen.config.units import Unit
from vacl_codegen.errors import InputError

GEONS = "geons"
BUILT_IN_NAMES = ("polyhedron", "house", "airplane")
MAX_MODELS = 10
CHOICES = {
    "scene": ("free", "table"),
    "units": ("mm", "cm", "m", "in"),
    "target": tuple(TARGETS),
    "method": ("measured", "paper"),
    "symmetry": ("auto", "exact", "near"),
    "input": ("depth", "grey"),
}
GEONS_ONLY = ("objects", "find")
REPEATED_OPTIONS = {"faces": "--face", "priors": "--prior", "unit_costs": "--unit-cost"}
PARTS_ONLY = {key: f"--{key}" for key in ("views", "units", "costs", "locate", "stream")} | REPEATED_OPTIONS


class Options(Struct, frozen=True):
    model: str | list[str]
    name: str | None = None
    sensor: str = "default"
    distance: str | tuple[float, float] | None = None
    scene: str = "free"
    views: str | tuple[float, float, float, float] | None = None
    units: Unit | None = None
    target: str = "cortex-m4"
    stream: bool = False
    cc: str | None = None
    costs: str | None = None
    method: str = "measured"
    symmetry: Literal["auto", "exact", "near"] = "auto"
    seed: Annotated[int, Meta(ge=0)] = 0
    samples: Annotated[int, Meta(ge=1000, le=1_000_000)] | None = None
    accuracy: str | float | None = None
    flash: str | int | None = None
    ram: str | int | None = None
    locate: bool | None = None
    faces: NamedValues = None
    priors: NamedValues = None
    unit_costs: NamedValues = None
    input: str = "depth"
    objects: str | None = None
    find: str | list[str] | None = None

    @property
    def streams(self) -> bool:
        """Whether rows are processed as they arrive, with no frame buffer."""
        return self.stream or TARGETS[self.target].streams


@dataclass(frozen=True)
class Budgets:
    accuracy: float | None = None
    flash: int | None = None
    ram: int | None = None


@dataclass(frozen=True)
class Spec:
    options: Options
    name: str
    models: dict[str, str]  # built-ins or paths, by the name of each part
    sensor: Sensor
    distance: tuple[float, float] | None
    view_axis: tuple[float, float, float]
    view_angle_deg: float
    budgets: Budgets
    faces: dict[str, Point]
    priors: dict[str, float]
    unit_costs: dict[str, float]

    @property
    def is_geons(self) -> bool:
        return GEONS in self.models.values()

    @property
    def locates(self) -> bool:
        return self.options.locate is not False and not self.options.streams


def make_spec(model: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], keywords: Mapping[str, Any]) -> Spec:
    """Keywords that are not None override a model file's options."""
    overrides = {key: _convert_to_builtin_types(value) for key, value in keywords.items() if value is not None}
    paths = [os.fspath(path) for path in ([model] if isinstance(model, str | os.PathLike) else model)]
    if len(paths) == 1 and Path(paths[0]).suffix.lower() == ".toml":
        options = _parse_options({**_read_model_file(Path(paths[0])), **overrides}, paths[0])
    else:
        options = _parse_options({**overrides, "model": paths}, "options")
    models = _name_models(options)
    _validate_model_kind_options(options, list(models.values()))
    if options.unit_costs and options.method != "paper":
        raise InputError("--unit-cost needs --method paper; the default method counts instructions")
    if options.costs and options.method == "paper":
        raise InputError("--costs is for the default method; --method paper goes by Table 1, and --unit-cost")
    if options.scene == "table" and (options.views or options.priors):
        raise InputError("--views and --prior are for the free scene; on a table, the resting poses set the views")
    sensor = load_sensor(options.sensor)
    if options.streams and GEONS not in models.values():
        _validate_streaming_options(options, sensor)
    axis, angle = _parse_view_range(options.views)
    return Spec(
        options,
        build_library_name(options.name or "_".join(models)),
        models,
        sensor,
        _parse_distance(options.distance),
        axis,
        angle,
        Budgets(
            _parse_accuracy(options.accuracy),
            _parse_byte_count("flash", options.flash),
            _parse_byte_count("ram", options.ram),
        ),
        read_faces(options.faces),
        read_priors(options.priors),
        read_unit_costs(options.unit_costs),
    )


def _validate_model_kind_options(options: Options, models: list[str]) -> None:
    if GEONS not in models:
        invalid_options = [f"--{key}" for key in GEONS_ONLY if getattr(options, key) is not None]
        if invalid_options := invalid_options + ["--input grey"] * (options.input == "grey"):
            raise InputError(
                f"{invalid_options[0]} is for the model {GEONS}; CAD parts are found in depth frames, by their mesh"
            )
        return
    if len(models) > 1:
        raise InputError(f"{GEONS} cannot share a compile with other models; compile each, and link both")
    invalid_options = [option for key, option in PARTS_ONLY.items() if getattr(options, key)]
    if invalid_options := invalid_options + [
        f"--{key}" for key in ("method", "symmetry") if getattr(options, key) != getattr(Options(""), key)
    ]:
        raise InputError(f"{invalid_options[0]} is for CAD parts, not for {GEONS}")


def _validate_streaming_options(options: Options, sensor: Sensor) -> None:
    for is_set, option, cause in (
        (
            options.scene == "table" and sensor.plane is None,
            "--scene table",
            "a stream must know the table before its first row; `vacl calibrate` puts its `plane` in the sensor file",
        ),
        (options.method == "paper", "--method paper", "its needle and label maps are made from a whole frame"),
        (options.locate, "--locate", "fitting a pose reads the frame many times over"),
        (options.costs, "--costs", "a pass costs a frame time whatever runs in it"),
    ):
        if is_set:
            input_mode = "--stream" if options.stream else f"--target {options.target}"
            raise InputError(f"{input_mode} cannot take {option}: {cause}")


def _name_models(options: Options) -> dict[str, str]:
    paths = [options.model] if isinstance(options.model, str) else options.model
    if not 1 <= len(paths) <= MAX_MODELS:
        raise InputError(f"a compile takes 1 to {MAX_MODELS} models, not {len(paths)}")
    names = [make_c_identifier(options.name if options.name and len(paths) == 1 else Path(path).stem) for path in paths]
    if len({name.upper() for name in names}) < len(names):
        raise InputError(f"the models would be named {', '.join(names)}; give each a file name of its own")
    if len(paths) > 1 and (options.method == "paper" or options.faces or options.priors):
        raise InputError("--method paper, --face and --prior take one model")
    return dict(zip(names, paths, strict=True))


def _convert_to_builtin_types(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _convert_to_builtin_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_builtin_types(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "tolist", lambda: value)()


def _read_model_file(path: Path) -> dict[str, Any]:
    """Paths in the file are resolved relative to its directory."""
    values = read_toml(path)

    def resolve_path(value: Any, built_in: tuple[str, ...]) -> Any:
        if isinstance(value, list):
            return [resolve_path(item, built_in) for item in value]
        return str(path.absolute().parent / value) if isinstance(value, str) and value not in built_in else value

    for key, built_in in (
        ("model", (*BUILT_IN_NAMES, GEONS)),
        ("sensor", tuple(PRESETS)),
        ("costs", ()),
        ("objects", ()),
    ):
        if key in values:
            values[key] = resolve_path(values[key], built_in)
    return values


def _parse_options(values: Mapping[str, Any], source: str) -> Options:
    for key, choices in CHOICES.items():
        if key in values and values[key] not in choices:
            raise InputError(f"{source}: {describe_unknown_name(key, str(values[key]), choices)}")
    return convert_to_record(values, Options, source)


def _parse_numbers(option: str, value: str | tuple[float, ...], syntax: str) -> list[float]:
    """`syntax` shows the separators that are required between the numbers."""
    try:
        if isinstance(value, str) and re.findall("[,:]", value) != re.findall("[,:]", syntax):
            raise ValueError(value)
        numbers = [float(token) for token in (re.split("[,:]", value) if isinstance(value, str) else value)]
        if not all(map(math.isfinite, numbers)):
            raise ValueError(value)
    except ValueError:
        raise InputError(f"--{option} must be {syntax}, not {value!r}") from None
    return numbers


def _parse_distance(value: str | tuple[float, float] | None) -> tuple[float, float] | None:
    if value is None:
        return None
    near, far = _parse_numbers("distance", value, "NEAR:FAR in mm")
    if not 0 < near <= far:
        raise InputError(f"--distance must have 0 < NEAR <= FAR, not {near:g}:{far:g}")
    return near, far


def _parse_view_range(value: str | tuple[float, ...] | None) -> tuple[tuple[float, float, float], float]:
    x, y, z, angle = _parse_numbers("views", value or (0, 0, 1, 180), "X,Y,Z:DEGREES")
    if not (length := math.hypot(x, y, z)) or not 5 <= angle <= 180:
        raise InputError(f"--views needs a direction other than 0,0,0 and 5 to 180 degrees, not {value!r}")
    return (x / length, y / length, z / length), angle


def _parse_accuracy(value: str | float | None) -> float | None:
    if value is None:
        return None
    text = str(value).strip()
    (number,) = _parse_numbers("accuracy", text.removesuffix("%"), "a fraction such as 0.98 or 98%")
    fraction = number / 100 if text.endswith("%") or number > 1 else number
    if not 0 < fraction <= 1:
        raise InputError(f"--accuracy must be above 0 and at most 100%, not {value}")
    return fraction


def _parse_byte_count(option: str, value: str | int | None) -> int | None:
    if value is None:
        return None
    match = re.fullmatch(r"(\d+|\d+\.\d+(?= *[km])) *(?:([km])i?)?b?", str(value).strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"--{option} must be a number of bytes such as 8192 or 48K, not {value!r}")
    return int(float(match[1]) * {None: 1, "k": 1024, "m": 1024**2}[match[2]])
