"""A bounded memory for values that can always be worked out again."""

from collections.abc import Hashable, Mapping, Sequence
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
        young, old = self._young, self._old
        entries = [young.get(key) or old.get(key) for key in keys]
        if old:
            pairs = zip(keys, entries, strict=True)
            self.put_all({key: entry for key, entry in pairs if entry and key not in young})
        return [entry[0] if entry else None for entry in entries]

    def put(self, key: Hashable, value: V, size: int) -> V:
        if size <= self._limit:
            self.put_all({key: (value, size)})
        return value

    def put_all(self, entries: Mapping[Hashable, tuple[V, int]]) -> None:
        """The entries share a generation, so a batch past the limit can't push itself out."""
        size = sum(size + _ENTRY_BYTES for _, size in entries.values())
        with self._lock:
            if size and self._used + size > self._limit:
                self._old, self._young, self._used = self._young, {}, 0
            self._used += size
            self._young.update(entries)
