"""The commands that take a compiled directory."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from typer import Argument, Option

import vacl
from vacl.cli.frontend import DatasetOptions, FrameOptions, Frontend
from vacl.cli.geon_frontend import GeonFrontend
from vacl.cli.parameters import AsJson, Directory, FrameCount, FrameUnits, Seed
from vacl.cli.part_frontend import PartFrontend
from vacl_codegen.errors import MismatchError

MAX_LISTED_DIFFERENCES = 10


def create_frontend(firmware: vacl.Firmware | vacl.GeonFirmware) -> Frontend[Any]:
    return GeonFrontend(firmware) if isinstance(firmware, vacl.GeonFirmware) else PartFrontend(firmware)


def check_command(directory: Directory, frames: FrameCount = None, seed: Seed = 1) -> None:
    """Compare the host C and the target's ELF with the Python reference."""
    try:
        firmware = vacl.load(directory)
    except MismatchError as mismatch:
        print(mismatch)
        raise typer.Exit(vacl.CheckError.exit_status) from None
    report = firmware.check(frames, seed)
    for difference in report.differences[:MAX_LISTED_DIFFERENCES]:
        print(difference)
    outcome = "no difference" if report.ok else f"{len(report.differences):,} differences"
    print(f"{create_frontend(firmware).format_check_counts(report)}: {outcome}")
    raise typer.Exit(0 if report.ok else vacl.CheckError.exit_status)


def run_command(
    directory: Directory,
    frames: Annotated[list[Path], Argument(metavar="FRAME...", help="Depth files, or directories of them.")],
    as_json: AsJson = False,
    frame_units: FrameUnits = None,
    overlay: Annotated[Path | None, Option(metavar="PNG|DIR", help="Draw the poses on each frame.")] = None,
) -> None:
    """Run the generated C on recorded frames."""
    create_frontend(vacl.load(directory)).run_frames(FrameOptions(frames, frame_units, as_json, overlay))


def find_command(
    directory: Annotated[Path, Argument(metavar="DIR", help="A directory compiled from geons.")],
    target: Annotated[str, Argument(metavar="TARGET", help="A volume or an object.")],
    frames: Annotated[list[Path], Argument(metavar="FRAME...", help="Depth files or images, or directories of them.")],
    as_json: AsJson = False,
    frame_units: FrameUnits = None,
    overlay: Annotated[Path | None, Option(metavar="PNG|DIR", help="Draw the matches on each frame.")] = None,
) -> None:
    """Find a simple volume, or an object made of volumes, in recorded frames."""
    create_frontend(vacl.load(directory)).find_target(target, FrameOptions(frames, frame_units, as_json, overlay))


def eval_command(
    directory: Directory,
    dataset: Annotated[Path | None, Argument(metavar="[BOP_DATASET]", help="Default: new simulated frames.")] = None,
    as_json: AsJson = False,
    frames: FrameCount = None,
    seed: Seed = 1,
    object_id: Annotated[int | None, Option("--object", help="The part's obj_id, if the dataset has several.")] = None,
    part: Annotated[str | None, Option(metavar="NAME", help="Which part, if the directory has several.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the poses as BOP's results file.")] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="Which camera, if the dataset has several.")] = None,
) -> None:
    """Score the target's ELF on frames with ground-truth poses."""
    options = DatasetOptions(dataset, object_id, csv, part, camera)
    metrics, text = create_frontend(vacl.load(directory)).evaluate_firmware(frames, seed, options)
    print(msgspec.json.encode(metrics).decode() if as_json else text)


def boot_command(
    directory: Directory,
    frames: Annotated[
        list[Path] | None,
        Argument(metavar="[FRAME]...", help="Depth files, or directories of them. Default: simulated."),
    ] = None,
    as_json: AsJson = False,
    frame_units: FrameUnits = None,
    cc: Annotated[str | None, Option(metavar="COMPILER", help="Build with it, not zig.")] = None,
) -> None:
    """Boot the firmware under QEMU: the self-test, then recorded frames."""
    create_frontend(vacl.load(directory)).boot_firmware(FrameOptions(frames or [], frame_units, as_json), cc)
