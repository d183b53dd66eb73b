"""Writes a program to its output directory atomically, and never overwrites a file that vacl did not write."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from vacl_codegen.errors import InputError
from vacl_codegen.ir.artifact import MANIFEST, Artifact, compute_digest, is_extra, read_index

STAGING_PREFIX = ".vacl-"
JOURNAL = "journal.json"
STAGED_NAME = re.compile(r"(new|old)\d+|journal\.(json|tmp)")


class _Replacement(msgspec.Struct):
    """An entry of the journal. Entry i moves the file at `path` to old{i}, and then new{i} to `path`."""

    path: str
    new_digest: str | None  # None if the file is only removed


def list_previous_files(directory: Path) -> dict[str, str]:
    """The digests, by path, of the files that a previous compile wrote to `directory`."""
    _validate_output_directory(directory)
    return read_index(directory).files if (directory / MANIFEST).exists() else {}


def write_artifact(program: Artifact[Any], directory: Path) -> list[str]:
    """Returns the paths of the extra files that were not overwritten, because the user wrote or edited them."""
    with _report_write_errors(directory):
        _recover_interrupted_writes(directory)
        previous_digests = list_previous_files(directory)
        unchanged = [
            path for path, data in program.files.items() if _has_digest(directory / path, compute_digest(data))
        ]
        existing_extras = [path for path in program.files if is_extra(path) and (directory / path).exists()]
        user_files = [
            path
            for path in existing_extras
            if path not in unchanged and not _has_digest(directory / path, previous_digests.get(path))
        ]
        files = {path: data for path, data in program.files.items() if path not in user_files}
        _reject_overwrites(directory, files, generated_paths=[*previous_digests, *unchanged])
        # An outdated file that the user has since edited is kept as a user file.
        outdated = [
            path
            for path in previous_digests
            if path not in program.files and _has_digest(directory / path, previous_digests[path])
        ]
        _write_files(directory, {**files, MANIFEST: program.serialize_manifest()}, outdated)
    return user_files


def write_marked_files(files: dict[str, bytes], directory: Path, marker: bytes) -> None:
    """For output that has no manifest: a file counts as generated if it starts with `marker`."""
    with _report_write_errors(directory):
        _validate_output_directory(directory)
        _recover_interrupted_writes(directory)
        generated_paths = [
            path
            for path in files
            if (directory / path).is_file() and (directory / path).read_bytes().startswith(marker)
        ]
        _reject_overwrites(directory, files, generated_paths)
        _write_files(directory, files, [])


@contextmanager
def _report_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or directory}: cannot write the output: {error.strerror}") from error


def _validate_output_directory(directory: Path) -> None:
    if any(path.exists() and not path.is_dir() for path in (directory, *directory.parents)):
        raise InputError(f"{directory}: a file is in the way of the output directory")


def _reject_overwrites(directory: Path, paths: Iterable[str], generated_paths: list[str]) -> None:
    for path in paths:
        if (directory / path).is_dir() or ((directory / path).exists() and path not in generated_paths):
            raise InputError(f"{directory / path} was not written by vacl; move it, or choose another output directory")


def _write_files(directory: Path, files: dict[str, bytes], outdated: list[str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=directory) as staging:
        _replace_files(directory, Path(staging), files, outdated)


def _has_digest(path: Path, expected: str | None) -> bool:
    return path.is_file() and compute_digest(path.read_bytes()) == expected


def _replace_files(directory: Path, staging: Path, files: dict[str, bytes], outdated: list[str]) -> None:
    """Stages every file and a journal first. Only renames follow, and removing the journal commits them."""
    journal = [
        _Replacement(path, compute_digest(files[path]) if path in files else None) for path in [*outdated, *files]
    ]
    for index, entry in enumerate(journal):
        if entry.new_digest:
            (directory / entry.path).parent.mkdir(parents=True, exist_ok=True)
            (staging / f"new{index}").write_bytes(files[entry.path])
    (staging / "journal.tmp").write_bytes(msgspec.json.encode(journal))
    (staging / "journal.tmp").rename(staging / JOURNAL)
    try:
        for index, entry in enumerate(journal):
            if (directory / entry.path).exists():
                (directory / entry.path).replace(staging / f"old{index}")
            if entry.new_digest:
                (staging / f"new{index}").replace(directory / entry.path)
    except BaseException:
        _roll_back(directory, staging, journal)
        raise
    (staging / JOURNAL).unlink()


def _roll_back(directory: Path, staging: Path, journal: list[_Replacement]) -> None:
    """Undoes the renames that were made. It may itself be interrupted and repeated, and it keeps later edits."""
    for index, entry in reversed(list(enumerate(journal))):
        target, new, old = directory / entry.path, staging / f"new{index}", staging / f"old{index}"
        if not new.exists() and _has_digest(target, entry.new_digest):
            target.replace(new)
        if old.exists() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            old.replace(target)
    (staging / JOURNAL).unlink()


def _recover_interrupted_writes(directory: Path) -> None:
    """A process that was killed has left its staging directory, and perhaps a mixture of two programs."""
    for staging in directory.glob(f"{STAGING_PREFIX}*/"):
        if staging.is_symlink() or not all(STAGED_NAME.fullmatch(path.name) for path in staging.iterdir()):
            continue
        if (staging / JOURNAL).exists():
            _roll_back(directory, staging, _read_journal(staging / JOURNAL))
        shutil.rmtree(staging)


def _read_journal(path: Path) -> list[_Replacement]:
    try:
        journal = msgspec.json.decode(path.read_bytes(), type=list[_Replacement])
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: damaged ({error}); delete the output directory and compile again") from error
    for entry in journal:
        if Path(entry.path).anchor or ".." in Path(entry.path).parts:
            raise InputError(f"{path}: it lists a file outside the output directory: {entry.path}")
    return journal
