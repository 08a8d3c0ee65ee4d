"""The safe depths that `probe --apply` has stored."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from cachetools import LRUCache, TTLCache

from leadline.backends import Model
from leadline.backends.base import FRESH_SECONDS
from leadline.store import Store, StoreError, default_path
from leadline.store.profiles import Profile, Profiles, choose


class ProfileSource(Protocol):
    def named(self, model: str) -> list[Profile]: ...


class StoredProfiles:
    """The user's store, opened on demand: one that is locked or damaged now may be fine later."""

    def __init__(self) -> None:
        self._path = default_path()
        self._store: Store | None = None

    def named(self, model: str) -> list[Profile]:
        if self._store is None and not self._path.exists():
            return []
        self._store = self._store or Store(self._path, wait=0.2)
        return Profiles(self._store).named(model)

    def close(self) -> None:
        if self._store:
            self._store.close()


class Depths:
    def __init__(self, profiles: ProfileSource | None, notify: Callable[[str], None]) -> None:
        self._profiles, self._notify = profiles, notify
        self._fresh: TTLCache[str, list[Profile]] = TTLCache(256, FRESH_SECONDS)
        self._last: LRUCache[str, list[Profile]] = LRUCache(256)

    async def of(self, model: Model) -> int | None:
        if self._profiles is None:
            return None
        named = self._fresh.get(model.name)
        if named is None:
            try:
                self._last[model.name] = await asyncio.to_thread(self._profiles.named, model.name)
            except (StoreError, OSError) as error:
                self._notify(f"{error} Safe depths stay as they were last read.")
            named = self._fresh[model.name] = self._last.get(model.name, [])
        profile, notice = choose(named, model.digest, model.kv_cache)
        if notice:
            self._notify(notice)
        return profile.limit if profile else None
