"""Files in the user's cache directory, named by a hash of what produced them.

An entry is written by one rename and ends in its own SHA-256, so that concurrent processes need no lock, and a
damaged entry counts as absent. The least recently used entries are deleted to keep the directory within its limit.
"""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from vacl_codegen.errors import InputError

LIMIT_VARIABLE, DEFAULT_LIMIT_MB = "VACL_CACHE_MB", 2000
KEY_DIGITS, CHECKSUM_BYTES = 32, 32
ENTRY_NAME = re.compile(rf"[0-9a-f]{{{KEY_DIGITS}}}\..+")  # also matches the temporary file of a killed process
# Another process may be about to load a library that it has just found.
MIN_LIBRARY_BYTES = 50_000_000
RESERVED_FRACTION = 0.02  # of the limit; each concurrent process may exceed the limit by as much

_free_bytes: dict[tuple[Path, int], int] = {}  # what this process may still write, by directory and limit


def get_entry_path(key: str, suffix: str) -> Path:
    """`key` is a hexadecimal digest."""
    return platformdirs.user_cache_path("vacl") / f"{key[:KEY_DIGITS]}{suffix}"


def get_size_limit() -> int:
    """In bytes."""
    text = os.environ.get(LIMIT_VARIABLE, "").strip() or str(DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise InputError(f"{LIMIT_VARIABLE} must be a whole number of megabytes, not {text!r}")
    return int(text) * 10**6


def read_entry(path: Path) -> memoryview | None:
    """None if the entry is absent or damaged."""
    try:
        data = memoryview(path.read_bytes())
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    payload, checksum = data[:-CHECKSUM_BYTES], data[-CHECKSUM_BYTES:]
    return payload if hashlib.sha256(payload).digest() == checksum else None


def write_entry(path: Path, payload: bytes) -> None:
    """Raises OSError if the directory cannot be written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _reserve_space(path.parent, get_size_limit(), len(payload) + CHECKSUM_BYTES)
    with tempfile.NamedTemporaryFile(prefix=f"{path.name}.", dir=path.parent, delete_on_close=False) as file:
        file.writelines([payload, hashlib.sha256(payload).digest()])
        file.close()
        Path(file.name).replace(path)


def _reserve_space(directory: Path, limit: int, byte_count: int) -> None:
    """Listing the directory is slow, so each eviction also makes room for the next small entries."""
    free_bytes = _free_bytes.get((directory, limit), 0) - byte_count
    if free_bytes < 0:
        free_bytes = int(limit * RESERVED_FRACTION)
        _evict_entries(directory, limit - byte_count - free_bytes)
    _free_bytes[directory, limit] = free_bytes


def _evict_entries(directory: Path, max_bytes: int) -> None:
    """Keeps the most recently used entries that fit in `max_bytes`, and libraries up to MIN_LIBRARY_BYTES."""
    entries = []
    for path in directory.iterdir():
        with suppress(FileNotFoundError):
            if ENTRY_NAME.fullmatch(path.name):
                entries.append((path.stat(), path))
    total_bytes = library_bytes = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total_bytes += status.st_size
        is_library = ".so" in path.suffixes
        library_bytes += status.st_size * is_library
        if total_bytes > max_bytes and not (is_library and library_bytes <= MIN_LIBRARY_BYTES):
            path.unlink(missing_ok=True)
