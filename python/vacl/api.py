"""Compiles or loads a Firmware."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from vacl.firmware.geons import GeonFirmware
from vacl.firmware.parts import Firmware
from vacl.firmware.stream import StreamFirmware
from vacl_codegen.errors import CheckError
from vacl_codegen.ir.artifact import Artifact
from vacl_codegen.ir.geons.artifact import GeonArtifact
from vacl_codegen.ir.loading import load_artifact
from vacl_codegen.ir.part_artifact import PartArtifact
from vacl_codegen.passes.progress import PROGRESS_CALLBACK

# The compiler takes a second to import, so programs that only call `load` skip it.
lazy from vacl_codegen.backend.artifact_writer import list_previous_files, write_artifact
lazy from vacl_codegen.config.options import Spec, make_spec
lazy from vacl_codegen.pipelines.geons import compile_geons
lazy from vacl_codegen.pipelines.parts import compile_parts

FilePath = str | os.PathLike[str]
SHORT_CHECK_FRAMES, SHORT_GEON_CHECK_FRAMES = 150, 12


def compile(
    model: FilePath | Sequence[FilePath],
    out: FilePath | None = None,
    *,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> Firmware | GeonFirmware:
    """Compiles built-ins and mesh files, or one model file, into `out` (build/NAME by default).

    `options` are those of `vacl compile`. `progress` is called at the start of each step. Nothing is written until
    the program has passed a short cross-check.
    """
    spec = make_spec(model, options)
    output_directory = Path("build", spec.name) if out is None else Path(out)
    list_previous_files(output_directory)  # rejects an unusable output directory before compiling
    with PROGRESS_CALLBACK.set(progress):
        artifact, check_frames = _run_pipeline(spec)
    firmware = create_firmware(artifact, output_directory)
    progress("Checking the C against the Python reference")
    report = firmware.check(check_frames, spec.options.seed)
    if not report.ok:
        raise CheckError(f"the generated C differs from the reference, so nothing was written: {report.differences[0]}")
    for path in write_artifact(artifact, output_directory):
        progress(f"Keeping your own {path}; delete it to have it written")
    return firmware


def load(directory: FilePath) -> Firmware | GeonFirmware:
    """Loads a compiled directory. Its C is built for the host on first use, and cached."""
    return create_firmware(load_artifact(Path(directory)), Path(directory))


def _run_pipeline(spec: Spec) -> tuple[Artifact[Any], int]:
    """The artifact, and the number of frames on which to check it."""
    if spec.is_geons:
        return compile_geons(spec), SHORT_GEON_CHECK_FRAMES
    return compile_parts(spec), SHORT_CHECK_FRAMES


def create_firmware(artifact: Artifact[Any], directory: Path) -> Firmware | GeonFirmware:
    if isinstance(artifact, GeonArtifact):
        return GeonFirmware(artifact, directory)
    assert isinstance(artifact, PartArtifact)
    return (StreamFirmware if artifact.settings.streams else Firmware)(artifact, directory)
