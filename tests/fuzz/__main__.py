"""Fuzzes the generated C with libFuzzer. Each finding is kept in findings/, where the tests replay it."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from functools import cache

import numpy as np

import vacl
from fuzz.builds import COMPILE_OPTIONS, ENTRIES, FINDER_LIMIT_BUILDS, LIMIT_BUILDS
from fuzz.findings import save_finding
from fuzz.subject import FUZZ_DIRECTORY, PARAMETER_BYTES, SANITIZERS, Subject, retarget_firmware

OUTPUT_DIRECTORY = FUZZ_DIRECTORY.parents[1] / "build/fuzz"
CLANG = ["clang", "-g", "-O2", "-fno-sanitize-recover=all"]
COMMAND_BYTES, MAX_COMMANDS, VIEW_COUNT = 16, 16, 64
VIEW_PIXELS = 4_000_000
CASE_TIMEOUT_S = 30


@cache
def compile_firmware(name):
    return vacl.compile(out=OUTPUT_DIRECTORY / name / "firmware", **COMPILE_OPTIONS[name])


@cache
def prepare_build(build):
    """The build's entry points, flags and objects. Its views are written to its directory."""
    if limit_build := (LIMIT_BUILDS | FINDER_LIMIT_BUILDS).get(build):
        subject = retarget_firmware(compile_firmware(limit_build.compile), limit_build.sensor, limit_build.distance)
    else:
        subject = Subject.from_firmware(compile_firmware(build))
    flags, objects = subject.build_objects(
        OUTPUT_DIRECTORY / build, [*CLANG, f"-fsanitize=fuzzer-no-link,{SANITIZERS}"]
    )
    np.array(list(subject.render_frames(max(min(VIEW_COUNT, VIEW_PIXELS // np.prod(subject.shape)), 4)))).tofile(
        OUTPUT_DIRECTORY / build / "views"
    )
    return subject.entries, flags, objects


def link_fuzzer(entry, build):
    # Only the firmware is instrumented for coverage, and the frame generator is not sanitized, for speed.
    program, (entries, flags, objects) = OUTPUT_DIRECTORY / build / entry, prepare_build(build)
    if entry not in entries:
        sys.exit(f"The build '{build}' has no entry point '{entry}', only {', '.join(entries)}")
    generator = OUTPUT_DIRECTORY / build / "frame_generator.o"
    subprocess.run([*CLANG, *flags, "-c", FUZZ_DIRECTORY / "frame_generator.c", "-o", generator], check=True)
    sources = [*flags, *objects, generator, FUZZ_DIRECTORY / "trial.c", FUZZ_DIRECTORY / f"entries/{entry}.c"]
    untraced = "-fno-sanitize-coverage=inline-8bit-counters,trace-cmp,pc-table,indirect-calls"
    subprocess.run([*CLANG, f"-fsanitize=fuzzer,{SANITIZERS}", untraced, *sources, "-lm", "-o", program], check=True)
    return program


def seed_corpus(corpus):
    """Each view as it is, and after a few random draw commands."""
    corpus.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    for view in range(VIEW_COUNT):
        plain = bytes(PARAMETER_BYTES) + bytes([0, 0, view]).ljust(COMMAND_BYTES, b"\0")
        (corpus / f"view-{view}").write_bytes(plain)
        mutated = rng.bytes(PARAMETER_BYTES) + plain[PARAMETER_BYTES:] + rng.bytes(COMMAND_BYTES * (1 + view % 3))
        (corpus / f"mutated-{view}").write_bytes(mutated)


def run_fuzzer(entry, build, seconds):
    """Returns whether there was no finding."""
    program = link_fuzzer(entry, build)
    corpus, crash, log = (program.with_suffix(suffix) for suffix in (".corpus", ".crash", ".log"))
    seed_corpus(corpus)
    crash.unlink(missing_ok=True)
    environment = os.environ | {"FUZZ_VIEWS": str(OUTPUT_DIRECTORY / build / "views")}
    options = {
        "max_total_time": seconds,
        "max_len": PARAMETER_BYTES + MAX_COMMANDS * COMMAND_BYTES,
        "timeout": CASE_TIMEOUT_S,
        "exact_artifact_path": crash,
    }
    with log.open("wb") as file:
        command = [program, corpus, *(f"-{name}={value}" for name, value in options.items())]
        failed = subprocess.run(command, env=environment, stderr=file).returncode
    lines = log.read_text(errors="replace")
    if not failed:
        cases, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", lines)[-1]
        print(f"{entry} on {build}: {int(cases):,} cases reached {edges} edges; nothing found", flush=True)
        return True
    print(
        f"{entry} on {build}:", *re.findall(r".*(?:runtime error|Assertion failed|SUMMARY).*", lines), log, sep="\n  "
    )
    if crash.exists():
        case = program.with_suffix(".case")
        subprocess.run([program, crash], env=environment | {"FUZZ_CASE": str(case)}, capture_output=True, check=True)
        print(f"  kept as {save_finding(entry, build, case.read_bytes())}", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("entries", nargs="*", metavar="ENTRY", help=f"of {', '.join(ENTRIES)}; default: all")
    parser.add_argument("--seconds", type=int, default=600, help="for each entry point, shared among its builds")
    parser.add_argument(
        "--build",
        action="append",
        choices=[*COMPILE_OPTIONS, *LIMIT_BUILDS, *FINDER_LIMIT_BUILDS],
        help="may be given many times",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.entries if name not in ENTRIES]:
        parser.error(f"unknown entry point '{unknown[0]}'; known: {', '.join(ENTRIES)}")
    if not shutil.which("clang"):
        sys.exit("Fuzzing needs clang and its runtime: on Debian 12, apt-get install clang libclang-rt-14-dev")
    results = []
    for entry in arguments.entries or ENTRIES:
        builds = arguments.build or ENTRIES[entry].builds
        results += [run_fuzzer(entry, build, max(arguments.seconds // len(builds), 1)) for build in builds]
    sys.exit(0 if all(results) else 1)


main()
