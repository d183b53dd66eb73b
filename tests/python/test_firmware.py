import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import vacl
from shapes import sample_held_out_views, write_bop


@pytest.fixture(scope="module")
def views(house):
    return sample_held_out_views(house, 40)


def test_loaded_directory_gives_the_aspect_and_its_candidates(house, views):
    firmware = vacl.load(house.directory)
    results = [firmware.classify(frame) for frame in views.render()]
    expected_aspects = [
        firmware.aspect_of(*pose) for pose in zip(views.poses.rotations, views.poses.translations, strict=True)
    ]
    assert all(view.status == vacl.Status.OK and view.aspect == view.candidates[0] for view in results)
    assert sum(aspect in view.candidates for aspect, view in zip(expected_aspects, results, strict=True)) >= 35


def test_frames_without_a_complete_part_return_a_status_and_no_aspect(house, views):
    frame = views.render()[0]
    single_pixel, columns = np.zeros_like(frame), np.flatnonzero(frame.any(axis=0))
    single_pixel[64, 64] = 260
    for invalid_frame, status in (
        (frame * 0, vacl.Status.EMPTY),
        (single_pixel, vacl.Status.EMPTY),
        (frame * 0 + 2000, vacl.Status.EMPTY),
        (frame * 0 + 260, vacl.Status.CLUTTERED),
        (np.pad(frame, ((0, 0), (0, 128)))[:, int(columns.mean()) :][:, :128], vacl.Status.CLIPPED),
    ):
        assert house.classify(invalid_frame) == (status, None, ())


def test_background_beyond_the_distance_range_is_ignored(house, views):
    for frame in views.render():
        assert house.classify(np.where(frame, frame, 900)) == house.classify(frame)


def test_memory_order_and_dtype_of_a_frame_do_not_change_the_result(house, views):
    frame = views.render()[0]
    for equivalent in (np.asfortranarray(frame), frame.astype(">u2"), frame.astype(float), frame.tolist()):
        assert house.classify(equivalent) == house.classify(frame)
    with pytest.raises(vacl.InputError, match=r"64 x 128 pixels.*128 x 128"):
        house.classify(frame[:, :64])


def test_aspect_of_rejects_an_invalid_pose(house):
    for rotation, translation in ((np.eye(3) * 2, [0, 0, 300]), (-np.eye(3), [0, 0, 300]), (np.eye(3), [0, np.nan, 1])):
        with pytest.raises(vacl.InputError):
            house.aspect_of(rotation, translation)


def test_run_reports_an_invalid_frame_and_continues(house, views, command, tmp_path):
    frame = views.render()[0]
    for name, array in (("1", frame), ("2", frame[:50]), ("10", frame * 0)):
        np.save(tmp_path / f"{name}.npy", array)
    status, out, error = command("run", house.directory, tmp_path, "--json")
    lines = [json.loads(line) for line in out.splitlines()]
    assert status == 2
    assert [line["status"] for line in lines] == ["ok", "error", "empty"]
    assert [lines[0]["aspect"], lines[2]["aspect"]] == [house.classify(frame).aspect, None]
    assert "2.npy: 128 x 50 pixels" in error


def test_run_does_not_import_the_compiler(house, views, tmp_path):
    np.save(tmp_path / "frame.npy", views.render()[0])
    command_line = [sys.executable, "-X", "importtime", "-m", "vacl", "run", house.directory, tmp_path / "frame.npy"]
    process = subprocess.run(command_line, capture_output=True, text=True, check=True)
    assert "aspect" in process.stdout
    assert not {"numba", "scipy", "trimesh", "jinja2"} & {line.split()[-1] for line in process.stderr.splitlines()}


def test_eval_scores_a_bop_dataset_against_its_ground_truth(house, views, command, tmp_path):
    matched, shuffled = (
        json.loads(command("eval", house.directory, write_bop(tmp_path / str(shuffle), views, shuffle), "--json")[1])
        for shuffle in (0, 1)
    )
    assert matched["classify"]["frames"] == 40
    assert matched["classify"]["accuracy"] > 0.9 > 0.3 > shuffled["classify"]["accuracy"]


def test_eval_rejects_a_dataset_with_other_intrinsics(house, views, command, tmp_path):
    status, _, error = command("eval", house.directory, write_bop(tmp_path, views, focal=200))
    assert status == 2
    assert "200" in error and "160" in error


def test_version_matches_the_project_file(command):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert command("--version")[:2] == (0, f"vacl {project['version']}\n")
