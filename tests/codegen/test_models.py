import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

from shapes import apply_random_transform, convert_to_mesh, make_block, make_cylinder
from vacl_codegen.config.options import BUILT_IN_NAMES
from vacl_codegen.mesh.builtin import BUILT_IN, build_builtin_mesh
from vacl_codegen.mesh.faces import group_faces
from vacl_codegen.mesh.prepare import MAX_TRIANGLES, prepare_part


def compute_face_areas(mesh):
    return np.sort(np.bincount(group_faces(mesh), mesh.area_faces))


@pytest.mark.parametrize("name", BUILT_IN_NAMES)
def test_built_ins_are_single_solids(name):
    mesh = build_builtin_mesh(name)
    assert mesh.is_volume
    assert mesh.body_count == 1
    assert set(BUILT_IN) == set(BUILT_IN_NAMES)


def test_block_has_six_faces_for_any_triangulation():
    mesh = apply_random_transform(convert_to_mesh(make_block(10, 20, 30)).subdivide().subdivide())
    assert compute_face_areas(mesh) == pytest.approx([200, 200, 300, 300, 600, 600])


def test_rounded_corners_do_not_split_a_flat():
    mesh = apply_random_transform(
        convert_to_mesh(
            make_block(80, 40, 5) - make_cylinder(4, 20, at=(25, 8, 0)) - make_cylinder(1, 20, at=(-38.9, 18.9, 0))
        )
    )
    rounded = trimesh.Trimesh(mesh.vertices.round(2), mesh.faces, process=False)
    assert compute_face_areas(rounded) == pytest.approx(compute_face_areas(mesh), rel=0.01)


def test_the_strips_of_a_cylinder_are_one_curved_face():
    assert compute_face_areas(convert_to_mesh(make_cylinder(10, 40))) == pytest.approx([314, 314, 2513], rel=0.01)


def test_flats_are_separate_from_adjacent_fillets():
    rounded = Manifold.batch_hull([make_cylinder(5, 20, at=(x, y, 0)) for x in (0, 40) for y in (0, 30)])
    assert compute_face_areas(convert_to_mesh(rounded))[:8] == pytest.approx([157] * 4 + [600, 600, 800, 800], rel=0.01)


def test_free_form_surface_is_split_into_patches():
    ellipsoid = trimesh.creation.icosphere(4, 30).apply_scale([1, 0.8, 0.6])
    area_fractions = compute_face_areas(ellipsoid) / ellipsoid.area
    assert np.sum(area_fractions > 0.05) == 6


@pytest.mark.parametrize(
    ("solid", "expected"),
    [
        (make_block(50, 50, 50), "24-fold"),
        (make_block(50, 30, 20), "4-fold"),
        (make_cylinder(20, 50, sides=6), "12-fold"),
        (Manifold.cylinder(30, 20, 0, 5), "5-fold"),
        (Manifold.tetrahedron().scale([20] * 3), "12-fold"),
        (make_cylinder(20, 50), "continuous about one axis, and end for end"),
        (Manifold.cylinder(40, 20, 8, 64), "continuous about one axis"),
        (Manifold.sphere(30, 64), "spherical"),
        (make_block(80, 40, 30) + make_block(10, 10, 16, at=(22, 0, 15)), "none"),
        (make_cylinder(15, 80) - make_block(8, 8, 60, at=(15, 0, 20)), "none"),
    ],
)
def test_symmetries_are_found_in_any_frame(solid, expected):
    mesh = apply_random_transform(convert_to_mesh(solid))
    part = prepare_part(mesh)
    assert part.symmetry.describe() == expected
    hull = mesh.convex_hull
    for rotation in part.symmetry.rotations:
        rotated = (hull.vertices - part.center) @ rotation.T + part.center
        signed_distances = rotated @ hull.face_normals.T - np.sum(hull.face_normals * hull.triangles_center, axis=1)
        assert signed_distances.max() < 0.01 * part.diameter


def test_small_features_preserve_an_approximate_symmetry():
    part = prepare_part(
        apply_random_transform(convert_to_mesh(make_block(80, 40, 5) - make_cylinder(4, 20, at=(25, 8, 0))))
    )
    assert (part.symmetry.describe(), part.approximate_symmetry.describe()) == ("none", "4-fold")
    assert part.symmetry.rotations.tolist() == [np.eye(3).tolist()]


def test_fine_mesh_is_decimated_without_changing_the_part():
    part = prepare_part(trimesh.creation.icosphere(6, 30).apply_scale([1, 0.7, 0.5]))
    assert len(part.surface.triangles) <= MAX_TRIANGLES
    assert part.diameter == pytest.approx(60, rel=0.002)
    assert part.symmetry.describe() == "4-fold"


def test_subdivided_flats_are_decimated_without_folds():
    coarse = apply_random_transform(
        convert_to_mesh(make_block(80, 40, 5) - make_cylinder(4, 20, sides=24, at=(25, 8, 0)))
    )
    surface = prepare_part(coarse.subdivide().subdivide().subdivide().subdivide().subdivide()).surface
    assert len(surface.triangles) <= MAX_TRIANGLES
    decimated = trimesh.Trimesh(surface.vertices, surface.triangles, process=False)
    assert compute_face_areas(decimated) == pytest.approx(compute_face_areas(coarse), rel=0.002)
