"""Builds `locate` for the host and for the target, before the rest of the program exists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from vacl_codegen.arrays import Frame
from vacl_codegen.backend.c_source import emit_classifier_files
from vacl_codegen.backend.header_source import emit_header
from vacl_codegen.backend.locate_source import emit_locate_files
from vacl_codegen.execution.calls.parts import EVERY_PART
from vacl_codegen.execution.linking import link_firmware
from vacl_codegen.execution.part_builds import EmulatedPartCalls, HostPartCalls, load_emulated_calls, load_host_calls
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.abi import PoseEstimate
from vacl_codegen.ir.decision_tree import Leaf, Stage, Tree
from vacl_codegen.ir.entry_points import LOCATE
from vacl_codegen.ir.kernels.registry import SPARSE_KERNELS, resolve_prerequisites
from vacl_codegen.ir.manifest import CompileContext
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.ir.pose.thresholds import Thresholds
from vacl_codegen.ir.pose.workspace import count_workspace_bytes
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.pose.calibration import CalibrationRun, run_trial
from vacl_codegen.render.views import Views

ONE_LEAF = Tree((Stage(("part", SPARSE_KERNELS[0]), Leaf((0,)), 1.0),))


@dataclass(frozen=True)
class LocateCode:
    """All that determines the C of `locate`."""

    context: CompileContext
    tree: Tree
    parameters: Sequence[ModelParameters]

    @property
    def kernels(self) -> tuple[str, ...]:
        return tuple(kernel.name for kernel in resolve_prerequisites(self.tree.kernels))

    @property
    def workspace_bytes(self) -> int:
        return count_workspace_bytes(self.context, resolve_prerequisites(self.tree.kernels))

    @cached_property
    def host_runner(self) -> HostPartCalls:
        return load_host_calls(self.context, self._emit_files(), self.kernels, LOCATE)

    def link_elf(self, toolchain: Toolchain) -> bytes:
        return link_firmware(self.context.name, self._emit_files(), toolchain, LOCATE)

    def load_elf(self, elf: bytes) -> EmulatedPartCalls:
        return load_emulated_calls(self.context, elf, self.workspace_bytes)

    def _emit_files(self) -> Mapping[str, str]:
        context = self.context
        files = emit_classifier_files(context, ONE_LEAF, None)
        files |= emit_locate_files(context, self.tree, None, self.parameters)
        return files | {f"src/{context.name}.h": emit_header(context, ONE_LEAF, None, self.tree)}


@dataclass(frozen=True)
class CalibratedCode:
    """The host build, run with every model's final thresholds without a rebuild."""

    code: LocateCode
    thresholds: list[float]

    def run_trial(self, views: list[Views]) -> CalibrationRun:
        runner = self.code.host_runner
        return run_trial(
            lambda frames, _: runner.locate_with_thresholds(EVERY_PART, frames, self.thresholds), views, Thresholds()
        )

    def find_poses(self, frame: Frame, last: PoseEstimate | None) -> list[PoseEstimate]:
        runner = self.code.host_runner
        statuses, records, _ = runner.locate_with_thresholds(EVERY_PART, frame[None], self.thresholds, last)
        return runner.pose_layout.unpack_poses(records) if statuses[0] == Status.OK else []
