"""Parses an interval problem file: user-defined aspects, features and costs."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from vacl_codegen.config.toml_file import describe_unknown_name, read_toml
from vacl_codegen.errors import InputError
from vacl_codegen.search.intervals import IntervalAspect, IntervalProblem

MAX_ASPECTS = 1000
MAX_COSTS = 64
MAX_NUMBER = 1e15  # a double represents every integer up to this exactly
MAX_INTEGER = 2**31 - 1
KEYS = ("cost", "aspect", "requires", "integer")


def read_problem(path: Path) -> IntervalProblem:
    values = read_toml(path)
    try:
        return _parse_problem(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse_problem(values: dict[str, Any]) -> IntervalProblem:
    _reject_unknown_names(values, KEYS, "key")
    integer = values.get("integer", False)
    if not isinstance(integer, bool):
        raise InputError(f"'integer' must be true or false, not {integer!r}")
    section = _validate_section(values.get("cost"), "[cost]", MAX_COSTS)
    costs = {name: _parse_non_negative(cost, f"the cost of '{name}'") for name, cost in section.items()}
    if "population" in costs:
        raise InputError("[cost]: 'population' cannot name a feature")
    requires = _resolve_prerequisites(values.get("requires", {}), costs)
    section = _validate_section(values.get("aspect"), "[aspect.NAME]", MAX_ASPECTS)
    aspects = [_parse_aspect(name, entries, costs, integer) for name, entries in section.items()]
    if not any(aspect.population for aspect in aspects):
        raise InputError("every population is 0")
    # An entry of [cost] is a feature, unless it is only a prerequisite.
    required = {name for names in requires.values() for name in names}
    features = [name for name in costs if name not in required or any(name in aspect.intervals for aspect in aspects)]
    for aspect in aspects:
        for feature in features:
            if feature not in aspect.intervals:
                raise InputError(f"aspect '{aspect.name}': feature '{feature}' is missing")
    return IntervalProblem(aspects, {feature: feature for feature in features}, requires, integer)


def _validate_section(entries: object, title: str, max_entries: int) -> dict[str, Any]:
    if not isinstance(entries, dict) or not entries:
        raise InputError(f"expected a {title} section with at least one entry")
    if len(entries) > max_entries:
        raise InputError(f"{title}: {len(entries):,} entries are over the limit of {max_entries:,}")
    return entries


def _reject_unknown_names(
    names: Collection[str], known_names: Collection[str], category: str, message_prefix: str = ""
) -> None:
    for name in names:
        if name not in known_names:
            raise InputError(message_prefix + describe_unknown_name(category, name, known_names))


def _parse_number(value: object, description: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= MAX_NUMBER:
        raise InputError(f"{description} must be a finite number, at most {MAX_NUMBER:g} in size, not {value!r}")
    return float(value)


def _parse_non_negative(value: object, description: str) -> float:
    number = _parse_number(value, description)
    if number < 0:
        raise InputError(f"{description} is negative: {value}")
    return number


def _parse_aspect(name: str, entries: object, costs: dict[str, float], integer: bool) -> IntervalAspect:
    message_prefix = f"aspect '{name}': "
    if not isinstance(entries, dict) or "population" not in entries:
        raise InputError(f"{message_prefix}'population' is missing")
    for key in entries:
        if key != "population" and key not in costs:
            raise InputError(f"{message_prefix}not in [cost]: {describe_unknown_name('feature', key, costs)}")
    intervals = {
        key: _parse_interval(entries[key], f"{message_prefix}'{key}'", integer) for key in entries if key in costs
    }
    return IntervalAspect(
        name, _parse_non_negative(entries["population"], f"{message_prefix}the population"), intervals, costs
    )


def _parse_interval(value: object, description: str, integer: bool) -> tuple[float, float]:
    endpoints = value if isinstance(value, list) else [value, value]
    if len(endpoints) != 2:
        raise InputError(f"{description} must be [low, high] or one number, not {value}")
    low, high = (_parse_number(endpoint, description) for endpoint in endpoints)
    if low > high:
        raise InputError(f"{description} is a reversed interval: {value}")
    if not integer:
        return low, high
    if not all(endpoint.is_integer() and abs(endpoint) <= MAX_INTEGER for endpoint in (low, high)):
        raise InputError(f"{description} must hold 32-bit integers, as 'integer' is true, not {value}")
    return int(low), int(high)


def _resolve_prerequisites(direct: object, costs: Collection[str]) -> dict[str, tuple[str, ...]]:
    """For each entry of [cost], its transitive prerequisites, in order."""
    if not isinstance(direct, dict):
        raise InputError("'requires' must be a section")
    _reject_unknown_names(direct, costs, "feature", "[requires]: ")
    for name, names in direct.items():
        if not isinstance(names, list) or not all(isinstance(prerequisite, str) for prerequisite in names):
            raise InputError(f"[requires]: '{name}' must be a list of names, not {names!r}")
        _reject_unknown_names(names, costs, "prerequisite", f"[requires]: '{name}': ")
    ordered: dict[str, tuple[str, ...]] = {}

    def resolve_entry(name: str, path: tuple[str, ...]) -> tuple[str, ...]:
        if name in path:
            raise InputError(f"[requires]: circular prerequisites: {' -> '.join((*path[path.index(name) :], name))}")
        if name not in ordered:
            steps = (
                step
                for prerequisite in direct.get(name, ())
                for step in (*resolve_entry(prerequisite, (*path, name)), prerequisite)
            )
            ordered[name] = tuple(dict.fromkeys(steps))
        return ordered[name]

    return {name: resolve_entry(name, ()) for name in costs}
