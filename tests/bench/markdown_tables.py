"""Prints the benchmarks' results as Markdown tables."""

import numpy as np


def format_cell(value, format_spec):
    """A string is returned unchanged, and None and NaN give an empty cell."""
    if isinstance(value, str):
        return value
    return "" if value is None or np.isnan(value) else format(value, format_spec)


def print_table(columns, rows, title=None):
    """`columns` maps each heading to the format spec of its cells."""
    if title:
        print(f"\n{title}")
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(format_cell, row, columns.values(), strict=True))} |", flush=True)


def print_table_with_means(columns, rows):
    """Appends a row with the mean of each numeric column."""
    _, *value_columns = zip(*rows, strict=True)
    means = ["" if isinstance(values[0], str) else np.mean(values) for values in value_columns]
    print_table(columns, [*rows, ["Mean", *means]])
