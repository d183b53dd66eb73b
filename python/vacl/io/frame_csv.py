"""Parses a depth frame in CSV, as programs print it and spreadsheets save it."""

import csv
import re

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.config.sensor import Sensor, validate_pixel_count
from vacl_codegen.errors import InputError

SEPARATORS = {";": "semicolons", "\t": "tabs", ",": "commas"}
THOUSANDS_PATTERN = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def decode_csv(data: bytes, sensor: Sensor) -> Floats:
    """An empty cell is NaN."""
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8 text; save it as UTF-8") from error
    rows = {number: line for number, line in enumerate(lines, 1) if line.strip() and not re.match("# |sep=.$", line)}
    first_row = next(iter(rows.values()), "")
    separator = next((mark for mark in SEPARATORS if mark in first_row), None)
    validate_pixel_count(len(first_row.split(separator)), len(rows))
    table = _strip_padding({number: _split_cells(row, separator) for number, row in rows.items()}, sensor)
    decimal_mark = _detect_decimal_mark(table, separator) if separator in (";", "\t") else "."
    width, values = len(next(iter(table.values()), [])), []
    for number, cells in table.items():
        try:
            values.append([float(cell.replace(decimal_mark, ".") or "nan") for cell in cells])
        except ValueError as error:
            label = SEPARATORS.get(separator or "", "spaces")
            raise InputError(
                f"line {number}, split at {label}: {error}; write only numbers, with no thousands marks and no header"
            ) from error
        if len(cells) != width:
            raise InputError(f"line {number} has {len(cells)} values, but the first row has {width}")
    return np.array(values)


def _split_cells(row: str, separator: str | None) -> list[str]:
    cells = next(csv.reader([row], delimiter=separator)) if separator else row.split()
    return [cell.strip(' "') for cell in cells]


def _strip_padding(table: dict[int, list[str]], sensor: Sensor) -> dict[int, list[str]]:
    """Spreadsheets and print loops leave empty cells beyond the frame. Within it they mean missing depth."""
    height, width = sensor.raw_shape
    end = None if any(any(cells[width:]) for cells in table.values()) else width
    rows = enumerate(table.items())
    return {number: cells[:end] for index, (number, cells) in rows if index < height or any(cells)}


def _detect_decimal_mark(table: dict[int, list[str]], separator: str) -> str:
    """If the separator is not a comma, the mark in 1,234 or 1.234 may be a decimal or a thousands separator."""
    marked = [(number, cell) for number, cells in table.items() for cell in cells if "," in cell or "." in cell]
    commas = [(number, cell) for number, cell in marked if "," in cell]
    if commas and len(commas) < len(marked):
        raise InputError(f"line {commas[0][0]}: '{commas[0][1]}' has a comma, but other numbers have points")
    # Points are decimal marks unless three-digit integers occur too, as they would with thousands separators.
    has_hundreds = any(len(cell) == 3 and cell.isdecimal() for cells in table.values() for cell in cells)
    if marked and (commas or has_hundreds) and all(THOUSANDS_PATTERN.fullmatch(cell) for _, cell in marked):
        raise InputError(
            f"line {marked[0][0]}, split at {SEPARATORS[separator]}: '{marked[0][1]}' may be a fraction or thousands; "
            "save it with decimal points and no thousands marks"
        )
    return "," if commas else "."
