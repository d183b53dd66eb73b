import os

import numpy as np
import pytest
import trimesh

import vacl
from vacl_codegen.geometry.geon_names import CONCAVE, CONVEX, PARALLEL, STRAIGHT, SURFACES, SYMMETRIC, VOLUMES
from vacl_codegen.geometry.geon_shapes import sample_shape
from vacl_codegen.ir.geons.attention import compute_discrimination, list_predictions, order_parts
from vacl_codegen.ir.geons.hierarchy import Contours, Hierarchy, Node, VolumeAspect
from vacl_codegen.ir.geons.objects import DEFAULT_OBJECTS_PATH, read_objects, select_targets
from vacl_codegen.passes.cache import compute_fingerprint
from vacl_codegen.passes.geons.hierarchy_counts import count_hierarchy
from vacl_codegen.passes.geons.prediction import build_prediction_arcs

PARALLELOGRAM = Contours((STRAIGHT,) * 4, (PARALLEL,) * 4, True)
TRIANGLE = Contours((STRAIGHT,) * 3, (0,) * 3, True)
BLOCK, CYLINDER = VOLUMES.index("block"), VOLUMES.index("cylinder")


@pytest.fixture(scope="module")
def counts():
    return count_hierarchy(80.0)


def list_faces(hierarchy, node):
    return [hierarchy.faces[face] for face in hierarchy.aspects[hierarchy.nodes[node].aspect].faces]


@pytest.mark.parametrize("volume", range(len(VOLUMES)), ids=VOLUMES)
def test_each_volume_is_a_closed_solid_of_varied_proportions(volume):
    rng = np.random.default_rng(0)
    meshes = [
        trimesh.Trimesh(s.vertices, s.triangles, process=False) for s in (sample_shape(volume, rng) for _ in range(8))
    ]
    assert all(mesh.is_volume for mesh in meshes)
    assert all((mesh.volume > 0.99 * mesh.convex_hull.volume) != ("bent" in VOLUMES[volume]) for mesh in meshes)
    assert np.ptp([mesh.extents[0] / mesh.extents[2] for mesh in meshes]) > 0.2


def test_aspect_likelihoods_of_the_block_match_the_geometry(counts):
    hierarchy, nodes = counts.hierarchy, counts.hierarchy.list_nodes(BLOCK)
    assert [list_faces(hierarchy, node) for node in nodes] == [[PARALLELOGRAM] * count for count in (3, 2, 1)]
    directions = np.random.default_rng(0).normal(size=(100_000, 3))
    face_counts = (abs(directions) / np.linalg.norm(directions, axis=1, keepdims=True) > np.cos(np.radians(80))).sum(
        axis=1
    )
    assert [hierarchy.nodes[node].likelihood for node in nodes] == pytest.approx(
        np.bincount(face_counts)[:0:-1] / 1e5, abs=0.03
    )
    assert [hierarchy.is_ambiguous(hierarchy.nodes[node]) for node in nodes] == [False, True, True]


def test_counts_do_not_depend_on_the_number_of_workers(monkeypatch):
    monkeypatch.setattr("vacl_codegen.passes.geons.hierarchy_counts.SHAPES_PER_VOLUME", 1)
    fingerprints = set()
    for worker_count in (1, 4):
        monkeypatch.setattr(os, "cpu_count", lambda count=worker_count: count)
        fingerprints.add(compute_fingerprint(count_hierarchy.__wrapped__(80.0)))
    assert len(fingerprints) == 1


def test_most_likely_aspect_of_the_cylinder_has_the_side_and_one_end(counts):
    first = counts.hierarchy.list_nodes(CYLINDER)[0]
    side = Contours((STRAIGHT, CONVEX, STRAIGHT, CONCAVE), (PARALLEL,) * 4, True)
    assert list_faces(counts.hierarchy, first) == [side, Contours((CONVEX,), (0,), True)]
    assert [SURFACES[surface] for surface in counts.hierarchy.nodes[first].surfaces] == ["side", "end"]


def test_upward_and_downward_probabilities_are_distributions(counts):
    for table in counts.hierarchy.compute_upward_probabilities():
        assert table.sum(axis=0) == pytest.approx(1)
    for table in counts.hierarchy.compute_downward_probabilities():
        assert table.sum(axis=1) == pytest.approx(1)
    for node in counts.hierarchy.nodes:
        assert counts.hierarchy.compute_upward_probabilities()[0][node.volume, node.aspect] == pytest.approx(
            node.certainty
        )


def test_uncertainty_is_the_mean_entropy_of_the_volume():
    """Two volumes show only a parallelogram, and a third only a triangle."""
    nodes = Node(0, 0, 1, 0.5, (0,)), Node(1, 0, 1, 0.5, (0,)), Node(2, 1, 1, 1, (0,))
    hierarchy = Hierarchy(3, 80, (PARALLELOGRAM, TRIANGLE), (VolumeAspect((0,), ()), VolumeAspect((1,), ())), nodes)
    # One segment and a corner occur in both faces, 4 + 4 + 3 times. Three groups occur in one face only.
    shared = -np.log2([4 / 11, 4 / 11, 3 / 11]) @ [4 / 11, 4 / 11, 3 / 11]
    assert hierarchy.compute_uncertainties(base=2) == pytest.approx((0.5, (2 * shared + 1 + 1 + 0) / 5))


def test_face_is_invariant_to_start_segment_and_mirroring():
    face = Contours((STRAIGHT, CONVEX, STRAIGHT, CONCAVE), (SYMMETRIC, PARALLEL, SYMMETRIC, PARALLEL), True)
    assert (
        len({min(interpretation.list_interpretations())[0] for interpretation, _ in face.list_interpretations()}) == 1
    )
    assert Contours((STRAIGHT, CONVEX, STRAIGHT), (SYMMETRIC, 0, 0), False) in face.list_boundary_groups()


def test_arcs_of_the_block_cross_the_contours_at_which_a_face_appears(counts):
    three, two, one = counts.hierarchy.list_nodes(BLOCK)
    arcs = {(arc.source, arc.target): arc for arc in build_prediction_arcs(counts, [three, two, one])}
    assert len(arcs) == 6
    (appears,), (disappears,) = arcs[two, three].events, arcs[three, two].events
    assert appears.appears and sorted(face for face, _ in appears.contours) == [0, 1]
    assert set(arcs[two, three].contours) & set(appears.contours)
    assert not disappears.appears and len(disappears.contours) == 2
    assert len(arcs[one, three].contours) == 2  # across a corner


def test_attention_follows_equation_3_and_the_measured_costs(counts):
    assert compute_discrimination(np.array([[0.5, 0.5], [1, 0]]), np.array([0.2, 0.8])) == pytest.approx(
        np.array([[0.1, 0.1], [0.8, 0]])
    )
    three, two, one = counts.hierarchy.list_nodes(BLOCK)
    assert [node for node, _ in list_predictions(counts.hierarchy, BLOCK, {1: 1, 2: 1, 3: 1})] == [three, two, one]
    assert [node for node, _ in list_predictions(counts.hierarchy, BLOCK, {1: 1, 2: 1, 3: 3})] == [two, three, one]


def test_volumes_of_an_object_are_sorted_by_discrimination():
    mug, _, lamp = order_parts(read_objects(DEFAULT_OBJECTS_PATH))
    assert [part.name for part in mug.parts] == ["handle", "body"]
    assert [(part.name, part.attached) for part in lamp.parts] == [
        ("shade", (2,)),
        ("foot", (2,)),
        ("stem", (0, 1)),
    ]
    assert [target.name for target in select_targets([mug, lamp], ["Mug"])] == ["cylinder", "bent_cylinder", "mug"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[object.a]\nvolumes = { x = "cube" }', "unknown volume 'cube'; known: block, truncated_pyramid"),
        ('[object.a]\nvolume = { x = "cone" }', "did you mean 'volumes'"),
        ('[objects.a]\nvolumes = { x = "cone" }', "did you mean 'object'"),
        ('[object.a]\nvolumes = { x = "cone", y = "cone", z = "cone" }', "'y' is not attached to 'x'"),
        ('[object.a]\nvolumes = { top = "cone", y = "cone" }\nattached = [["tip", "y"]]', "unknown part 'tip'"),
        ('[object.a]\nvolumes = { x = "cone" }\nprior = 0', "'prior'"),
        ('[object.a]\nvolumes = { x = "cone" }\nprior = 1\n[object.b]\nvolumes = { x = "cone" }', "every object"),
        ('[object."Bent Block"]\nvolumes = { x = "cone" }', "has the same normalized name as 'bent_block'"),
        ("", "object"),
    ],
)
def test_invalid_object_database_is_rejected_with_its_cause(text, message, tmp_path):
    (tmp_path / "objects.toml").write_text(text)
    with pytest.raises(vacl.InputError, match=message):
        vacl.compile("geons", out=tmp_path / "out", objects=tmp_path / "objects.toml")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("geons", {"find": "sphere"}, "unknown target 'sphere'; known: block, .*, mug, hammer, lamp"),
        ("geons", {"input": "colour"}, "unknown input 'colour'"),
        ("geons", {"distance": "0.3:0.5"}, "noise is .* times the width of a cell"),
        ("geons", {"distance": "9000:12000", "sensor": "kinect-v1"}, "not within the"),
        ("geons", {"method": "paper"}, "--method is for CAD parts"),
        ("geons", {"sensor": "vl53l5cx"}, "at least 32 x 32"),
        (["geons", "house"], {}, "cannot share a compile"),
        ("house", {"input": "grey"}, "--input grey is for the model geons"),
    ],
)
def test_invalid_options_are_rejected(model, options, message, tmp_path):
    with pytest.raises(vacl.InputError, match=message):
        vacl.compile(model, out=tmp_path / "out", **options)
