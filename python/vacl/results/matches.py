"""The result types of a search for a volume or an object."""

from dataclasses import dataclass, field
from typing import NamedTuple

from vacl_codegen.arrays import Bools, Floats
from vacl_codegen.ir.abi import Records

Pixel = tuple[int, int]  # column and row in the frame


class Face(NamedTuple):
    surface: str  # the volume's surface that this face lies on
    face: int  # its index in the hierarchy
    region: int
    mask: Bools


class Volume(NamedTuple):
    part: str  # its name in the object
    name: str
    aspect: int  # its index in the hierarchy
    score: float  # aspect_score x certainty x plausibility
    aspect_score: float  # equation 5
    certainty: float  # Pr(volume | aspect)
    plausibility: float  # that the faces form such a volume, given their measured features
    ambiguous: bool
    centre: Pixel
    faces: list[Face]


class Event(NamedTuple):
    change: str  # appears or disappears
    surface: str  # the surface on which a face appears or disappears
    at: Pixel  # on the contour that the camera orbits
    confirmed: bool | None = None  # None until the move is made


@dataclass(frozen=True, eq=False)
class Match:
    name: str
    score: float
    mask: Bools = field(repr=False)
    ambiguous: bool  # it may be another target: get another view before acting on it
    volumes: list[Volume] = field(repr=False)
    move: Floats | None = None  # a unit vector in the image, x right and y down, in which to move the camera
    move_degrees: int | None = None  # the orbit angle about the volume
    events: list[Event] = field(default_factory=list)  # predicted for the move
    next_aspect: int | None = None  # predicted after the move
    outcome: list[Event] = field(default_factory=list)  # from `confirm`: the last move's events, confirmed or not
    proposal: Records | None = field(default=None, repr=False)  # the move as the C wrote it

    @property
    def faces(self) -> list[Face]:
        return [face for volume in self.volumes for face in volume.faces]


class ContourSegment(NamedTuple):
    kind: str  # straight, convex or concave
    relation: str | None  # parallel or symmetric, to the segment after next
    occluded: bool  # it is the edge of an occluding object, or of the frame
    fraction: float  # of the contour


class Region(NamedTuple):
    """A node of the face topology graph."""

    mask: Bools
    pieces: list[ContourSegment]
    labels: list[tuple[int, float]]  # faces of the hierarchy and their probabilities, most probable first
    neighbours: list[int]  # the regions that share a contour with it
