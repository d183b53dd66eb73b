"""Compiles the house for every core with the bundled compiler."""

import vacl
from bench.common import OUTPUT_DIRECTORY
from bench.markdown_tables import print_table
from vacl_codegen.config.targets import TARGETS

COLUMNS = {
    "Target": "",
    "Accuracy": ".1%",
    "classify instructions": ",.0f",
    "classify flash": ",.0f",
    "Recall": ".1%",
    "locate instructions": ",.0f",
    "track instructions": ",.0f",
    "locate flash": ",.0f",
}


def measure_target(target):
    manifest = vacl.compile("house", out=OUTPUT_DIRECTORY / f"house-{target}", target=target).manifest
    metrics, record = manifest.metrics, manifest.locate.models[0]
    return [
        target,
        *(metrics.accuracy, metrics.instructions, metrics.flash_bytes),
        *(record.metrics.recall, record.metrics.instructions, record.track_instructions, record.metrics.flash_bytes),
    ]


def main():
    print_table(
        COLUMNS, (measure_target(name) for name, target in TARGETS.items() if target.boots and not target.streams)
    )
