"""Keeps frames that are slow to render in the pass cache: every target is calibrated and measured on the same ones."""

import math
from compression import zstd
from dataclasses import dataclass, fields
from typing import override

import numpy as np

from vacl_codegen.arrays import Frame
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.render.views import Views

# A coarser mesh renders faster than its frames are decompressed, and so does any mesh with a table behind it.
MIN_TRIANGLES_PER_PIXEL = 0.3
MIN_BATCH_FRAMES = 16  # for a cache entry of their own


@dataclass(frozen=True)
class CachedViews(Views):
    """Slices and modified copies are cached too."""

    @classmethod
    def from_views(cls, views: Views) -> CachedViews:
        return cls(*(getattr(views, field.name) for field in fields(views)))

    @override
    def render_depths(self) -> Frame:
        is_fine_mesh = len(self.surface.triangles) >= MIN_TRIANGLES_PER_PIXEL * math.prod(self.sensor.shape)
        if not is_fine_mesh or self.planes is not None or len(self) < MIN_BATCH_FRAMES:
            return super().render_depths()
        data = bytearray(zstd.decompress(_render_compressed(self)))
        return np.frombuffer(data, np.uint16).reshape(len(self), *self.sensor.shape)


@cache_pass
def _render_compressed(views: Views) -> bytes:
    return zstd.compress(Views.render_depths(views).data, level=1)
