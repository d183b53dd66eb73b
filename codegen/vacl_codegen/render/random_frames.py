"""Single frames of any instances, with randomly sampled noise, lighting and camera artifacts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, zoom

from vacl_codegen.arrays import Floats, Frame, Ints
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.transforms import normalize_vectors
from vacl_codegen.render.instances import Instance
from vacl_codegen.render.noise import NOISE_MM, sample_noise_parameters
from vacl_codegen.render.renderer import Channel, render_frames
from vacl_codegen.render.shading import WHITE, Lighting

NoiseLevel = Literal["none", "noise", "rough"]  # "rough" adds the artifacts of low-cost sensors and cluttered rooms


@dataclass(frozen=True)
class LabeledImage[Image]:
    """Oriented (height, width) images, as in renderer.Rendering."""

    image: Image
    instance_indices: Ints
    face_indices: Ints


def render_depth_frame(
    instances: Sequence[Instance],
    sensor: Sensor,
    depth_mm: float,
    rng: np.random.Generator,
    noise_level: NoiseLevel = "noise",
    plane: Floats | None = None,
) -> LabeledImage[Frame]:
    """Depths with the sensor's noise at `depth_mm`. Each of `instances` has one pose."""
    is_augmented, noise_parameters = noise_level == "rough", None
    if is_augmented and rng.random() < 0.25:  # real sensors' slope limits differ from those in their files
        sensor = replace(sensor, max_slope_deg=min(sensor.max_slope_deg + float(rng.choice([-5, 5, 10])), 88))
    if noise_level != "none":
        noise_parameters = sample_noise_parameters(sensor, np.array([depth_mm]), rng)
        noise_parameters[:, NOISE_MM] *= rng.choice([1, 0.4], p=[0.8, 0.2]) if is_augmented else 1
    planes = None if plane is None else plane[None]
    rendering = render_frames(instances, sensor, planes, noise_parameters=noise_parameters)
    (depths,) = rendering.depths
    if is_augmented and rng.random() < 0.3:
        depths = _add_structured_light_artifacts(depths, depth_mm / sensor.depth_unit_mm, rng)
    return LabeledImage(depths, rendering.instance_indices[0], rendering.face_indices[0])


def render_grey_image(
    instances: Sequence[Instance],
    sensor: Sensor,
    rng: np.random.Generator,
    noise_level: NoiseLevel = "noise",
    plane: Floats | None = None,
    support_indices: Sequence[int] = (),
) -> LabeledImage[NDArray[np.uint8]]:
    """An 8-bit image. Each of `instances` has one pose; those at `support_indices` have the albedo of a plane."""
    lighting = _sample_lighting(len(instances), support_indices, noise_level, rng)
    planes = None if plane is None else plane[None]
    rendering = render_frames(instances, sensor, planes, channels=Channel.LABELS, lightings=[lighting])
    image, instance_indices = rendering.intensities[0], rendering.instance_indices[0]
    if noise_level == "rough" and rng.random() < 0.2:
        image = gaussian_filter(image * (1 + 0.04 * _sample_smooth_noise(image.shape, 24, rng)), rng.uniform(0.2, 0.8))
    if noise_level == "rough" and rng.random() < 0.08:  # a printed texture on one instance
        is_selected = instance_indices == rng.integers(len(instances))
        is_textured = is_selected & (_sample_smooth_noise(image.shape, 5, rng) > 0.7)
        image = image * np.where(is_textured, rng.uniform(0.4, 0.9), 1)
    noisy = image + (noise_level != "none") * rng.uniform(0, 4) * rng.standard_normal(image.shape, np.float32)
    return LabeledImage(np.clip(noisy + 0.5, 0, WHITE).astype(np.uint8), instance_indices, rendering.face_indices[0])


def _sample_lighting(
    instance_count: int, support_indices: Sequence[int], noise_level: NoiseLevel, rng: np.random.Generator
) -> Lighting:
    """One or two directional lights near the camera."""
    directions = normalize_vectors(rng.normal(0, 0.6, (2, 3)) * [1, 1, 0] - [0, 0.2, 1])
    ambient, second_weight = rng.uniform(0.08, 0.45), rng.uniform(0, 0.4) * (rng.random() < 0.3)
    is_smooth = rng.random() < 0.6 or noise_level == "none"
    has_distinct_albedos = rng.random() < 0.75
    albedos = (
        rng.uniform(0.45, 1, instance_count) if has_distinct_albedos else np.full(instance_count, rng.uniform(0.6, 1))
    )
    albedos[list(support_indices)] = plane_albedo = rng.uniform(0.05, 0.6)
    background = float(rng.choice([0, rng.uniform(0, 0.25), rng.random()], p=[0.4, 0.45, 0.15]))
    weights, supersampling = np.array([1 - second_weight, second_weight]), 2 if rng.random() < 0.5 else 1
    return Lighting(directions, weights, ambient, albedos, plane_albedo, background, is_smooth, supersampling)


def _sample_smooth_noise(shape: tuple[int, ...], width: float, rng: np.random.Generator) -> Floats:
    """Smooth noise of about unit amplitude."""
    coarse = rng.standard_normal([int(size / width) + 2 for size in shape], np.float32)
    return np.asarray(zoom(coarse, width, order=1)[: shape[0], : shape[1]] * 1.5)


def _add_structured_light_artifacts(depths: Frame, median_depth: float, rng: np.random.Generator) -> Frame:
    """Adds irregular edges, and a projector shadow on one side of each object."""
    rows, columns = depths.shape
    v, u = np.indices(depths.shape) + rng.uniform(0.1, 0.45) * np.array(
        [_sample_smooth_noise(depths.shape, 3, rng) for _ in "vu"]
    )
    warped = depths[np.clip(np.rint(v), 0, rows - 1).astype(int), np.clip(np.rint(u), 0, columns - 1).astype(int)]
    direction = rng.choice([-1, 1])
    depths = np.where(np.abs(warped.astype(int) - depths) > 0.03 * median_depth, warped, depths)[:, ::direction]
    projector_columns = np.where(
        depths > 0, np.arange(columns) + rng.uniform(5, 22) * median_depth / np.maximum(depths, 1), -np.inf
    )
    shadowed = np.maximum.accumulate(projector_columns, axis=1) > projector_columns + 0.5
    return np.ascontiguousarray(np.where(shadowed, 0, depths)[:, ::direction], np.uint16)
