"""Measures `locate` in the `table` scene, on the parts of the benchmark `parts` that have no dataset."""

import sys

from bench.common import require_compiler_and_data
from bench.markdown_tables import print_table_with_means
from bench.parts import (
    FRAME_COUNT,
    LOCATE_COLUMNS,
    SAFETY_COLUMNS,
    build_safety_row,
    compile_mesh_parts,
    compute_pose_metrics,
)

HEADINGS = ("Part", "Held out", "Recall", "Unflagged recall", "Incorrect, unflagged", "Instructions", "Flash", "RAM")
COLUMNS = {heading: LOCATE_COLUMNS[heading] for heading in HEADINGS}


def main():
    require_compiler_and_data()
    locate_rows, safety_rows = [], []
    for compiled_part in compile_mesh_parts("table"):
        print(compiled_part.label, file=sys.stderr)
        evaluation = compiled_part.firmware.evaluate(frames=FRAME_COUNT)
        metrics = compute_pose_metrics(compiled_part, evaluation)
        rates = metrics.recall, metrics.sure_recall, metrics.wrong_sure
        costs = metrics.instructions, metrics.flash_bytes, metrics.ram_bytes
        locate_rows.append([*compiled_part.label_cells, *rates, *costs])
        safety_rows.append(build_safety_row(compiled_part, evaluation))
    print_table_with_means(COLUMNS, locate_rows)
    print_table_with_means(SAFETY_COLUMNS, safety_rows)
