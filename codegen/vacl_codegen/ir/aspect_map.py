"""Which aspect each view direction belongs to."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct, structs

from vacl_codegen.arrays import Bools, Floats, Ints
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.cube_map import find_direction_bins
from vacl_codegen.geometry.symmetry import Symmetry, find_perpendicular

NO_ASPECT = -1
MAX_ASPECTS = 254  # the C stores aspect indices as bytes
# A prediction is correct if it is the aspect of any view within this angle of the ground truth.
TOLERANCE_DEG = 5.0


class Aspect(Struct, frozen=True):
    name: str
    share: float  # fraction of the frames; equals that of the allowed views unless there are priors
    mean_view: tuple[float, float, float]  # unit, CAD frame, from the part toward the camera
    faces: tuple[int, ...]  # the significant faces that are detected from mean_view
    part: int = 0  # index of the model
    has_prior: bool = False


@dataclass(frozen=True)
class AspectMap:
    aspects: tuple[Aspect, ...]
    bin_aspects: Ints  # NO_ASPECT outside the allowed views
    symmetry: Symmetry

    def find_aspects(self, directions: Floats) -> Ints:
        """The aspect of each of (n, 3) view directions."""
        return self.bin_aspects[find_direction_bins(self.symmetry.canonicalize_directions(directions))]

    def find_nearby_aspects(self, directions: Floats, tolerance_deg: float = TOLERANCE_DEG) -> Ints:
        """(n, 25): each direction's aspect, then those of the directions on two rings around it."""
        tangent = find_perpendicular(directions)
        bitangent = np.cross(directions, tangent)
        columns = [self.find_aspects(directions)]
        for radius, count in ((np.radians(tolerance_deg), 16), (np.radians(tolerance_deg) / 2, 8)):
            for angle in np.arange(count) * 2 * np.pi / count:
                radial = np.cos(angle) * tangent + np.sin(angle) * bitangent
                columns.append(self.find_aspects(np.cos(radius) * directions + np.sin(radius) * radial))
        return np.column_stack(columns)

    def is_accepted(self, directions: Floats, predictions: Ints) -> Bools:
        """Whether each prediction in `predictions` is correct. NO_ASPECT (no prediction) never is."""
        return np.asarray(
            (self.find_nearby_aspects(directions) == predictions[:, None]).any(axis=1) & (predictions != NO_ASPECT)
        )


def merge_aspect_numbering(maps: list[AspectMap], names: list[str]) -> list[AspectMap]:
    """Renumbers `maps` to share one list of all parts' aspects. Parts are assumed to be equally frequent."""
    if len(maps) == 1:
        return maps
    aspects = tuple(
        structs.replace(aspect, name=f"{name}_{aspect.name}", share=aspect.share / len(maps), part=part)
        for part, (name, aspect_map) in enumerate(zip(names, maps, strict=True))
        for aspect in aspect_map.aspects
    )
    if len(aspects) > MAX_ASPECTS:
        raise InputError(f"the models have {len(aspects)} aspects in all, over the limit of {MAX_ASPECTS}")
    offsets = np.cumsum([0, *(len(aspect_map.aspects) for aspect_map in maps[:-1])]).tolist()
    return [
        AspectMap(
            aspects,
            np.where(aspect_map.bin_aspects == NO_ASPECT, NO_ASPECT, aspect_map.bin_aspects + offset),
            aspect_map.symmetry,
        )
        for aspect_map, offset in zip(maps, offsets, strict=True)
    ]
