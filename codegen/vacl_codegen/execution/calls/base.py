"""What the calls of parts and of geons share."""

from functools import cached_property
from typing import Any

import numpy as np

from vacl_codegen.execution.runners.protocol import Runner
from vacl_codegen.ir.abi import POISON_BYTE, Records
from vacl_codegen.ir.c_types import build_dtype
from vacl_codegen.ir.entry_points import Library


class Calls[AnyRunner: Runner]:
    """Frames must have the sensor's raw shape. Thread-safe if `runner` is."""

    def __init__(self, runner: AnyRunner, library: Library) -> None:
        self.runner, self.library = runner, library
        self._pack_frames = library.frame_layout.pack_frames

    def get_dtype(self, type_name: str) -> np.dtype[Any]:
        """The layout, on this runner, of a type that the library's headers declare."""
        return build_dtype(self.library.declarations, type_name, self.runner.pointer_bytes)

    @cached_property
    def workspace_dtype(self) -> np.dtype[Any]:
        return self.get_dtype(self.library.workspace_type)

    @cached_property
    def _initial_workspace(self) -> Records:
        return np.frombuffer(POISON_BYTE * self.library.workspace_bytes, np.int32)

    def create_workspace(self) -> Records:
        """As 32-bit words, filled with POISON_BYTE."""
        return self._initial_workspace.copy()
