"""Simulated depth frames of a part."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from vacl_codegen.arrays import Floats, Frame
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.render.encoding import encode_samples
from vacl_codegen.render.instances import Instance
from vacl_codegen.render.renderer import Channel, render_frames
from vacl_codegen.workers import map_concurrently


@dataclass(frozen=True)
class Views:
    """The inputs that reproduce a set of frames, so that the frames themselves need not be stored."""

    surface: Surface
    sensor: Sensor
    poses: Poses
    noise_parameters: Floats  # noise parameters: a row for each view, with the columns defined in `noise`
    planes: Floats | None = None  # (n, 4) of the table, in the format of the sensor file's `plane`
    # If False, the table is drawn only around the part and on the firmware's plane grid, which is far faster.
    is_plane_dense: bool = True

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, indices: slice | np.ndarray) -> Views:
        planes = None if self.planes is None else self.planes[indices]
        return replace(self, poses=self.poses[indices], noise_parameters=self.noise_parameters[indices], planes=planes)

    def remove_plane(self) -> Views:
        return replace(self, planes=None)

    def split_chunks(self, pixel_count: int = 4_000_000) -> list[Views]:
        size = max(pixel_count // (self.sensor.width * self.sensor.height), 4)
        return [self[start : start + size] for start in range(0, len(self), size)]

    def generate_frames(self) -> Iterator[Frame]:
        """Yields one frame at a time, with only a few chunks in memory."""
        chunks = self.split_chunks()
        for start in range(0, len(chunks), 8):
            for frames in map_concurrently(Views.render, chunks[start : start + 8]):
                yield from frames

    def render(self) -> Frame:
        """(n, height, width) raw samples."""
        return encode_samples(self.sensor, self.render_depths())

    def render_depths(self) -> Frame:
        """(n, height, width) Z depths in the sensor's unit, with 0 for missing depth."""
        return render_frames(
            [Instance(self.surface, self.poses)],
            self.sensor,
            self.planes,
            channels=Channel.DEPTH,
            noise_parameters=self.noise_parameters,
            is_plane_dense=self.is_plane_dense,
        ).depths
