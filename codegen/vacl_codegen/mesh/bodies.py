"""Boolean operations on closed shells, which give the outer surface of one rigid part."""

import numpy as np
from manifold3d import Error, Manifold, Mesh64, OpType

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.errors import InputError

MAX_DISCONNECTED_FRACTION = 0.01


def compute_shell_union(vertices: Floats, shells: list[Ints], max_gap: float, notes: list[str]) -> tuple[Floats, Ints]:
    """Also retriangulates zero-area triangles, which cannot be dropped without opening the surface."""
    solids = [_build_solid(vertices, shell) for shell in shells]
    union = Manifold.batch_boolean(solids, OpType.Add)
    # Bodies may enclose a void between them, which appears as a component of negative volume.
    components = sorted(
        (component for component in union.decompose() if component.volume() > 0),
        key=lambda solid: -solid.surface_area(),
    )
    if not components:
        raise InputError("the surface encloses no volume")
    connected, disconnected = _split_by_contact(components, max_gap)
    area_fraction = sum(component.surface_area() for component in disconnected) / sum(
        component.surface_area() for component in components
    )
    if area_fraction > MAX_DISCONNECTED_FRACTION:
        raise InputError(
            f"{len(disconnected) + 1} separate bodies, with {area_fraction:.1%} of the area apart from the largest "
            f"(limit {MAX_DISCONNECTED_FRACTION:.0%}) by over {max_gap:.3g} mm; export one part alone"
        )
    part = Manifold.batch_boolean(connected, OpType.Add)
    if disconnected:
        notes.append(f"stray bodies dropped: {len(disconnected)} ({area_fraction:.2%} of the area)")
    if len(connected) > 1:
        notes.append(f"bodies under {max_gap:.3g} mm apart, taken as one rigid part: {len(connected)}")
    if (merged_count := len(solids) - len(disconnected) - 1) >= len(connected):
        is_one_shell = any(np.isclose(part.surface_area(), solid.surface_area(), 1e-9, 0) for solid in solids)
        notes.append(f"inner shells dropped: {merged_count}" if is_one_shell else f"bodies united: {merged_count + 1}")
    mesh = part.simplify().to_mesh64()
    return np.array(mesh.vert_properties), np.array(mesh.tri_verts, np.int64)


def subtract_bodies(
    solids: list[tuple[Floats, list[Ints]]], negatives: list[tuple[Floats, list[Ints]]]
) -> tuple[Floats, Ints]:
    """Each body is its vertices and its closed shells."""
    solid, negative = (
        Manifold.batch_boolean([_build_body(*body) for body in bodies], OpType.Add) for bodies in (solids, negatives)
    )
    difference = solid - negative
    if difference.is_empty():
        raise InputError("its negative volumes remove the whole of an object")
    mesh = difference.to_mesh64()
    return np.array(mesh.vert_properties), np.array(mesh.tri_verts, np.int64)


def _build_body(vertices: Floats, shells: list[Ints]) -> Manifold:
    """A shell that is inside the larger ones is a void, which a subtraction may open."""
    body = Manifold()
    for solid in sorted((_build_solid(vertices, shell) for shell in shells), key=lambda solid: -solid.volume()):
        body = body - solid if (solid - body).is_empty() else body + solid
    return body


def _build_solid(vertices: Floats, shell: Ints) -> Manifold:
    used_vertices, corners = np.unique(shell, return_inverse=True)
    solid = Manifold(Mesh64(vertices[used_vertices], corners.reshape(-1, 3).astype(np.uint64)))
    if solid.status() != Error.NoError:
        raise InputError(f"the surface cannot be closed into a solid ({solid.status().name})")
    return solid


def _split_by_contact(components: list[Manifold], max_gap: float) -> tuple[list[Manifold], list[Manifold]]:
    """The components that are connected to the first by gaps under `max_gap`, transitively, and the rest."""
    connected, disconnected = components[:1], components[1:]
    for component in connected:
        contacts = [_are_in_contact(component, other, max_gap) for other in disconnected]
        connected += [other for other, is_in_contact in zip(disconnected, contacts, strict=True) if is_in_contact]
        disconnected = [other for other, is_in_contact in zip(disconnected, contacts, strict=True) if not is_in_contact]
    return connected, disconnected


def _are_in_contact(first: Manifold, second: Manifold, max_gap: float) -> bool:
    a, b = first.bounding_box(), second.bounding_box()
    boxes_overlap = all(a[axis] - max_gap < b[axis + 3] and b[axis] - max_gap < a[axis + 3] for axis in range(3))
    return boxes_overlap and bool(first.min_gap(second, 2 * max_gap) < max_gap)
