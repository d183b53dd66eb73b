"""Paths, compiles, datasets and emulator runners that several benchmarks use."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import vacl
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.calls.parts import PartCalls
from vacl_codegen.execution.part_builds import load_emulated_calls
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.ir.entry_points import FIND, LOCATE

ROOT = Path(__file__).resolve().parents[2]
DATA_DIRECTORY = ROOT.parent / "shared/data"
PEER_SCRIPT = ROOT.parent / "shared/peers/peers.py"
OUTPUT_DIRECTORY = ROOT / "build/bench"
SIMULATED_DIRECTORY, SIMULATED_DISTANCE = DATA_DIRECTORY / "simulated", "260:360"
TLESS_MODELS_INFO = DATA_DIRECTORY / "tless/models_info.json"
COMPILER = "arm-none-eabi-gcc"
# The parts on which the pose search and the verifier were tuned. The simulated datasets were all used too.
TUNING_PARTS = {"T-LESS 13", "T-LESS 18", "T-LESS 27", "extruder-idler", "sheet_metal_clip"}


def require_compiler():
    if not shutil.which(COMPILER):
        sys.exit(f"This benchmark needs {COMPILER} on PATH")


def require_compiler_and_data():
    require_compiler()
    if not DATA_DIRECTORY.is_dir():
        sys.exit(f"This benchmark needs the data directory {DATA_DIRECTORY}; see docs/run-the-benchmarks.md")


def format_held_out(part_name):
    return "no" if part_name in TUNING_PARTS else "yes"


def get_tless_path(object_id):
    return DATA_DIRECTORY / f"tless/obj_{object_id:06d}.ply"


def get_dataset_model(dataset):
    return dataset / "models/obj_000001.ply"


def get_simulated_options(dataset):
    """The compile options for a dataset in SIMULATED_DIRECTORY, whose name ends in its scene."""
    scene = dataset.name.rpartition("-")[2]
    return {"sensor": dataset / "sensor.toml", "distance": SIMULATED_DISTANCE, "scene": scene}


def compile_firmware(label, model, **options):
    """Compiles into OUTPUT_DIRECTORY / `label`. The environment variable SAMPLES is the default for `samples`."""
    options = ({"samples": int(os.environ["SAMPLES"])} if "SAMPLES" in os.environ else {}) | options
    return vacl.compile(model, out=OUTPUT_DIRECTORY / label, cc=COMPILER, **options)


def compile_dataset(dataset, **options):
    return compile_firmware(dataset.name, get_dataset_model(dataset), sensor=dataset / "sensor.toml", **options)


def read_dataset_frames(dataset, sensor):
    return [vacl.read_frame(path, sensor) for path in sorted(dataset.glob("test/*/depth/*.png"))]


def create_classify_calls(firmware, elf=None):
    """`elf` replaces the firmware's own image of `classify`."""
    return load_emulated_calls(
        firmware.manifest.context, elf or firmware.program.elf, firmware.manifest.workspace_bytes
    )


def create_locate_calls(firmware):
    program = firmware.program
    return PartCalls(EmulatorRunner(program.locate_elf, program.settings.target), program.libraries[LOCATE])


def create_find_calls(firmware):
    program = firmware.program
    return GeonCalls(EmulatorRunner(program.elf, program.settings.target), program.libraries[FIND])


def count_next_view_instructions(calls, work, pose):
    """Forces `ambiguous` on `pose`, because `next_view` returns at once for an unflagged pose."""
    calls.find_next_view(work, pose._replace(ambiguous=True))
    return calls.runner.calls[-1].instructions


def split_poses(views):
    """The ground truth of each view, as the one-element `Poses` that `score_poses` expects."""
    return [views.poses[index : index + 1] for index in range(len(views))]


def has_unflagged_pose(firmware, frame):
    return any(not pose.ambiguous for pose in firmware.locate(frame))


def measure_frame_microseconds(function, frames):
    """The mean duration of `function(frame)`, in the fastest of three passes over `frames`."""
    durations = []
    for _ in range(3):
        start = time.perf_counter()
        for frame in frames:
            function(frame)
        durations.append(1e6 * (time.perf_counter() - start) / len(frames))
    return min(durations)


def run_peer(method, dataset):
    """Runs PEER_SCRIPT under the interpreter in the environment variable PEERS, and returns its JSON result."""
    command = [os.environ["PEERS"], PEER_SCRIPT, method, dataset]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1])
