"""Several servers behind one name, chosen by the model that a request asks for."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from cachetools import TTLCache

from leadline.backends import Listing, connect
from leadline.backends.http import server_url
from leadline.backends.ollama import full_name
from leadline.conversation import LeadlineError, UnknownModel
from leadline.guard.depths import ProfileSource
from leadline.guard.guard import Guard, log
from leadline.guard.settings import Settings


class Router:
    """A server needn't be up yet: each is identified when it is first needed."""

    def __init__(
        self,
        urls: Sequence[str],
        settings: Settings,
        profiles: ProfileSource | None = None,
        *,
        exclusive: bool = False,
    ) -> None:
        self.urls = list(dict.fromkeys(map(server_url, urls)))
        self._settings, self._profiles, self._exclusive = settings, profiles, exclusive
        self._guards: dict[str, Guard] = {}
        self._connecting = {url: asyncio.Lock() for url in self.urls}
        self._connections = AsyncExitStack()
        self._owners: TTLCache[str, Guard] = TTLCache(1024, 5)
        self._line = asyncio.Lock()
        self._active: Guard | None = None
        self._running = 0
        self._idle = asyncio.Event()

    async def aclose(self) -> None:
        await self._connections.aclose()

    async def guard(self, url: str, authorization: str | None) -> Guard:
        if url not in self._guards:
            async with self._connecting[url]:
                if url not in self._guards:
                    connection = connect(url, authorization)
                    backend = await self._connections.enter_async_context(connection)
                    self._guards[url] = Guard(backend, self._settings, self._profiles)
        return self._guards[url]

    async def guards(self, authorization: str | None) -> list[Guard]:
        """Those of the servers that have answered."""
        errors = []
        for url in self.urls:
            try:
                await self.guard(url, authorization)
            except LeadlineError as error:
                errors.append(error)
        if not self._guards:
            raise errors[0]
        return [self._guards[url] for url in self.urls if url in self._guards]

    async def listings(self, authorization: str | None) -> list[tuple[Guard, Listing]]:
        """The models of the servers that answer. Of two with one name, the first server's."""
        listed, errors = await self._ask_all(authorization)
        if len(errors) == len(self.urls):
            raise errors[0]
        unique: dict[str, tuple[Guard, Listing]] = {}
        for guard, listing in listed:
            unique.setdefault(full_name(listing.name), (guard, listing))
        return list(unique.values())

    async def find(self, model: str, authorization: str | None) -> Guard:
        if len(self.urls) == 1:
            return await self.guard(self.urls[0], authorization)
        name = full_name(model)
        if owner := self._owners.get(name):
            return owner
        listed, errors = await self._ask_all(authorization)
        for guard, listing in listed:
            if full_name(listing.name) == name:
                self._owners[name] = guard
                return guard
        if errors:  # It may well be on the server that is down.
            raise errors[0]
        names = ", ".join(listing.name for _, listing in listed)
        raise UnknownModel(f"model '{model}' not found. The servers have: {names}")

    @asynccontextmanager
    async def turn(self, model: str, authorization: str | None) -> AsyncIterator[Guard]:
        """The model's guard, for work that loads it. If exclusive, one server works at a time."""
        guard = await self.find(model, authorization)
        if self._exclusive:
            async with self._line:
                if self._active is not guard:
                    await self._switch(guard, authorization)
        self._running += 1
        try:
            yield guard
        finally:
            self._running -= 1
            self._idle.set()

    async def _switch(self, guard: Guard, authorization: str | None) -> None:
        while self._running:
            self._idle.clear()
            await self._idle.wait()
        self._active = None
        listed, _ = await self._ask_all(authorization)
        for other, listing in listed:
            stays = other is guard or not listing.loaded
            if not stays and not await other.backend.unload(listing.name):
                log.warning(f"{other.backend.kind} has no way to unload {listing.name}.")
        self._active = guard

    async def _ask_all(
        self, authorization: str | None
    ) -> tuple[list[tuple[Guard, Listing]], list[LeadlineError]]:
        errors = []

        async def ask(url: str) -> list[tuple[Guard, Listing]]:
            try:
                guard = await self.guard(url, authorization)
                return [(guard, listing) for listing in await guard.backend.listings(authorization)]
            except LeadlineError as error:
                errors.append(error)
                return []

        answers = await asyncio.gather(*map(ask, self.urls))
        return [entry for answer in answers for entry in answer], errors
