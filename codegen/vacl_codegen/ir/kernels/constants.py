"""The integers that specialize the kernels for one sensor, scene and part. Each becomes a macro, or a table."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import fields

from vacl_codegen.arrays import Ints
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.ir.kernels.decoding import Decoding, derive_decoding
from vacl_codegen.ir.kernels.entries import Quantity
from vacl_codegen.ir.kernels.lens_constants import LensConstants, derive_lens_constants
from vacl_codegen.ir.kernels.regions import PATTERN_SIDE, PROTOTYPE_COUNT
from vacl_codegen.ir.kernels.table_constants import (
    FIXED_DESCRIPTIONS,
    SEARCH_DESCRIPTIONS,
    SEGMENT_DESCRIPTIONS,
    TableConstants,
    derive_table_constants,
)

NOISE_MARGIN = 6  # standard deviations
# The coarsest grid has this many hits on all but the smallest 10% of the views.
COARSE_HITS = 8
# The finest grid has this many hits on the smallest views.
FINE_HITS = 12
# Nodes of the needle map are at least this fraction of the diameter apart, and this many times the noise.
NODE_FRACTION, NODE_NOISE_MULTIPLE = 1 / 48, 2.6
# Normals two nodes apart differ by more than this at a crease: a minimum angle, plus a term in noise / pitch.
CREASE_DEG, CREASE_NOISE_DEG = 17.0, 32.0


class Macro(NamedTuple):
    name: str
    value: int
    description: str
    key: str  # in vacl.json


class Constants(Struct, frozen=True):
    width: int
    height: int
    cx: int
    cy: int
    inverse_fx: int = field(name="per_fx")
    inverse_fy: int = field(name="per_fy")
    min_depth: int = field(name="nearest")
    max_depth: int = field(name="farthest")
    max_depth_extent: int = field(name="deepest")
    max_extent_times_depth: int = field(name="widest")
    depth_shift: int
    coarsest_step: int
    finest_step: int
    length_scale: int
    area_scale: int
    node_pitch: int
    max_node_depth_step: int = field(name="jump")
    crease_threshold: int = field(name="crease")
    flat_radius: int
    tables: dict[str, tuple[str, ...]] = {}  # prototypes, a digit for each cell; omitted ones are empty
    decoding: Decoding = Decoding()
    on_table: TableConstants | None = None
    lens: LensConstants | None = None

    @property
    def has_lens(self) -> int:
        return int(self.lens is not None)

    def list_macros(self) -> list[Macro]:
        table = self.on_table
        table_descriptions = (
            {} if table is None else SEGMENT_DESCRIPTIONS | (FIXED_DESCRIPTIONS if table.fixed else SEARCH_DESCRIPTIONS)
        )
        owners = ((self, DESCRIPTIONS), (table, table_descriptions))
        keys = {item.name: item.encode_name for item in (*fields(Constants), *fields(TableConstants))}
        return [
            Macro(f"VACL_{name.upper()}", getattr(owner, name), description, keys.get(name, name))
            for owner, descriptions in owners
            for name, description in descriptions.items()
        ]

    def get_prototypes(self, name: str) -> Ints:
        """(prototypes, cells)."""
        cells = np.zeros((PROTOTYPE_COUNT, PATTERN_SIDE**2), int)
        for index, digits in enumerate(self.tables.get(name, ())):
            cells[index] = list(map(int, digits))
        return cells


DESCRIPTIONS = {
    "width": "pixels",
    "height": "pixels",
    "cx": "the optical center's column, Q8",
    "cy": "the optical center's row, Q8",
    "inverse_fx": "2^28 / fx, the focal length in pixels",
    "inverse_fy": "2^28 / fy",
    "has_lens": "whether pixels are corrected for lens distortion",
    "min_depth": "the minimum sample of the part",
    "max_depth": "the maximum sample of the part",
    "max_depth_extent": "the maximum depth difference between two points of the part, in samples",
    "max_extent_times_depth": "the part's maximum extent in pixels, times its depth in samples",
    "depth_shift": "the right shift that brings VACL_MAX_DEPTH_EXTENT under 256",
    "coarsest_step": "the pixel step of the first grid that is searched for the part",
    "finest_step": "the pixel step of the last such grid",
    "length_scale": "256 << VACL_DEPTH_SHIFT samples, in the unit of length",
    "area_scale": "the square of that length, in the unit of area",
    "node_pitch": "the minimum pixels between nodes of the needle map, times depth in samples",
    "max_node_depth_step": "the maximum depth step between adjacent nodes of one surface, in Q4 pitches",
    "crease_threshold": "the maximum squared difference between normals two nodes apart on one surface",
    "flat_radius": "in node units; a surface of greater radius counts as flat",
}


def choose_length_unit_mm(diameter: float) -> float:
    """The power of ten that makes the part 1,000 to 10,000 units across."""
    return float(10.0 ** (math.floor(math.log10(diameter)) - 3))


def list_feature_units(diameter: float, sensor: Sensor) -> dict[Quantity, tuple[float, str]]:
    """The scale and the unit of each quantity."""
    length = choose_length_unit_mm(diameter)
    return {
        "length": (length, "mm"),
        "area": (100 * length**2, "mm2"),
        "ratio": (0.001, ""),
        "height": (sensor.depth_unit_mm / 4, "mm"),
        "count": (1, ""),
        "angle": (0.1, "degrees"),
        "curvature": (1e-5 / length, "/mm"),
        "gaussian": (1e-8 / length**2, "/mm2"),
    }


def derive_kernel_constants(
    diameter: float, radius: float, sensor: Sensor, scene: Scene, pixel_counts: Ints
) -> Constants:
    """`pixel_counts` holds the pixel counts of the part in a sample of views."""
    unit, noise = sensor.depth_unit_mm, NOISE_MARGIN * sensor.compute_noise(scene.far_mm) + sensor.depth_unit_mm
    depth_extent = math.ceil((diameter + noise) / unit)
    depth_shift = max(math.ceil(math.log2(depth_extent / 254)), 0)
    off_axis = max(
        max(sensor.cx, sensor.width - sensor.cx) / sensor.fx, max(sensor.cy, sensor.height - sensor.cy) / sensor.fy
    )
    perspective = scene.near_mm / max(scene.near_mm - radius / 2, scene.near_mm / 2)
    visible_counts = pixel_counts[pixel_counts > 0]
    min_pixels, low_pixels = np.quantile(visible_counts, [0.002, 0.1])
    finest_step = max(int(math.sqrt(min_pixels / FINE_HITS)), 1)
    full_scale = (256 << depth_shift) * unit / choose_length_unit_mm(diameter)
    noise_stddev = math.hypot(sensor.compute_noise(scene.geometric_mean_mm), unit / math.sqrt(12))
    pitch = max(NODE_FRACTION * diameter, NODE_NOISE_MULTIPLE * noise_stddev)
    crease = math.radians(CREASE_DEG + CREASE_NOISE_DEG * noise_stddev / pitch)
    # Noise alone bends a plane by about a fifth of noise_stddev / pitch^2.
    flat_radius = min(2 * diameter, 3 * pitch**2 / noise_stddev)
    return Constants(
        width=sensor.width,
        height=sensor.height,
        cx=round(sensor.cx * 256),
        cy=round(sensor.cy * 256),
        inverse_fx=round(2**28 / sensor.fx),
        inverse_fy=round(2**28 / sensor.fy),
        min_depth=max(math.floor((scene.near_mm - radius - noise) / unit), 1),
        max_depth=min(math.ceil((scene.far_mm + radius + noise) / unit), 65534),
        max_depth_extent=depth_extent,
        max_extent_times_depth=min(
            round(depth_extent * sensor.max_focal * math.hypot(1, off_axis) * perspective), 2**31 - 1
        ),
        depth_shift=depth_shift,
        coarsest_step=max(int(coarse := math.sqrt(low_pixels / COARSE_HITS)), min(round(coarse), 2), finest_step),
        finest_step=finest_step,
        length_scale=round(full_scale),
        area_scale=round(full_scale**2 / 100),
        node_pitch=round(pitch * max(sensor.fx, sensor.fy) / unit),
        max_node_depth_step=round(16 * (1 + 1.5 / math.cos(math.radians(min(sensor.max_slope_deg, 80))))),
        crease_threshold=round((2 * 127 * math.sin(crease / 2)) ** 2),
        flat_radius=round(flat_radius / unit * 16 / 2**depth_shift),
        decoding=derive_decoding(sensor),
        on_table=derive_table_constants(diameter, sensor, scene, min_pixels) if scene.stable_poses else None,
        lens=derive_lens_constants(sensor, sensor.lens) if sensor.lens else None,
    )
