"""Feeds a firmware's entry points malformed frames under AddressSanitizer and UBSan."""

import shutil
import subprocess

import numpy as np
import pytest

from fuzz.builds import FINDER_LIMIT_BUILDS
from fuzz.findings import unpack_findings
from fuzz.subject import FUZZ_DIRECTORY, PARAMETER_BYTES, SANITIZERS, Subject, retarget_firmware

# Outlined checks compile faster than inline ones.
OUTLINE_CHECKS_FLAG = "--param=asan-instrumentation-with-call-threshold=0"
GCC = ["gcc", f"-fsanitize={SANITIZERS},bounds-strict", "-fno-sanitize-recover=all", OUTLINE_CHECKS_FLAG]


def generate_edge_case_frames(limits, u, v):
    """Edge-case frames that do not depend on the part."""
    yield from (0 * u * v + depth for depth in (0, 65535, limits.min_depth, limits.max_depth))
    yield (u + v) % 2 * limits.max_depth
    yield np.where((u + v) % 2, limits.min_depth, 65535)
    yield ((u == 0) & (v == 0)) * limits.min_depth
    yield ((u == u.max()) & (v == v.max())) * limits.max_depth
    yield ((u == 0) | (v == 0) | (u == u.max()) | (v == v.max())) * limits.min_depth


def generate_corrupted_frames(frame, limits, u, v, rng):
    """A view, clipped, with dropouts, and with shapes of about the part's size drawn in or over it."""
    depth = int(rng.choice([limits.min_depth, limits.max_depth, rng.integers(limits.min_depth, limits.max_depth)]))
    radius = rng.uniform(1, min(limits.max_extent_times_depth / depth, max(frame.shape)) / 2 + 1)
    x, y = u - rng.choice(u.ravel()), v - rng.choice(v.ravel())
    uniform = rng.random(frame.shape, np.float32)
    noise = depth + (2 * uniform - 1) * limits.max_depth_extent
    slope = depth + (x * rng.normal() + y * rng.normal()) * (limits.max_depth_extent / radius / 2)
    extremes = depth + np.where(uniform < rng.random(), -limits.max_depth_extent, limits.max_depth_extent)
    blob, line = x * x + y * y < radius**2, np.abs(x * rng.normal() + y * rng.normal()) < 1
    yield frame
    yield np.roll(frame, rng.integers(0, frame.shape), (0, 1))
    yield frame * (uniform < rng.random() ** 3)
    yield rng.integers(0, 65536, frame.shape, np.uint16)
    for mask in (blob, blob & line, blob & ((u + v) % 2 == 0), (x == 0) & (y == 0), frame > 0):
        values = [depth, noise, slope, extremes][rng.integers(4)]
        yield np.where(mask, np.clip(values, 0, 65535), frame * rng.integers(2, dtype=np.uint16))


def generate_cases(subject, count):
    rng, limits = np.random.default_rng(0), subject.limits
    v, u = np.indices(subject.shape, np.int32, sparse=True)
    corrupted = (
        frame for view in subject.render_frames(count) for frame in generate_corrupted_frames(view, limits, u, v, rng)
    )
    for frames in (generate_edge_case_frames(limits, u, v), corrupted):
        yield from (rng.bytes(PARAMETER_BYTES) + frame.astype(np.uint16).tobytes() for frame in frames)


def collect_sanitized_statuses(subject, directory, count, build=None):
    """Each entry point's statuses, on `count` corrupted views and the fuzzer's findings on that build."""
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    (flags, objects), statuses = subject.build_objects(directory, GCC), {}
    subprocess.run(
        ["gcc", *flags, "-c", FUZZ_DIRECTORY / "replay.c", FUZZ_DIRECTORY / "trial.c"], cwd=directory, check=True
    )
    with (directory / "cases").open("wb") as file:
        sizes = [file.write(case) for case in generate_cases(subject, count)]
    for entry in subject.entries:
        sources = [directory / "replay.o", directory / "trial.o", FUZZ_DIRECTORY / f"entries/{entry}.c"]
        subprocess.run([*GCC, *flags, *objects, *sources, "-lm", "-o", directory / entry], check=True)
        findings = unpack_findings(entry, build, directory)
        process = subprocess.run([directory / entry, directory / "cases", *findings], capture_output=True)
        statuses[entry] = process.stdout.decode().split()
        assert process.returncode == 0, f"{entry}, case {len(statuses[entry])}: {process.stderr.decode()}"
        assert len(statuses[entry]) == len(sizes) + len(findings)
    (directory / "cases").unlink()
    return {entry: set(values) for entry, values in statuses.items()}


def run_under_sanitizers(firmware, directory, count=150):
    return set().union(*collect_sanitized_statuses(Subject.from_firmware(firmware), directory, count).values())


def run_finder_under_sanitizers(firmware, build, directory):
    """Its statuses as compiled, and at each limit of the frame's size and optics."""
    statuses = [collect_sanitized_statuses(Subject.from_firmware(firmware), directory / build, 6, build)["find"]]
    for name, limit_build in FINDER_LIMIT_BUILDS.items():
        if limit_build.compile == build:
            count, subject = (
                1 if limit_build.sensor.width > 1000 else 2,
                retarget_firmware(firmware, limit_build.sensor, None),
            )
            statuses.append(collect_sanitized_statuses(subject, directory / name, count, name)["find"])
    return statuses
