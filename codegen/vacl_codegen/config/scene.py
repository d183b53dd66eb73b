"""The scene that the firmware is built for, and whether the sensor can see the part in it."""

import math

import numpy as np
from msgspec import Struct, field

from vacl_codegen.arrays import Floats
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.config.units import MM_PER_UNIT
from vacl_codegen.errors import InputError

# By default the part spans this fraction of the frame at `near_mm`, and `far_mm` is this multiple of `near_mm`.
DEFAULT_SPAN = 0.6
DEFAULT_DEPTH_RATIO = 1.35
MIN_DIAMETER_PX = 12
MIN_DEPTH_STEPS = 10
MAX_USABLE_SAMPLE = 65_000
MAX_DEPTH_RATIO = 8
MAX_TILT_DEG = 60.0  # of the camera from a table's normal


class StablePose(Struct, frozen=True):
    """A pose in which the part rests on a table."""

    up: tuple[float, float, float]  # unit, CAD frame
    height_mm: float  # of the part's center
    probability: float  # of landing in this pose when dropped
    # Unit, CAD frame, through the part's center: the axis that it rolls about, unless that is a continuous symmetry.
    roll_axis: tuple[float, float, float] | None = None

    def list_up_vectors(self, angle_count: int) -> Floats:
        """(n, 3): `up` alone, or if the part rolls, `up` rotated about `roll_axis` in `angle_count` even steps."""
        return self.rotate_up(np.arange(angle_count if self.roll_axis else 1) * 2 * np.pi / angle_count)

    def rotate_up(self, roll_angles: Floats) -> Floats:
        """(n, 3): `up` at each of (n,) angles in radians. They have no effect if the part does not roll."""
        up = np.array(self.up, float)
        if self.roll_axis is None:
            return np.tile(up, (len(roll_angles), 1))
        axis, angles = np.array(self.roll_axis), roll_angles[:, None]
        axial = (up @ axis) * axis
        return np.asarray(axial + np.cos(angles) * (up - axial) + np.sin(angles) * np.cross(axis, up))


class Scene(Struct, frozen=True):
    near_mm: float  # bounds on the depth of the part's center
    far_mm: float
    view_axis: tuple[float, float, float] = (0.0, 0.0, 1.0)  # unit, CAD frame, from the part toward the camera
    view_angle_deg: float = 180.0  # the maximum angle between the view direction and `view_axis`
    stable_poses: tuple[StablePose, ...] = field(default=(), name="rests")  # none in the free scene

    @property
    def geometric_mean_mm(self) -> float:
        return math.sqrt(self.near_mm * self.far_mm)


def compute_max_tilt_deg(sensor: Sensor) -> float:
    """The maximum angle between the ray to a part and the table's normal. A more oblique table gives no depths."""
    return min(MAX_TILT_DEG, sensor.max_slope_deg - 8)


def _compute_half_fov_tangent(sensor: Sensor) -> float:
    """The tangent of half the narrower field of view."""
    return min(sensor.width / sensor.fx, sensor.height / sensor.fy) / 2


def compute_default_distance(diameter: float, sensor: Sensor) -> tuple[float, float]:
    near = diameter / 2 / math.sin(math.atan(DEFAULT_SPAN * _compute_half_fov_tangent(sensor)))
    near = max(near, 1.01 * (sensor.min_depth_mm + diameter / 2))  # 1% covers the rounding
    return float(f"{near:.3g}"), float(f"{near * DEFAULT_DEPTH_RATIO:.3g}")


def compute_distance_on_plane(diameter: float, sensor: Sensor) -> tuple[float, float] | None:
    """The depth range of a part's center over the central region of `sensor.plane`, or None without a plane."""
    if sensor.plane is None:
        return None
    x, y, z, distance = sensor.plane
    tilt_margin = 0.7 * (abs(x) * sensor.width / sensor.fx + abs(y) * sensor.height / sensor.fy) / 2
    near, far = (distance - 0.55 * diameter) / (tilt_margin - z), distance / max(-z - tilt_margin, -z / 2, 1e-3)
    return float(max(math.floor(near), 1)), float(math.ceil(far))


def compute_resolution(diameter: float, sensor: Sensor, distance: tuple[float, float] | None) -> float:
    """The smallest gap in a part that the sensor can resolve, in mm: its depth resolution, or half a pixel."""
    near = (distance or compute_default_distance(diameter, sensor))[0]
    return max(sensor.compute_noise(near), sensor.compute_depth_step(near), near / max(sensor.fx, sensor.fy) / 2)


def _describe_distance_error(diameter: float, sensor: Sensor, distance: tuple[float, float] | None) -> str | None:
    near, far = distance or compute_default_distance(diameter, sensor)
    diameter_px = diameter * min(sensor.fx, sensor.fy) / far
    resolution = max(sensor.compute_noise(far), sensor.compute_depth_step(far))
    if diameter / 2 > near * math.sin(math.atan(_compute_half_fov_tangent(sensor))):
        return f"at {near:g} mm it would overflow the {sensor.width} x {sensor.height} frame"
    if diameter_px < min(MIN_DIAMETER_PX, min(sensor.shape) / 3):
        return f"it is too small for this sensor, as at {far:g} mm it would be {diameter_px:.1f} pixels wide"
    if diameter < MIN_DEPTH_STEPS * resolution:
        return (
            f"it is too small for this sensor, being under {MIN_DEPTH_STEPS} times the sensor's depth resolution "
            f"of {resolution:g} mm"
        )
    if far + diameter > MAX_USABLE_SAMPLE * sensor.depth_unit_mm:
        return f"at {far:g} mm its depth would not fit the sensor's 16-bit samples"
    if near - diameter / 2 < sensor.min_depth_mm or far + diameter / 2 > sensor.max_range_mm:
        return f"at {near:g}:{far:g} it would leave the sensor's {sensor.min_depth_mm:g} to {sensor.max_range_mm:g} mm"
    if far > MAX_DEPTH_RATIO * near:
        return f"the range {near:g}:{far:g} is wider than the limit of 1:{MAX_DEPTH_RATIO}"
    return None


def resolve_distance(
    diameter: float, mm_per_unit: float | None, sensor: Sensor, distance: tuple[float, float] | None
) -> tuple[float, float]:
    """`distance`, or its default, if the sensor can see a part of this diameter there.

    `mm_per_unit` is None if the file fixes its unit, so that --units is not suggested.
    """
    error_message = _describe_distance_error(diameter, sensor, distance)
    if error_message is None:
        return distance or compute_default_distance(diameter, sensor)
    sizes = {name: diameter / mm_per_unit * scale for name, scale in MM_PER_UNIT.items()} if mm_per_unit else {}
    suggestions = [
        f"--units {name} ({size:.4g} mm)"
        for name, size in sizes.items()
        if not _describe_distance_error(size, sensor, distance)
    ]
    if not _describe_distance_error(diameter, sensor, None):
        suggestions.append("--distance {:g}:{:g}".format(*compute_default_distance(diameter, sensor)))
    options = "--sensor, --units and --distance" if mm_per_unit else "--sensor and --distance"
    hint = f"; it would fit with {' or '.join(suggestions)}" if suggestions else ""
    raise InputError(f"the part is {diameter:.4g} mm across: {error_message}. Check {options}{hint}")
