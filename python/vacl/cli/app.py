"""The command line. Results go to stdout; progress and errors go to stderr."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated
lazy from importlib.metadata import version

import typer
from typer import Argument, Option
lazy from rich.console import Console
lazy from rich.progress import Progress, TextColumn, TimeElapsedColumn

import vacl
from vacl.cli.directory_commands import (
    boot_command,
    check_command,
    create_frontend,
    eval_command,
    find_command,
    run_command,
)
from vacl.cli.sensor_commands import calibrate_command, sensors_command
from vacl.cli.simulate_command import simulate_command
from vacl.cli.solve_command import solve_command
from vacl_codegen.config.targets import TARGETS

app = typer.Typer(
    help="Compile a CAD model and a depth sensor into minimum-cost C.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Repeated = list[str] | None  # a repeatable option


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"vacl {version('vacl')}")
        raise typer.Exit


@app.callback()
def parse_global_options(
    _: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


@contextmanager
def _show_progress() -> Iterator[Callable[[str], None]]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda step: print(step, file=sys.stderr, flush=True)
        return
    # No refresh thread: the STEP reader captures stderr while it runs.
    with Progress(
        TimeElapsedColumn(), TextColumn("{task.description}"), console=console, auto_refresh=False
    ) as display:

        def start_step(step: str) -> None:
            for task in display.task_ids[-1:]:
                display.stop_task(task)
            display.add_task(step, total=None)

        yield start_step


@app.command("compile")
def compile_command(
    context: typer.Context,
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="polyhedron, house, airplane, geons, a mesh or a TOML file.")
    ],
    out: Annotated[Path | None, Option("-o", "--out", metavar="DIR", help="Default: build/NAME.")] = None,
    name: Annotated[str | None, Option(help="Prefix of the C symbols. Default: the model's name.")] = None,
    sensor: Annotated[str | None, Option(metavar="PRESET|FILE", help="Default: 128 x 128.")] = None,
    distance: Annotated[str | None, Option(metavar="NEAR:FAR", help="Depth of the part's centre, in mm.")] = None,
    scene: Annotated[
        str | None, Option(metavar="free|table", help="One part in any rotation, or parts on a plane.")
    ] = None,
    views: Annotated[str | None, Option(metavar="X,Y,Z:DEGREES", help="Only views near this CAD direction.")] = None,
    units: Annotated[str | None, Option(metavar="mm|cm|m|in", help="Of a mesh file that states none.")] = None,
    target: Annotated[str | None, Option(metavar="NAME", help=f"{', '.join(TARGETS)}. Default: cortex-m4.")] = None,
    stream: Annotated[bool | None, Option("--stream", help="Classify row by row, with no frame buffer.")] = None,
    cc: Annotated[str | None, Option(metavar="COMPILER", help="Measure and build with it, not zig.")] = None,
    costs: Annotated[str | None, Option(metavar="FILE", help="Cycles measured on your processor.")] = None,
    method: Annotated[
        str | None, Option(metavar="measured|paper", help="How tests and their costs are derived.")
    ] = None,
    unit_costs: Annotated[Repeated, Option("--unit-cost", metavar="OPERATION=COST", help="For --method paper.")] = None,
    faces: Annotated[
        Repeated, Option("--face", metavar="NAME=X,Y,Z", help="A face that defines aspects, by a point on it.")
    ] = None,
    priors: Annotated[Repeated, Option("--prior", metavar="ASPECT=SHARE", help="Its fraction of the frames.")] = None,
    symmetry: Annotated[str | None, Option(metavar="auto|exact|near", help="Whether small details count.")] = None,
    accuracy: Annotated[
        str | None, Option(metavar="SHARE", help="The minimum aspect accuracy, as 0.98 or 98%.")
    ] = None,
    flash: Annotated[str | None, Option(metavar="BYTES", help="The flash budget, as 32768 or 32K.")] = None,
    ram: Annotated[str | None, Option(metavar="BYTES", help="The RAM budget, excluding the frame.")] = None,
    locate: Annotated[bool | None, Option(help="Also build locate and track, as by default.")] = None,
    input: Annotated[str | None, Option(metavar="depth|grey", help="For geons. Default: depth.")] = None,
    objects: Annotated[str | None, Option(metavar="FILE", help="For geons: the object database.")] = None,
    find: Annotated[Repeated, Option(metavar="TARGET,...", help="For geons: only these. Default: all.")] = None,
    samples: Annotated[int | None, Option(help="Training views. Default: up to 200,000.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
) -> None:
    """Search for the minimum-cost tree, write it as C, link it and check it."""
    options = {key: value for key, value in context.params.items() if key not in ("models", "out") and value != ()}
    with _show_progress() as progress:
        firmware = vacl.compile(models, out, progress=progress, **options)
    print(create_frontend(firmware).format_compile_summary())


app.command("check")(check_command)
app.command("run")(run_command)
app.command("eval")(eval_command)
app.command("find")(find_command)
app.command("simulate")(simulate_command)
app.command("boot")(boot_command)
app.command("solve")(solve_command)
app.command("sensors")(sensors_command)
app.command("calibrate")(calibrate_command)


def main() -> None:
    # Exiting by an exception lets a compile restore the files that it was replacing.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app(prog_name="vacl")
    except vacl.VaclError as error:
        print(f"vacl: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
