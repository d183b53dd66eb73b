"""The closed loop for CAD parts. The world's frame is the part's own CAD frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from vacl.firmware.parts import Firmware
from vacl.results.poses import Pose
from vacl.simulation.camera import Camera
from vacl.simulation.loop import Observation, Outcome
from vacl.simulation.strip import TILE_WIDTH
from vacl.visualization.overlay import render_overlay
from vacl_codegen.arrays import Floats
from vacl_codegen.config.scene import compute_max_tilt_deg
from vacl_codegen.errors import InputError
from vacl_codegen.evaluation.pose_error import MAX_CORRECT_MSSD, compute_pose_errors, list_symmetry_transforms
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.ir.part_artifact import StoredModel
from vacl_codegen.render.noise import sample_noise_parameters
from vacl_codegen.render.sampling import RandomStream, sample_views
from vacl_codegen.render.views import Views

BATCH_SIZE = 256


@dataclass(frozen=True)
class PartWorld:
    firmware: Firmware
    model: StoredModel
    start: Camera
    plane: Floats | None  # of the table, in the world: its normal, and the origin's height over it
    rng: np.random.Generator

    @property
    def allowed_views(self) -> tuple[Floats, float]:
        if self.plane is None:
            return np.array(self.model.scene.view_axis), self.model.scene.view_angle_deg
        return self.plane[:3], compute_max_tilt_deg(self.firmware.sensor)

    def observe_frame(self, camera: Camera, previous: Observation | None) -> Observation:
        part, sensor, planes = self.model.part, self.firmware.sensor, None
        ground_truth = Poses(camera.rotation[None].copy(), camera.translation[None].copy())
        if self.plane is not None:
            up = camera.rotation @ self.plane[:3]
            planes = np.array([[*up, self.plane[3] - up @ camera.translation]])
        noise_parameters = sample_noise_parameters(sensor, ground_truth.compute_centers(part)[:, 2], self.rng)
        frame = Views(part.surface, sensor, ground_truth, noise_parameters, planes).render()[0]
        status, poses = self.firmware.locate_with_status(frame)
        render_image = partial(render_overlay, self.firmware, frame, poses, TILE_WIDTH)
        if not poses:
            return Observation("nothing", status.name.lower().replace("_", " "), None, None, render_image)
        pose = poses[0]
        center = pose.R @ self.firmware.program.get_model(pose.name).part.center + pose.t
        description = f"{pose.name} at {center[2]:.0f} mm, score {pose.score:.2f}"
        return Observation(
            self._classify_outcome(pose, ground_truth), description, center, pose.next_view, render_image
        )

    def _classify_outcome(self, pose: Pose, ground_truth: Poses) -> Outcome:
        if pose.ambiguous:
            return "ambiguous"
        part = self.model.part
        error = compute_pose_errors(
            part, list_symmetry_transforms(part), Poses(pose.R[None], pose.t[None]), ground_truth
        ).diameters[0]
        return (
            "settled"
            if self.firmware.program.get_model(pose.name) is self.model and error < MAX_CORRECT_MSSD
            else "wrong"
        )


def generate_part_worlds(firmware: Firmware, part: str | None, seed: int) -> Iterator[PartWorld]:
    """Yields random poses of `part` indefinitely, or of each part in turn if it is None."""
    if firmware.manifest.locate is None:
        raise InputError(f"{firmware.directory} was compiled with --no-locate, so it proposes no views")
    if firmware.sensor.plane and firmware.manifest.context.scene.stable_poses:
        raise InputError(f"{firmware.directory} was compiled for a fixed plane, so its camera cannot move")
    models, rng = (
        [firmware.program.get_model(part)] if part else firmware.program.models,
        np.random.default_rng(seed),
    )
    while True:
        batches = [
            sample_views(
                model.part, firmware.sensor, model.scene, BATCH_SIZE, int(rng.integers(2**32)), RandomStream.EVALUATE
            )
            for model in models
        ]
        for index in range(BATCH_SIZE):
            for model, views in zip(models, batches, strict=True):
                camera, plane = Camera(views.poses.rotations[index], views.poses.translations[index]), None
                if views.planes is not None:
                    up, height = views.planes[index, :3], views.planes[index, 3]
                    plane = np.array([*up @ camera.rotation, height + up @ camera.translation])
                yield PartWorld(firmware, model, camera, plane, rng)
