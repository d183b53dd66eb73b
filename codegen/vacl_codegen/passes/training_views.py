"""The training views of the trees, rendered from the coarsest mesh whose depth images match the part's."""

from dataclasses import replace

import msgspec
import numpy as np

from vacl_codegen.config.options import Spec
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Part, Surface
from vacl_codegen.mesh.prepare import simplify_surface
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.load_models import Model
from vacl_codegen.render.augmentation import augment_views
from vacl_codegen.render.sampling import RandomStream, remove_noise, sample_views
from vacl_codegen.render.views import Views

TRIANGLE_COUNTS = (1000, 2000, 4000, 8000, 16_000)
MAX_DIFFERING_PIXELS = 0.025
MIN_VIEWS, MAX_VIEWS = 40_000, 200_000
FULL_SETS_OF_VIEWS = 2.5  # shared among all models
PAPER_VIEWS = 60_000  # interval bounds need fewer views than trees do
# Rendering is given a fixed amount of work, never of time, so that the output is the same on any machine.
WORK = 8e8
WORK_PER_TRIANGLE, WORK_PER_FRAME_PIXEL = 1.5, 0.02


def sample_training_views(spec: Spec, models: list[Model]) -> list[Views]:
    """An equal number for each model."""
    count = spec.options.samples or (PAPER_VIEWS if spec.options.method == "paper" else None)
    views = [_sample_model_views(model.part, spec.sensor, model.scene, count, spec.options.seed) for model in models]
    count = round(min(FULL_SETS_OF_VIEWS / len(models), 1) * min(map(len, views)))
    return [each[:count] for each in views]


@cache_pass
def _sample_model_views(part: Part, sensor: Sensor, scene: Scene, count: int | None, seed: int) -> Views:
    sample = remove_noise(sample_views(part, sensor, scene, 48, seed, RandomStream.BUILD)).remove_plane()
    frames = sample.render_depths().astype(np.int32)
    tolerance = (
        max(sensor.compute_noise(scene.geometric_mean_mm), part.diameter / 200, sensor.depth_unit_mm)
        / sensor.depth_unit_mm
    )

    def matches_full_mesh(surface: Surface) -> bool:
        differing = np.abs(replace(sample, surface=surface).render_depths() - frames) > tolerance
        return bool(differing.sum() <= MAX_DIFFERING_PIXELS * np.count_nonzero(frames))

    surface = next(
        filter(matches_full_mesh, (simplify_surface(part.surface, count) for count in TRIANGLE_COUNTS)), part.surface
    )
    work_per_view = np.count_nonzero(frames) / len(frames) + WORK_PER_FRAME_PIXEL * frames[0].size
    count = count or int(
        np.clip(WORK / (work_per_view + WORK_PER_TRIANGLE * len(surface.triangles)), MIN_VIEWS, MAX_VIEWS)
    )
    # Parts slightly exceed the stated distance range, and views at its ends need neighbors on both sides.
    widened_scene = msgspec.structs.replace(scene, near_mm=scene.near_mm * 0.98, far_mm=scene.far_mm * 1.02)
    views = augment_views(sample_views(part, sensor, widened_scene, count, seed, RandomStream.BUILD), part, seed)
    return replace(views, surface=surface)
