"""The functions of a firmware for CAD parts, and of its harness."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from vacl_codegen.arrays import Floats, Frame, Ints
from vacl_codegen.execution.calls.base import Calls
from vacl_codegen.execution.runners.protocol import Runner
from vacl_codegen.ir.abi import MAX_POSES, Call, ClassifyResult, LocateResult, PoseEstimate, PoseLayout, Records
from vacl_codegen.ir.c_types import build_dtype, concatenate_includes
from vacl_codegen.ir.entry_points import CLASSIFY
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY

EVERY_PART = -1
MAX_CANDIDATES = 255


class PartCalls[AnyRunner: Runner](Calls[AnyRunner]):
    @property
    def kernels(self) -> Sequence[str]:
        return self.library.kernels

    @cached_property
    def pose_layout(self) -> PoseLayout:
        return PoseLayout(self.get_dtype("vacl_pose"))

    @cached_property
    def _empty_view(self) -> Records:
        """As bytes, which NumPy copies faster than a record."""
        return np.zeros(self.get_dtype("vacl_view").itemsize, np.uint8)

    @cached_property
    def _decoded_views(self) -> dict[bytes, tuple[int, tuple[int, ...]]]:
        """A vacl_view points to constant data, so each is decoded once. There is one for each leaf."""
        return {}

    def classify(self, frame: Frame) -> ClassifyResult:
        work, view = self.create_workspace(), self._empty_view.copy()
        call = self.runner.call_function(f"{self.library.name}_classify", self._pack_frames(frame), work, view)
        leaf, candidates = self._decoded_views.get(key := view.tobytes()) or self._decode_view(key)
        return ClassifyResult(call, leaf, candidates, work)

    def _decode_view(self, data: bytes) -> tuple[int, tuple[int, ...]]:
        (view,), candidates = np.frombuffer(data, self.get_dtype("vacl_view")), tuple[int, ...]()
        if 0 < (count := int(view["candidate_count"])) <= MAX_CANDIDATES:
            candidates = int(view["aspect"]), *self.runner.read_memory(int(view["candidates"]), count)[1:]
        return self._decoded_views.setdefault(data, (int(view["leaf"]), candidates))

    def count_passes(self, work: Ints) -> int:
        """How many passes over the frame a stream took to classify it."""
        return int(work.view(self.workspace_dtype)["passes"][0])

    def locate(self, frame: Frame) -> LocateResult:
        layout, work, pose_count = self.pose_layout, self.create_workspace(), np.zeros(1, np.uint64)
        poses, function = np.empty(MAX_POSES, layout.dtype), f"{self.library.name}_locate"
        call = self.runner.call_function(function, self._pack_frames(frame), work, poses, MAX_POSES, pose_count)
        return LocateResult(call, layout.unpack_poses(poses[: pose_count.item()]), work)

    def track(self, frame: Frame, last: PoseEstimate) -> LocateResult:
        work, pose = self.create_workspace(), self.pose_layout.pack_pose(last)
        call = self.runner.call_function(f"{self.library.name}_track", self._pack_frames(frame), work, pose, pose)
        return LocateResult(call, [] if call.result else self.pose_layout.unpack_poses(pose), work)

    def find_poses(self, frame: Frame, last: PoseEstimate | None) -> LocateResult:
        """Tracks from `last`, or locates if it is None."""
        return self.track(frame, last) if last else self.locate(frame)

    def find_next_view(self, work: Ints, pose: PoseEstimate) -> Floats | None:
        """`work` is the workspace of the call that returned `pose`."""
        direction, record = np.zeros(3, np.float32), self.pose_layout.pack_pose(pose)
        call = self.runner.call_function(f"{self.library.name}_next_view", work, record, direction)
        return direction.astype(float) if call.result else None

    @cached_property
    def _calibration_dtype(self) -> np.dtype[Any]:
        source = concatenate_includes(self.library.files, self.library.entry.get_source_path(self.library.name))
        return build_dtype(source, "vacl_calibration", self.runner.pointer_bytes)

    def locate_with_thresholds(
        self, part: int, frames: Frame, thresholds: Sequence[float], last: PoseEstimate | None = None
    ) -> tuple[Ints, Records, Records]:
        """Runs with `thresholds`. Returns each frame's status, and its best vacl_pose and vacl_hypothesis.

        For EVERY_PART, `thresholds` are concatenated in part order. With `last`, every frame is tracked from it.
        """
        calibration, count = np.zeros(1, self._calibration_dtype), len(frames)
        calibration["part"] = part
        calibration["thresholds"][0].view(np.float32)[: len(thresholds)] = thresholds
        statuses, poses = np.zeros(count, np.int32), np.zeros(count, self.pose_layout.dtype)
        outputs = statuses, poses, np.zeros(count, self.get_dtype("vacl_hypothesis"))
        last_pose = None if last is None else self.pose_layout.pack_pose(last)
        self.runner.call_function("harness_locate", self._pack_frames(frames), count, calibration, last_pose, *outputs)
        return outputs

    @cached_property
    def _feature_words(self) -> int:
        entry, kernels = self.library.entry, (KERNEL_REGISTRY[name] for name in self.kernels)
        return (self.library.workspace_bytes if entry == CLASSIFY else entry.count_feature_bytes(kernels)) // 4

    def measure_features(self, frames: Frame, kernels: Sequence[str]) -> tuple[Ints, Ints]:
        """Each frame's status, and its workspace after running `kernels`, which must include their prerequisites."""
        is_selected, count = np.array([name in kernels for name in self.kernels], np.uint8), len(frames)
        statuses, workspaces = np.zeros(count, np.int32), np.zeros((count, self._feature_words), np.int32)
        self.runner.call_function(
            "harness_measure", self._pack_frames(frames), count, is_selected, workspaces, statuses
        )
        return statuses, workspaces

    def run_kernel(self, frame: Frame, work: Ints, kernel_index: int) -> Call:
        """`work` must hold the results of the kernel's prerequisites."""
        return self.runner.call_function("harness_run", self._pack_frames(frame), work, kernel_index)

    def run_stage(self, work: Ints, stage_index: int) -> int:
        """What one stage returns for the feature values in `work`: a leaf, or -1 minus the next stage's index."""
        return self.runner.call_function("harness_decide", work, stage_index).result
