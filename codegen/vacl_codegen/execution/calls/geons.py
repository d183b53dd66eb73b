"""The functions of a firmware that finds volumes."""

from functools import cached_property
from typing import Any

import numpy as np

from vacl_codegen.execution.calls.base import Calls
from vacl_codegen.execution.runners.protocol import Runner
from vacl_codegen.ir.abi import MAX_MATCHES, FindResult, Records


class GeonCalls[AnyRunner: Runner](Calls[AnyRunner]):
    """A workspace is an array of one record."""

    @cached_property
    def match_dtype(self) -> np.dtype[Any]:
        return self.get_dtype("vacl_match")

    @cached_property
    def move_dtype(self) -> np.dtype[Any]:
        return self.get_dtype("vacl_move")

    def create_workspace(self) -> Records:
        return super().create_workspace().view(self.workspace_dtype)

    def recover_faces(self, frame: Records) -> Records:
        """Returns a workspace that holds the faces of `frame`."""
        work = self.create_workspace()
        self.runner.call_function(f"{self.library.name}_recover", self._pack_frames(frame), work)
        return work

    def find_matches(self, frame: Records, target: int) -> FindResult:
        work, matches = self.create_workspace(), np.zeros(MAX_MATCHES, self.match_dtype)
        function, match_count = f"{self.library.name}_find", np.zeros(1, np.uint64)
        call = self.runner.call_function(
            function, self._pack_frames(frame), work, target, matches, MAX_MATCHES, match_count
        )
        return FindResult(call, matches[: match_count.item()], work)

    def rank_candidates(self, work: Records, target: int, capacity: int = MAX_MATCHES) -> Records:
        """The matches for `target` among the faces in `work`."""
        matches = np.zeros(capacity, self.match_dtype)
        return matches[
            : self.runner.call_function(f"{self.library.name}_attend", work, target, matches, capacity).result
        ]

    def propose_move(self, work: Records, volume: np.void) -> Records | None:
        move = np.zeros(1, self.move_dtype)
        call = self.runner.call_function(f"{self.library.name}_propose", work, np.asarray(volume), move)
        return move if call.result else None

    def confirm_move(self, work: Records, move: Records, u: int, v: int) -> Records:
        """Returns zero or one match. The events of `move` are marked in place."""
        match = np.zeros(1, self.match_dtype)
        return match[: self.runner.call_function(f"{self.library.name}_confirm", work, move, u, v, match).result]
