"""TOML files and keyword options, checked against a typed record."""

import difflib
import math
import re
import tomllib
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import msgspec

from vacl_codegen.errors import InputError

MAX_FILE_MB = 16
# User-facing descriptions of msgspec's type names.
TYPE_DESCRIPTIONS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "text",
    "array": "a list",
    "object": "a table",
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if (megabytes := path.stat().st_size / 10**6) > MAX_FILE_MB:
            raise InputError(f"{path}: {megabytes:.0f} MB is over the limit of {MAX_FILE_MB} MB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}{_format_error_line(text, str(error))}") from error


def _format_error_line(text: str, message: str) -> str:
    """The line is quoted with repr, so that a no-break space is visible."""
    line_match = re.search(r"at line (\d+)", message)
    line = (text.split("\n")[int(line_match[1]) - 1] if line_match else text.rstrip().rpartition("\n")[2])[:120]
    hint = "; write / in paths, as a backslash starts an escape" if "\\" in line else ""
    return f": {line!r}{hint}"


def describe_unknown_name(category: str, name: str, known_names: Collection[str]) -> str:
    names_by_folded_name = {candidate.casefold(): candidate for candidate in known_names}
    nearest = difflib.get_close_matches(unicodedata.normalize("NFKC", name).casefold(), names_by_folded_name, n=1)
    hint = f"did you mean '{names_by_folded_name[nearest[0]]}'?" if nearest else f"known: {', '.join(known_names)}"
    return f"unknown {category} '{name}'; {hint}"


def convert_to_record[Record: msgspec.Struct](
    values: Mapping[str, Any], record: type[Record], source: str, other_keys: Collection[str] = ()
) -> Record:
    """Constructs `record`, or raises InputError for the first key that is unknown, missing or out of range.

    `other_keys` are those that the caller has already removed; they are suggested for a misspelled key.
    """
    fields = {field.name: field for field in msgspec.structs.fields(record)}
    for key in values:
        if key not in fields:
            raise InputError(f"{source}: {describe_unknown_name('key', key, [*fields, *other_keys])}")
    if missing := [repr(key) for key, field in fields.items() if field.required and key not in values]:
        raise InputError(f"{source}: {', '.join(missing)} {'are' if missing[1:] else 'is'} missing")
    converted = convert_value_types(values, {key: field.type for key, field in fields.items()}, source)
    try:
        return record(**converted)
    except ValueError as error:
        raise InputError(f"{source}: {error}") from error


def convert_value_types(values: Mapping[str, Any], value_types: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Converts the values whose key has a type in `value_types`, and leaves the rest unchanged."""
    try:
        return {
            key: _convert_value(key, value, value_types[key]) if key in value_types else value
            for key, value in values.items()
        }
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def _convert_value(key: str, value: Any, value_type: Any) -> Any:
    _reject_non_finite(key, value)
    try:
        # Not strict, as 128.0 and "128" can only mean 128.
        converted = msgspec.convert(value, value_type, strict=False)
    except msgspec.ValidationError as error:
        reason, _, location = str(error).partition(" - at `$")
        reason = re.sub(r"`([a-z| ]+)`", _describe_types, re.sub(r", got .*", "", reason))
        raise InputError(f"'{key}{location.rstrip('`')}': {reason[0].lower()}{reason[1:]}, not {value!r}") from error
    _reject_non_finite(key, converted)  # from "inf" in quotes
    return converted


def _reject_non_finite(key: str, value: Any) -> None:
    for number in value if isinstance(value, list | tuple) else [value]:
        if isinstance(number, float) and not math.isfinite(number):
            raise InputError(f"'{key}' must be a finite number, not {number}")


def _describe_types(match: re.Match[str]) -> str:
    return " or ".join(
        TYPE_DESCRIPTIONS.get(value_type, value_type) for value_type in match[1].split(" | ") if value_type != "null"
    )
