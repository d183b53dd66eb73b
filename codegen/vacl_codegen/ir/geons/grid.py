"""The grid of cells that a sensor's frames are reduced to, and the thresholds that segment it into regions."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from msgspec.structs import replace

from vacl_codegen.arrays import Floats
from vacl_codegen.config.frame_layout import FrameLayout
from vacl_codegen.config.lens import reorient_distortion
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.geon_names import MAX_GROUP_LENGTH, MAX_STRAIGHT_DEVIATION, PARALLEL_DEG
from vacl_codegen.ir.geons.tables import Tables, make_lookup_table, make_macros
from vacl_codegen.ir.kernels.decoding import Decoding, Scan, derive_decoding

MAX_CELLS, MAX_SIDE, MIN_SIDE = 35_000, 255, 32
BAND_COUNT = 256
MAX_DEPTH_MM = 8000.0  # beyond this, every depth has the same thresholds
DISCONTINUITY_SLOPE = 4.5
CONVEX_BEND, CONVEX_NOISE_GAIN = 0.41, 0.55
CONCAVE_BEND, CONCAVE_NOISE_GAIN = 0.13, 0.65
MAX_USABLE_NOISE = 3.0
MAX_TRAINING_NOISE = 0.75  # noise divided by the width of a cell


@dataclass(frozen=True)
class Grid:
    sensor: Sensor
    grey: bool
    distance_mm: tuple[float, float] | None = None  # the depth range of the objects, if the user states it

    def __post_init__(self) -> None:
        if min(self.cell_sensor.shape if min(self.sensor.shape) >= MIN_SIDE else (0,)) < MIN_SIDE:
            raise InputError(
                f"geons needs frames of at least {MIN_SIDE} x {MIN_SIDE} pixels, and at most 7 times as long "
                f"as wide, not {self.sensor.width} x {self.sensor.height}"
            )
        near, far = self.depths_mm
        if (
            self.distance_mm
            and not self.grey
            and not self.sensor.min_depth_mm <= near <= far <= self.sensor.max_range_mm
        ):
            depth_range = f"{self.sensor.min_depth_mm:g} to {self.sensor.max_range_mm:g} mm"
            raise InputError(f"--distance {near:g}:{far:g} is not within the sensor's range of {depth_range}")
        if not self.grey and (noise := self.compute_cell_noise(np.array([near, far])).min()) > MAX_USABLE_NOISE:
            raise InputError(
                f"at {near:g} to {far:g} mm the sensor's noise is {noise:.1f} times the width of a cell, which hides "
                "the edges between faces; check its noise_mm, and that --distance is in mm"
            )

    @property
    def raw_sensor(self) -> Sensor:
        """The sensor in its raw orientation. Frames are not reoriented, since each volume is its own mirror image."""
        sensor = self.sensor
        x = sensor.width, sensor.fx, sensor.width - 1 - sensor.cx if sensor.flip_x else sensor.cx
        y = sensor.height, sensor.fy, sensor.height - 1 - sensor.cy if sensor.flip_y else sensor.cy
        (width, fx, cx), (height, fy, cy) = (y, x) if sensor.transpose else (x, y)
        orientation = {"transpose": False, "flip_x": False, "flip_y": False, "plane": None}
        distortion = sensor.distortion
        if sensor.lens and any(sensor.lens.tangential):
            flips = (sensor.flip_x, sensor.flip_y)[:: -1 if sensor.transpose else 1]
            distortion = tuple(reorient_distortion(list(distortion), sensor.transpose, *flips))
        return replace(
            sensor, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, distortion=distortion, **orientation
        )

    @property
    def frame_layout(self) -> FrameLayout:
        return self.sensor.build_layout("uint8") if self.grey else self.sensor.frame_layout

    @property
    def decoding(self) -> Decoding:
        return replace(derive_decoding(self.raw_sensor), scan=Scan(1, 1))

    @property
    def orientation_matrix(self) -> Floats:
        """From the frame's columns and rows to the camera's x and y."""
        sensor = self.sensor
        return (
            np.diag([-1 if sensor.flip_x else 1, -1 if sensor.flip_y else 1])
            @ np.eye(2)[:: -1 if sensor.transpose else 1]
        )

    @cached_property
    def step(self) -> int:
        rows, columns = self.sensor.shape
        return next(
            step
            for step in count(1)
            if (rows // step) * (columns // step) <= MAX_CELLS and max(rows, columns) // step <= MAX_SIDE
        )

    @property
    def cell_sensor(self) -> Sensor:
        """A sensor whose pixels are the cells, and whose samples need no decoding."""
        sensor, step = self.raw_sensor, self.step
        width, height = max(sensor.width // step, 8), max(sensor.height // step, 8)
        cx, cy = (
            min(max((c + 0.5) / step - 0.5, 1), size - 2) for c, size in ((sensor.cx, width), (sensor.cy, height))
        )
        fx, fy = (
            max(f / step, max(c, size - 1 - c) / 1.99)
            for f, c, size in ((sensor.fx, cx, width), (sensor.fy, cy, height))
        )
        quantization_noise = sensor.compute_depth_step(min(sensor.max_range_mm / 3, 1000.0)) / 3.5 if sensor.code else 0
        noise = (
            float(np.hypot(sensor.noise_mm, quantization_noise)),
            sensor.max_slope_deg,
            sensor.noise_mm_per_m,
            sensor.noise_mm_per_m2,
            sensor.noise_from_mm,
        )
        return Sensor(
            width,
            height,
            fx,
            fy,
            cx,
            cy,
            sensor.depth_unit_mm,
            *noise,
            distortion=sensor.distortion,
            distortion_model=sensor.distortion_model,
        )

    @property
    def focal_length(self) -> float:
        return float(np.sqrt(self.sensor.fx * self.sensor.fy)) / self.step

    def compute_cell_noise(self, depths_mm: Floats) -> Floats:
        """Noise in cell widths. It is correlated within a cell, so averaging the samples reduces it only slightly."""
        noise = np.hypot(
            self.sensor.compute_noise(depths_mm) * (1 if self.step == 1 else 0.8), self.sensor.depth_unit_mm / 3.5
        )
        return np.asarray(noise * self.focal_length / depths_mm)

    @property
    def depths_mm(self) -> tuple[float, float]:
        """The depth range in which noise is low enough to segment faces, with a margin behind it for a background."""
        if self.distance_mm:
            return self.distance_mm
        min_depth, max_depth = max(1.4 * self.sensor.min_depth_mm, 20), min(self.sensor.max_range_mm / 2, MAX_DEPTH_MM)
        depths = np.geomspace(min(min_depth, max_depth), max_depth, 200)
        noise = self.compute_cell_noise(depths)
        low_noise_depths = depths[noise <= max(MAX_TRAINING_NOISE, 1.3 * float(noise.min()))]
        return float(low_noise_depths[0]), float(min(low_noise_depths[-1], 6 * low_noise_depths[0]))

    def build_tables(self) -> Tables:
        cells, raw = self.cell_sensor, self.raw_sensor
        growth_thresholds = (2, 7, 7)
        sizes = make_macros(WIDTH=raw.width, HEIGHT=raw.height, STEP=self.step, COLUMNS=cells.width, ROWS=cells.height)
        thresholds = make_macros(
            FOCAL=self.focal_length,
            CENTER_X=16 * cells.cx,
            CENTER_Y=16 * cells.cy,
            MAX_REGIONS=40 if cells.width * cells.height <= 20_000 else 55,
            MIN_SEED_AREA=6,
            MIN_VALID_SAMPLE=not self.grey,
            GROWTH_ITERATIONS=len(growth_thresholds),
            MIN_SEGMENT_POINTS=3,
            MIN_SHARED_POINTS=4,
            MAX_STRAIGHT_BEND=256 * MAX_STRAIGHT_DEVIATION,
            MAX_PARALLEL_ANGLE=1024 * (PARALLEL_DEG + 4) / 360,  # with a margin for perspective and noise
            MAX_GROUP_SEGMENTS=MAX_GROUP_LENGTH,
        )
        edges = _build_grey_tables() if self.grey else self._build_depth_tables()
        return (
            sizes
            | thresholds
            | edges
            | {
                "growth_thresholds": make_lookup_table(growth_thresholds, np.uint8),
                "frame_to_camera": make_lookup_table(self.orientation_matrix, np.int8),
            }
        )

    def _build_depth_tables(self) -> Tables:
        unit = self.sensor.depth_unit_mm
        max_depth = min(self.sensor.max_range_mm, MAX_DEPTH_MM, 4 * self.depths_mm[1])
        bits = max(int(np.ceil(np.log2(max_depth / unit / BAND_COUNT))), 0)
        depths = (np.arange(BAND_COUNT) + 0.5) * 2**bits
        width, noise = (
            depths / self.focal_length,
            self.compute_cell_noise(depths * unit),
        )  # of a cell, in the depth unit
        discontinuities = np.clip(
            width * (DISCONTINUITY_SLOPE + 4 * noise), 2, np.maximum(np.minimum(depths / 4, 8000), 2)
        )
        convex = np.minimum(np.hypot(CONVEX_BEND, CONVEX_NOISE_GAIN * noise), 1.5)
        concave = np.minimum(np.hypot(CONCAVE_BEND, CONCAVE_NOISE_GAIN * noise), 1.5)
        return make_macros(BAND_BITS=bits, BAND_COUNT=BAND_COUNT, SLOPE_COUNT=96) | {
            "discontinuity_thresholds": make_lookup_table(discontinuities, np.uint16),
            "slope_gains": make_lookup_table(
                np.minimum(2**20 / (18 * width), 2**28 / (18 * discontinuities)), np.int32
            ),
            "convex_thresholds": make_lookup_table(256 * convex, np.uint16),
            "concave_thresholds": make_lookup_table(256 * concave, np.uint16),
            "smooth_limits": make_lookup_table(
                np.minimum(15 * width * [concave, concave + convex], 65535).T, np.uint16
            ),
            "slope_sines": make_lookup_table(
                np.minimum(256 * np.sin(np.arctan((np.arange(96) + 0.5) / 16)), 255), np.uint8
            ),
        }


def _build_grey_tables() -> Tables:
    """Gradients are quantized to four bits, with the finest steps at the level of noise."""
    lower_bounds = np.array([0, 2, 4, 6, 8, 10, 13, 16, 20, 25, 32, 42, 56, 80, 120])  # in half grey levels
    return make_macros(
        MIN_EDGE_THRESHOLD=3, EDGE_NOISE_GAIN=12, UNIFORM_THRESHOLD=3, UNIFORM_NOISE_GAIN=16, BACKGROUND_AREA_DIVISOR=8
    ) | {
        "gradient_levels": make_lookup_table(np.searchsorted(lower_bounds, np.arange(128), side="right"), np.uint8),
        "level_strengths": make_lookup_table([2, *np.maximum(1 + lower_bounds // 2, 2)], np.uint8),
    }
