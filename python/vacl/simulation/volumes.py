"""The closed loop for simple volumes. The world's frame is the first camera's."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle

import numpy as np
from scipy.spatial.transform import Rotation

from vacl.firmware.geons import CERTAIN, GeonFirmware
from vacl.results.matches import Event, Match
from vacl.simulation.camera import FORWARD, Camera
from vacl.simulation.loop import Observation, Outcome
from vacl.simulation.strip import TILE_WIDTH
from vacl.visualization.geon_overlay import render_match_overlay
from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.geometry.geon_names import SURFACES, VOLUMES
from vacl_codegen.geometry.geon_shapes import sample_shape
from vacl_codegen.geometry.transforms import normalize_vectors
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.geons.objects import find_target_index, list_target_volumes
from vacl_codegen.passes.geons.face_contours import KIND, compute_face_contours
from vacl_codegen.passes.geons.scenes import render_raw_scene
from vacl_codegen.render.scene_generator import SceneObject


@dataclass(frozen=True)
class VolumeWorld:
    """One volume in free space. The light moves with the camera, and is resampled for each frame."""

    firmware: GeonFirmware
    scene_object: SceneObject
    rng: np.random.Generator
    start: Camera = field(default_factory=lambda: Camera(np.eye(3), np.zeros(3)))
    allowed_views: tuple[Floats, float] = (FORWARD, 180.0)
    # The match that produced each observation.
    _matches: dict[int, tuple[Observation, Match]] = field(default_factory=dict)

    def observe_frame(self, camera: Camera, previous: Observation | None) -> Observation:
        firmware, scene_object = self.firmware, self.scene_object
        scene_object = replace(
            scene_object,
            matrix=camera.rotation @ scene_object.matrix,
            center=camera.rotation @ scene_object.center + camera.translation,
        )
        frame = render_raw_scene([scene_object], firmware.program.grid, self.rng).frame
        match, confirmed = None, None
        if previous is not None:
            previous_match, face_counts = self._matches[id(previous)][1], self._count_visible_faces(scene_object)
            match = firmware.confirm(previous_match, frame)
            confirmed = (
                all(_has_event_occurred(event, previous_match, face_counts) for event in previous_match.events)
                if previous_match.events
                else None
            )
        # A bent volume may have no surface at its center.
        match = match or next(iter(firmware.find(VOLUMES[scene_object.shape.volume], frame)), None)
        render_image = partial(render_match_overlay, firmware, frame, [match] if match else [], TILE_WIDTH, False)
        if match is None:
            return Observation("nothing", "no match", scene_object.center, None, render_image, confirmed)
        outcome: Outcome = (
            "ambiguous" if match.ambiguous else "wrong" if self._has_better_match(match, frame) else "settled"
        )
        description = f"{match.name} showing {', '.join(face.surface for face in match.faces)}, score {match.score:.2f}"
        description += "".join(
            f"; {'confirms' if event.confirmed else 'denies'} that {event.surface} {event.change}"
            for event in match.outcome
        )
        observation = Observation(
            outcome,
            description,
            scene_object.center,
            _compute_view_direction(match, scene_object.center),
            render_image,
            confirmed,
        )
        self._matches[id(observation)] = observation, match
        return observation

    def _has_better_match(self, match: Match, frame: Records) -> bool:
        """Whether another volume has an unambiguous candidate with a higher score than `match`."""
        calls, count = self.firmware.calls, len(list_target_volumes(self.firmware.manifest.targets))
        workspace = calls.recover_faces(frame)
        other_candidates = (
            candidate
            for target in range(count)
            if target != self.firmware.targets.index(match.name)
            for candidate in calls.rank_candidates(workspace, target, 1)
        )
        return any(
            not candidate["ambiguous"] and candidate["score"] > match.score * CERTAIN for candidate in other_candidates
        )

    def _count_visible_faces(self, scene_object: SceneObject) -> Ints:
        """Returns the number of visible faces of each surface type."""
        face_contours = compute_face_contours(
            scene_object.shape, scene_object.view[None] + 1e-9, self.firmware.hierarchy.slope_limit_deg
        )
        return np.bincount(
            scene_object.shape.roles[face_contours.attributes[0, :, 0, KIND] > 0], minlength=len(SURFACES)
        )


def _has_event_occurred(event: Event, previous: Match, face_counts: Ints) -> bool:
    """Whether the ground-truth face count of `event.surface` differs from that of `previous` as predicted."""
    change = face_counts[SURFACES.index(event.surface)] - sum(face.surface == event.surface for face in previous.faces)
    return bool(change > 0 if event.change == "appears" else change < 0)


def _compute_view_direction(match: Match, center: Floats) -> Floats | None:
    if match.move is None or match.move_degrees is None:
        return None
    view_direction, move_direction, angle = (
        -normalize_vectors(center),
        np.append(match.move, 0),
        np.radians(match.move_degrees),
    )
    return np.asarray(
        np.cos(angle) * view_direction
        + np.sin(angle) * normalize_vectors(move_direction - (move_direction @ view_direction) * view_direction)
    )


def generate_volume_worlds(firmware: GeonFirmware, volume: str | None, seed: int) -> Iterator[VolumeWorld]:
    """Yields random proportions and poses of `volume` indefinitely, or of each volume in turn if it is None."""
    volumes, rng = list_target_volumes(firmware.manifest.targets), np.random.default_rng(seed)
    selected_volumes = (
        [volumes[find_target_index(volume, firmware.manifest.targets[: len(volumes)])]] if volume else volumes
    )
    sensor, (near, far) = firmware.sensor, firmware.program.grid.depths_mm
    half_fov_tangent = min(sensor.cx, sensor.cy, sensor.width - sensor.cx, sensor.height - sensor.cy) / max(
        sensor.fx, sensor.fy
    )
    for volume_index in cycle(selected_volumes):
        depth = near * (far / near) ** rng.uniform(0.15, 0.85)
        radius, lateral_offset = (
            depth * half_fov_tangent * rng.uniform(0.3, 0.6),
            depth * half_fov_tangent * rng.uniform(-0.25, 0.25, 2),
        )
        matrix = radius * Rotation.from_quat(rng.normal(size=4)).as_matrix()
        yield VolumeWorld(
            firmware, SceneObject(sample_shape(volume_index, rng), matrix, np.append(lateral_offset, depth), 0), rng
        )
