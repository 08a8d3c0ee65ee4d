"""A bounded memory for values that can always be worked out again."""

from collections.abc import Hashable, Sequence
from threading import Lock
from typing import Generic, TypeVar

V = TypeVar("V")

_ENTRY_BYTES = 500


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

    def get_all(self, keys: Sequence[Hashable]) -> list[V | None]:
        entries = zip(map(self._young.get, keys), keys, strict=True)
        return [entry[0] if entry else self.get(key) for entry, key in entries]

    def put(self, key: Hashable, value: V, size: int) -> V:
        if size <= self._limit:
            with self._lock:
                self._used += size + _ENTRY_BYTES
                if self._used > self._limit:
                    self._old, self._young, self._used = self._young, {}, size + _ENTRY_BYTES
                self._young[key] = value, size
        return value
