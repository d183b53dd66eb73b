"""Cases that once failed, as findings/ENTRY.BUILD.NAME.xz: the parameters, then the frame."""

import hashlib
import lzma
from pathlib import Path

DIRECTORY = Path(__file__).with_name("findings")


def save_finding(entry, build, case):
    path = DIRECTORY / f"{entry}.{build}.{hashlib.sha256(case).hexdigest()[:8]}.xz"
    DIRECTORY.mkdir(exist_ok=True)
    path.write_bytes(lzma.compress(case))
    return path


def unpack_findings(entry, build, directory):
    paths = sorted(DIRECTORY.glob(f"{entry}.{build}.*.xz"))
    for path in paths:
        (directory / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
    return [directory / path.stem for path in paths]
