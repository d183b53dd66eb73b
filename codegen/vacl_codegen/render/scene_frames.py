"""Depth frames and grey images of scenes of volumes, with per-pixel ground truth."""

from dataclasses import dataclass
from statistics import median

import numpy as np
from numpy.typing import NDArray

from vacl_codegen.arrays import Frame, Ints
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.render.random_frames import NoiseLevel, render_depth_frame, render_grey_image
from vacl_codegen.render.scene_generator import SceneObject


@dataclass(frozen=True)
class LabeledScene:
    objects: list[SceneObject]
    frame: Frame | NDArray[np.uint8]  # oriented, and not encoded
    instance_indices: Ints
    face_indices: Ints


def render_scene(
    objects: list[SceneObject], sensor: Sensor, is_grey: bool, rng: np.random.Generator, noise_level: NoiseLevel
) -> LabeledScene:
    instances = [scene_object.build_instance() for scene_object in objects]
    support_indices = [index for index, scene_object in enumerate(objects) if scene_object.is_plane]
    median_depth = median(scene_object.center[2] for scene_object in objects)
    labeled = (
        render_grey_image(instances, sensor, rng, noise_level, support_indices=support_indices)
        if is_grey
        else render_depth_frame(instances, sensor, median_depth, rng, noise_level)
    )
    return LabeledScene(objects, labeled.image, labeled.instance_indices, labeled.face_indices)
