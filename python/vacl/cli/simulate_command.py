"""`vacl simulate`. The renderer is slow to import, so it is imported only when the command runs."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Option

import vacl
from vacl.cli.directory_commands import create_frontend
from vacl.cli.parameters import AsJson, Directory, Seed
lazy from vacl.simulation.report import format_report_lines, run_simulation
lazy from vacl.simulation.strip import write_strip


def simulate_command(
    directory: Directory,
    trials: Annotated[int, Option(min=1, max=2000, help="How many ambiguous views to start from.")] = 5,
    seed: Seed = 1,
    part: Annotated[str | None, Option(metavar="NAME", help="A part or a volume. Default: each in turn.")] = None,
    strip: Annotated[Path | None, Option(metavar="PNG", help="The images. Default: NAME.simulation.png.")] = None,
    as_json: AsJson = False,
) -> None:
    """Resolve ambiguous views by moving a simulated camera as the generated C proposes."""
    firmware = vacl.load(directory)
    simulation = run_simulation(create_frontend(firmware).generate_worlds(part, seed), trials, seed)
    report = simulation.build_report()
    print(msgspec.json.encode(report).decode() if as_json else "\n".join(format_report_lines(report)))
    if simulation.trials:
        path = strip or Path(f"{firmware.name}.simulation.png")
        write_strip(path, simulation.trials, firmware.sensor)
        print(f"Wrote {path}", file=sys.stderr)
