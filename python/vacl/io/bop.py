"""Frames with ground-truth poses from a BOP dataset, and BOP's rules for which instances count."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from vacl.io.bop_layout import DEPTH_SUFFIXES, Matrix3, SceneFiles, read_json, select_scenes
from vacl.io.frame_formats import DECODERS
from vacl.io.frames import MAX_FILE_MB
from vacl.results.poses import Pose
from vacl_codegen.arrays import Bools, Floats, Frame
from vacl_codegen.config.input_file import open_input_file
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.errors import InputError
from vacl_codegen.evaluation.pose_error import SPINS
from vacl_codegen.geometry.symmetry import build_axis_rotations
from vacl_codegen.geometry.transforms import Poses, normalize_vectors
from vacl_codegen.render.encoding import encode_samples

RESULTS_HEADER = "scene_id,im_id,obj_id,score,R,t,time"
MIN_VISIBLE_FRACTION = 0.1  # BOP's visib_gt_min


class _Instance(msgspec.Struct):
    obj_id: int
    cam_R_m2c: Matrix3
    cam_t_m2c: tuple[float, float, float]


class _InstanceInfo(msgspec.Struct):
    visib_fract: float | None = None


class _Target(msgspec.Struct):
    scene_id: int
    im_id: int
    obj_id: int
    inst_count: Annotated[int, msgspec.Meta(ge=0)]


@dataclass(frozen=True)
class LabeledFrame:
    """One image with every instance of one object, the most visible first."""

    scene: SceneFiles
    image_id: int
    object_id: int
    depth_scale: float
    poses: Poses
    instance_ids: list[int]  # indices in the image's entry of scene_gt.json
    visible_fractions: Floats | None  # None unless scene_gt_info.json has them
    is_target: Bools  # the other instances are ignored

    def read_frame(self, sensor: Sensor) -> Frame:
        return read_depth_image(self.scene.find_depth_image(self.image_id), self.depth_scale, sensor)


def read_depth_image(path: Path, depth_scale: float, sensor: Sensor) -> Frame:
    """Returns raw samples of `sensor`. The file holds oriented Z depth, as integers or floats of `depth_scale` mm."""
    with open_input_file(path, DEPTH_SUFFIXES, MAX_FILE_MB) as data:
        values = DECODERS[path.suffix](data, sensor).squeeze()
        if values.shape != sensor.shape or values.itemsize == 1:
            raise InputError(
                f"it holds {values.dtype.name} of shape {values.shape}, "
                f"but the sensor's depth has 16 bits or more and the shape {sensor.shape}"
            )
    depths = np.rint(values.astype(float) * (depth_scale / sensor.depth_unit_mm))
    depths = np.where((depths > 0) & (depths <= np.iinfo(np.uint16).max), depths, 0)
    return encode_samples(sensor, depths.astype(np.uint16)[None]).reshape(sensor.raw_shape)


def read_labeled_frames(
    dataset: Path, sensor: Sensor, object_id: int | None = None, camera: str | None = None
) -> list[LabeledFrame]:
    """The images that have a target instance of `object_id`, which may be None where there is only one object."""
    scenes = select_scenes(dataset, sensor, camera)
    ground_truths = [read_json(scene.get_path("scene_gt"), dict[int, list[_Instance]]) for scene in scenes]
    object_ids = sorted(
        {instance.obj_id for images in ground_truths for image in images.values() for instance in image}
    )
    if not object_ids:
        raise InputError(f"{scenes[0].get_path('scene_gt')}: it has no instances")
    if object_id not in object_ids and (object_id is not None or len(object_ids) > 1):
        raise InputError(f"{dataset}: say with --object which of its objects {object_ids} the firmware is for")
    object_id = object_ids[0] if object_id is None else object_id
    targets_file = scenes[0].find_targets_file()
    targets = read_json(targets_file, list[_Target]) if targets_file else None
    frames = [
        frame
        for scene, ground_truth in zip(scenes, ground_truths, strict=True)
        for frame in _label_scene(scene, ground_truth, targets, object_id, sensor)
    ]
    if not frames:
        condition = f"is in {targets_file}" if targets_file else f"has a visib_fract of {MIN_VISIBLE_FRACTION} or more"
        raise InputError(f"{dataset}: no instance of object {object_id} {condition}")
    return frames


def _label_scene(
    scene: SceneFiles,
    ground_truth: dict[int, list[_Instance]],
    targets: list[_Target] | None,
    object_id: int,
    sensor: Sensor,
) -> Iterator[LabeledFrame]:
    cameras, info_path = scene.read_cameras(), scene.get_path("scene_gt_info")
    infos = read_json(info_path, dict[int, list[_InstanceInfo]]) if info_path.exists() else {}
    target_counts: dict[int, int | None] = dict.fromkeys(ground_truth)
    if targets is not None:
        key = scene.scene_id, object_id
        target_counts = {
            target.im_id: target.inst_count for target in targets if (target.scene_id, target.obj_id) == key
        }
    for image_id, target_count in sorted(target_counts.items()):
        if image_id not in ground_truth:
            raise InputError(
                f"{scene.get_path('scene_gt')}: it has no image {image_id}, which {scene.find_targets_file()} lists"
            )
        instances, fractions = ground_truth[image_id], None
        ids = [index for index, instance in enumerate(instances) if instance.obj_id == object_id]
        if stated := [info.visib_fract for info in infos.get(image_id, []) if info.visib_fract is not None]:
            if len(stated) != len(instances):
                raise InputError(
                    f"{info_path}: image {image_id} has a visib_fract for {len(stated)} instances, not {len(instances)}"
                )
            ids.sort(key=stated.__getitem__, reverse=True)
            fractions = np.take(stated, ids)
        elif target_count and target_count < len(ids):
            raise InputError(
                f"{info_path}: image {image_id} has no visib_fract, which is needed to select the {target_count} "
                f"most visible of its {len(ids)} instances"
            )
        if target_count is None:
            target_count = len(ids) if fractions is None else int(np.sum(fractions >= MIN_VISIBLE_FRACTION))
        if not (ids and target_count):
            continue
        if (camera := cameras.get(image_id)) is None:
            raise InputError(f"{scene.get_path('scene_camera')}: it has no image {image_id}")
        if not camera.matches_sensor(sensor):
            raise InputError(
                f"{scene.get_path('scene_camera')}: image {image_id} has {camera.describe_mismatch(sensor)}"
            )
        rotations = np.reshape([instances[index].cam_R_m2c for index in ids], (-1, 3, 3))
        poses = Poses(rotations, np.array([instances[index].cam_t_m2c for index in ids]))
        is_target = np.arange(len(ids)) < target_count
        yield LabeledFrame(scene, image_id, object_id, camera.depth_scale, poses, ids, fractions, is_target)


class _ContinuousSymmetry(msgspec.Struct):
    axis: tuple[float, float, float]
    offset: tuple[float, float, float]


class _ModelInfo(msgspec.Struct):
    symmetries_discrete: list[Annotated[list[float], msgspec.Meta(min_length=16, max_length=16)]] = []
    symmetries_continuous: list[_ContinuousSymmetry] = []


def read_symmetries(models_info: Path, object_id: int) -> Poses | None:
    """As transforms of the CAD frame, with the identity. None if `models_info` lacks the object."""
    if (model := read_json(models_info, dict[int, _ModelInfo]).get(object_id)) is None:
        return None
    transforms = np.reshape([np.eye(4).ravel(), *model.symmetries_discrete], (-1, 4, 4))
    for symmetry in model.symmetries_continuous:
        steps = np.tile(np.eye(4), (SPINS, 1, 1, 1))
        steps[:, 0, :3, :3] = build_axis_rotations(
            normalize_vectors(np.array(symmetry.axis)), np.arange(SPINS) * 2 * np.pi / SPINS
        )
        steps[:, 0, :3, 3] = symmetry.offset - steps[:, 0, :3, :3] @ symmetry.offset
        transforms = (steps @ transforms).reshape(-1, 4, 4)
    return Poses(transforms[:, :3, :3], transforms[:, :3, 3])


def format_results(rows: Iterable[tuple[LabeledFrame, Pose, float]]) -> str:
    """BOP's results file. Each row is a pose estimate in a frame, and the seconds that the whole frame took."""
    lines = [RESULTS_HEADER]
    for frame, pose, seconds in rows:
        rotation, translation = (" ".join(f"{entry:.9g}" for entry in np.ravel(values)) for values in (pose.R, pose.t))
        ids = f"{frame.scene.scene_id},{frame.image_id},{frame.object_id}"
        lines.append(f"{ids},{pose.score:.6f},{rotation},{translation},{seconds:.6f}")
    return "\n".join(lines) + "\n"
