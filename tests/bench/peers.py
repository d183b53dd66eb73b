"""Compares `locate` from Python with the pose estimators of OpenCV and Open3D, on the same frames and one thread.

The environment variable PEERS is the path of a Python interpreter that has those libraries. METHODS is "all", or a
space-separated list of method names.
"""

import os
import sys

import numpy as np

from bench.common import (
    SIMULATED_DIRECTORY,
    measure_frame_microseconds,
    read_dataset_frames,
    require_compiler_and_data,
    run_peer,
)
from bench.compiled_directories import compile_simulated_dataset
from bench.markdown_tables import print_table

DEFAULT_METHODS = ("linemod-accurate", "linemod-fast", "fpfh-fast", "ppf-fast")
ALL_METHODS = (*DEFAULT_METHODS, "fpfh-accurate", "ppf-accurate")
COLUMNS = {"Method": "", "Recall": ".1%", "µs per frame": ",.0f", "Ratio to vacl": ",.0f", "Training, CPU s": ".0f"}


def select_methods():
    names = os.environ.get("METHODS", "").split() or DEFAULT_METHODS
    if names == ["all"]:
        return ALL_METHODS
    if unknown_names := [name for name in names if name not in ALL_METHODS]:
        sys.exit(f"METHODS: {unknown_names[0]} is not one of all, {', '.join(ALL_METHODS)}")
    return names


def measure_vacl(dataset):
    """Returns the recall, the microseconds per frame, and the compile's CPU seconds (NaN if it was reused)."""
    firmware, usage = compile_simulated_dataset(dataset)
    microseconds = measure_frame_microseconds(firmware.locate, read_dataset_frames(dataset, firmware.sensor))
    return firmware.evaluate(dataset).locate.recall, microseconds, usage.cpu_seconds if usage else np.nan


def measure_peer(method, dataset):
    print(method, dataset.name, file=sys.stderr)
    result = run_peer(method, dataset)
    return result["recall"], 1000 * result["ms_per_frame"], result["train_s"]


def main():
    require_compiler_and_data()
    if "PEERS" not in os.environ:
        sys.exit("Set PEERS to the path of a Python interpreter that has OpenCV and Open3D")
    methods = select_methods()
    datasets = [*sorted(SIMULATED_DIRECTORY.glob("*-free")), *sorted(SIMULATED_DIRECTORY.glob("*-table"))]
    results = {"vacl": [measure_vacl(dataset) for dataset in datasets]}
    results |= {method: [measure_peer(method, dataset) for dataset in datasets] for method in methods}
    dataset_rows = [
        [name, *(f"{recall:.0%}, {microseconds:,.0f}" for recall, microseconds, _ in rows)]
        for name, rows in results.items()
    ]
    dataset_columns = dict.fromkeys(["Method", *(dataset.name for dataset in datasets)], "")
    print_table(dataset_columns, dataset_rows, "Pose recall, and µs per frame")
    means = {name: np.mean(rows, axis=0) for name, rows in results.items()}
    mean_rows = [
        [name, recall, microseconds, microseconds / means["vacl"][1], cpu_seconds]
        for name, (recall, microseconds, cpu_seconds) in means.items()
    ]
    print_table(COLUMNS, mean_rows, "Means over those sets")
