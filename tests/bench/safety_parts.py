"""Machine parts for the benchmark `safety`, in mm, and their variants.

None of PARTS has a rotational symmetry. Each builder omits the feature that `omitted` names.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from manifold3d import CrossSection, JoinType, Manifold

Point = tuple[float, float, float]
SEGMENT_COUNT = 48
AXIS_ROTATIONS = {"x": (0, 90, 0), "y": (-90, 0, 0), "z": (0, 0, 0)}
LENGTH_SCALE, SIZE_SCALE = 1.15, 1.08


def make_box(low: Point, high: Point) -> Manifold:
    return Manifold.cube(np.subtract(high, low)).translate(low)


def make_cylinder(diameter: float, length: float, base: Point, axis: str = "z") -> Manifold:
    cylinder = Manifold.cylinder(length, diameter / 2, diameter / 2, SEGMENT_COUNT)
    return cylinder.rotate(AXIS_ROTATIONS[axis]).translate(base)


def make_polygon(*points: tuple[float, float]) -> CrossSection:
    """`points` run counterclockwise."""
    return CrossSection([points])


def offset_section(section: CrossSection, *distances: float) -> CrossSection:
    for distance in distances:
        section = section.offset(distance, JoinType.Round, quality=32)
    return section


def apply_features(
    body: Manifold, omitted: str | None, added: dict[str, Manifold], removed: dict[str, Manifold]
) -> Manifold:
    if omitted is not None and omitted not in added | removed:
        raise ValueError(f"omitted is {omitted!r}, not one of {list(added | removed)}")
    for name, feature in added.items():
        body = body if name == omitted else body + feature
    for name, feature in removed.items():
        body = body if name == omitted else body - feature
    return body


def build_motor_bracket(omitted: str | None = None) -> Manifold:
    """An angle whose upright is at one side of the base, with one gusset."""
    gusset = make_polygon((8, 8), (36, 8), (8, 38)).extrude(6).rotate((90, 0, 0)).translate((0, 6, 0))
    body = make_box((0, 0, 0), (72, 52, 8)) + make_box((0, 0, 0), (8, 38, 46)) + gusset
    added = {"boss": make_cylinder(16, 15, (56, 14, 0))}
    removed = {
        "16 mm hole": make_cylinder(16, 10, (-1, 21, 29), "x"),
        "10 mm hole": make_cylinder(10, 10, (58, 39, -1)),
        "7 mm hole": make_cylinder(7, 10, (26, 41, -1)),
    }
    return apply_features(body, omitted, added, removed)


def build_clevis_bracket(omitted: str | None = None) -> Manifold:
    """Two lugs of unequal height on a base with a lateral foot. It is compiled with its mirror image."""
    body = make_box((0, 0, 0), (76, 30, 9)) + make_box((50, 0, 0), (76, 54, 9))
    for x, height in ((4, 32), (28, 24)):
        body += make_box((x, 2, 0), (x + 8, 28, height)) + make_cylinder(26, 8, (x, 15, height), "x")
    removed = {
        "12 mm hole": make_cylinder(12, 11, (63, 41, -1)),
        "10 mm cross hole": make_cylinder(10, 10, (3, 15, 32), "x"),
        "chamfer": make_polygon((61, -1), (77, -1), (77, 15)).extrude(11).translate((0, 0, -1)),
    }
    return apply_features(body, omitted, {}, removed)


def build_sheet_metal_clip(omitted: str | None = None) -> Manifold:
    """A Z profile of 3 mm sheet with 2 mm inner bend radii, and a tab bent up from one edge."""
    corners = (0, 0), (43, 0), (43, 24), (74, 24), (74, 27), (40, 27), (40, 3), (0, 3)
    profile = offset_section(make_polygon(*corners), 2, -3.4, 1.4)
    body = profile.extrude(44).rotate((90, 0, 0)).translate((0, 44, 0))
    added = {"tab": make_box((4, 41, 1), (26, 44, 18))}
    removed = {
        "14 mm hole": make_cylinder(14, 5, (20, 18, -1)),
        "9 mm hole": make_cylinder(9, 5, (61, 31, 23)),
        "notch": make_box((62, -1, 23), (75, 10, 28)),
    }
    return apply_features(body, omitted, added, removed)


def build_pocket_block(omitted: str | None = None) -> Manifold:
    def make_pocket(x: float, y: float, width: float, height: float, floor: float) -> Manifold:
        return offset_section(CrossSection.square((width, height)), -3, 3).extrude(30).translate((x, y, floor))

    removed = {
        "large pocket": make_pocket(6, 6, 30, 34, 10),
        "small pocket": make_pocket(44, 25, 20, 15, 17),
        "11 mm hole": make_cylinder(11, 30, (54, 12, -1)),
        "chamfer": make_polygon((-1, -1), (11, -1), (-1, 11)).extrude(48).rotate((90, 0, 0)).translate((0, 47, 0)),
    }
    return apply_features(make_box((0, 0, 0), (70, 46, 26)), omitted, {}, removed)


def build_adapter_plate(omitted: str | None = None) -> Manifold:
    body = offset_section(CrossSection.square((86, 56)), -5, 5).extrude(10)
    for x, y in ((8, 8), (78, 8), (8, 48), (78, 48)):
        body -= make_cylinder(6.6, 12, (x, y, -1))
    holes = (22, 30, 32), (16, 60, 21), (12, 58, 42), (8, 22, 11)
    removed = {f"{diameter} mm hole": make_cylinder(diameter, 12, (x, y, -1)) for diameter, x, y in holes}
    return apply_features(body, omitted, {}, removed)


def build_filleted_lever(omitted: str | None = None) -> Manifold:
    """A cast bell crank with unequal arms, fillets between them and rounded edges."""

    def make_arm(x: float, y: float) -> Manifold:
        rims = [
            Manifold.sphere(4, 16).translate((11 * np.cos(a), 11 * np.sin(a), 0)) for a in np.arange(20) * np.pi / 10
        ]
        disk = Manifold.batch_hull([rim.translate((0, 0, z)) for rim in rims for z in (4, 8)])
        return Manifold.batch_hull([disk, disk.scale((0.7, 0.7, 1)).translate((x, y, 0))])

    arms = make_arm(52, 0) + make_arm(-8, 34)
    web = offset_section(arms.project(), 12, -15).extrude(8).translate((0, 0, 2))
    body = arms + web + make_cylinder(24, 22, (0, 0, 0))
    added = {"boss": make_cylinder(13, 20, (-8, 34, 0))}
    removed = {"13 mm bore": make_cylinder(13, 24, (0, 0, -1)), "9 mm hole": make_cylinder(9, 14, (52, 0, -1))}
    return apply_features(body, omitted, added, removed)


def build_keyed_coupling(omitted: str | None = None) -> Manifold:
    """A flange and a hub, round except for one keyway in the bore."""
    flange = make_cylinder(72, 12, (0, 0, 0))
    added = {"hub": make_cylinder(50, 28, (0, 0, 0))}
    removed = {
        "bore": make_cylinder(28, 30, (0, 0, -1)),
        "keyway": make_box((0, -5, -1), (19, 5, 29)),
        "chamfer": (
            make_cylinder(60, 7, (0, 0, 22)) - Manifold.cylinder(7, 25, 18, SEGMENT_COUNT).translate((0, 0, 22))
        ),
    }
    return apply_features(flange, omitted, added, removed)


def build_hex_bolt(diameter: float, length: float) -> Manifold:
    """ISO 4017 M5 or M6, without its thread."""
    across_flats, head_height = {5: (8, 3.5), 6: (10, 4)}[diameter]
    head = Manifold.cylinder(head_height, across_flats / 3**0.5, quality=6)
    return head + make_cylinder(diameter, head_height + length, (0, 0, 0))


class SafetyPart(NamedTuple):
    build: Callable[[str | None], Manifold]
    scene: str
    omissions: tuple[str, ...]


PARTS = {
    "motor_bracket": SafetyPart(build_motor_bracket, "table", ("16 mm hole", "10 mm hole", "boss")),
    "sheet_metal_clip": SafetyPart(build_sheet_metal_clip, "free", ("14 mm hole", "9 mm hole", "tab")),
    "pocket_block": SafetyPart(build_pocket_block, "free", ("small pocket", "11 mm hole", "chamfer")),
    "adapter_plate": SafetyPart(build_adapter_plate, "table", ("16 mm hole", "12 mm hole", "8 mm hole")),
    "filleted_lever": SafetyPart(build_filleted_lever, "free", ("13 mm bore", "9 mm hole", "boss")),
    "keyed_coupling": SafetyPart(build_keyed_coupling, "table", ("keyway", "chamfer")),
}


def mirror_solid(solid: Manifold) -> Manifold:
    return solid.mirror((0, 1, 0))


def list_variants(part: SafetyPart) -> Iterator[tuple[str, str, Manifold]]:
    """Each variant's kind, label and solid. Every part's longest side is along x."""
    solid = part.build(None)
    yield "mirror", "mirror image", mirror_solid(solid)
    for omitted in part.omissions:
        yield "omission", f"no {omitted}", part.build(omitted)
    yield "longer", "15% longer", solid.scale((LENGTH_SCALE, 1, 1))
    yield "larger", "8% larger", solid.scale((SIZE_SCALE,) * 3)
