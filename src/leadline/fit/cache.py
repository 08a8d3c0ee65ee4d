"""A bounded memory for values that can always be worked out again."""

from collections.abc import Hashable
from hashlib import blake2b
from threading import Lock
from typing import Generic, TypeVar

V = TypeVar("V")

_ENTRY_BYTES = 500


def digest(*parts: str | bytes | int) -> bytes:
    """A key that stands for its parts. Nobody can find other parts with the same key."""
    hasher = blake2b(digest_size=16)
    for part in parts:
        data = part if isinstance(part, bytes) else str(part).encode(errors="surrogatepass")
        hasher.update(len(data).to_bytes(8))
        hasher.update(data)
    return hasher.digest()


class Cache(Generic[V]):
    """Two generations of about `limit` bytes each. What a whole generation didn't use is lost."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._young: dict[Hashable, tuple[V, int]] = {}
        self._old: dict[Hashable, tuple[V, int]] = {}
        self._lock = Lock()

    def get(self, key: Hashable) -> V | None:
        if entry := self._young.get(key):
            return entry[0]
        if entry := self._old.get(key):
            return self.put(key, *entry)
        return None

    def put(self, key: Hashable, value: V, size: int) -> V:
        if size <= self._limit:
            with self._lock:
                self._used += size + _ENTRY_BYTES
                if self._used > self._limit:
                    self._old, self._young, self._used = self._young, {}, size
                self._young[key] = value, size
        return value
