"""NumPy dtypes with the memory layout of C types, derived by cffi from their declarations."""

import re
import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

import cffi
import numpy as np

HOST_POINTER_BYTES = struct.calcsize("P")

COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
INCLUDE = re.compile(r'#[ \t]*include[ \t]*"([^"]+)"')
MACRO_DEFINITION = re.compile(r"#[ \t]*define[ \t]+(\w+)[ \t]+(\S.*)")
DECLARATION_START = re.compile(r"\n[ \t]*(?:typedef\b|enum\s*{)")
PUNCTUATOR = re.compile(r"[{};]")
IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")
TYPEDEF_NAME = re.compile(r"(\w+)\s*(?:\[[^;{}]*\]\s*)?;$")
ENUMERATOR = re.compile(r"[{,]\s*(\w+)")


def concatenate_includes(files: Mapping[str, str], path: str) -> str:
    """The file at `path` and the headers among `files` that it includes, transitively. `files` is keyed by path."""
    headers = {PurePosixPath(key).name: key for key in files if key.endswith(".h")}
    paths = [path]
    for including_path in paths:
        included = (headers.get(name) for name in INCLUDE.findall(files[including_path]))
        paths += [key for key in included if key and key not in paths]
    return "\n".join(files[key] for key in paths)


@lru_cache(maxsize=128)
def build_dtype(source: str, type_name: str, pointer_bytes: int = HOST_POINTER_BYTES) -> np.dtype[Any]:
    """The layout of the typedef `type_name` of `source`. A pointer is an unsigned integer of `pointer_bytes`.

    cffi's parser is slow and has no preprocessor, so it gets only the declarations that `type_name` depends on.
    """
    declarations, macros = _index_declarations(source)
    selected = dict[str, None]()

    def expand_macros(text: str) -> str:
        return IDENTIFIER.sub(lambda name: expand_macros(macros[name[0]]) if name[0] in macros else name[0], text)

    def select_declaration(name: str, dependents: tuple[str, ...]) -> None:
        if name in declarations and (text := expand_macros(declarations[name])) not in (*dependents, *selected):
            for dependency in dict.fromkeys(IDENTIFIER.findall(text)):
                select_declaration(dependency, (*dependents, text))
            selected[text] = None

    select_declaration(type_name, ())
    ffi = cffi.FFI()
    ffi.cdef(
        re.sub(r"\bsize_t\b|\b(?:const\s+)?\w+\s*\*+(?=\s*\w+\s*;)", f"uint{8 * pointer_bytes}_t ", "\n".join(selected))
    )
    dtype: np.dtype[Any] = _convert_type(ffi, ffi.typeof(type_name))
    return dtype


@lru_cache(maxsize=8)
def _index_declarations(source: str) -> tuple[dict[str, str], dict[str, str]]:
    """The declaration of each typedef and enumerator, and the replacement text of each object-like macro."""
    text = "\n" + COMMENT.sub(" ", source)
    declarations = {name: item for item in _split_declarations(text) for name in _list_declared_names(item)}
    return declarations, dict(MACRO_DEFINITION.findall(text))


def _split_declarations(text: str) -> Iterator[str]:
    for start in DECLARATION_START.finditer(text):
        depth = 0
        for punctuator in PUNCTUATOR.finditer(text, start.start()):
            depth += (punctuator[0] == "{") - (punctuator[0] == "}")
            if depth == 0 and punctuator[0] == ";":
                yield text[start.start() : punctuator.end()].strip()
                break


def _list_declared_names(declaration: str) -> list[str]:
    is_enum = "enum" in declaration.partition("{")[0]
    return TYPEDEF_NAME.findall(declaration[-80:]) + (ENUMERATOR.findall(declaration) if is_enum else [])


def _convert_type(ffi: Any, c_type: Any) -> Any:
    if c_type.kind == "array":
        item = _convert_type(ffi, c_type.item)
        return np.dtype((item.base, (c_type.length, *item.shape)))
    if c_type.kind in ("primitive", "enum"):
        kind = "f" if c_type.cname in ("float", "double") else "u" if c_type.cname.startswith("u") else "i"
        return np.dtype(f"<{kind}{ffi.sizeof(c_type)}")
    layout: Any = {
        "names": [name for name, _ in c_type.fields],
        "formats": [_convert_type(ffi, field.type) for _, field in c_type.fields],
        "offsets": [field.offset for _, field in c_type.fields],
        "itemsize": ffi.sizeof(c_type),
    }
    return np.dtype(layout)
