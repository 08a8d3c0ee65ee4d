"""What was learned of models, kept in the cache folder. Losing any of it costs only time."""

import os
import zlib
from contextlib import suppress
from hashlib import sha256
from typing import Generic, TypeVar
from uuid import uuid4

from msgspec import DecodeError, msgpack

from leadline.cache import cache_folder

T = TypeVar("T")

_FORMAT = 2
"""Raise this when a kept value would now be worked out differently."""
_MOST_FILES = 32
_SUM_BYTES = 4


def key_of(*facts: object) -> str:
    """A file's name, from everything that its value depends on."""
    return sha256(msgpack.encode((_FORMAT, facts))).hexdigest()[:32]


class Shelf(Generic[T]):
    """One folder of values. Any number of processes may share it."""

    def __init__(self, folder: str, shape: type[T]) -> None:
        self._folder, self._shape = folder, shape

    def get(self, key: str) -> T | None:
        """None if the file is missing or damaged."""
        try:
            path = cache_folder(self._folder) / key
            data = memoryview(path.read_bytes())
            if data[:_SUM_BYTES] != _sum(data[_SUM_BYTES:]):
                return None
            value = msgpack.decode(data[_SUM_BYTES:], type=self._shape)
        except (OSError, DecodeError):
            return None
        with suppress(OSError):
            os.utime(path)
        return value

    def put(self, key: str, value: T) -> None:
        """The files that were used longest ago make room. A folder that is read-only stays so."""
        data = msgpack.encode(value)
        with suppress(OSError):
            folder = cache_folder(self._folder)
            draft = folder / f"{uuid4().hex}.part"
            draft.write_bytes(_sum(data) + data)
            draft.replace(folder / key)
            for path in sorted(folder.iterdir(), key=os.path.getmtime)[:-_MOST_FILES]:
                path.unlink()


def _sum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_SUM_BYTES)
