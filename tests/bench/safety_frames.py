"""Views and frames for the benchmark `safety`: other solids, motion sequences and occlusion."""

from dataclasses import replace

import msgspec
import numpy as np
from manifold3d import Manifold
from scipy.spatial.transform import Rotation

from shapes import convert_to_mesh, sample_held_out_views
from vacl import Firmware
from vacl_codegen.arrays import Frame
from vacl_codegen.geometry.transforms import Poses, build_bases, normalize_vectors
from vacl_codegen.mesh.prepare import prepare_part
from vacl_codegen.mesh.stable_poses import find_stable_poses
from vacl_codegen.render.distractors import make_surface
from vacl_codegen.render.encoding import encode_samples
from vacl_codegen.render.noise import make_zero_noise, sample_noise_parameters
from vacl_codegen.render.sampling import RandomStream, sample_views
from vacl_codegen.render.views import Views

SEED = 7
FINGER_RADIUS_MM, FINGER_LENGTH_MM, FINGER_GAP_MM = 8.0, 80.0, (1.0, 15.0)


def sample_solid_views(firmware: Firmware, solid: Manifold, count: int) -> Views:
    """Views of `solid` in the firmware's scene. On a table it lies in its own stable poses."""
    context, part = firmware.manifest.context, prepare_part(convert_to_mesh(solid))
    scene = msgspec.structs.replace(
        context.scene, stable_poses=find_stable_poses(part) if context.scene.stable_poses else ()
    )
    return sample_views(part, context.sensor, scene, count, SEED, RandomStream.EVALUATE)


def sample_sequences(firmware: Firmware, step_deg: float, sequence_count: int, length: int) -> Views:
    """Consecutive sequences in which the part rotates about its center: about the table's normal, or a random axis."""
    part, rng = firmware.program.models[0].part, np.random.default_rng(SEED)
    initial_views = sample_held_out_views(firmware, sequence_count, SEED)
    axes = (
        normalize_vectors(rng.standard_normal((sequence_count, 3)))
        if initial_views.planes is None
        else initial_views.planes[:, :3]
    )
    sequences, steps = np.divmod(np.arange(sequence_count * length), length)
    views = initial_views[sequences]
    centers = views.poses.compute_centers(part)
    motions = Rotation.from_rotvec(axes[sequences] * steps[:, None] * step_deg, degrees=True).as_matrix()
    rotations = motions @ views.poses.rotations
    poses = Poses(rotations, centers - rotations @ part.center)
    return replace(views, poses=poses, noise_parameters=sample_noise_parameters(views.sensor, centers[:, 2], rng))


def render_with_finger(firmware: Firmware, views: Views) -> Frame:
    """A rod lies just above the part, parallel to the table or the image, with its tip over the part's center."""
    part, sensor, count, rng = firmware.program.models[0].part, views.sensor, len(views), np.random.default_rng(SEED)
    centers = views.poses.compute_centers(part)
    to_camera = -normalize_vectors(centers)
    up_vectors = to_camera if views.planes is None else views.planes[:, :3]
    part_heights = (
        np.einsum("nij,ni->nj", views.poses.rotations, up_vectors) @ (part.surface.vertices - part.center).T
    ).max(axis=1)
    heights = part_heights + FINGER_RADIUS_MM + rng.uniform(*FINGER_GAP_MM, count)
    rotations = np.ascontiguousarray(build_bases(up_vectors, rng.uniform(0, 2 * np.pi, count)).transpose(0, 2, 1))
    offsets = np.einsum("nij,nj->ni", rotations[:, :, :2], rng.uniform(-0.2, 0.2, (count, 2)) * part.diameter)
    poses = Poses(
        rotations, centers + offsets + to_camera * (heights / np.sum(to_camera * up_vectors, axis=1))[:, None]
    )

    tip = Manifold.sphere(FINGER_RADIUS_MM, 24)
    surface = make_surface(Manifold.batch_hull([tip, tip.translate((FINGER_LENGTH_MM, 0, 0))]))
    # The finger also occludes where it is too steep to give a depth.
    unlimited_sensor = msgspec.structs.replace(sensor, max_slope_deg=90.0)
    is_finger = Views(surface, unlimited_sensor, poses, make_zero_noise(unlimited_sensor, count)).render_depths() > 0
    return encode_samples(
        sensor,
        np.where(
            is_finger, Views(surface, sensor, poses, views.noise_parameters).render_depths(), views.render_depths()
        ),
    )


def render_with_depth_scale(views: Views, scale: float) -> Frame:
    return encode_samples(views.sensor, np.rint(views.render_depths() * scale).astype(np.uint16))


def render_with_fx_scale(views: Views, scale: float) -> Frame:
    """Renders as if the sensor file's fx were `scale` times the true value. fy is correct."""
    return replace(views, sensor=msgspec.structs.replace(views.sensor, fx=views.sensor.fx / scale)).render()
