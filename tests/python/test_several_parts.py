import json

import numpy as np
import pytest

import vacl
from shapes import TABLE_POSITIONS, is_correct_pose, render_table_scene, sample_placement


def test_each_model_is_identified_located_and_tracked(kit):
    rng, correct_count, tracked = np.random.default_rng(0), 0, []
    for seed in range(20):
        models = [kit.program.models[index] for index in rng.permutation(3)]
        frame, ground_truths = render_table_scene(
            kit,
            [sample_placement(m, rng, *position) for m, position in zip(models, TABLE_POSITIONS, strict=True)],
            seed,
        )
        poses = kit.locate(frame)
        correct_count += sum(is_correct_pose(kit, pose, models, ground_truths) for pose in poses)
        assert all(pose.ambiguous or is_correct_pose(kit, pose, models, ground_truths) for pose in poses)
        tracked += [kit.track(frame, pose).name == pose.name for pose in poses if not pose.ambiguous]
    assert correct_count >= 54 and np.mean(tracked) > 0.95
    for pose in poses:
        assert pose.aspect == kit.aspect_of(pose.R, pose.t, pose.name)
        assert list(kit.parts)[kit.aspects[pose.aspect].part] == pose.name


def test_one_tree_classifies_the_aspects_of_all_models(kit):
    assert {aspect.part for aspect in kit.aspects} == {0, 1, 2}
    assert kit.manifest.metrics.accuracy > 0.8
    assert sorted(path.name for path in kit.directory.glob("src/*.c")) == ["kit.c", "kit_locate.c"]


def test_eval_selects_the_model_by_name(kit, command):
    status, _, error = command("eval", kit.directory)
    assert status == 2 and "airplane, house, block" in error
    assert (
        json.loads(command("eval", kit.directory, "--part=airplane", "--frames=100", "--json")[1])["locate"]["recall"]
        > 0.9
    )


def test_duplicate_model_names_are_rejected(tmp_path):
    with pytest.raises(vacl.InputError, match="a file name of its own"):
        vacl.compile(["house", tmp_path / "House.stl"], tmp_path)
