"""The layout of NAME_locate_workspace, taken from the C declarations."""

from collections.abc import Iterable

from vacl_codegen.ir.c_types import build_dtype
from vacl_codegen.ir.entry_points import LOCATE
from vacl_codegen.ir.kernels.entries import Kernel
from vacl_codegen.ir.manifest import CompileContext
from vacl_runtime import read_runtime_file

MAX_SEGMENTS, SEGMENT_WORDS = 16, 34


def read_workspace_header() -> str:
    return read_runtime_file("pose/vacl_workspace.h")


def count_segmentation_words(context: CompileContext) -> int:
    """The size of vacl_segmentation. The generated C fails to compile if this is too few."""
    if (table := context.constants.on_table) is None:
        return 2
    columns, rows = context.sensor.width >> table.cell_shift, context.sensor.height >> table.cell_shift
    cell_bytes = ((rows + 2) * columns + 1) // 8 + 2
    return 2 + MAX_SEGMENTS * SEGMENT_WORDS + (MAX_SEGMENTS + cell_bytes + 3) // 4


def count_workspace_bytes(context: CompileContext, kernels: Iterable[Kernel]) -> int:
    state_bytes = build_dtype(read_workspace_header(), "vacl_search_state").itemsize
    return LOCATE.count_feature_bytes(kernels) + state_bytes + 4 * count_segmentation_words(context)
