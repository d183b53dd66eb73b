"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vacl_codegen.config.units import Unit

Directory = Annotated[Path, Argument(metavar="DIR", help="A compiled directory.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
FrameCount = Annotated[int | None, Option(min=1, max=1_000_000, help="How many frames to simulate.")]
FrameUnits = Annotated[Unit | None, Option(help="For frames that hold lengths, not raw samples.")]
Seed = Annotated[int, Option(min=0, help="The random seed of the simulated frames.")]
