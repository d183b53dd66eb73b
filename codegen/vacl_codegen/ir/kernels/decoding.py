"""The integers that decode one sensor's raw samples to oriented Z depth."""

import numpy as np
from msgspec import Struct, field

from vacl_codegen.arrays import Ints
from vacl_codegen.config.sensor import Sensor

# Squared normalized image coordinates are counted in these steps, which puts a cosine within 0.05% of the exact value.
SLANT_STEPS = 1024
MAX_SLANT_REFINEMENT = 4  # of those steps, under a lens that compresses the edge of the image
COSINE_BITS = 15


class FixedTable(Struct, frozen=True):
    """A sample is the table's unless (depth + clearance) x (offset + gradient_x u + gradient_y v) is under `limit`."""

    clearance: int
    offset: int = field(name="level")
    gradient_x: int = field(name="across")
    gradient_y: int = field(name="down")
    limit: int


class Scan(Struct, frozen=True):
    """The pixels between the rows, and between the columns, on which a stream is scanned for the part."""

    rows: int
    columns: int


class Decoding(Struct, frozen=True, omit_defaults=True):
    """The defaults are those of a sensor that needs no decoding."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False
    mask: int = 0xFFFF
    invalid: tuple[int, ...] = ()
    code_depths: tuple[int, ...] = ()
    # A pixel's ray makes the cosine cosines[column_slants[u] + row_slants[v]] with the optical axis.
    column_slants: tuple[int, ...] = ()
    row_slants: tuple[int, ...] = ()
    cosines: tuple[int, ...] = ()
    scan: Scan | None = None  # set for a stream
    table: FixedTable | None = None  # a stream decodes this plane's samples as missing depth
    is_signed: bool = False  # samples with the top bit set are negative, and mean missing depth
    float_scale: float = 1.0  # as in FrameLayout


def derive_decoding(sensor: Sensor) -> Decoding:
    tables = _build_cosine_tables(sensor) if sensor.radial else np.empty((3, 0))
    column_slants, row_slants, cosines = (tuple(table.tolist()) for table in tables)
    return Decoding(
        sensor.transpose,
        sensor.flip_x,
        sensor.flip_y,
        sensor.max_sample,
        () if sensor.code else tuple(sorted({*sensor.invalid_samples} - {0})),
        tuple(sensor.tabulate_depths().tolist()) if sensor.code else (),
        column_slants,
        row_slants,
        cosines,
        is_signed=sensor.source_type == "int16",
        float_scale=sensor.frame_layout.float_scale,
    )


def _build_cosine_tables(sensor: Sensor) -> tuple[Ints, Ints, Ints]:
    """The column slants, the row slants and the cosines of `Decoding`."""
    columns, rows = (tangents**2 for tangents in sensor.tangents)
    steps = SLANT_STEPS
    if lens := sensor.lens:
        ray_squares, point_squares = (radii**2 for radii in lens.radii)
        pixel_squares = np.sum(sensor.pixel_rays**2, axis=-1)
        # Tangential distortion is no function of the radius. The slants take its least-squares separable part.
        residuals = np.interp(pixel_squares, ray_squares, point_squares) - np.add.outer(rows, columns)
        columns, rows = (
            np.maximum(slants + residuals.mean(axis) - residuals.mean() / 2, 0)
            for axis, slants in enumerate((columns, rows))
        )
        gains = np.gradient(np.log1p(ray_squares), point_squares)[ray_squares <= pixel_squares.max()]
        steps = round(SLANT_STEPS * min(gains.max(), MAX_SLANT_REFINEMENT))
    column_slants, row_slants = (np.rint(steps * slants).astype(int) for slants in (columns, rows))
    squares = np.arange(column_slants.max() + row_slants.max() + 1) / steps
    squares = np.interp(squares, point_squares, ray_squares) if lens else squares
    return column_slants, row_slants, np.rint(2**COSINE_BITS / np.sqrt(1 + squares)).astype(int)
