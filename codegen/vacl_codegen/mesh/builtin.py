"""The three demonstration parts, in mm."""

from collections.abc import Sequence

import numpy as np
import trimesh
from manifold3d import Manifold

Point = tuple[float, float, float]


def _build_hull(points: Sequence[Point]) -> Manifold:
    return Manifold.hull_points(np.array(points, float))


def _build_box(low: Point, high: Point) -> Manifold:
    return Manifold.cube(np.subtract(high, low)).translate(low)


def _build_polyhedron() -> Manifold:
    """A block with a sloped top, a sloped end and its corners cut. From above, some face is within 45 degrees."""
    solid = _build_box((0, 0, 0), (90, 60, 48))
    for normal, plane_point in (
        ((0, 3, 10), (0, 0, 48)),
        ((0, -10, 9), (0, 0, 34)),
        ((12, 0, 7), (90, 0, 0)),
        ((10, 11, 3), (62, 60, 0)),
        ((10, -11, 4), (68, 0, 0)),
        ((-10, -9, 7), (0, 0, 12)),
        ((-10, 12, 6), (0, 52, 0)),
    ):
        inward = -np.array(normal) / np.linalg.norm(normal)
        solid = solid.trim_by_plane(inward, inward @ plane_point)
    return solid


def _build_house() -> Manifold:
    """A gabled house with a chimney, a lean-to, a door and a window."""
    walls = [(x, y, z) for x in (0, 80) for y, z in ((0, 0), (50, 0), (50, 32), (25, 56), (0, 32))]
    lean_to = [(x, y, z) for x in (8, 42) for y, z in ((50, 0), (68, 0), (68, 16), (50, 26))]
    chimney = _build_box((56, 8, 32), (68, 20, 64))
    door = _build_box((46, -1, -1), (62, 6, 24))
    window = _build_box((74, 10, 14), (81, 26, 28))
    return _build_hull(walls) + _build_hull(lean_to) + chimney - door - window


def _build_airplane() -> Manifold:
    """A round fuselage with a pointed nose, swept wings, a tailplane and a fin."""
    ring = [(np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 32, endpoint=False)]
    sections = ((0, 5), (30, 11), (88, 11), (110, 3))
    solid = _build_hull([(x, radius * y, radius * z) for x, radius in sections for y, z in ring])
    for side in (-1, 1):
        wing = ((46, 0), (80, 0), (38, 54), (52, 54))
        tailplane = ((4, 0), (22, 0), (0, 24), (9, 24))
        solid += _build_hull([(x, side * y, z) for x, y in wing for z in (-6, -1)])
        solid += _build_hull([(x, side * y, z) for x, y in tailplane for z in (-2, 2)])
    return solid + _build_hull([(x, y, z) for x, z in ((3, 0), (28, 0), (0, 32), (11, 32)) for y in (-2, 2)])


BUILT_IN = {"polyhedron": _build_polyhedron, "house": _build_house, "airplane": _build_airplane}


def build_builtin_mesh(name: str) -> trimesh.Trimesh:
    mesh = BUILT_IN[name]().to_mesh()
    return trimesh.Trimesh(np.array(mesh.vert_properties[:, :3], float), np.array(mesh.tri_verts))
