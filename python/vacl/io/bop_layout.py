"""Finds the scenes of a dataset in the layout of the BOP benchmark: those of one split, as one camera recorded them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Annotated

import msgspec

from vacl_codegen.config.input_file import open_input_file
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.errors import InputError

# The dataset's path is a scene, a split or the root. A root's val/ is read only if its test/ has no ground truth.
SCENE_PATTERNS = ("", "*/", "test*/*/", "val*/*/")
GROUND_TRUTH_NAME = re.compile(r"scene_gt(?:_(?!(?:info|coco)[_.])(?P<camera>.+))?\.json")
MODELS_PATTERNS = ("models_eval", "models_*_eval", "models", "models_cad")
TARGETS_NAME = "test_targets_bop19.json"
DEPTH_SUFFIXES = (".png", ".tif", ".tiff")
INTRINSICS_TOLERANCE = 0.01  # of the focal length
MAX_JSON_MB = 500

Matrix3 = Annotated[list[float], msgspec.Meta(min_length=9, max_length=9)]


def read_json[Content](path: Path, content_type: type[Content]) -> Content:
    with open_input_file(path, [".json"], MAX_JSON_MB) as data:
        return msgspec.json.decode(data.decode("utf-8-sig"), type=content_type)


class ImageCamera(msgspec.Struct):
    """An entry of scene_camera.json."""

    cam_K: Matrix3
    depth_scale: Annotated[float, msgspec.Meta(gt=0)] = 1.0

    def matches_sensor(self, sensor: Sensor) -> bool:
        fx, _, cx, _, fy, cy = self.cam_K[:6]
        x_error, y_error = max(abs(fx - sensor.fx), abs(cx - sensor.cx)), max(abs(fy - sensor.fy), abs(cy - sensor.cy))
        return max(x_error / sensor.fx, y_error / sensor.fy) <= INTRINSICS_TOLERANCE

    def describe_mismatch(self, sensor: Sensor) -> str:
        fx, _, cx, _, fy, cy = self.cam_K[:6]
        return (
            f"fx, fy, cx, cy = {fx:g}, {fy:g}, {cx:g}, {cy:g}, but the firmware was compiled for "
            f"{sensor.fx:g}, {sensor.fy:g}, {sensor.cx:g}, {sensor.cy:g}"
        )


@dataclass(frozen=True, order=True)
class SceneFiles:
    """One camera's files in one scene directory."""

    split: Path
    camera: str  # empty where the file names have no camera suffix
    directory: Path

    @property
    def scene_id(self) -> int:
        return int(self.directory.name) if self.directory.name.isdecimal() else 0

    def get_path(self, stem: str, suffix: str = ".json") -> Path:
        return self.directory / (f"{stem}_{self.camera}{suffix}" if self.camera else f"{stem}{suffix}")

    def read_cameras(self) -> dict[int, ImageCamera]:
        return read_json(self.get_path("scene_camera"), dict[int, ImageCamera])

    def find_depth_image(self, image_id: int) -> Path:
        stem = self.get_path("depth", "") / f"{image_id:06d}"
        for path in map(stem.with_suffix, DEPTH_SUFFIXES):
            if path.exists():
                return path
        raise InputError(f"{stem}: no depth image has this name and one of the extensions {', '.join(DEPTH_SUFFIXES)}")

    def find_targets_file(self) -> Path | None:
        """It lists images of the test split only."""
        path = self.split.parent / TARGETS_NAME
        return path if self.split.name.startswith("test") and path.exists() else None

    def find_models_info(self) -> Path | None:
        """BOP computes errors with the evaluation models, so theirs comes first."""
        for directory in (self.directory, self.split, self.split.parent):
            for pattern in MODELS_PATTERNS:
                if paths := sorted(directory.glob(f"{pattern}/models_info.json")):
                    return paths[0]
        return None


def select_scenes(dataset: Path, sensor: Sensor, camera: str | None) -> list[SceneFiles]:
    """Of several splits or cameras, it selects the one that has depth images with the intrinsics of `sensor`."""
    scenes = _find_scenes(dataset)
    cameras = sorted({scene.camera for scene in scenes})
    if camera is not None and camera not in cameras:
        raise InputError(f"{dataset}: it has no camera '{camera}'; its named cameras: {', '.join(cameras) or 'none'}")
    if camera is not None or "" in cameras:
        scenes = [scene for scene in scenes if scene.camera == (camera or "")]
    recordings = [list(group) for _, group in groupby(scenes, lambda scene: (scene.split, scene.camera))]
    if len(recordings) == 1:
        return recordings[0]
    mismatches = [_find_mismatch(recording[0], sensor) for recording in recordings]
    matching = [recording for recording, mismatch in zip(recordings, mismatches, strict=True) if not mismatch]
    if not matching:
        raise InputError("\n  ".join([f"{dataset}: no split or camera matches the sensor:", *mismatches]))
    if len(splits := sorted({recording[0].split.name for recording in matching})) > 1:
        raise InputError(
            f"{dataset}: the splits {', '.join(splits)} each have the sensor's intrinsics; pass one's directory"
        )
    if len(matching) > 1:
        names = ", ".join(recording[0].camera for recording in matching)
        raise InputError(f"{dataset}: the cameras {names} each have the sensor's intrinsics; choose one with --camera")
    return matching[0]


def _find_scenes(dataset: Path) -> list[SceneFiles]:
    if not dataset.is_dir():
        raise InputError(f"{dataset}: not a BOP dataset, as it is no directory")
    for pattern in SCENE_PATTERNS:
        if scenes := sorted(_list_scenes(dataset.absolute(), pattern)):
            return scenes
    raise InputError(f"{dataset}: not a BOP dataset, as it has no test/*/scene_gt.json or val/*/scene_gt.json")


def _list_scenes(dataset: Path, pattern: str) -> Iterator[SceneFiles]:
    for path in dataset.glob(f"{pattern}scene_gt*.json"):
        if match := GROUND_TRUTH_NAME.fullmatch(path.name):
            yield SceneFiles(path.parent.parent, match["camera"] or "", path.parent)


def _find_mismatch(scene: SceneFiles, sensor: Sensor) -> str:
    """Why `sensor` did not record the scene's first image; empty if it may have."""
    if not (directory := scene.get_path("depth", "")).is_dir():
        return f"{directory} is missing"
    path, camera = scene.get_path("scene_camera"), next(iter(scene.read_cameras().values()), None)
    if camera is None:
        return f"{path} has no images"
    return "" if camera.matches_sensor(sensor) else f"{path} has {camera.describe_mismatch(sensor)}"
