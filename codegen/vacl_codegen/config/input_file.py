"""Opens a user's data file, and reports every read error with the file's path."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from vacl_codegen.errors import InputError


@contextmanager
def open_input_file(path: Path, suffixes: Collection[str], max_megabytes: int) -> Iterator[bytes]:
    """Yields the file's bytes. An error in the block becomes an InputError that names the file."""
    try:
        yield _read_bytes(path, suffixes, max_megabytes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except ImportError:
        raise
    except Exception as error:
        # Format libraries report a damaged file with exceptions of any type.
        format_name, cause = path.suffix[1:].upper(), " ".join(str(error).split())
        raise InputError(f"{path}: unreadable {format_name}, truncated or damaged ({cause})") from error


def get_base_name(path: str) -> str:
    """The file's name as valid Unicode, for generated text. Undecodable bytes become question marks."""
    return Path(path).name.encode(errors="replace").decode()


def _read_bytes(path: Path, suffixes: Collection[str], max_megabytes: int) -> bytes:
    try:
        size = path.stat().st_size
        if path.suffix.lower() not in suffixes:
            raise InputError(f"the name must end in one of {', '.join(suffixes)}")
        if size > max_megabytes * 10**6:
            raise InputError(f"{size / 10**6:.0f} MB is over the limit of {max_megabytes} MB")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror) from error
    if not data or data.isspace():
        raise InputError("the file is empty")
    return data
