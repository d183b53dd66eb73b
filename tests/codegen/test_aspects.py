import numpy as np
import pytest
from manifold3d import Manifold

from shapes import apply_random_transform, convert_to_mesh, make_block, make_cylinder
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import PRESETS
from vacl_codegen.geometry import cube_map
from vacl_codegen.geometry.polygons import compute_area_vectors
from vacl_codegen.geometry.transforms import generate_uniform_directions, normalize_vectors
from vacl_codegen.ir.aspect_map import NO_ASPECT
from vacl_codegen.mesh.builtin import build_builtin_mesh
from vacl_codegen.mesh.prepare import prepare_part
from vacl_codegen.passes.aspects.grouping import group_aspects, measure_face_visibility

DIRECTIONS = generate_uniform_directions(20_000)
ALL_VIEWS = Scene(260, 360)


def cluster_mesh_aspects(mesh, scene=ALL_VIEWS):
    part = prepare_part(mesh)
    return part, group_aspects(measure_face_visibility(part, PRESETS["default"], scene), part.symmetry, scene)


def test_direction_bins_tile_the_sphere():
    assert np.array_equal(
        cube_map.find_direction_bins(cube_map.compute_bin_directions()), np.arange(cube_map.BIN_COUNT)
    )
    offsets = np.sum(cube_map.compute_bin_directions()[cube_map.find_direction_bins(DIRECTIONS)] * DIRECTIONS, axis=1)
    assert np.degrees(np.arccos(offsets.min())) < 2.1


@pytest.mark.parametrize("name", ["polyhedron", "house", "airplane"])
def test_aspect_counts_fractions_and_mean_views(name):
    _, aspects = cluster_mesh_aspects(build_builtin_mesh(name))
    fractions = np.bincount(aspects.find_aspects(DIRECTIONS)) / len(DIRECTIONS)
    assert 20 <= len(fractions) <= 40
    assert fractions.min() > 0.009 and fractions.max() <= 0.2
    assert [aspect.share for aspect in aspects.aspects] == pytest.approx(fractions, abs=0.003)
    assert aspects.find_aspects(np.array([aspect.mean_view for aspect in aspects.aspects])).tolist() == list(
        range(len(fractions))
    )
    assert len({aspect.name for aspect in aspects.aspects}) == len(fractions)


def test_convex_part_aspect_lists_faces_within_the_slope_limit():
    part, aspects = cluster_mesh_aspects(build_builtin_mesh("polyhedron"))
    triangle_normals = normalize_vectors(compute_area_vectors(part.surface.vertices[part.surface.triangles]))
    normals = dict(zip(part.face_indices.tolist(), triangle_normals, strict=True))
    significant = {face for aspect in aspects.aspects for face in aspect.faces}
    for aspect in aspects.aspects:
        slopes = {face: np.degrees(np.arccos(normals[face] @ aspect.mean_view)) for face in significant}
        assert {face for face in slopes if slopes[face] < 62} <= set(aspect.faces)
        assert all(slopes[face] < 75 for face in aspect.faces)


@pytest.mark.parametrize(
    "solid", [make_block(70, 40, 25), make_block(50, 50, 50), make_cylinder(20, 60), Manifold.cylinder(50, 30, 10, 64)]
)
def test_symmetric_views_have_the_same_aspect(solid):
    part, aspects = cluster_mesh_aspects(apply_random_transform(convert_to_mesh(solid)))
    labels = aspects.find_aspects(DIRECTIONS)
    assert 5 <= len(aspects.aspects) < 20
    assert np.bincount(labels).max() <= 0.2 * len(labels)
    for symmetry in (part.symmetry.list_axial_rotations(7)[:, None] @ part.symmetry.rotations).reshape(-1, 3, 3):
        assert np.mean(aspects.find_aspects(DIRECTIONS @ symmetry.T) == labels) > 0.99


def test_sphere_has_one_aspect():
    assert len(cluster_mesh_aspects(convert_to_mesh(Manifold.sphere(40, 64)))[1].aspects) == 1


def test_view_range_limits_the_aspects():
    _, aspects = cluster_mesh_aspects(build_builtin_mesh("house"), Scene(260, 360, (0.0, 0.0, 1.0), 60))
    labels = aspects.find_aspects(DIRECTIONS)
    assert set(labels[DIRECTIONS[:, 2] > 0.5]) == set(range(len(aspects.aspects)))
    assert set(labels[DIRECTIONS[:, 2] < 0.3]) == {NO_ASPECT}
    assert sum(aspect.share for aspect in aspects.aspects) == pytest.approx(1, abs=0.001)


def test_prediction_is_accepted_only_within_five_degrees():
    _, aspects = cluster_mesh_aspects(build_builtin_mesh("house"))
    views, prediction = DIRECTIONS[::10], 3
    degrees = np.degrees(
        np.arccos(np.clip(views @ DIRECTIONS[aspects.find_aspects(DIRECTIONS) == prediction].T, -1, 1).max(axis=1))
    )
    accepted = aspects.is_accepted(views, np.full(len(views), prediction))
    assert accepted[degrees < 4].all()
    assert not accepted[degrees > 6.5].any()
    assert not aspects.is_accepted(views, np.full(len(views), NO_ASPECT)).any()
