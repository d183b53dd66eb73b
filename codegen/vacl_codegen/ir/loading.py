"""Reads a compiled directory, and rejects it unless it is still consistent.

vacl.json must equal the compile's copy of it, and every file but the C in src/ must have the digest that it records.
The C may be edited, as long as it keeps the interface that vacl.json describes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from reprlib import repr as abbreviate
from typing import Any, NoReturn

import msgspec

from vacl_codegen.errors import InputError, MismatchError
from vacl_codegen.ir.artifact import (
    MANIFEST,
    MANIFEST_COPY,
    PARTS_KIND,
    Artifact,
    compute_digest,
    is_extra,
    read_index,
    read_record,
)
from vacl_codegen.ir.entry_points import get_header_path
from vacl_codegen.ir.geons.artifact import GeonArtifact
from vacl_codegen.ir.geons.manifest import GEONS_KIND
from vacl_codegen.ir.manifest import FORMAT, OLDEST_FORMAT
from vacl_codegen.ir.migrations import has_manifest_copy, list_header_mismatches
from vacl_codegen.ir.part_artifact import PartArtifact

ARTIFACT_TYPES: dict[str, type[Artifact[Any]]] = {PARTS_KIND: PartArtifact, GEONS_KIND: GeonArtifact}
MAX_LISTED_MISMATCHES = 5
ADVICE = "restore it, or compile again"


class _ListedFiles(dict[str, bytes]):
    def __missing__(self, path: str) -> NoReturn:
        raise InputError(f"{MANIFEST}: 'files' does not list {path}; {ADVICE}")


def load_artifact(directory: Path) -> Artifact[Any]:
    if not (directory / MANIFEST).is_file():
        raise InputError(f"{directory}: not a compiled directory, as it has no {MANIFEST}")
    index = read_index(directory)
    if not OLDEST_FORMAT <= index.format <= FORMAT:
        raise InputError(
            f"{directory}: format version {index.format} is unknown; this vacl reads {OLDEST_FORMAT} to {FORMAT}, so "
            "compile again"
        )
    if (artifact_type := ARTIFACT_TYPES.get(index.kind)) is None:
        raise InputError(f"{directory}: firmware of the kind '{index.kind}' is unknown to this vacl")
    artifact = artifact_type(*_read_verified_files(directory, artifact_type.manifest_type))
    return replace(artifact, files=_verify_sources(directory, artifact))


def _read_verified_files(directory: Path, record_type: type[Any]) -> tuple[Any, dict[str, bytes]]:
    """The manifest, and the files that it lists."""
    manifest = read_record(directory / MANIFEST, record_type)
    if has_manifest_copy(manifest.format) or (directory / MANIFEST_COPY).exists():
        actual, expected = map(msgspec.to_builtins, (manifest, read_record(directory / MANIFEST_COPY, record_type)))
        actual["files"].pop(MANIFEST_COPY, None)
        _reject_mismatches(directory, f"the compile's copy of it, {MANIFEST_COPY}", _compare_values(actual, expected))
    paths = [path for path in manifest.files if not (is_extra(path) or path.startswith("board/"))]
    files = _ListedFiles({path: _read_file(directory / path) for path in paths})
    for path, data in files.items():
        if not (path.startswith("src/") or _has_digest(data, manifest.files[path])):
            # An ELF is the firmware, so a difference is a mismatch of the kind that `vacl check` reports.
            error_type = MismatchError if path.endswith(".elf") else InputError
            raise error_type(f"{directory / path}: truncated or edited, as {MANIFEST} has another SHA-256; {ADVICE}")
    return manifest, files


def _read_file(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {ADVICE}") from error
    if not data:
        raise InputError(f"{path}: the file is empty; {ADVICE}")
    return data


def _has_digest(data: bytes, expected: str) -> bool:
    """Version control may have converted the line endings."""
    return compute_digest(data) == expected or compute_digest(data.replace(b"\r\n", b"\n")) == expected


def _compare_values(actual: Any, expected: Any, key: str = "") -> Iterator[str]:
    """Describes each leaf at which two JSON values differ."""
    if actual == expected:
        return
    if isinstance(actual, dict) and isinstance(expected, dict):
        for name in expected | actual:
            yield from _compare_values(actual.get(name), expected.get(name), f"{key}.{name}".removeprefix("."))
    elif isinstance(actual, tuple) and isinstance(expected, tuple) and len(actual) == len(expected):
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            yield from _compare_values(*pair, key=f"{key}[{index}]")
    elif isinstance(actual, tuple) and isinstance(expected, tuple):
        yield f"{key} has {len(actual)} items, not {len(expected)}"
    else:
        yield f"{key} is {abbreviate(actual)}, not {abbreviate(expected)}"


def _verify_sources(directory: Path, artifact: Artifact[Any]) -> dict[str, bytes]:
    """Returns the artifact's files. If its C was edited, its harnesses gain assertions of the workspaces' sizes."""
    interface, sources, files = artifact.interface, artifact.sources, _ListedFiles(artifact.files)
    header = files[header_path := get_header_path(interface.name)].decode(errors="replace")
    edited = [path for path in sources if not _has_digest(files[path], artifact.manifest.files[path])]
    mismatches = list(interface.list_mismatches(sources))
    if not has_manifest_copy(artifact.manifest.format):
        mismatches += list_header_mismatches(artifact.manifest, header, header_path not in edited)
    _reject_mismatches(directory, f"the edited {', '.join(edited)}" if edited else "the C", mismatches)
    if edited:
        if function := interface.find_undefined_function(sources):
            raise InputError(
                f"{directory}: {', '.join(edited)}: truncated or edited, so that {function} is not defined; {ADVICE}"
            )
        for harness, assertion in interface.format_assertions().items():
            files[harness] += assertion.encode()
    return files


def _reject_mismatches(directory: Path, reference: str, mismatches: Iterable[str]) -> None:
    if summary := "; ".join(islice(mismatches, MAX_LISTED_MISMATCHES)):
        raise MismatchError(
            f"{directory / MANIFEST} does not match {reference}: {summary}. Undo the edit, or compile again"
        )
