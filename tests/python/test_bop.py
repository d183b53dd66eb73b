"""Which images and instances of a BOP dataset count, and how poses are matched to them."""

import json
import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from msgspec.structs import replace

import vacl
from shapes import sample_held_out_views, write_bop
from vacl.io.bop import read_labeled_frames
from vacl_codegen.config.sensor import PRESETS
from vacl_codegen.evaluation.matching import match_poses
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.abi import PoseEstimate

SENSOR = PRESETS["default"]
HALF_ROTATION = np.diag([-1.0, -1.0, 1.0, 1.0])


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_scene(directory, images=([(1, 1.0)],), suffix="", focal=160, depth=300):
    """Each image is a list of instances, as an obj_id and a visib_fract. An instance's x is its index."""
    ground_truth, infos, cameras = {}, {}, {}
    (directory / f"depth{suffix}").mkdir(parents=True)
    for image_id, instances in enumerate(images):
        png = imagecodecs.png_encode(np.full(SENSOR.shape, depth, np.uint16))
        (directory / f"depth{suffix}/{image_id:06d}.png").write_bytes(png)
        ground_truth[image_id] = [
            {"obj_id": object_id, "cam_R_m2c": np.eye(3).ravel().tolist(), "cam_t_m2c": [index, 0, 300]}
            for index, (object_id, _) in enumerate(instances)
        ]
        infos[image_id] = [{"visib_fract": fraction} for _, fraction in instances]
        cameras[image_id] = {"cam_K": [focal, 0, 63.5, 0, focal, 63.5, 0, 0, 1]}
    for stem, content in (("scene_gt", ground_truth), ("scene_gt_info", infos), ("scene_camera", cameras)):
        write_json(directory / f"{stem}{suffix}.json", content)
    write_json(directory / f"scene_gt_coco{suffix}.json", {})
    return directory


def write_targets(root, *targets):
    keys = "scene_id", "im_id", "obj_id", "inst_count"
    write_json(root / "test_targets_bop19.json", [dict(zip(keys, target, strict=True)) for target in targets])


def list_targets(dataset, object_id=None):
    frames = read_labeled_frames(dataset, SENSOR, object_id)
    return {(f.scene.scene_id, f.image_id): f.poses.translations[f.is_target, 0].tolist() for f in frames}


def read_depths(dataset, camera=None, sensor=SENSOR):
    return [frame.read_frame(sensor).max() for frame in read_labeled_frames(dataset, sensor, camera=camera)]


def test_instances_under_a_tenth_visible_are_not_targets(tmp_path):
    write_scene(tmp_path / "test/000001", [[(1, 0.099), (2, 1), (1, 0.1), (1, 0.8)], [(1, 0.05), (2, 1)], [(2, 1)]])
    assert list_targets(tmp_path, 1) == {(1, 0): [3, 2]}
    (frame,) = read_labeled_frames(tmp_path, SENSOR, 1)
    assert (frame.instance_ids, frame.visible_fractions.tolist()) == ([3, 2, 0], [0.8, 0.1, 0.099])


def test_every_instance_is_a_target_if_no_visible_fraction_is_stated(tmp_path):
    scene = write_scene(tmp_path / "test/000001", [[(1, 0), (1, 0)]])
    write_json(scene / "scene_gt_info.json", {0: [{"px_count_all": 9}] * 2})
    assert list_targets(tmp_path) == {(1, 0): [0, 1]}


def test_targets_file_selects_test_images_and_their_most_visible_instances(tmp_path, monkeypatch):
    images = [[(1, 0.3), (2, 1), (1, 0.9), (1, 0.5)], [(1, 1), (2, 1)], [(1, 0.05)]]
    for scene in ("test/000001", "test/000002", "val/000001"):
        write_scene(tmp_path / scene, images)
    write_targets(tmp_path, (1, 0, 1, 2), (1, 1, 2, 1), (2, 2, 1, 1), (9, 0, 1, 1))
    assert list_targets(tmp_path, 1) == list_targets(tmp_path / "test", 1) == {(1, 0): [2, 3], (2, 2): [0]}
    assert list_targets(tmp_path / "val", 1) == {(1, 0): [2, 3, 0], (1, 1): [0]}
    monkeypatch.chdir(tmp_path / "test/000002")
    assert list_targets(Path(), 1) == {(2, 2): [0]}


def test_val_is_read_only_if_test_has_no_ground_truth(tmp_path):
    for split, depth in (("test", 300), ("val", 400), ("train_pbr", 500)):
        write_scene(tmp_path / split / "000001", depth=depth)
    assert read_depths(tmp_path) == [300]
    (tmp_path / "test/000001/scene_gt.json").unlink()
    assert read_depths(tmp_path) == [400]


def test_of_several_splits_the_one_with_the_sensors_intrinsics_is_read(tmp_path):
    write_scene(tmp_path / "test_kinect/000001", focal=200)
    write_scene(tmp_path / "test_primesense/000001", depth=400)
    assert read_depths(tmp_path) == [400]
    write_scene(tmp_path / "test_xtion/000001")
    with pytest.raises(vacl.InputError, match="splits test_primesense, test_xtion"):
        read_depths(tmp_path)


def test_camera_is_selected_by_name_or_by_intrinsics(tmp_path):
    scene = write_scene(tmp_path / "val/000000", suffix="_wide", focal=100)
    write_scene(scene, suffix="_colour")
    shutil.rmtree(scene / "depth_colour")
    with pytest.raises(vacl.InputError, match=r"depth_colour is missing\n.*camera_wide.json has .* = 100, 100"):
        read_depths(tmp_path)
    write_scene(scene, suffix="_cam1", depth=400)
    assert read_depths(tmp_path) == [400]
    write_scene(scene, suffix="_cam2", depth=500)
    assert read_depths(tmp_path, "cam2") == [500]
    with pytest.raises(vacl.InputError, match=r"cameras cam1, cam2 .* --camera"):
        read_depths(tmp_path)
    with pytest.raises(vacl.InputError, match=r"no camera 'cam3'.* cam1, cam2, colour, wide$"):
        read_depths(tmp_path, "cam3")


@pytest.mark.parametrize(("name", "dtype"), [("000000.tif", np.float32), ("000000.tiff", np.uint16)])
def test_tiff_depth_is_scaled_to_the_sensors_unit(tmp_path, name, dtype):
    (write_scene(tmp_path) / "depth/000000.png").unlink()
    depths = np.full(SENSOR.shape, 300.26)
    depths[0, :3] = (7000, np.nan, -np.inf) if dtype is np.float32 else (7000, 0, 0)
    tifffile.imwrite(tmp_path / "depth" / name, depths.astype(dtype))
    sensor = replace(SENSOR, depth_unit_mm=0.1, distortion=(-0.1, 0, 0, 0, 0))
    frame = read_labeled_frames(tmp_path, sensor)[0].read_frame(sensor)
    assert frame[0, :4].tolist() == [0, 0, 0, 3003 if dtype is np.float32 else 3000]


@pytest.mark.parametrize(
    ("path", "content", "target", "message"),
    [
        ("scene_gt_info.json", None, (1, 0, 1, 1), "scene_gt_info.json: image 0 has no visib_fract"),
        ("scene_gt_info.json", {0: [{"visib_fract": 1}]}, (1, 0, 1, 1), "visib_fract for 1 instances, not 2"),
        ("scene_camera.json", {}, (1, 0, 1, 1), "scene_camera.json: it has no image 0"),
        ("scene_camera.json", {0: {"cam_K": [0] * 9}}, (1, 0, 1, 1), "image 0 has fx, fy, cx, cy = 0, 0, 0, 0"),
        ("scene_gt.json", {}, (1, 0, 1, 1), "scene_gt.json: it has no instances"),
        ("depth/000000.png", None, (1, 0, 1, 1), "000000: no depth image .* .png, .tif"),
        ("notes.json", {}, (1, 5, 1, 1), "no image 5, which .*test_targets_bop19.json lists"),
        ("notes.json", {}, (2, 0, 1, 1), "no instance of object 1 is in .*test_targets_bop19.json"),
    ],
)
def test_inconsistent_dataset_is_rejected(tmp_path, path, content, target, message):
    scene = write_scene(tmp_path / "test/000001", [[(1, 1), (1, 1)]])
    write_targets(tmp_path, target)
    if content is None:
        (scene / path).unlink()
    else:
        write_json(scene / path, content)
    with pytest.raises(vacl.InputError, match=message):
        read_depths(tmp_path)


@pytest.mark.parametrize(
    ("estimate_xs", "instance_xs", "target_count", "recalled_errors", "wrong_count"),
    [
        ([201, 2], [0, 200], 2, [2, 1], 0),
        ([1], [0, 3], 2, [1], 0),  # one estimate is correct for two instances
        ([2, 1], [0, 200], 2, [2], 0),  # and two for one
        ([200, 201, 1], [0, 200], 1, [1], 0),  # estimates of an ignored instance
        ([3], [0, 3], 1, [3], 0),  # a target has precedence over a nearer instance that is ignored
        ([500, 1], [0, 200], 1, [], 1),  # only the first estimate counts
        ([], [0], 1, [], 0),
    ],
)
def test_estimates_are_matched_one_to_one(house, estimate_xs, instance_xs, target_count, recalled_errors, wrong_count):
    estimates = [PoseEstimate(0, np.eye(3), np.array([x, 0.0, 300]), 1, False) for x in estimate_xs]
    instances = Poses(np.tile(np.eye(3), (len(instance_xs), 1, 1)), np.array([[x, 0.0, 300] for x in instance_xs]))
    is_target, identity = np.arange(len(instances)) < target_count, Poses(np.eye(3)[None], np.zeros((1, 3)))
    (frame,) = match_poses([estimates], [instances], house.program.models[0].part, identity, 0, [is_target])
    assert [match.error_mm for match in frame.recalled] == pytest.approx(recalled_errors)
    assert frame.wrong_unflagged_count == wrong_count


def test_eval_reports_each_instance_under_the_evaluation_models_symmetries(house, command, tmp_path):
    scene = write_bop(tmp_path, sample_held_out_views(house, 3)) / "test/000001"
    ground_truth = json.loads((scene / "scene_gt.json").read_text())
    for instances in ground_truth.values():
        rotation = np.reshape(instances[0]["cam_R_m2c"], (3, 3)) @ HALF_ROTATION[:3, :3]
        instances[0]["cam_R_m2c"] = rotation.ravel().tolist()
        instances.insert(0, instances[0] | {"cam_t_m2c": [0, 0, 900]})
    write_json(scene / "scene_gt.json", ground_truth)
    fractions = {0: (0.05, 1.0), 1: (0.05, 0.7), 2: (0.5, 0.05)}  # in image 2, the rendered instance is ignored
    write_json(scene / "scene_gt_info.json", {i: [{"visib_fract": f} for f in pair] for i, pair in fractions.items()})
    for stem in ("scene_gt", "scene_gt_info", "scene_camera"):
        (scene / f"{stem}.json").rename(scene / f"{stem}_left.json")
    (scene / "depth").rename(scene / "depth_left")
    write_scene(scene, suffix="_right")
    write_json(tmp_path / "models_cad/models_info.json", {7: {}})
    write_json(
        tmp_path / "models_eval/models_info.json", {7: {"symmetries_discrete": [HALF_ROTATION.ravel().tolist()]}}
    )
    result = json.loads(command("eval", house.directory, tmp_path, "--camera=left", "--frames=1", "--json")[1])
    assert [result["locate"][key] for key in ("frames", "recall", "wrong_sure", "refused")] == [3, 0.66667, 0, 0.33333]
    matched = [item for item in result["instances"] if item["match"]]
    rows = [(item["im_id"], item["gt_id"], item["visib_fract"], item["is_target"]) for item in matched]
    assert rows == [(0, 1, 1.0, True), (1, 1, 0.7, True), (2, 1, 0.05, False)] and len(result["instances"]) == 6
