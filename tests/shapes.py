"""Small parts and frames that several tests use."""

import json

import imagecodecs
import numpy as np
import trimesh
from manifold3d import Manifold

from vacl_codegen.evaluation.pose_error import compute_pose_errors, list_symmetry_transforms
from vacl_codegen.geometry.symmetry import build_axis_rotations
from vacl_codegen.geometry.transforms import Poses, build_bases
from vacl_codegen.render.encoding import encode_samples
from vacl_codegen.render.instances import Instance
from vacl_codegen.render.random_frames import render_depth_frame
from vacl_codegen.render.sampling import RandomStream, sample_views


def convert_to_mesh(solid):
    mesh = solid.to_mesh()
    return trimesh.Trimesh(mesh.vert_properties[:, :3], mesh.tri_verts)


def make_block(*size, at=(0, 0, 0)):
    return Manifold.cube(size, True).translate(at)


def make_cylinder(radius, length, sides=48, at=(0, 0, 0)):
    return Manifold.cylinder(length, radius, radius, sides, True).translate(at)


def make_pocketed_block():
    """Its pocket is self-occluded in most views."""
    return convert_to_mesh(make_block(80, 50, 30) - make_block(20, 20, 20, at=(22, 8, 15)))


def apply_random_transform(mesh, seed=0):
    """`mesh` with a random rotation and a large translation."""
    matrix = trimesh.transformations.random_rotation_matrix(np.random.default_rng(seed).random(3))
    matrix[:3, 3] = 700, -300, 150
    return mesh.copy().apply_transform(matrix)


def sample_held_out_views(firmware, count, seed=99):
    context = firmware.manifest.context
    return sample_views(
        firmware.program.models[0].part, context.sensor, context.scene, count, seed, RandomStream.EVALUATE
    )


def read_directory(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def write_bop(directory, views, shuffle=0, focal=160):
    scene = directory / "test/000001"
    (scene / "depth").mkdir(parents=True)
    ground_truth, cameras = {}, {}
    for index, frame in enumerate(views.render()):
        (scene / f"depth/{index:06d}.png").write_bytes(imagecodecs.png_encode(frame * 10))
        rotation, translation = views.poses.rotations[index - shuffle], views.poses.translations[index - shuffle]
        ground_truth[index] = [{"obj_id": 7, "cam_R_m2c": rotation.ravel().tolist(), "cam_t_m2c": translation.tolist()}]
        cameras[index] = {"cam_K": [focal, 0, 63.5, 0, focal, 63.5, 0, 0, 1], "depth_scale": 0.1}
    (scene / "scene_gt.json").write_text(json.dumps(ground_truth))
    (scene / "scene_camera.json").write_text(json.dumps(cameras))
    return directory


def render_table_scene(firmware, objects, seed=0, tilt_deg=25, distance=470):
    """A frame of `objects` on a table, and their poses. Each is a surface, its center, a StablePose, x, y and yaw."""
    rng, sensor = np.random.default_rng(seed), firmware.sensor
    table = build_axis_rotations(np.array([1.0, 0, 0]), np.radians([180 - tilt_deg]))[0]
    plane, instances = np.array([*table[:, 2], -table[2, 2] * distance]), []
    for surface, center, stable_pose, x, y, yaw in objects:
        rotation = table @ build_bases(np.array([stable_pose.up]), np.array([yaw]))[0]
        translation = table @ [x, y, stable_pose.height_mm] + [0, 0, distance] - rotation @ center
        instances.append(Instance(surface, Poses(rotation[None], translation[None])))
    depths = render_depth_frame(instances, sensor, distance, rng, plane=plane).image
    return encode_samples(sensor, depths[None])[0], [instance.poses for instance in instances]


TABLE_POSITIONS = (-85, -60), (85, -60), (0, 85)


def sample_placement(model, rng, x, y):
    """An object for `table_scene`: one of a firmware's parts, in a random stable pose."""
    stable_poses = model.scene.stable_poses
    return (
        model.part.surface,
        model.part.center,
        stable_poses[rng.integers(len(stable_poses))],
        x,
        y,
        rng.uniform(0, 6.3),
    )


def is_correct_pose(firmware, pose, models, ground_truths):
    """Whether `pose` is correct for one of `models`, each at its pose in `ground_truths`."""
    named_member, estimate = firmware.program.get_model(pose.name), Poses(pose.R[None], pose.t[None])
    return any(
        model is named_member
        and compute_pose_errors(model.part, list_symmetry_transforms(model.part), estimate, ground_truth).diameters[0]
        < 0.1
        for model, ground_truth in zip(models, ground_truths, strict=False)
    )
