"""Reads the key-value header of a GGUF file. The tensors are never touched."""

import mmap
import os
import struct
from pathlib import Path
from typing import Any

_NUMBERS = {
    0: "B",
    1: "b",
    2: "H",
    3: "h",
    4: "I",
    5: "i",
    6: "f",
    7: "?",
    10: "Q",
    11: "q",
    12: "d",
}
_STRING, _ARRAY = 8, 9
_LENGTH = struct.Struct("<Q")

MAX_HEADER_BYTES = 256 << 20
MAX_VALUES = 8_000_000
"""A vocabulary of 262,144 tokens takes 16 MB and 1.3 million values."""


def read_metadata(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Every key of the header. Raises ValueError for a damaged file, OSError for a missing one."""
    with Path(path).open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ValueError(f"{path} is not a GGUF file")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                return _Header(data).read()
            except ValueError as error:
                raise ValueError(f"{path} can't be read as GGUF: {error}") from None


class _Header:
    """Checks each stated length before anything is allocated for it."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._at = 4
        self._end = min(len(data), MAX_HEADER_BYTES)
        self._values = 0

    def read(self) -> dict[str, Any]:
        (version,) = self._numbers("I")
        if version not in (2, 3):
            raise ValueError(f"its version is {version}, and only 2 and 3 are known")
        _tensors, keys = self._numbers("Q", 2)
        self._expect(keys)
        metadata = {}
        for _ in range(keys):
            (key,) = self._strings(1)
            (kind,) = self._numbers("I")
            if kind == _ARRAY:
                metadata[key] = self._items(*self._numbers("I"), *self._numbers("Q"))
            else:
                (metadata[key],) = self._items(kind, 1)
        return metadata

    def _items(self, kind: int, count: int) -> list[Any]:
        self._expect(count)
        if kind == _STRING:
            return self._strings(count)
        if kind not in _NUMBERS:
            raise ValueError(f"unsupported value type {kind} before byte {self._at}")
        return list(self._numbers(_NUMBERS[kind], count))

    def _numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        start = self._at
        self._at += struct.calcsize(f"<{code}") * count
        if self._at > self._end:
            raise self._overrun(start)
        return struct.unpack_from(f"<{count}{code}", self._data, start)

    def _strings(self, count: int) -> list[str]:
        data, at, end, strings = self._data, self._at, self._end, []
        for _ in range(count):
            start = at + 8
            if start > end or (at := start + _LENGTH.unpack_from(data, at)[0]) > end:
                raise self._overrun(start)
            strings.append(data[start:at].decode(errors="replace"))
        self._at = at
        return strings

    def _expect(self, count: int) -> None:
        self._values += count
        if self._values > MAX_VALUES:
            raise ValueError(f"its header claims more than {MAX_VALUES:,} values")

    def _overrun(self, start: int) -> ValueError:
        return ValueError(f"the value at byte {start} runs past byte {self._end}")
