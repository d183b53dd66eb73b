"""Compares the host C and the target's ELF with the Python reference. Each algorithm supplies a Comparison."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.execution.runners.protocol import Runner
from vacl_codegen.ir.artifact import Artifact
from vacl_codegen.ir.entry_points import EntryPoint, Library

HOST = "host C"


@dataclass(frozen=True)
class CheckReport:
    frames: int
    located: int  # how many of the frames were also passed to locate
    values: int  # feature values and map items that were compared
    thresholds: int  # tested from both sides
    differences: tuple[str, ...]
    poses_by_reference: bool = True  # False if the target's poses were compared with the host's

    @property
    def ok(self) -> bool:
        return not self.differences


@dataclass(frozen=True)
class Case[AnyCalls]:
    """One input of one function, whose expected results the reference has computed."""

    function: str
    builds: Mapping[str, AnyCalls]  # on which it runs, by name
    list_mismatches: Callable[[AnyCalls], Iterable[str]]  # runs it on one build
    value_count: int = 0  # compared on each build


class Comparison[Input](ABC):
    """`Input` is a frame, with whatever else its cases need."""

    threshold_count = 0
    has_pose_reference = True

    @abstractmethod
    def generate_inputs(self, count: int, seed: int) -> Iterator[Input]:
        """About `count` simulated frames, and the edge cases."""

    @abstractmethod
    def generate_cases(self, item: Input) -> Iterator[Case[Any]]: ...

    def generate_frameless_cases(self) -> Iterable[Case[Any]]:
        return ()


def load_builds[AnyCalls](
    artifact: Artifact[Any], entry: EntryPoint, bind_calls: Callable[[Runner, Library], AnyCalls]
) -> dict[str, AnyCalls]:
    """The host's build of the current sources, and the stored ELF."""
    library, target = artifact.libraries[entry], artifact.settings.target
    return {
        HOST: bind_calls(HostRunner(library), library),
        f"{target} ELF": bind_calls(EmulatorRunner(artifact.get_elf(entry), target), library),
    }


def run_check(comparison: Comparison[Any], count: int, seed: int) -> CheckReport:
    differences, value_count, frame_count, located_count = list[str](), 0, 0, 0

    def run_case(case: Case[Any], label: str) -> int:
        for build_name, calls in case.builds.items():
            differences.extend(f"{label}, {build_name}: {mismatch}" for mismatch in case.list_mismatches(calls))
        return case.value_count * len(case.builds)

    for case in comparison.generate_frameless_cases():
        value_count += run_case(case, case.function)
    for item in comparison.generate_inputs(count, seed):
        for case in comparison.generate_cases(item):
            value_count += run_case(case, f"{case.function}, frame {frame_count}")
            located_count += case.function == "locate"
        frame_count += 1
    return CheckReport(
        frame_count,
        located_count,
        value_count,
        comparison.threshold_count,
        tuple(differences),
        comparison.has_pose_reference,
    )


def describe_first_mismatch(values: Iterable[tuple[str, Any, Any]]) -> list[str]:
    """`values` are a name, the actual and the expected value, in computation order: later mismatches follow from it."""
    for name, actual, expected in values:
        if isinstance(expected, np.ndarray) and np.shape(actual) == expected.shape:
            for index in np.flatnonzero(actual != expected)[:1]:
                return [f"{name}[{index}] is {actual[index]}, not {expected[index]}"]
        elif isinstance(actual, np.ndarray) or isinstance(expected, np.ndarray) or actual != expected:
            return [f"{name} is {actual}, not {expected}"]
    return []
