"""Loads the C of CAD parts during a compile, before there is an artifact."""

from collections.abc import Mapping, Sequence

from vacl_codegen.backend.header_source import emit_shared_header
from vacl_codegen.execution.calls.parts import PartCalls
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.ir.entry_points import CLASSIFY, EntryPoint, Library, get_header_path
from vacl_codegen.ir.manifest import CompileContext

type HostPartCalls = PartCalls[HostRunner]
type EmulatedPartCalls = PartCalls[EmulatorRunner]


def make_library(
    context: CompileContext, files: Mapping[str, str], kernels: Sequence[str] = (), entry: EntryPoint = CLASSIFY
) -> Library:
    return Library(context.name, entry, files, context.sensor.frame_layout, kernels)


def load_host_calls(
    context: CompileContext, files: Mapping[str, str], kernels: Sequence[str], entry: EntryPoint = CLASSIFY
) -> HostPartCalls:
    library = make_library(context, files, kernels, entry)
    return PartCalls(HostRunner(library), library)


def load_emulated_calls(context: CompileContext, elf: bytes, workspace_bytes: int) -> EmulatedPartCalls:
    """For an ELF of the current format. The workspace is opaque, so only the types of vacl.h are needed."""
    files = {get_header_path(context.name): emit_shared_header()}
    library = Library(context.name, CLASSIFY, files, context.sensor.frame_layout, (), workspace_bytes)
    return PartCalls(EmulatorRunner(elf, context.target), library)
