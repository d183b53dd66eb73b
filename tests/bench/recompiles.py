"""Measures a default compile with an empty cache, and then compiles that reuse its cache. Linux only."""

import tempfile

from bench.common import OUTPUT_DIRECTORY
from bench.compiled_directories import VACL_COMMAND, measure_usage
from bench.markdown_tables import print_table
from bench.meshes import MESH_DIRECTORY, build_deformed_torus

COLUMNS = {"Model": "", "Compile": "", "Seconds": ".0f", "CPU seconds": ".0f", "Of the first": ".0%"}
CHANGED_OPTIONS = ("--target=cortex-m7", "--target=cortex-m0plus", "--flash=24K", "--name=other")


def measure_model(label, model, changed_options):
    command = [*VACL_COMMAND, "compile", model, "-o", OUTPUT_DIRECTORY / f"recompiled_{label}"]
    with tempfile.TemporaryDirectory() as cache_directory:
        first = measure_usage(command, cache_directory)
        yield [label, "first", first.seconds, first.cpu_seconds, 1]
        for option in changed_options:
            usage = measure_usage([*command, option], cache_directory)
            yield [label, f"`{option}`", usage.seconds, usage.cpu_seconds, usage.seconds / first.seconds]


def main():
    MESH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    build_deformed_torus(100, 50).export(ring_path := MESH_DIRECTORY / "ring.stl")
    rows = [*measure_model("house", "house", CHANGED_OPTIONS), *measure_model("ring", ring_path, CHANGED_OPTIONS[:1])]
    print_table(COLUMNS, [*rows, *measure_model("geons", "geons", CHANGED_OPTIONS[:1])])
