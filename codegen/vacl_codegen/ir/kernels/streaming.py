"""Converts the kernels' constants for a stream of rows in the sensor's raw order."""

from msgspec.structs import replace

from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.decoding import FixedTable, Scan
from vacl_codegen.ir.kernels.table_constants import TableConstants

# The scan has about this many rows on the part at its maximum depth, and columns this many times as far apart.
SCAN_ROWS, SCAN_COLUMN_RATIO = 64, 4
# A stream cannot drop small components of table noise as a frame does, so it needs a greater clearance.
CLEARANCE_FACTOR = 1.6


def convert_constants_for_stream(constants: Constants) -> Constants:
    """A flipped or transposed frame is the oriented frame of a mirrored camera, and the tree is built for that one."""
    converted, decoding = constants, constants.decoding
    x_axis = (
        converted.width,
        converted.inverse_fx,
        *_flip_axis(converted.width, converted.cx, decoding.column_slants, decoding.flip_x),
    )
    y_axis = (
        converted.height,
        converted.inverse_fy,
        *_flip_axis(converted.height, converted.cy, decoding.row_slants, decoding.flip_y),
    )
    (width, inverse_fx, cx, column_slants), (height, inverse_fy, cy, row_slants) = (
        (y_axis, x_axis) if decoding.transpose else (x_axis, y_axis)
    )
    scan = _choose_scan(converted.max_extent_times_depth // converted.max_depth, converted.finest_step)
    decoding = replace(decoding, transpose=False, flip_x=False, flip_y=False, scan=scan)
    decoding = replace(decoding, column_slants=column_slants, row_slants=row_slants)
    converted = replace(
        converted, width=width, height=height, cx=cx, cy=cy, inverse_fx=inverse_fx, inverse_fy=inverse_fy, on_table=None
    )
    orientation = constants.decoding.transpose, constants.decoding.flip_x, constants.decoding.flip_y
    converted = replace(converted, lens=converted.lens and converted.lens.reorient(*orientation))
    table = _reorient_plane(constants, constants.on_table) if constants.on_table else None
    return replace(converted, decoding=replace(decoding, table=table))


def _choose_scan(diameter_px: int, finest_step: int) -> Scan:
    """Every pixel, for a part so small that a frame's finest grid reads every pixel."""
    rows = max(diameter_px // SCAN_ROWS, 1)
    return Scan(rows, 1 if diameter_px < SCAN_ROWS and finest_step == 1 else SCAN_COLUMN_RATIO * rows)


def _reorient_plane(constants: Constants, table: TableConstants) -> FixedTable:
    offset, gradient_x, gradient_y = table.plane_offset, table.plane_gradient_x, table.plane_gradient_y
    if constants.decoding.flip_x:
        offset, gradient_x = offset + gradient_x * (constants.width - 1), -gradient_x
    if constants.decoding.flip_y:
        offset, gradient_y = offset + gradient_y * (constants.height - 1), -gradient_y
    gradient_x, gradient_y = (gradient_y, gradient_x) if constants.decoding.transpose else (gradient_x, gradient_y)
    return FixedTable(
        round(CLEARANCE_FACTOR * table.plane_clearance), offset, gradient_x, gradient_y, 256 * table.inverse_depth_scale
    )


def _flip_axis(size: int, center: int, slants: tuple[int, ...], is_flipped: bool) -> tuple[int, tuple[int, ...]]:
    return (256 * (size - 1) - center, slants[::-1]) if is_flipped else (center, slants)
