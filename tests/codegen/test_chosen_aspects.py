import numpy as np
import pytest

from vacl_codegen.config.options import make_spec
from vacl_codegen.config.scene import Scene
from vacl_codegen.errors import InputError
from vacl_codegen.passes.aspects.chosen_faces import find_faces
from vacl_codegen.passes.aspects.grouping import group_aspects, measure_face_visibility
from vacl_codegen.passes.aspects.priors import apply_priors
from vacl_codegen.passes.classifier.kernel_trees import train_aspect_trees
from vacl_codegen.passes.classifier.measured_search import make_measured_search
from vacl_codegen.passes.classifier.paper_search import run_paper_search
from vacl_codegen.passes.extract_features import extract_features
from vacl_codegen.passes.profile_kernels import resolve_build_settings
from vacl_codegen.pipelines.parts import run_front_end
from vacl_codegen.render.sampling import RandomStream
from vacl_codegen.search.budgets import DEFAULT_PENALTIES

FACES = {"floor": (40, 25, 0), "gable": (0, 25, 20)}


def analyze_model(model, **options):
    spec = make_spec(model, {"samples": 6000, **options})
    analyses, costs = run_front_end(spec, resolve_build_settings(spec))
    return spec, analyses[0], costs


def test_chosen_faces_define_and_name_the_aspects(house):
    part, context = house.program.models[0].part, house.manifest.context
    visibility = measure_face_visibility(part, context.sensor, context.scene, find_faces(part, FACES))
    aspects = group_aspects(visibility, part.symmetry, context.scene)
    directions = np.array([[0, 0, -1], [-1, 0, 0], [-0.6, 0, -0.8], [0.6, 0, 0.8]])
    assert [aspects.aspects[index].name for index in aspects.find_aspects(directions)] == [
        "floor",
        "gable",
        "floor_gable",
        "none",
    ]
    assert len(aspects.aspects) == 4

    above = Scene(context.scene.near_mm, context.scene.far_mm, (0, 0, 1), 60)
    with pytest.raises(InputError, match="face 'floor': the sensor does not detect it"):
        group_aspects(visibility, part.symmetry, above)


@pytest.mark.parametrize(
    ("faces", "message"),
    [
        ({"air": (40, 25, -30)}, "'air'.* 30 mm from the part"),
        ({"rim": (0, 25, 0)}, "'rim'.* on an edge"),
        ({"a": (40, 25, 0), "b": (10, 10, 0)}, "'b'.* same face as 'a'"),
    ],
)
def test_face_point_must_identify_one_face(house, faces, message):
    with pytest.raises(InputError, match=message):
        find_faces(house.program.models[0].part, faces)


def test_model_file_keywords_and_arguments_give_the_same_spec(tmp_path):
    path = tmp_path / "house.toml"
    path.write_text('model = "house"\n[faces]\nfloor = [40, 25, 0]\ngable = [0, 25, 20]\n[priors]\nfloor = 0.5\n')
    specs = [
        make_spec(path, {}),
        make_spec(
            "house", {"faces": {name: np.array(point) for name, point in FACES.items()}, "priors": {"floor": 0.5}}
        ),
        make_spec("house", {"faces": ["floor=40,25,0", "gable=0,25,20"], "priors": ["floor=0.5"]}),
    ]
    assert all((spec.faces, spec.priors) == (FACES, {"floor": 0.5}) for spec in specs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--face", "roof=1,2"], "--face must be NAME=X,Y,Z"),
        (["--face", "*/=1,2,3"], "'*/' becomes a C identifier"),
        (["--face", "a=1,2,3", "--face", "a=1,2,4"], "gives 'a' twice"),
        (["--prior", "top=nan"], "--prior must be ASPECT=SHARE"),
        (["--prior", "top=-1"], "must be above 0"),
        (["--unit-cost", "add=1"], "needs --method paper"),
        (["--method", "paper", "--unit-cost", "multipy=1"], "did you mean 'multiply'"),
        (["--method", "paper", "--unit-cost", "add=-1"], "'add' must be from 0"),
    ],
)
def test_invalid_named_values_are_rejected(command, tmp_path, arguments, message):
    status, _, error = command("compile", "house", "-o", tmp_path / "out", *arguments)
    assert status == 2 and message in error


def test_aspects_without_a_prior_divide_the_remainder(house):
    before = house.program.models[0].aspects
    first, second, third, *_ = apply_priors(before, {before.aspects[0].name: 0.7}).aspects
    assert first.share == pytest.approx(0.7)
    assert second.share / third.share == pytest.approx(before.aspects[1].share / before.aspects[2].share)
    with pytest.raises(InputError, match="unknown aspect 'attic'; known: "):
        apply_priors(before, {"attic": 0.5})
    with pytest.raises(InputError, match="leave nothing"):
        apply_priors(before, {first.name: 0.5, second.name: 0.5})


@pytest.mark.parametrize("method", ["measured", "paper"])
def test_priors_reduce_errors_on_the_weighted_aspect(method):
    options = {"method": method, "sensor": "paper", "views": "0,0,1:90"}
    spec, plain, costs = analyze_model("polyhedron", **options)
    rarest = len(plain.context.aspects) - 1
    _, weighted, _ = analyze_model("polyhedron", priors={plain.context.aspects[rarest].name: 0.9}, **options)
    held_out = extract_features(weighted.features.code, weighted.sample_views(2000, RandomStream.REPORT))
    ground_truths = weighted.aspects.find_aspects(held_out.views.poses.compute_view_directions(weighted.part))
    assert np.mean(ground_truths == rarest) == pytest.approx(0.9, abs=0.03)

    def count_errors(analysis):
        result = (
            run_paper_search(analysis, costs, spec.unit_costs)
            if method == "paper"
            else make_measured_search(train_aspect_trees([analysis]), costs)(DEFAULT_PENALTIES, 8000)
        )
        leaves = result.tree.route_views(held_out.get_column, np.arange(len(ground_truths)))
        return sum(np.sum(ground_truths[views] != leaf.candidates[0]) for leaf, views in leaves)

    assert count_errors(weighted) < count_errors(plain) / 2
