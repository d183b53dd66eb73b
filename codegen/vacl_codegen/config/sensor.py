"""The depth sensor: its optics, the layout and coding of its samples, and its noise."""

import json
import math
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict, force_setattr
from numpy.typing import NDArray

from vacl_codegen.arrays import Floats
from vacl_codegen.config.frame_layout import MAX_SIGNED_SAMPLE, ByteOrder, FrameLayout, SampleType
from vacl_codegen.config.lens import COEFFICIENT_COUNTS, DistortionModel, Lens
from vacl_codegen.config.sensor_file import FILE_KEYS, PRESET_FILES, read_sensor_values
from vacl_codegen.config.toml_file import convert_to_record
from vacl_codegen.errors import InputError

MAX_SIDE = 2048
MAX_ROW_STRIDE = 2 * MAX_SIDE

Side = Annotated[int, Meta(ge=8, le=MAX_SIDE)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Sample = Annotated[int, Meta(ge=0, le=65535)]

# The integer kernels are sized for rays within 63 degrees of the optical axis.
MAX_RAY_TANGENT = 2.0
MAX_TANGENTIAL = 0.02
MAX_DEPTH_STEP = 65535
MAX_FLOAT_SCALE = 1e6
MAX_CODE_BITS = 12  # the firmware holds a depth for each code


class Sensor(Struct, frozen=True):
    """The size, the intrinsics and the plane are those of the oriented image: after transposing, then flipping."""

    width: Side
    height: Side
    fx: Annotated[float, Meta(gt=0, le=20_000)]
    fy: Annotated[float, Meta(gt=0, le=20_000)]
    cx: float
    cy: float
    depth_unit_mm: Positive = 1.0
    noise_mm: NonNegative = 1.0
    max_slope_deg: Annotated[float, Meta(ge=10, le=90)] = 75.0
    noise_mm_per_m: NonNegative = 0.0
    noise_mm_per_m2: NonNegative = 0.0
    noise_from_mm: NonNegative = 0.0  # the depth at which noise starts to grow
    min_depth_mm: NonNegative = 0.0
    max_depth_mm: Positive | None = None
    radial: bool = False  # samples are distances along the ray, not Z
    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False
    sample_bits: Annotated[int, Meta(ge=8, le=16)] = 16
    flag_bits: bool = False  # the bits above `sample_bits` may be set
    code: tuple[float, float, float] | None = None  # gain, offset, power: mm = (gain x sample + offset) ^ power
    invalid_samples: Annotated[tuple[Sample, ...], Meta(max_length=8)] = ()  # in addition to 0
    valid_statuses: tuple[Annotated[int, Meta(ge=0, le=255)], ...] = ()
    min_confidence: Sample | Annotated[float, Meta(ge=0, le=65535)] = 0
    plane: tuple[float, float, float, float] | None = None  # n . p + distance_mm = 0, with n toward the camera
    distortion: tuple[float, ...] = ()  # in OpenCV's order
    distortion_model: DistortionModel | None = None
    sample_type: SampleType = "uint16"  # of the C's frames
    driver_type: Literal["uint16", "int16", "float"] = "uint16"  # what the caller casts or rounds to uint16 frames
    float_unit_mm: Positive | None = None  # of float samples, if it is not `depth_unit_mm`
    confidence_type: Literal["uint8", "uint16", "float"] = "uint16"
    byte_order: ByteOrder = "little"
    row_stride: Annotated[int, Meta(ge=8, le=MAX_ROW_STRIDE)] | None = None  # in samples

    def __post_init__(self) -> None:
        self._validate_optics()
        if self.distortion or self.distortion_model:
            self._validate_distortion()
            self._normalize_distortion()
        if self.sample_type == "uint8" and self.sample_bits == 16:
            force_setattr(self, "sample_bits", 8)
        self._validate_samples()
        self._validate_layout()
        if self.plane:
            force_setattr(self, "plane", self._normalize_plane(*self.plane))

    def _validate_optics(self) -> None:
        for axis, size, focal_length, center in (
            ("x", self.width, self.fx, self.cx),
            ("y", self.height, self.fy, self.cy),
        ):
            if not 1 <= center <= size - 2:
                raise ValueError(f"'c{axis}' is {center:g}, not inside the frame's {size} pixels")
            if max(center, size - 1 - center) > MAX_RAY_TANGENT * focal_length:
                raise ValueError(
                    f"'f{axis}' is {focal_length:g}, too short for {size} pixels: specify it in pixels, not mm"
                )
        if not 0.5 <= self.fx / self.fy <= 2:
            raise ValueError(f"'fx' ({self.fx:g}) and 'fy' ({self.fy:g}) differ by more than a factor of 2")

    def _validate_distortion(self) -> None:
        counts = COEFFICIENT_COUNTS[self.distortion_model or "radial_tangential"]
        if len(self.distortion) not in counts:
            raise ValueError(f"'distortion' has {len(self.distortion)} numbers, not {' or '.join(map(str, counts))}")
        if len(self.distortion) == 4 and self.distortion_model is None:
            raise ValueError(
                "'distortion' has four coefficients, which may be a fisheye's k1 to k4 or k1, k2, p1, p2; add "
                'distortion_model = "fisheye" or distortion_model = "radial_tangential" to the sensor file'
            )
        if self.lens is None:
            return
        if max(map(abs, self.lens.tangential)) > MAX_TANGENTIAL:
            raise ValueError(f"'distortion' has a p1 or p2 over {MAX_TANGENTIAL}; its order is k1, k2, p1, p2, k3")
        # A fitted polynomial is often non-monotonic in the corners, where no part fits. Rays are extrapolated there.
        if max(np.abs(tangents).max() for tangents in self.tangents) > self.lens.radii[1][-1]:
            raise ValueError(
                "'distortion' folds the image over before the midpoints of the frame's edges; check that its order is "
                "k1, k2, p1, p2, k3, or calibrate again with the target near the edges"
            )
        corners = np.array([(u, v) for u in (0, self.width - 1) for v in (0, self.height - 1)])
        if np.abs(self.compute_rays(corners)).max() > MAX_RAY_TANGENT:
            raise ValueError(
                "under 'distortion', the frame's corners are over 63 degrees off the axis in x or y; crop it"
            )

    def _normalize_distortion(self) -> None:
        """Equal lenses get equal keys: none for a pinhole, and 5 coefficients for any that needs no k4 to k6."""
        if self.distortion_model != "fisheye":
            count = 8 if any(self.distortion[5:]) else 5 if any(self.distortion) else 0
            force_setattr(self, "distortion", (*self.distortion, 0.0)[:count])
            force_setattr(self, "distortion_model", None)

    def _validate_samples(self) -> None:
        if max(self.invalid_samples, default=0) > self.max_sample:
            raise ValueError(f"'invalid_samples' holds {max(self.invalid_samples)}, over {self.sample_bits} bits")
        if self.valid_statuses and self.min_confidence:
            raise ValueError("specify 'valid_statuses' or 'min_confidence', not both")
        if self.code and self.sample_bits > MAX_CODE_BITS:
            raise ValueError(f"'code' needs 'sample_bits', of at most {MAX_CODE_BITS}")
        if self.code and len(np.unique(self.tabulate_depths())) < 16:
            raise ValueError(f"'code' gives under 16 depths within {MAX_DEPTH_STEP} steps of 'depth_unit_mm'")
        if self.min_depth_mm >= (self.max_depth_mm or math.inf):
            raise ValueError("'min_depth_mm' must be under 'max_depth_mm'")

    def _validate_layout(self) -> None:
        if self.row_stride and self.row_stride < self.raw_shape[1]:
            raise ValueError(f"'row_stride' is {self.row_stride}, under the {self.raw_shape[1]} samples of a row")
        if self.sample_type == "uint8" and self.sample_bits > 8:
            raise ValueError(f"'sample_bits' is {self.sample_bits}, but 'sample_type' uint8 has 8")
        if self.float_unit_mm and self.sample_type != "float":
            raise ValueError(f'\'float_unit_mm\' needs sample_type = "float", not "{self.sample_type}"')
        if self.float_unit_mm and not 1 / MAX_FLOAT_SCALE <= self.float_unit_mm / self.depth_unit_mm <= MAX_FLOAT_SCALE:
            raise ValueError(f"'float_unit_mm' and 'depth_unit_mm' differ by more than a factor of {MAX_FLOAT_SCALE:g}")
        if self.confidence_type == "uint8" and self.min_confidence > 255:
            raise ValueError(f"'min_confidence' is {self.min_confidence}, over the 255 of 'confidence_type' uint8")

    def _normalize_plane(self, x: float, y: float, z: float, distance: float) -> tuple[float, float, float, float]:
        length = math.hypot(x, y, z)
        if not (length > 0 and distance > 0):
            raise ValueError("'plane' is [nx, ny, nz, distance_mm], with a normal that is not 0 and a distance over 0")
        # A linear function of the rays has its minimum on the frame's border.
        border = [(u, v) for u in (0, self.width - 1) for v in range(self.height)]
        border += [(u, v) for v in (0, self.height - 1) for u in range(self.width)]
        if np.min(self.compute_rays(np.array(border)) @ (x, y)) + z >= 0:
            raise ValueError("'plane' is out of view: its normal must point toward the camera, as [0, 0, -1] does")
        # A stored plane must round-trip bit for bit.
        return (x, y, z, distance) if math.isclose(length, 1) else (x / length, y / length, z / length, distance)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the oriented image."""
        return self.height, self.width

    @property
    def raw_shape(self) -> tuple[int, int]:
        """The shape of a frame as the sensor sends it."""
        return (self.width, self.height) if self.transpose else self.shape

    @property
    def source_type(self) -> SampleType:
        """The type of the driver's samples, which frame files and arrays may hold."""
        return self.driver_type if self.sample_type == "uint16" else self.sample_type

    @property
    def frame_layout(self) -> FrameLayout:
        return self.build_layout(self.sample_type, (self.float_unit_mm or self.depth_unit_mm) / self.depth_unit_mm)

    @property
    def mask_layout(self) -> FrameLayout:
        """The layout of the status or confidence array."""
        return self.build_layout("uint8" if self.valid_statuses else self.confidence_type)

    def build_layout(self, element_type: SampleType, float_scale: float = 1.0) -> FrameLayout:
        height, width = self.raw_shape
        return FrameLayout(height, width, self.row_stride or width, element_type, self.byte_order, float_scale)

    def orient_frames(self, raw: NDArray[Any]) -> NDArray[Any]:
        """An oriented view of `raw`, which has the sensor's layout. Writes to the view modify `raw`."""
        transposed = raw.swapaxes(-2, -1) if self.transpose else raw
        return transposed[..., :: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

    @property
    def tangents(self) -> tuple[Floats, Floats]:
        """The normalized x of each oriented column, and y of each row: x / z and y / z if there is no lens."""
        return (np.arange(self.width) - self.cx) / self.fx, (np.arange(self.height) - self.cy) / self.fy

    @property
    def lens(self) -> Lens | None:
        """None for a pinhole."""
        is_pinhole = self.distortion_model != "fisheye" and not any(self.distortion)
        return None if is_pinhole else _build_lens(self.distortion_model or "radial_tangential", self.distortion)

    def compute_rays(self, pixels: NDArray[Any]) -> Floats:
        """x / z and y / z of (..., 2) oriented columns and rows."""
        points = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return self.lens.undistort_points(points) if self.lens else np.asarray(points)

    def project_points(self, points: Floats) -> Floats:
        """The oriented columns and rows of (..., 3) points in the camera frame."""
        rays = points[..., :2] / points[..., 2:]
        return np.asarray(
            (self.lens.distort_rays(rays) if self.lens else rays) * (self.fx, self.fy) + (self.cx, self.cy)
        )

    def zoom_optics(self, factor: int) -> Sensor:
        """The same oriented optics, with `factor` times the pixels on each axis. Other keys have their defaults."""
        cx, cy = ((center + 0.5) * factor - 0.5 for center in (self.cx, self.cy))
        size, focal_length = (self.width * factor, self.height * factor), (self.fx * factor, self.fy * factor)
        return Sensor(*size, *focal_length, cx, cy, distortion=self.distortion, distortion_model=self.distortion_model)

    @property
    def max_focal(self) -> float:
        """The maximum number of pixels that a unit of x / z or y / z spans anywhere in the frame."""
        if self.lens is None:
            return max(self.fx, self.fy)
        return float(1 / min(np.diff(self.pixel_rays[..., k], axis=1 - k).min() for k in range(2)))

    @property
    def inner_ray_bounds(self) -> Floats:
        """(2, 2): the minimum and maximum x / z that every row covers, half a pixel inside the frame; then y / z."""
        bounds = []
        for axis, (size, length) in enumerate(((self.width, self.height), (self.height, self.width))):
            sides = np.stack(np.meshgrid([0.5, size - 1.5], np.linspace(0, length - 1, 17)), axis=-1)
            rays = self.compute_rays(sides[..., :: 1 - 2 * axis])[..., axis]
            bounds.append((rays[:, 0].max(), rays[:, 1].min()))
        return np.array(bounds)

    @property
    def pixel_rays(self) -> Floats:
        """(height, width, 2): compute_rays of every pixel. It is shared, and must not be written to."""
        return _compute_pixel_rays(self)

    @property
    def max_sample(self) -> int:
        return (1 << self.sample_bits) - 1

    @property
    def max_range_mm(self) -> float:
        """The maximum depth that the sensor measures and its samples can represent."""
        return min(float(self.tabulate_depths().max()) * self.depth_unit_mm, self.max_depth_mm or math.inf)

    def tabulate_depths(self) -> NDArray[np.uint16]:
        """The depth of each sample value, in `depth_unit_mm`, with 0 for missing depth."""
        steps = np.arange(self.max_sample + 1.0)
        if self.code:
            gain, offset, power = self.code
            base = gain * steps + offset
            with np.errstate(all="ignore"):
                steps = np.where(base > 0, np.rint(base**power / self.depth_unit_mm), 0)
        steps[[0, *self.invalid_samples]] = 0
        if self.source_type == "int16":
            steps[MAX_SIGNED_SAMPLE + 1 :] = 0
        return np.where(steps <= MAX_DEPTH_STEP, steps, 0).astype(np.uint16)

    def compute_depth_step[Depth: (float, Floats)](self, depth_mm: Depth) -> Depth:
        """The mm between consecutive values of a sample."""
        if not self.code:
            return 0 * depth_mm + self.depth_unit_mm
        gain, _, power = self.code
        step: Depth = abs(gain * power) * (abs(depth_mm) + 1e-9) ** (1 - 1 / power)
        return step

    def compute_unquantized_noise[Depth: (float, Floats)](self, depth_mm: Depth) -> Depth:
        """The standard deviation of a depth before it is quantized to a sample, in mm."""
        excess_depth_m = (depth_mm > self.noise_from_mm) * (depth_mm - self.noise_from_mm) / 1000
        return self.noise_mm + excess_depth_m * (self.noise_mm_per_m + excess_depth_m * self.noise_mm_per_m2)

    def compute_noise[Depth: (float, Floats)](self, depth_mm: Depth) -> Depth:
        """The standard deviation of a depth, in mm, including quantization to `code` but not to `depth_unit_mm`."""
        if not self.code:
            return self.compute_unquantized_noise(depth_mm)
        noise: Depth = (
            self.compute_unquantized_noise(depth_mm) ** 2 + self.compute_depth_step(depth_mm) ** 2 / 12
        ) ** 0.5
        return noise

    def format_toml(self) -> str:
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in asdict(self).items() if value is not None)


_build_lens = lru_cache(Lens)


@lru_cache(maxsize=4)
def _compute_pixel_rays(sensor: Sensor) -> Floats:
    return sensor.compute_rays(np.moveaxis(np.indices(sensor.shape)[::-1], 0, -1))


def validate_pixel_count(width: int, height: int) -> None:
    """Checks the size that a file declares, before it is decompressed. A smaller mismatch is reported later."""
    if width * height > (MAX_SIDE + 1) ** 2:
        raise InputError(f"{width} x {height} pixels are over the limit of {MAX_SIDE} x {MAX_SIDE}")


def _read_sensor(path: Path) -> Sensor:
    return convert_to_record(read_sensor_values(path), Sensor, str(path), FILE_KEYS)


PRESETS = {name: _read_sensor(path) for name, path in PRESET_FILES.items()}


def load_sensor(preset_or_file: str) -> Sensor:
    if preset_or_file in PRESETS:
        return PRESETS[preset_or_file]
    path = Path(preset_or_file)
    if not path.exists():
        raise InputError(f"sensor '{preset_or_file}' is neither a file nor a preset ({', '.join(PRESETS)})")
    return _read_sensor(path)
