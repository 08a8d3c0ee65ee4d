"""The safe depths that `probe --apply` has stored."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from cachetools import LRUCache, TTLCache

from leadline.backends import Model
from leadline.backends.base import FRESH_SECONDS
from leadline.conversation import Flag
from leadline.conversation.codes import FlagCode
from leadline.store import Store, StoreError, default_path
from leadline.store.profiles import Profile, Profiles, choose

_UNKNOWN = Flag(
    FlagCode.SAFE_DEPTH_UNKNOWN,
    "The store can't be read, so no stored safe depth was applied. Leadline's log says why.",
)


class ProfileSource(Protocol):
    def named(self, model: str) -> list[Profile]: ...


class StoredProfiles:
    """The user's store. It is opened for each read, as it may have been mended or replaced."""

    def __init__(self) -> None:
        self._path = default_path()

    def named(self, model: str) -> list[Profile]:
        if not self._path.exists():
            return []
        with Store(self._path, wait=0.2) as store:
            return Profiles(store).named(model)


class Depths:
    def __init__(self, profiles: ProfileSource | None, notify: Callable[[str], None]) -> None:
        self._profiles, self._notify = profiles, notify
        self._fresh: TTLCache[str, bool] = TTLCache(256, FRESH_SECONDS)
        self._last: LRUCache[str, list[Profile]] = LRUCache(256)

    async def of(self, model: Model) -> tuple[Profile | None, list[Flag]]:
        """The model's profile, and a flag if the store has never been readable to tell."""
        if self._profiles is None:
            return None, []
        if model.name not in self._fresh:
            try:
                self._last[model.name] = await asyncio.to_thread(self._profiles.named, model.name)
            except (StoreError, OSError) as error:
                self._notify(f"{error} Safe depths stay as they were last read.")
            self._fresh[model.name] = True
        if (named := self._last.get(model.name)) is None:
            return None, [_UNKNOWN]
        profile, notice = choose(named, model.digest, model.kv_cache)
        if notice:
            self._notify(notice)
        return profile, []
