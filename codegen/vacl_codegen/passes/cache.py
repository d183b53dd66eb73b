"""Stores the results of passes on disk, under a hash of their arguments and of the compiler itself."""

import dataclasses
import hashlib
import pickle
import platform
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache, wraps
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import msgspec
import numpy as np

from vacl_codegen.disk_cache import get_entry_path, get_size_limit, read_entry, write_entry

PACKAGES = ("vacl_codegen", "vacl_templates", "vacl_runtime")
# Those that take part in computing a cached result.
LIBRARIES = (
    *("cascadio", "fast-simplification", "manifold3d", "numba", "numpy", "pillow", "scikit-learn", "scipy", "trimesh"),
    *("unicorn", "ziglang"),
)


def cache_pass[**Parameters, Result](run_pass: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a function whose result depends on its arguments alone, all of which `compute_fingerprint` must accept.

    The caller always receives an unpickled copy, so a result is the same whether or not it was in the cache.
    """

    @wraps(run_pass)
    def run_cached(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        identity = _compute_compiler_digest(), run_pass.__module__, run_pass.__qualname__
        path = get_entry_path(compute_fingerprint((identity, arguments, keywords)), ".pickle")
        size_limit = get_size_limit()
        data: bytes | memoryview | None = read_entry(path) if size_limit else None
        if data is None:
            data = pickle.dumps(run_pass(*arguments, **keywords))
            if len(data) <= size_limit:
                with suppress(OSError):  # a full disk only makes the next compile slower
                    write_entry(path, data)
        result: Result = pickle.loads(data)
        return result

    return run_cached


def compute_fingerprint(value: object) -> str:
    """The SHA-256 of nested dataclasses, Structs, arrays, containers and scalars. Raises TypeError for other types.

    A dataclass field with `compare=False` is left out, and so must be determined by the other fields.
    """
    digest = hashlib.sha256()
    for chunk in _serialize_value(value):
        digest.update(chunk)
    return digest.hexdigest()


def _serialize_value(value: object) -> Iterator[bytes | memoryview]:
    """Unlike a pickle, the bytes depend neither on object identity nor on cached properties."""
    items: object
    yield f"<{type(value).__qualname__} ".encode()
    match value:
        case None | Enum() | str() | int() | float() | np.generic():
            yield f"{value!a}>".encode()
            return
        case bytes():
            yield from (f"{len(value)}>".encode(), value)
            return
        case np.ndarray() if not value.dtype.hasobject:
            yield from (f"{value.dtype} {value.shape}>".encode(), value.ravel().view(np.uint8).data)
            return
        case tuple() | list():
            items = value
        case Mapping():
            items = list(value.items())
        case set() | frozenset():
            items = sorted(map(compute_fingerprint, value))
        case msgspec.Struct():
            items = msgspec.structs.astuple(value)
        case _ if dataclasses.is_dataclass(value):
            items = [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
        case _:
            raise TypeError(f"an argument of a cached pass must be plain data, not {type(value).__qualname__}")
    for item in items:
        yield from _serialize_value(item)
    yield b">"


@cache
def _compute_compiler_digest() -> str:
    """Changes with any source file of the compiler, the version of a library, or the kind of machine."""
    sources = {
        f"{package}/{path.relative_to(root)}": path.read_bytes()
        for package in PACKAGES
        for root in [Path(str(files(package)))]
        for path in sorted(root.rglob("*"))
        if "__pycache__" not in path.parts and path.is_file()
    }
    return compute_fingerprint((sources, list(map(version, LIBRARIES)), sys.version, platform.machine()))
