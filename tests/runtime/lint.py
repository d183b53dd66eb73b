"""Runs clang-tidy on each runtime file alone: python -m runtime.lint"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runtime.configurations import BOARD_FLAGS, RUNTIME_DIRECTORY, list_runtime_files, list_standalone_builds

CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")
CONFIG_FILE = Path(__file__).parents[2] / ".clang-tidy"
FLAGS = ["-xc", "-std=c99", "-ffreestanding", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wno-unused-function"]
# The analyzer's default of 225,000 nodes per function takes minutes.
ANALYZER_FLAGS = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=2000"]
# Checks skip system headers, which halves the time.
TABLES_FLAG = "--system-header-prefix=generated/vacl_tables"


def run_clang_tidy(path: Path, flags: list[str]) -> str:
    """The findings; empty if there are none."""
    command = [CLANG_TIDY, "--quiet", f"--config-file={CONFIG_FILE}", path, "--", *FLAGS, *ANALYZER_FLAGS]
    process = subprocess.run([*command, TABLES_FLAG, *flags], capture_output=True, text=True)
    return f"{process.stdout}{process.stderr}{path}: clang-tidy failed\n" if process.returncode else ""


def main() -> int:
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(os.process_cpu_count()) as executor:
        builds = [*list_standalone_builds(Path(directory)), *BOARD_FLAGS.items()]
        findings = list(executor.map(lambda build: run_clang_tidy(RUNTIME_DIRECTORY / build[0], build[1]), builds))
    uncovered = sorted(set(list_runtime_files()) - {path for path, _ in builds})
    findings += [f"{path}: no configuration includes it\n" for path in uncovered]
    print("".join(findings) or f"clang-tidy: no findings in {len(builds)} builds\n", end="")
    return any(findings)


if __name__ == "__main__":
    sys.exit(main())
