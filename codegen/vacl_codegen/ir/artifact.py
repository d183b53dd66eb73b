"""A compiled directory of any kind, as its manifest and its files."""

import hashlib
import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import ClassVar, Protocol, Self

import msgspec
import numpy as np

from vacl_codegen.config.sensor import Sensor
from vacl_codegen.errors import InputError
from vacl_codegen.ir.c_interface import CInterface, ExpectedMacro, WorkspaceSize, list_common_macros
from vacl_codegen.ir.entry_points import EntryPoint, Library
from vacl_codegen.ir.geons.manifest import GeonManifest
from vacl_codegen.ir.manifest import Manifest
from vacl_codegen.ir.migrations import get_stored_macro_name, migrate_array_keys

MANIFEST = "vacl.json"
PARTS_KIND = "parts"
MANIFEST_COPY, REPORT = "check/manifest.json", "report.html"
BUILD_FILES = (
    "CMakeLists.txt",
    "zephyr/module.yml",
    "zephyr/Kconfig",
    "zephyr/CMakeLists.txt",
    "library.properties",
    "library.json",
)


def compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def is_extra(path: str) -> bool:
    """Whether `path` is a build file, an example or the report. Users may delete or replace these, like board/."""
    return path in (*BUILD_FILES, REPORT) or path.startswith("examples/")


class CompileSettings(Protocol):
    """What the manifest of every kind records."""

    @property
    def name(self) -> str: ...
    @property
    def sensor(self) -> Sensor: ...
    @property
    def target(self) -> str: ...


@dataclass(frozen=True)
class Artifact[Record: (Manifest, GeonManifest)](ABC):
    """The contents of a compiled directory. A subclass decodes the files that only its algorithm has."""

    manifest_type: ClassVar[type]
    manifest: Record
    files: Mapping[str, bytes]  # by path, excluding the manifest

    @classmethod
    def from_files(cls, manifest: Record, contents: Mapping[str, str | bytes]) -> Self:
        """Records the files' digests in the manifest, and adds a copy of it, by which later edits are detected."""
        files = {path: data.encode() if isinstance(data, str) else data for path, data in contents.items()}
        digests = {path: compute_digest(files[path]) for path in sorted(files) if path != MANIFEST_COPY}
        files[MANIFEST_COPY] = msgspec.json.encode(msgspec.structs.replace(manifest, files=digests))
        digests[MANIFEST_COPY] = compute_digest(files[MANIFEST_COPY])
        return cls(msgspec.structs.replace(manifest, files=digests), files)

    @property
    @abstractmethod
    def settings(self) -> CompileSettings: ...

    @property
    @abstractmethod
    def libraries(self) -> dict[EntryPoint, Library]:
        """One for each entry point that was compiled."""

    @abstractmethod
    def _list_expected_macros(self) -> Iterator[ExpectedMacro]:
        """Those that only this kind defines."""

    @cached_property
    def sources(self) -> dict[str, str]:
        return {path: data.decode(errors="replace") for path, data in self.files.items() if path.endswith((".c", ".h"))}

    @property
    def elf(self) -> bytes:
        """Of the first entry point."""
        return self.get_elf(next(iter(self.libraries)))

    def get_elf(self, entry: EntryPoint) -> bytes:
        return self.files[entry.get_elf_path(self.settings.name)]

    def read_arrays(self, path: str) -> dict[str, np.ndarray]:
        return migrate_array_keys(self.manifest.format, dict(np.load(io.BytesIO(self.files[path]))))

    @property
    def interface(self) -> CInterface:
        name: str = self.settings.name
        version: int = self.manifest.format
        macros = [
            replace(macro, name=get_stored_macro_name(version, macro.name))
            for macro in (*list_common_macros(name, version, self.settings.sensor), *self._list_expected_macros())
        ]
        workspaces = [
            WorkspaceSize(entry.harness, library.workspace_type, library.workspace_bytes)
            for entry, library in self.libraries.items()
        ]
        return CInterface(name, macros, workspaces)

    def serialize_manifest(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self.manifest)) + b"\n"


def serialize_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


class Index(msgspec.Struct):
    """The part of vacl.json that every format version has."""

    format: int
    kind: str = PARTS_KIND
    files: dict[str, str] = {}

    def __post_init__(self) -> None:
        for path in self.files:
            if PurePosixPath(path).is_absolute() or ".." in path or "\\" in path or ":" in path:
                raise ValueError(f"it lists a file outside its directory: {path}")


def read_index(directory: Path) -> Index:
    return read_record(directory / MANIFEST, Index)


def read_record[Record](path: Path, record_type: type[Record]) -> Record:
    advice = "restore it, or delete the directory and compile again"
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=record_type)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {advice}") from error
    except (msgspec.DecodeError, ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{path}: damaged ({error}); {advice}") from error
