"""The layout of a frame in the buffer that the C reads. In Python a frame is a dense array, by default of uint16."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vacl_codegen.arrays import Frame

type SampleType = Literal["uint8", "uint16", "int16", "float"]
type ByteOrder = Literal["little", "big"]

DTYPE_CODES = {"uint8": "u1", "uint16": "u2", "int16": "i2", "float": "f4"}
MAX_SAMPLE, MAX_SIGNED_SAMPLE = 65535, 32767


@dataclass(frozen=True)
class FrameLayout:
    height: int
    width: int
    stride: int  # elements from the start of one row to that of the next
    sample_type: SampleType
    byte_order: ByteOrder = "little"
    float_scale: float = 1.0  # integer samples per unit of a float sample

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype({"little": "<", "big": ">"}[self.byte_order] + DTYPE_CODES[self.sample_type])

    @property
    def c_type(self) -> str:
        return "float" if self.sample_type == "float" else f"{self.sample_type}_t"

    @property
    def is_big_endian(self) -> bool:
        return self.byte_order == "big" and self.dtype.itemsize > 1

    @property
    def element_count(self) -> int:
        return self.height * self.stride

    @property
    def byte_count(self) -> int:
        return self.element_count * self.dtype.itemsize

    def pack_frames(self, frames: NDArray[Any]) -> NDArray[Any]:
        """(..., height, width) samples as C-contiguous buffers. Frames that are buffers already are not copied."""
        if self.float_scale != 1 and frames.dtype.kind != "f":
            frames = frames / self.float_scale
        if self.stride > self.width:
            frames = np.pad(frames, [(0, 0)] * (frames.ndim - 1) + [(0, self.stride - self.width)])
        return np.ascontiguousarray(frames, self.dtype)


def round_float_samples(values: NDArray[Any], float_scale: float) -> Frame:
    """Rounds as the C does: half up, with 0 for NaN, negative values and values above MAX_SAMPLE."""
    with np.errstate(all="ignore"):
        # The product of two float32 values is exact in float64.
        samples = np.floor(values.astype(np.float32).astype(float) * float(np.float32(float_scale)) + 0.5)
    return np.where((samples > 0) & (samples <= MAX_SAMPLE), samples, 0).astype(np.uint16)
