"""Records what a compile was made from, for the banners of the generated files."""

import hashlib
import shlex
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import asdict

from vacl_codegen.config.input_file import get_base_name
from vacl_codegen.config.options import BUILT_IN_NAMES, GEONS, REPEATED_OPTIONS, Options, Spec
from vacl_codegen.ir.manifest import Provenance
from vacl_codegen.mesh.builtin import build_builtin_mesh

# Directories are left out, so that the output does not depend on where its inputs are.
PATH_OPTIONS = ("sensor", "costs", "objects")
TUPLE_SYNTAX = {"distance": "{:g}:{:g}", "views": "{:g},{:g},{:g}:{:g}"}


def record_provenance(spec: Spec) -> Provenance:
    meshes = {get_base_name(path): _compute_mesh_digest(path) for path in spec.models.values() if path != GEONS}
    return Provenance(version("vacl"), tuple(_format_options(spec)), meshes)


def _compute_mesh_digest(path: str) -> str:
    """Of the file; a built-in model has none, so of its vertices and triangles."""
    if path in BUILT_IN_NAMES:
        mesh = build_builtin_mesh(path)
        return hashlib.sha256(mesh.vertices.astype("<f4").tobytes() + mesh.faces.astype("<i4").tobytes()).hexdigest()
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _format_options(spec: Spec) -> Iterator[str]:
    """The options that differ from their defaults, in the command line's syntax."""
    defaults = asdict(Options(spec.options.model))
    for key, value in asdict(spec.options).items():
        if value == defaults[key]:
            continue
        if isinstance(value, bool):
            yield f"--{key}" if value else f"--no-{key}"
        else:
            flag = REPEATED_OPTIONS.get(key, f"--{key}")
            yield from (f"{flag} {shlex.quote(text)}" for text in _format_values(key, value))


def _format_values(key: str, value: object) -> list[str]:
    match value:
        case dict():
            return [f"{name}={','.join(_format_values(key, item))}" for name, item in value.items()]
        case list():
            return list(map(str, value))
        case tuple():
            return [TUPLE_SYNTAX[key].format(*value)]
        case str() if key in PATH_OPTIONS:
            return [get_base_name(value)]
        case str() if key == "cc":
            program, *flags = [value] if Path(value).is_file() else shlex.split(value)
            return [shlex.join([get_base_name(program), *flags])]
    return [str(value)]
