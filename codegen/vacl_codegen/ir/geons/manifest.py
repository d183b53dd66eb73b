"""The vacl.json of a firmware that finds volumes."""

from msgspec import Struct, field

from vacl_codegen.config.sensor import Sensor
from vacl_codegen.ir.geons.hierarchy import Hierarchy
from vacl_codegen.ir.geons.objects import SearchTarget

GEONS_KIND = "geons"
TABLES = "check/tables.npz"
Contour = tuple[int, int]  # a face's index in its aspect, and a contour segment's index in that face


class ArcEvent(Struct, frozen=True, order=True):
    surface: int
    appears: bool
    contours: tuple[Contour, ...]  # of the source aspect, at which the face appears or disappears


class Arc(Struct, frozen=True):
    """An arc of an aspect prediction graph."""

    source: int  # this and `target` are indices into Hierarchy.nodes
    target: int
    contours: tuple[Contour, ...]  # the move's direction is the sum of their outward normals
    events: tuple[ArcEvent, ...]
    degrees: int
    # the fraction of the source's views from which a move reaches the target
    success_rate: float = field(name="reach")


class FindMetrics(Struct, frozen=True):
    """On simulated scenes of 3 to 6 volumes, with proportions that the firmware was not trained on."""

    frames: int
    searches: int  # one for each kind of volume in a scene
    accuracy: float | None  # the fraction of searches whose best match is a ground-truth instance
    by_volume: dict[str, float]
    absent_sure: float | None  # the fraction of searches for an absent volume that give an unflagged match
    verified: float | None  # the mean number of hypotheses verified in a search
    instructions: float
    most_instructions: int
    move_instructions: int  # the maximum for one call of NAME_propose
    flash_bytes: int
    ram_bytes: int
    stack_bytes: int


class GeonManifest(Struct, frozen=True):
    format: int
    kind: str
    name: str
    input: str
    sensor: Sensor
    distance_mm: tuple[float, float] | None
    target: str
    compiler: str
    seed: int
    scenes: int  # the number of training scenes
    targets: tuple[SearchTarget, ...]
    hierarchy: Hierarchy
    nodes: tuple[int, ...]  # the index in Hierarchy.nodes of each of the firmware's aspects
    arcs: tuple[Arc, ...]
    verification_costs: dict[int, float]  # instructions, by the number of faces
    workspace_bytes: int
    metrics: FindMetrics = field(name="figures")
    files: dict[str, str] = {}
