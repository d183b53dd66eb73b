"""Calls the static functions of a C source through cffi."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import cffi
import numpy as np

from vacl_codegen.execution.toolchain import build_host_library


class CFunctions:
    """Has an attribute for each of `names`. A pointer parameter takes a NumPy array, which must have the C's type."""

    def __init__(self, source: str, headers: Mapping[str, str], names: Iterable[str], typedefs: str = "") -> None:
        """`typedefs` declares the structs that are passed or returned by value."""
        self._ffi, exports = cffi.FFI(), ""
        self._ffi.cdef(typedefs)
        for name in names:
            result_type, parameters = re.search(rf"(?m)^static (?:inline )?(\w+) {name}\(([^)]*)\)", source).groups()
            types = ["void *" if re.search(r"[*[]", parameter) else parameter for parameter in parameters.split(",")]
            self._ffi.cdef(f"extern {result_type} (*{name}_address)({', '.join(types)});")
            exports += f"__typeof__({name}) *{name}_address = {name};\n"
        self._library = self._ffi.dlopen(str(build_host_library({**headers, "unit.c": source + exports}, ["unit.c"])))

    def __getattr__(self, name: str) -> Any:
        function = getattr(self._library, f"{name}_address")
        return lambda *arguments: function(*map(self._convert_argument, arguments))

    def _convert_argument(self, argument: Any) -> Any:
        if isinstance(argument, np.ndarray):
            return self._ffi.from_buffer(argument)
        return argument.item() if isinstance(argument, np.generic) else argument


def make_floats(*arrays: Any) -> np.ndarray:
    """The concatenated elements, as a C array or struct of floats."""
    return np.concatenate([np.ravel(array) for array in arrays]).astype(np.float32)
