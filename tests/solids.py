"""Scenes of simple volumes from a ray caster that is independent of the compiler's meshes, layouts and noise."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from vacl_codegen.geometry.geon_names import VOLUMES

SQUARE = ("block", "truncated_pyramid", "pyramid", "bent_block")


@dataclass(frozen=True)
class Solid:
    """Its axis is z, from -length / 2. A bent one curves toward -x. Sizes are in mm."""

    kind: str
    length: float
    width: float
    depth: float
    end: float = 1.0  # the size of the far end, or of a barrel's ends, over the maximum size
    bend: float = 0.0  # radians
    rotation: Rotation = Rotation.identity()  # noqa: RUF009
    center: tuple = (0, 0, 0)

    @property
    def radius(self):
        return 0.5 * np.linalg.norm([self.length * (1 + self.bend / 6), self.width, self.depth * (self.kind in SQUARE)])

    def evaluate_implicit(self, points):
        """Negative for `points` inside the solid."""
        x, y, z = np.moveaxis((points - self.center) @ self.rotation.as_matrix(), -1, 0)
        if self.bend:
            bend_radius = self.length / self.bend
            x, z = np.hypot(x + bend_radius, z) - bend_radius, np.arctan2(z, x + bend_radius) * bend_radius
        x, y, axial = 2 * x / self.width, 2 * y / self.depth, 2 * z / self.length
        if self.kind == "ellipsoid":
            return np.sqrt(x * x + y * y + axial**2) - 1
        size = 1 - (1 - self.end) * (axial**2 if self.kind == "barrel" else (axial + 1) / 2)
        return np.maximum(
            (np.maximum(abs(x), abs(y)) if self.kind in SQUARE else np.hypot(x, y)) - size, abs(axial) - 1
        )

    def apply_transform(self, rotation, center, scale=1.0):
        sizes = {key: scale * getattr(self, key) for key in ("length", "width", "depth")}
        return replace(
            self,
            rotation=rotation * self.rotation,
            center=rotation.apply(np.multiply(self.center, scale)) + center,
            **sizes,
        )


def sample_solid(kind, rng):
    """A solid with a diameter of about 1 mm."""
    width = rng.uniform(
        *{"bent": (0.22, 0.38), "cyli": (0.35, 1.3), "barr": (0.6, 0.9), "elli": (0.5, 0.9)}.get(kind[:4], (0.6, 1.3))
    )
    depth = width * (rng.uniform(0.6, 1.2) if kind in (*SQUARE, "ellipsoid") else 1)
    end = {"trun": rng.uniform(0.35, 0.65), "pyra": 0, "cone": 0, "barr": rng.uniform(0.55, 0.75)}.get(kind[:4], 1)
    solid = Solid(kind, 1, width, depth, end, rng.uniform(1, 2) * kind.startswith("bent"))
    return solid.apply_transform(Rotation.identity(), 0, 0.5 / solid.radius)


def sample_assembly(name, rng):
    """One of the example objects, aligned with z, with a diameter of about 1 mm."""
    perturb_size, horizontal = lambda size: size * rng.uniform(0.85, 1.15), Rotation.from_euler("x", 90, degrees=True)
    if name == "mug":
        width, handle_width = perturb_size(0.52), perturb_size(0.13)
        handle = Solid("bent_cylinder", 0.66, handle_width, handle_width, bend=3.1, center=(width / 2 + 0.2, 0, 0))
        return [Solid("cylinder", perturb_size(0.68), width, width), handle]
    if name == "hammer":
        shaft = perturb_size(0.13)
        head = Solid(
            "block", perturb_size(0.5), perturb_size(0.22), perturb_size(0.22), rotation=horizontal, center=(0, 0, 0.34)
        )
        return [head, Solid("cylinder", 0.8, shaft, shaft, center=(0, 0, -0.1))]
    shade, stem = perturb_size(0.5), perturb_size(0.11)
    return [
        Solid("truncated_cone", 0.32, shade, shade, perturb_size(0.5), center=(0, 0, 0.34)),
        Solid("cylinder", 0.6, stem, stem, center=(0, 0, -0.08)),
        Solid("block", 0.14, perturb_size(0.4), perturb_size(0.4), center=(0, 0, -0.42)),
    ]


def arrange_objects(objects, sizes_px, sensor, rng):
    """Each object is a list of solids. Returns all solids and their object indices. They may overlap slightly."""
    placements, solids, object_indices = [], [], []
    for object_index, (object_solids, size) in enumerate(zip(objects, sizes_px, strict=True)):
        candidates = rng.uniform(0.42 * size, np.array([sensor.width, sensor.height]) - 0.42 * size, (12, 2))
        clearances = np.min(
            [
                np.full(12, 0.42),
                *(np.hypot(*(candidates - position).T) / (size + other_size) for position, other_size in placements),
            ],
            axis=0,
        )
        placements.append((pixel := candidates[clearances.argmax()], size))
        depth = rng.uniform(340, 480)
        center = depth * np.array([(pixel[0] - sensor.cx) / sensor.fx, (pixel[1] - sensor.cy) / sensor.fy, 1])
        rotation = Rotation.from_quat(rng.normal(size=4))
        solids += [solid.apply_transform(rotation, center, size * depth / sensor.fx) for solid in object_solids]
        object_indices += [object_index] * len(object_solids)
    return solids, np.array(object_indices)


def sample_scene(sensor, rng, kinds=None):
    kinds = kinds or rng.choice(VOLUMES, rng.integers(3, 7)).tolist()
    sizes = rng.uniform(0.3, 0.5, len(kinds)) * min(sensor.shape) * min(1, 2 / np.sqrt(len(kinds)))
    return arrange_objects([[sample_solid(kind, rng)] for kind in kinds], sizes, sensor, rng)[0]


def cast_rays(solids, sensor):
    """Depth, normals and the solid at each pixel, with 0, 0 and -1 for the background."""
    v, u = np.indices(sensor.shape)
    rays = np.dstack([(u - sensor.cx) / sensor.fx, (v - sensor.cy) / sensor.fy, np.ones(sensor.shape)])
    depths, normals, solid_indices = np.full(sensor.shape, np.inf), np.zeros(rays.shape), np.full(sensor.shape, -1)
    for index, solid in enumerate(solids):
        radius = 1.25 * solid.radius
        is_hit = np.linalg.norm(np.cross(rays, solid.center), axis=2) < radius * np.linalg.norm(rays, axis=2)
        steps, stride = np.linspace(solid.center[2] - radius, solid.center[2] + radius, 80, retstep=True)
        inside = solid.evaluate_implicit(rays[is_hit][:, None] * steps[:, None]) < 0
        is_hit[is_hit], depth = inside.any(axis=1), steps[inside.argmax(axis=1)[inside.any(axis=1)]]
        for half in stride / 2 ** np.arange(1, 8):
            depth -= half * (solid.evaluate_implicit(rays[is_hit] * (depth - half)[:, None]) < 0)
        points, is_nearer = rays[is_hit] * depth[:, None], depth < depths[is_hit]
        gradients = solid.evaluate_implicit(points[:, None] + 0.02 * np.eye(3)) - solid.evaluate_implicit(
            points[:, None] - 0.02 * np.eye(3)
        )
        is_hit[is_hit] = is_nearer
        depths[is_hit], normals[is_hit], solid_indices[is_hit] = depth[is_nearer], gradients[is_nearer], index
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12
    return np.where(solid_indices < 0, 0, depths), normals, solid_indices, rays


def render_depth_frame(solids, sensor, rng):
    """Returns the frame and the solid index at each pixel. Half of the frames have a background plane."""
    depths, normals, solid_indices, rays = cast_rays(solids, sensor)
    cosines = -np.sum(normals * rays, axis=2) / np.linalg.norm(rays, axis=2)
    is_valid = (cosines > np.cos(np.radians(sensor.max_slope_deg))) | ((solid_indices < 0) & (rng.random() < 0.5))
    depths = np.where(solid_indices < 0, (depths.max() + 60) / (rays @ [*rng.uniform(-0.15, 0.15, 2), 1]), depths)
    noise = 0.8 * rng.normal(size=depths.shape) + 2.1 * gaussian_filter(rng.normal(size=depths.shape), 1)
    samples = np.rint((depths + sensor.noise_mm * noise) / sensor.depth_unit_mm)
    return (samples * (is_valid & (rng.random(depths.shape) > 0.01))).astype(np.uint16), solid_indices


def render_grey_frame(solids, sensor, rng):
    _, normals, solid_indices, _ = cast_rays(solids, sensor)
    light = np.array([*rng.uniform(-0.7, 0.7, 2), -1])
    irradiance = 0.2 + 0.8 * np.maximum(normals @ light / np.linalg.norm(light), 0)
    intensities = np.where(
        solid_indices < 0, rng.uniform(0, 50), 255 * irradiance * rng.uniform(0.6, 1, len(solids))[solid_indices]
    )
    return np.clip(np.rint(intensities + rng.normal(0, 2, intensities.shape)), 0, 255).astype(np.uint8), solid_indices


def render_sensor_frame(firmware, solids, rng):
    return (render_grey_frame if firmware.grey else render_depth_frame)(solids, firmware.sensor, rng)


def find_majority_index(mask, solid_indices):
    """The index that covers most of `mask`, or -1."""
    counts = np.bincount(solid_indices[mask] + 1, minlength=1)
    return int(counts.argmax()) - 1 if 2 * counts.max() > counts.sum() else -1


def run_volume_queries(firmware, scene_count, rng):
    """For each kind of volume in each scene: its name, the frame, and whether the best match is a true instance."""
    for _ in range(scene_count):
        solids = sample_scene(firmware.sensor, rng)
        frame, solid_indices = render_sensor_frame(firmware, solids, rng)
        for kind in sorted({solid.kind for index, solid in enumerate(solids) if (solid_indices == index).sum() >= 60}):
            best_indices = [find_majority_index(match.mask, solid_indices) for match in firmware.find(kind, frame)[:1]]
            yield kind, frame, bool(best_indices) and best_indices[0] >= 0 and solids[best_indices[0]].kind == kind


def run_object_queries(firmware, name, scene_count, rng):
    """Whether the best match is the object, among a separate instance of its first volume and a random one."""
    for _ in range(scene_count):
        parts = sample_assembly(name, rng)
        objects = [parts, [sample_solid(parts[0].kind, rng)], [sample_solid(rng.choice(VOLUMES), rng)]]
        solids, object_indices = arrange_objects(
            objects, np.array([0.68, 0.3, 0.28]) * min(firmware.sensor.shape), firmware.sensor, rng
        )
        frame, solid_indices = render_sensor_frame(firmware, solids, rng)
        if all((solid_indices == index).sum() >= 60 for index in range(len(parts))):
            yield (
                frame,
                any(
                    find_majority_index(match.mask, np.append(object_indices, -1)[solid_indices]) == 0
                    for match in firmware.find(name, frame)[:1]
                ),
            )


def evaluate_real_scenes(firmware, directory):
    """By category: whether the correct volume's best match is on one object and scores above the other volume's."""
    results = defaultdict(list)
    for name, entry in json.loads((directory / "index.json").read_text()).items():
        frame = firmware.read_frame(directory / (f"gray/{name}.jpg" if firmware.grey else f"depth/{name}.png"))
        objects = np.array(Image.open(directory / f"label/{name}.png")) // 10
        matches, other_matches = (
            firmware.find(volume, frame) for volume in ("block", "cylinder")[:: -1 if "cyl" in entry["category"] else 1]
        )
        is_on_one_object = (
            bool(matches)
            and np.bincount(objects[matches[0].mask], minlength=2)[1:].max() >= 0.8 * matches[0].mask.sum()
        )
        results[entry["category"]].append(
            is_on_one_object and matches[0].score > max((candidate.score for candidate in other_matches), default=0)
        )
    return results
