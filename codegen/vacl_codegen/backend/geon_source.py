"""Emits the C of a firmware that finds volumes."""

from dataclasses import dataclass, replace
from typing import Any

from vacl_codegen.backend.amalgamation import CONFIG_HEADER, TranslationUnit, amalgamate
from vacl_codegen.backend.header_source import emit_shared_header
from vacl_codegen.backend.runtime_source import emit_decoder_header
from vacl_codegen.backend.templates import render_template
from vacl_codegen.geometry.geon_names import MAX_FACES, SURFACES, VOLUMES
from vacl_codegen.ir.entry_points import FIND
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.hierarchy_tables import HierarchyTables
from vacl_codegen.ir.geons.manifest import FindMetrics
from vacl_codegen.ir.geons.objects import MAX_PARTS
from vacl_codegen.ir.geons.tables import DESCRIPTIONS, SIZES, Tables, get_macros
from vacl_codegen.ir.manifest import FORMAT


def get_frame_values(grid: Grid) -> dict[str, Any]:
    """The self-test unpacks a grey row as uint16, and narrows it in place."""
    layout = grid.frame_layout
    self_test_layout = replace(layout, sample_type="uint16", byte_order="little") if grid.grey else layout
    flags = {"grey": grid.grey, "streams": True, "finds": True, "locates": False}
    return flags | {"frame_layout": layout, "self_test_layout": self_test_layout}


@dataclass(frozen=True)
class GeonContext:
    """The inputs that are fixed before training."""

    name: str
    target: str
    grid: Grid
    hierarchy_tables: HierarchyTables

    def collect_template_values(self, tables: Tables, metrics: FindMetrics | None = None) -> dict[str, Any]:
        macros, hierarchy = get_macros(tables), self.hierarchy_tables.hierarchy
        return {
            "name": self.name,
            "NAME": self.name.upper(),
            "target": self.target,
            **get_frame_values(self.grid),
            "sensor": self.grid.sensor,
            "metrics": metrics,
            "targets": self.hierarchy_tables.targets,
            "nodes": [hierarchy.nodes[index] for index in self.hierarchy_tables.nodes],
            "all_volumes": VOLUMES,
            "surfaces": SURFACES,
            "max_faces": MAX_FACES,
            "max_volumes": MAX_PARTS,
            "sizes": SIZES,
            "macros": macros,
            "format": FORMAT,
            "row_words": 3 * macros["COLUMNS"] + SIZES["RING"] * (macros["COLUMNS"] + 2 * SIZES["MARGIN"]),
        }

    def emit_files(self, tables: Tables, metrics: FindMetrics | None = None) -> dict[str, str]:
        values = self.collect_template_values(tables, metrics)
        return {
            "src/vacl.h": emit_shared_header(),
            "src/vacl_geons.h": render_template("geons/vacl_geons.h.j2", values),
            f"src/{self.name}.h": render_template("geons/header.h.j2", values),
            FIND.get_source_path(self.name): amalgamate(self.build_unit(tables)),
            FIND.harness: render_template("geons/harness.c.j2", values),
        }

    def build_unit(self, tables: Tables) -> TranslationUnit:
        values = self.collect_template_values(tables) | {
            "constants": [(f"VACL_{key}", value, DESCRIPTIONS[key]) for key, value in get_macros(tables).items()],
            "tables": [
                {
                    "name": key,
                    "description": DESCRIPTIONS[key],
                    "type": array.dtype.name,
                    "shape": array.shape,
                    "rows": array.tolist(),
                }
                for key, array in tables.items()
                if array.ndim
            ],
        }
        headers = {
            CONFIG_HEADER: render_template("geons/config.h.j2", values),
            "generated/vacl_tables.h": render_template("geons/tables.h.j2", values),
            **({} if self.grid.grey else emit_decoder_header(self.grid.sensor, self.grid.decoding)),
        }
        return TranslationUnit(render_template("geons/source.c.j2", values), headers)
