"""Renders test scenes of 3 to 6 volumes, with proportions that the firmware was not trained on."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vacl_codegen.arrays import Bools, Ints
from vacl_codegen.geometry.geon_names import VOLUMES
from vacl_codegen.geometry.geon_shapes import sample_shape
from vacl_codegen.ir.abi import Records
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.render.encoding import encode_samples
from vacl_codegen.render.random_frames import NoiseLevel
from vacl_codegen.render.scene_frames import render_scene
from vacl_codegen.render.scene_generator import SceneDistribution, SceneObject, generate_scene

MIN_VISIBLE_CELLS = 60  # of an instance that must be found


class SceneStream(IntEnum):
    """Each use of scenes has a separate random stream."""

    FACES = 0
    SETS = 1
    COSTS = 2
    REPORT = 3
    CHECK = 4
    EVALUATE = 5


@dataclass(frozen=True)
class RawScene:
    """A frame in the sensor's raw layout and encoding, with its ground truth."""

    frame: Records
    instance_map: Ints  # the instance index at each pixel, or -1
    instance_volumes: tuple[int | None, ...]  # None for an instance that is not a volume
    visible_volumes: frozenset[int]
    absent_volumes: frozenset[int]  # those whose shape no instance has

    def find_masked_volume(self, mask: Bools) -> int | None:
        """The volume of the instance that covers most of `mask`."""
        counts = np.bincount(self.instance_map[mask] + 1, minlength=1)
        instance = int(counts.argmax()) - 1
        return self.instance_volumes[instance] if instance >= 0 and 2 * counts.max() > counts.sum() else None


def render_raw_scene(
    objects: list[SceneObject], grid: Grid, rng: np.random.Generator, noise_level: NoiseLevel = "noise"
) -> RawScene:
    scene, sensor = render_scene(objects, grid.sensor, grid.grey, rng, noise_level), grid.sensor

    def convert_to_raw(image: Records, dtype: type[np.generic]) -> Records:
        raw = np.empty(sensor.raw_shape, dtype)
        sensor.orient_frames(raw)[:] = image
        return raw

    frame = (
        convert_to_raw(scene.frame, np.uint8)
        if grid.grey
        else encode_samples(sensor, scene.frame[None].astype("u2"))[0]
    )
    volumes = tuple(item.shape.volume if item.shape_index >= 0 else None for item in objects)
    cell_counts = np.bincount(scene.instance_indices.ravel() + 1, minlength=len(objects) + 1)[1:] / grid.step**2
    visible = (volume for volume, count in zip(volumes, cell_counts, strict=True) if count >= MIN_VISIBLE_CELLS)
    return RawScene(
        frame,
        convert_to_raw(scene.instance_indices, np.int8),
        volumes,
        frozenset(volume for volume in visible if volume is not None),
        frozenset(range(len(VOLUMES))) - {item.shape.volume for item in objects},
    )


def generate_test_scenes(
    grid: Grid, count: int, seed: int, stream: SceneStream, noise_level: NoiseLevel = "noise"
) -> Iterator[RawScene]:
    rng = np.random.default_rng([seed, stream])
    distribution = SceneDistribution(
        grid.sensor,
        grid.depths_mm,
        counts=(3, 6),
        radii=(0.11, 0.36),
        attached_fraction=0,
        distractor_fraction=0,
        open_fraction=0,
        proportion_jitter=0,
        spacing=(0.55, 0.9),
        step=grid.step,
    )
    while count:
        shapes = [sample_shape(volume, rng) for volume in range(len(VOLUMES))]
        objects = generate_scene(shapes, distribution, rng)
        if sum(item.shape_index >= 0 for item in objects) >= distribution.counts[0]:
            count -= 1
            yield render_raw_scene(objects, grid, rng, noise_level)


@cache_pass
def render_test_scenes(
    grid: Grid, count: int, seed: int, stream: SceneStream, noise_level: NoiseLevel = "noise"
) -> tuple[RawScene, ...]:
    """`generate_test_scenes`, for a `count` that fits in memory."""
    return tuple(generate_test_scenes(grid, count, seed, stream, noise_level))
