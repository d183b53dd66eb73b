"""The compiled directory of a firmware that finds volumes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from vacl_codegen.ir.artifact import Artifact
from vacl_codegen.ir.c_interface import ExpectedMacro
from vacl_codegen.ir.entry_points import FIND, EntryPoint, Library
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.manifest import TABLES, GeonManifest
from vacl_codegen.ir.geons.tables import Tables, get_macros
from vacl_codegen.ir.migrations import get_geon_library_type


@dataclass(frozen=True)
class GeonArtifact(Artifact[GeonManifest]):
    manifest_type = GeonManifest

    @property
    def settings(self) -> GeonManifest:
        return self.manifest

    @cached_property
    def libraries(self) -> dict[EntryPoint, Library]:
        manifest = self.manifest
        library_type = get_geon_library_type(manifest.format)
        return {
            FIND: library_type(manifest.name, FIND, self.sources, self.grid.frame_layout, (), manifest.workspace_bytes)
        }

    def _list_expected_macros(self) -> Iterator[ExpectedMacro]:
        return (ExpectedMacro(f"VACL_{name}", value, TABLES) for name, value in get_macros(self.tables).items())

    @cached_property
    def tables(self) -> Tables:
        return self.read_arrays(TABLES)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.manifest.sensor, self.manifest.input == "grey", self.manifest.distance_mm)
