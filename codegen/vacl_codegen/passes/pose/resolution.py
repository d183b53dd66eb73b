"""What the sensor resolves of a model, in its voxels."""

from dataclasses import dataclass

import numpy as np

from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Part
from vacl_codegen.passes.pose.sdf_model import SdfModel
from vacl_codegen.render.augmentation import MAX_RIM_DIAMETERS, MAX_RIM_PIXELS, MIN_BLOCK_MATCHING_PIXELS

GRID_ERROR = 0.15
INLIER_STDDEVS = 3.5
PATCH_STEP_DIAMETERS = 0.012
CONSTRAINED_STDDEV_DIAMETERS = 0.015
# Pixels by which a sensor that matches windows of them moves an edge, and by which any other erodes or dilates one.
WINDOW_EDGE_PIXELS, EROSION_PIXELS, DILATION_PIXELS = 1.0, 0.3, 0.1


@dataclass(frozen=True)
class Resolution:
    diameter: float
    pixel: float  # the width of one, at the middle distance
    noise: float  # of a point from the surface under the true pose: the sensor's, its rounding, and the grid's error
    patch_step: int  # pixels between the samples of a local test
    rim_pixels: int  # of missing depth that the sensor may leave along an edge; 0 unless it matches windows
    lateral_tolerance: float  # across the ray, within which a point is on the surface

    @property
    def step(self) -> float:
        return self.patch_step * self.pixel

    @property
    def inlier_threshold(self) -> float:
        return INLIER_STDDEVS * self.noise

    @property
    def constrained_variance(self) -> float:
        """Of the corners of a well-constrained pose, in variances of one point."""
        return (CONSTRAINED_STDDEV_DIAMETERS * self.diameter / self.noise) ** 2

    @property
    def edge_erosion(self) -> float:
        return self.pixel * (WINDOW_EDGE_PIXELS if self.rim_pixels else EROSION_PIXELS)

    @property
    def edge_dilation(self) -> float:
        return self.pixel * (WINDOW_EDGE_PIXELS if self.rim_pixels else DILATION_PIXELS)


def measure_resolution(part: Part, model: SdfModel, sensor: Sensor, scene: Scene) -> Resolution:
    voxel, depth = model.voxel_mm, scene.geometric_mean_mm
    diameter, pixel = part.diameter / voxel, depth / min(sensor.fx, sensor.fy) / voxel
    noise = np.sqrt(
        (sensor.compute_noise(depth) / voxel) ** 2 + (sensor.depth_unit_mm / voxel) ** 2 / 12 + GRID_ERROR**2
    )
    patch_step = max(round(PATCH_STEP_DIAMETERS * diameter / pixel), 1)
    matches_windows = sensor.width * sensor.height >= MIN_BLOCK_MATCHING_PIXELS
    rim_pixels = int(np.ceil(min(MAX_RIM_PIXELS, MAX_RIM_DIAMETERS * diameter / pixel))) * matches_windows
    # The interpolated SDF is not 0 at sharp edges, nor on walls that are thinner than a voxel.
    grid_error = np.quantile(np.abs(model.interpolate_sdf(model.samples.points[model.visible])), 0.95)
    lateral = 0.25 * patch_step * pixel + grid_error + WINDOW_EDGE_PIXELS * pixel * matches_windows
    return Resolution(diameter, pixel, float(noise), patch_step, rim_pixels, float(lateral))
