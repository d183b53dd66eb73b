"""Writes a single result file, overwriting only an earlier file of the same type."""

from pathlib import Path

from vacl_codegen.errors import InputError

HEADER_BYTES = 256


def write_output(path: Path, data: bytes, signature: bytes) -> None:
    """`signature` is a signature within the first HEADER_BYTES of every file of this type."""
    try:
        if path.exists():
            with path.open("rb") as file:
                if signature not in file.read(HEADER_BYTES):
                    raise InputError(f"{path} holds something else; move it, or choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from error
