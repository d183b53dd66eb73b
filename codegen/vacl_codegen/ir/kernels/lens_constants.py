"""The tables by which the firmware corrects single pixels for lens distortion."""

from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.lens import Lens
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.errors import InputError

GAIN_BITS, SLOPE_BITS, OFFSET_BITS = 14, 28, 24
# Adjacent entries of a table differ by at most this fraction of a ray, and by this many pixels, if its size allows.
MAX_GAIN_STEP, MAX_PIXEL_STEP = 1 / 1024, 0.15
TABLE_SIZE_RANGE = 64, 2048
FIT_SIDE = 33
CENTER_SHIFTS = np.arange(-10, 10.1, 0.5)  # in units of (p2, p1)
MAX_RAY_ERROR, ERROR_QUANTILE = 0.01, 0.98  # which excludes the extreme corners


class LensConstants(Struct, frozen=True, dict=True):
    """A pixel at (x, y) from the optical center shows what a pinhole shows at gain (x, y) + index offsets, where
    index = column_indices[u] + row_indices[v] is proportional to the squared radius, and gain = gains[index] + slopes .
    (x, y). The slopes and the offsets are the tangential distortion."""

    column_indices: tuple[int, ...]
    row_indices: tuple[int, ...]
    gains: tuple[int, ...]
    slopes: tuple[int, int]
    offsets: tuple[int, int]

    @cached_property
    def arrays(self) -> list[Ints]:
        return [np.array(table) for table in (self.column_indices, self.row_indices, self.gains)]

    def reorient(self, transposes: bool, flips_x: bool, flips_y: bool) -> LensConstants:
        """For the frame that gives the oriented one when it is transposed and then flipped."""
        x, y, order = (-1 if is_set else 1 for is_set in (flips_x, flips_y, transposes))
        columns, rows = (self.column_indices[::x], self.row_indices[::y])[::order]
        slopes, offsets = (tuple((x * first, y * second)[::order]) for first, second in (self.slopes, self.offsets))
        return replace(self, column_indices=columns, row_indices=rows, slopes=slopes, offsets=offsets)


def tabulate_gains(sources: Floats, targets: Floats, max_radius: float, focal: float) -> tuple[float, Floats]:
    """target / source by the squared source radius: the entries for each unit of that, and the entries."""
    squares, gains = sources**2, np.append(1, targets[1:] / sources[1:])
    radii = np.linspace(0, max_radius, 256)
    slopes = np.abs(np.gradient(np.interp(radii**2, squares, gains), radii**2))
    per_square = np.max(slopes * np.maximum(1 / MAX_GAIN_STEP, radii * focal / MAX_PIXEL_STEP))
    count = int(np.clip(per_square * max_radius**2, *TABLE_SIZE_RANGE))
    return count / max_radius**2, np.interp(np.linspace(0, max_radius**2, count + 1), squares, gains)


def _fit_with_center(sensor: Sensor, lens: Lens, center: Floats) -> tuple[LensConstants, Floats]:
    """With radii measured from the normalized point `center`. Also the errors of some pixels' rays."""
    squares = [(tangents - offset) ** 2 for tangents, offset in zip(sensor.tangents, center, strict=True)]
    max_radius, focal = float(np.sqrt(sum(map(np.max, squares)))), np.array([sensor.fx, sensor.fy])
    per_square, gains = tabulate_gains(*lens.radii[::-1], max_radius, focal.max())
    columns, rows = (np.rint(per_square * square).astype(int) for square in squares)
    gains = np.append(gains, gains[-1])  # rounding may add one to the greatest index
    u, v = np.meshgrid(*(np.linspace(0, side - 1, FIT_SIDE).astype(int) for side in (sensor.width, sensor.height)))
    pixels, indices = np.column_stack([u.ravel(), v.ravel()]), (columns[u] + rows[v]).ravel()
    points = pixels - (sensor.cx, sensor.cy)
    residuals = sensor.pixel_rays[v, u].reshape(-1, 2) * focal - gains[indices, None] * points
    terms = np.dstack([points[:, :, None] * points[:, None], indices[:, None, None] * np.eye(2)])
    tangential = np.linalg.lstsq(terms.reshape(-1, 4), residuals.ravel())[0] * any(lens.tangential)
    a, b, c, d = np.rint(tangential * 2.0 ** np.repeat([SLOPE_BITS, OFFSET_BITS], 2)).astype(int).tolist()
    tables = columns, rows, np.rint(gains * 2**GAIN_BITS).astype(int)
    column_indices, row_indices, rounded_gains = (tuple(table.tolist()) for table in tables)
    constants = LensConstants(column_indices, row_indices, rounded_gains, (a, b), (c, d))
    return constants, (residuals - terms @ tangential) / focal


def derive_lens_constants(sensor: Sensor, lens: Lens) -> LensConstants:
    """Tangential distortion moves points along the radial curve too, which a shifted center models at no cost."""
    direction = np.array(lens.tangential[::-1])
    fits = (_fit_with_center(sensor, lens, shift * direction) for shift in (CENTER_SHIFTS if direction.any() else (0,)))
    constants, errors = min(fits, key=lambda fit: np.sum(fit[1] ** 2))
    if (error := np.quantile(np.abs(errors), ERROR_QUANTILE)) > MAX_RAY_ERROR:
        raise InputError(
            f"the firmware would correct the sensor's 'distortion' only to within {error:.1%} of the depth, not "
            f"{MAX_RAY_ERROR:.0%}; crop the frame, or check p1 and p2 by calibrating again"
        )
    return constants
