"""The C that runs in firmware, amalgamated into each generated source."""

from importlib.resources import files


def read_runtime_file(path: str) -> str:
    return files(__name__).joinpath(path).read_text(encoding="utf-8")
