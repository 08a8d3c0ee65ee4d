"""Tells one file of weights from another, without reading it all."""

import hashlib
from collections.abc import Hashable
from pathlib import Path


def version(path: Path) -> Hashable:
    try:
        stat = path.stat()
    except OSError:
        return path
    return path, stat.st_size, stat.st_mtime_ns


def sample(path: Path) -> bytes:
    """Slices of the weights, which tell two tunings of one model apart. Else the file's name."""
    digest = hashlib.sha256()
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            for place in range(0, size, size // 32 + 1):
                file.seek(place)
                digest.update(file.read(4096))
    except OSError:
        return path.name.encode()
    return digest.digest()
