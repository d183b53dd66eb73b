import re
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from manifold3d import Manifold

import vacl
from shapes import make_block, make_cylinder, sample_held_out_views
from vacl import Status, reference
from vacl_codegen.evaluation.classifier_metrics import measure_accept_rate
from vacl_codegen.execution.part_builds import load_emulated_calls
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.passes.classifier.cascade import TREE_INSTRUCTIONS, StageSamples, train_cascade
from vacl_codegen.render.distractors import make_surface, render_noise, scale_to_part, substitute_surface


def render_distractors(firmware, count):
    """Frames of noise, then of a ball, a plate and a rod with the part's diameter."""
    model, views, rng = firmware.program.models[0], sample_held_out_views(firmware, count), np.random.default_rng(0)
    noise = [frames for _, frames in render_noise(views, model.part, model.scene, rng)]
    solids = Manifold.sphere(1, 32), make_block(10, 7, 1.5), make_cylinder(1, 8)
    surfaces = (scale_to_part(make_surface(solid), model.part) for solid in solids)
    shapes = [substitute_surface(views, model.part, surface, rng).render() for surface in surfaces]
    return np.concatenate(noise), np.concatenate(shapes)


def make_emulator_runner(firmware):
    return load_emulated_calls(firmware.manifest.context, firmware.program.elf, firmware.manifest.workspace_bytes)


@pytest.mark.parametrize(("fixture", "max_accept_rate"), [("house", 0.05), ("house_on_table", 0.05), ("kit", 0.1)])
def test_rejector_accepts_the_part_and_rejects_noise_and_distractors(fixture, max_accept_rate, request):
    """The kit is trained on few views, and accepts whatever resembles any of its three parts."""
    firmware = request.getfixturevalue(fixture)
    for frames in render_distractors(firmware, 50):
        results = [firmware.classify(frame) for frame in frames]
        assert np.mean([result.status == Status.OK for result in results]) <= max_accept_rate
        assert {result for result in results if result.status == Status.NO_FIT} == {(Status.NO_FIT, None, ())}
    statuses = [firmware.classify(frame).status for frame in sample_held_out_views(firmware, 600).generate_frames()]
    assert statuses.count(Status.NO_FIT) <= 6


def test_target_host_and_reference_reject_the_same_frames(house):
    """Boxes near the house's proportions are close to the decision boundary, and run the later trees."""
    part, rng = house.program.models[0].part, np.random.default_rng(0)
    surface = scale_to_part(make_surface(make_block(10, 7, 6)), part)
    frames = substitute_surface(sample_held_out_views(house, 100), part, surface, rng).render()
    constants, runner = house.manifest.context.constants, make_emulator_runner(house)
    expected = [reference.classify(frame, constants, house.program.tree).status for frame in frames]
    assert [runner.classify(frame).call.result for frame in frames] == expected
    assert [house.classify(frame).status for frame in frames] == expected
    assert {Status.OK, Status.NO_FIT} <= set(expected)
    assert measure_accept_rate(runner, frames) == expected.count(Status.OK) / len(frames)


def test_check_detects_an_edited_rejector(house_copy):
    source = house_copy / "src/house.c"
    text, count = re.subn(r"score >= tree->accept_score", "score >= -tree->accept_score", source.read_text())
    source.write_text(text)
    assert count == 1
    assert "host C: status, leaf and candidates are (0," in "".join(vacl.load(house_copy).check(5).differences)


def test_locate_has_no_rejector(house):
    assert house.program.locate_tree.rejector is None
    assert "is_accepted(rejector" not in house.program.sources["src/house_locate.c"]


def test_stored_tree_without_a_rejector_accepts_any_shape(house):
    stored = msgspec.json.encode({"stages": house.program.tree.stages})
    program = replace(house.program, files={**house.program.files, "check/tree.json": stored})
    assert program.tree == Tree(house.program.tree.stages)
    ball = render_distractors(house, 1)[1][0]
    assert reference.classify(ball, house.manifest.context.constants, program.tree).status == Status.OK


def test_cascade_meets_its_false_reject_rate_and_instruction_budget():
    """The classes overlap on the first stage's features. The second stage's separate them, at a high cost."""
    rng, kernel_instructions, max_instructions = np.random.default_rng(0), 5000, 1000

    def sample_features(coarse_mean, fine_mean):
        return [rng.normal(mean, 100, (6000, 2)).astype(np.int32) for mean in (coarse_mean, fine_mean)]

    positives, negatives = sample_features(0, 0), sample_features(200, 600)
    stages = [
        StageSamples((), ("a", "b"), positives[0], negatives[0], 20, 0),
        StageSamples(("fine",), ("c", "d"), positives[1], negatives[1], 20, kernel_instructions),
    ]
    rejector = train_cascade(stages, 0.01, max_instructions)

    def run_cascade(features):
        kernel_runs, rows = [], np.hstack(features)[:2000].tolist()
        values = (dict(zip("abcd", row, strict=True)) for row in rows)
        rate = np.mean([reference.is_accepted(rejector, each, kernel_runs.append) for each in values])
        return rate, len(kernel_runs) / len(rows)

    accept_rate, kernel_rate = run_cascade(sample_features(0, 0))
    assert accept_rate >= 0.98
    assert 0 < kernel_rate * kernel_instructions < max_instructions - TREE_INSTRUCTIONS
    assert Tree((), rejector).get_run_rate("fine") == pytest.approx(kernel_rate, abs=0.04)
    # At a false reject rate of 1%, the first stage's features alone accept 31% of these.
    assert run_cascade(sample_features(200, 600))[0] < 0.15
