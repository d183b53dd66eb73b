"""Options that map names to values: a table in a model file or a keyword, or NAME=VALUE arguments."""

import math
import re
from collections.abc import Iterator
from typing import Any

from vacl_codegen.config.toml_file import describe_unknown_name
from vacl_codegen.errors import InputError

NamedValues = dict[str, Any] | list[str] | None
Point = tuple[float, float, float]

MAX_FACES = 32
# The paper gives no values. These approximate a Cortex-M4's cycles, with roots and trigonometry in software.
UNIT_COSTS = {"reference": 2.0, "test": 2.0, "add": 1.0, "multiply": 3.0, "root": 30.0, "trigonometry": 60.0}


def _parse_entries(option: str, values: NamedValues, syntax: str) -> Iterator[tuple[str, list[float]]]:
    """`syntax` shows how many numbers each name takes."""
    pairs = (
        list(values.items())
        if isinstance(values, dict)
        else [argument.partition("=")[::2] for argument in values or ()]
    )
    for index, (name, value) in enumerate(pairs):
        tokens = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
        try:
            numbers = [float(str(token)) for token in tokens]
        except ValueError:
            numbers = []
        if len(numbers) != syntax.count(",") + 1 or not all(map(math.isfinite, numbers)):
            raise InputError(f"--{option} must be {syntax}, not {name}={value}")
        if any(name == earlier for earlier, _ in pairs[:index]):
            raise InputError(f"--{option} gives '{name}' twice")
        yield name, numbers


def read_faces(option_values: NamedValues) -> dict[str, Point]:
    faces = {name: (x, y, z) for name, (x, y, z) in _parse_entries("face", option_values, "NAME=X,Y,Z")}
    for name in faces:
        if not re.fullmatch("[a-z][a-z0-9_]*", name):
            raise InputError(f"--face: '{name}' becomes a C identifier, so use a-z, 0-9 and _, and start with a letter")
    if len(faces) > MAX_FACES:
        raise InputError(f"--face: {len(faces)} faces are over the limit of {MAX_FACES}")
    return faces


def read_priors(option_values: NamedValues) -> dict[str, float]:
    priors = {name: prior for name, (prior,) in _parse_entries("prior", option_values, "ASPECT=SHARE")}
    for name, prior in priors.items():
        if prior <= 0:
            raise InputError(f"--prior of '{name}' must be above 0, not {prior:g}")
    return priors


def read_unit_costs(option_values: NamedValues) -> dict[str, float]:
    costs = {name: cost for name, (cost,) in _parse_entries("unit-cost", option_values, "OPERATION=COST")}
    for name, cost in costs.items():
        if name not in UNIT_COSTS:
            raise InputError(f"--unit-cost: {describe_unknown_name('operation', name, UNIT_COSTS)}")
        if not 0 <= cost <= 1e12:
            raise InputError(f"--unit-cost of '{name}' must be from 0 to 1e12, not {cost:g}")
    return UNIT_COSTS | costs
