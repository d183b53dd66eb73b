"""The maximum value that each of the C's integer sums can reach, on any frame, under one compile's constants.

Left out are the products of core/fixed_point.c, which wrap by design; the one sum that find_part checks as it runs; and
counters of pixels, points or nodes. The ICP sums have the same bounds in every compile.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from vacl_codegen.config.plane_grid import GRID_SIDE
from vacl_codegen.errors import InputError
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.lens_constants import GAIN_BITS
from vacl_codegen.ir.kernels.regions import MAX_NODES, PATTERN_SIDE
from vacl_codegen.ir.kernels.table_constants import TableConstants

# Macros of runtime_c, which a test compares with these.
MAX_GRID_SIDE = 128
MAX_COORDINATE = 8191
MAX_COMPONENT = 16383
NORMAL_LENGTH = 127
UNIT_LENGTH = 4096

# Moments are of columns and rows that are scaled to within this of the sampling grid's center.
MAX_INDEX = 255
MAX_FIXED_POINT = 128  # of core/fixed_point.c
PROBE_STEPS = 7 * 141 / 256  # from the centroid to one past the last probe, in standard deviations
# is_plausible_plane rejects a plane that is nearer than this on the optical axis.
MAX_AXIAL_INVERSE_DEPTH = 2**19


class Bound(NamedTuple):
    description: str
    max_magnitude: float
    bits: int  # of its signed type
    keys: str  # the options and sensor keys that determine it


def check_accumulators(constants: Constants) -> None:
    for bound in list_accumulator_bounds(constants):
        if bound.max_magnitude >= 2 ** (bound.bits - 1):
            raise InputError(
                f"{bound.description} could reach {bound.max_magnitude:.3g}, "
                f"which overflows the firmware's {bound.bits} bits; check {bound.keys}"
            )


def list_accumulator_bounds(constants: Constants) -> Iterator[Bound]:
    if constants.on_table:
        yield from _list_table_bounds(constants, constants.on_table)
    for macro in constants.list_macros():
        yield Bound(macro.name, abs(macro.value), 32, "the sensor's 'depth_unit_mm' and --units")
    yield from _list_moment_bounds(constants)
    yield from _list_region_bounds(constants)


def _list_moment_bounds(constants: Constants) -> Iterator[Bound]:
    keys = "the sensor's size and 'depth_unit_mm'"
    offset = max(MAX_INDEX, math.ceil(constants.max_depth_extent / 2**constants.depth_shift))
    pixels = (constants.width + constants.coarsest_step) * (constants.height + constants.coarsest_step)
    yield Bound("four times the part's pixels", 4 * pixels, 32, keys)
    yield Bound("the sum of a streamed row's depths", constants.width * constants.max_depth, 32, keys)
    yield Bound("a row's third moment", MAX_GRID_SIDE * offset**3, 32, keys)
    yield Bound("a mean third moment", offset**3 * 2**30, 64, keys)
    full_depth = 65536 << constants.depth_shift
    yield Bound("the centroid's depth", 256 * constants.max_depth + full_depth, 32, keys)
    # A probe's step is a correlation, and so about 1 at most, unless points all over the frame wrap their variance.
    half_diagonal = (
        math.hypot((constants.width - 1) * constants.inverse_fx, (constants.height - 1) * constants.inverse_fy)
        / 2**29
        * 256
        * constants.max_depth
    )
    step = MAX_FIXED_POINT if (half_diagonal / full_depth) ** 2 >= MAX_FIXED_POINT else 2
    yield Bound("a probe's depth", 512 * constants.max_depth + (1 + PROBE_STEPS * step) * full_depth, 32, keys)
    yield Bound(
        "a probe's position",
        512 * max(constants.width, constants.height) * (1 + PROBE_STEPS * MAX_FIXED_POINT),
        32,
        keys,
    )


def _list_region_bounds(constants: Constants) -> Iterator[Bound]:
    keys = "the sensor's 'depth_unit_mm' and --units"
    area_factor = 16 * 511**2 // (UNIT_LENGTH // 8)
    area, max_offset, max_normal_change = (4 * area_factor + 8) // 16, 2 * MAX_COORDINATE, 2 * NORMAL_LENGTH
    max_distance = math.sqrt(3) * max_offset
    patch, mean, gaussian = (
        6 * NORMAL_LENGTH * product
        for product in (
            max_offset * max_offset,
            2 * max_offset * max_normal_change,
            max_normal_change * max_normal_change,
        )
    )
    yield Bound("a normal's square", 3 * MAX_COMPONENT**2, 32, keys)
    yield Bound("a step between nodes", (2**15 - 1) * constants.max_node_depth_step, 32, "the sensor's 'max_slope_deg'")
    yield Bound("a face's normal", MAX_NODES * area * NORMAL_LENGTH, 32, keys)
    yield Bound("a face's inertia", 2 * MAX_NODES * area * max_distance**2, 64, keys)
    yield Bound("a face's greater eigenvalue", 2 * max_distance**2, 32, keys)
    yield Bound("a face's mean curvature", MAX_NODES * mean * 2**16, 64, keys)
    yield Bound("a face's Gaussian curvature", MAX_NODES * gaussian * 2**24, 64, keys)
    yield Bound("the unit of curvature", 2 * (NORMAL_LENGTH * constants.length_scale) ** 2, 64, keys)
    type_test = (
        patch * NORMAL_LENGTH + mean * constants.flat_radius
    ) * NORMAL_LENGTH + gaussian * constants.flat_radius**2
    yield Bound("the test of a surface's type", type_test, 64, keys)
    yield Bound("a position in the pattern", 2 * PATTERN_SIDE / 8 * max_distance * UNIT_LENGTH, 32, keys)


def _list_table_bounds(constants: Constants, table: TableConstants) -> Iterator[Bound]:
    keys, cell = "the sensor's 'plane' and --distance" if table.fixed else "--distance", 1 << table.cell_shift
    cells = (constants.width // cell) * (constants.height // cell)
    yield Bound("a cell's index", cells / 2, 16, keys)  # unsigned
    yield Bound("the sum of a segment's depths", cells * constants.max_depth, 32, keys)
    yield Bound("a step within a segment", 4 * table.max_cell_depth_step + 2**16, 32, keys)
    if table.fixed:
        tilt = abs(table.plane_gradient_x) * constants.width + abs(table.plane_gradient_y) * constants.height
        yield Bound("the table's inverse depth", abs(table.plane_offset) + tilt, 32, keys)
        return
    yield Bound("the table's inverse depth", _compute_max_inverse_depth(constants, table), 32, keys)
    inverse_depth = table.inverse_depth_scale // table.min_plane_depth
    yield Bound("a sample's tolerance", inverse_depth * table.plane_tolerance, 32, keys)
    # From a sample, a candidate plane rises by at most inverse_depth in two steps. Loops end a step past the grid.
    yield Bound("a candidate plane", 256 * inverse_depth * (GRID_SIDE + 3), 32, keys)
    # The normal equations hold variances and covariances, each times the square of the count.
    pairs, variance, covariance = GRID_SIDE**4, GRID_SIDE**2 / 12, GRID_SIDE / 2 * inverse_depth / 2
    yield Bound("a fitted plane", 256 * 2 * pairs**2 * variance * covariance, 64, keys)


def _compute_max_inverse_depth(constants: Constants, table: TableConstants) -> float:
    """Of any plane that is_plausible_plane accepts, at the farthest corner."""
    max_tangent_x = max(constants.cx / 256, constants.width - constants.cx / 256) * constants.inverse_fx / 2**28
    max_tangent_y = max(constants.cy / 256, constants.height - constants.cy / 256) * constants.inverse_fy / 2**28
    gain = max(constants.lens.gains) / 2**GAIN_BITS if constants.lens else 1
    return (
        256
        * MAX_AXIAL_INVERSE_DEPTH
        * (1 + math.sqrt(table.max_tilt_tangent_squared) * math.hypot(max_tangent_x, max_tangent_y) * gain)
    )
