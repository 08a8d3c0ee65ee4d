"""The safe depths that `probe --apply` has stored."""

import asyncio
from collections.abc import Callable

from cachetools import LRUCache, TTLCache

from leadline.backends import Model
from leadline.backends.base import FRESH_SECONDS
from leadline.store import StoreError
from leadline.store.profiles import Profile, Profiles, choose


class Depths:
    def __init__(self, profiles: Profiles | None, notify: Callable[[str], None]) -> None:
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
            except StoreError as error:
                self._notify(f"{error} Safe depths stay as they were last read.")
            named = self._fresh[model.name] = self._last.get(model.name, [])
        profile, notice = choose(named, model.digest, model.kv_cache)
        if notice:
            self._notify(notice)
        return profile.limit if profile else None
