"""What Python assumes about a program's C. Users may edit src/, so these assumptions are verified when it is loaded."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from vacl_codegen.config.sensor import Sensor

MACRO_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+(.*?)\s*?(?:/[*/]|$)", re.MULTILINE)
PROTOTYPE = re.compile(r"^\w[\w *]*\b(\w+)\([^(){};]*\);", re.MULTILINE)


@dataclass(frozen=True)
class ExpectedMacro:
    name: str
    value: int
    origin: str  # the key of vacl.json, or the file, that gives the value


@dataclass(frozen=True)
class WorkspaceSize:
    harness: str  # the path of the file that the host builds
    type_name: str
    allocated_bytes: int


@dataclass(frozen=True)
class CInterface:
    name: str
    macros: list[ExpectedMacro]
    workspaces: list[WorkspaceSize]

    def list_mismatches(self, sources: Mapping[str, str]) -> Iterator[str]:
        """`sources` is keyed by path. An undefined macro is not a mismatch, as the sources may predate it."""
        definitions = [
            (path, *definition) for path, text in sources.items() for definition in MACRO_DEFINITION.findall(text)
        ]
        for macro in self.macros:
            for path, name, text in definitions:
                if name == macro.name and text.strip("()uUlL") != str(macro.value):
                    yield f"{macro.origin} gives {macro.value}, but {path} defines {name} as {text}"

    def find_undefined_function(self, sources: Mapping[str, str]) -> str | None:
        """A source that is truncated between two functions still compiles."""
        code = "".join(text for path, text in sources.items() if path.startswith("src/") and path.endswith(".c"))
        declared = PROTOTYPE.findall(sources[f"src/{self.name}.h"])
        return next((name for name in declared if not re.search(rf"\b{name}\s*\([^(){{}};]*\)\s*{{", code)), None)

    def format_assertions(self) -> dict[str, str]:
        """For each harness, C99 that does not compile if its workspace type is larger than what Python allocates."""
        return {
            workspace.harness: f"typedef char edited_workspace_must_fit_the_size_in_vacl_json"
            f"[sizeof({workspace.type_name}) <= {workspace.allocated_bytes} ? 1 : -1];\n"
            for workspace in self.workspaces
        }


def list_common_macros(name: str, format_version: int, sensor: Sensor) -> list[ExpectedMacro]:
    rows, columns = sensor.raw_shape
    return [
        ExpectedMacro("VACL_FORMAT", format_version, "format"),
        ExpectedMacro(f"{name.upper()}_FRAME_WIDTH", columns, "the sensor's frame width"),
        ExpectedMacro(f"{name.upper()}_FRAME_HEIGHT", rows, "the sensor's frame height"),
    ]
