"""Several servers behind one name, chosen by the model that a request asks for."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from cachetools import TTLCache

from leadline.admission import Admission
from leadline.backends import Listing, connect, full_name
from leadline.backends.base import unknown_model
from leadline.backends.http import server_url
from leadline.conversation import LeadlineError, Unreachable
from leadline.guard.guard import Guard
from leadline.guard.notices import Notices
from leadline.guard.planning.depths import ProfileSource
from leadline.guard.settings import Settings

PATIENCE_SECONDS = 8.0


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
        self._silent: TTLCache[str, bool] = TTLCache(len(self.urls), 30)
        self._notices = Notices()
        self._turns: Admission[Guard] = Admission(lambda guard, running: guard in running)
        self._switching = asyncio.Lock()
        self._active: Guard | None = None

    async def aclose(self) -> None:
        await self._connections.aclose()

    async def guard(self, url: str, authorization: str | None) -> Guard:
        if url not in self._guards:
            async with self._connecting[url]:
                if url not in self._guards:
                    connection = connect(url, authorization)
                    backend = await self._connections.enter_async_context(connection)
                    self._guards[url] = Guard(backend, self._settings, self._profiles, self.find)
                    self._connections.push_async_callback(self._guards[url].warmer.aclose)
        return self._guards[url]

    async def guards(self, authorization: str | None) -> list[Guard]:
        """Those of the servers that have answered."""
        errors = []
        for url in self.urls:
            try:
                async with self._patiently(url):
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
        owners: dict[str, Guard] = {}
        return [
            (guard, listing)
            for guard, listing in listed
            if owners.setdefault(full_name(listing.name), guard) is guard
        ]

    async def find(self, model: str, authorization: str | None) -> Guard:
        """The first server that has the model."""
        if len(self.urls) == 1:
            return await self.guard(self.urls[0], authorization)
        if owner := self._owners.get(full_name(model)):
            return owner
        names, errors = [], []
        for url in self.urls:
            try:
                listed = await self._ask(url, authorization)
            except LeadlineError as error:
                errors.append(error)
                continue
            for guard, listing in listed:
                if answers_to(listing, model):
                    self._owners[full_name(model)] = guard
                    return guard
                names.append(listing.name)
        if errors:  # It may well be on the server that is down.
            raise errors[0]
        raise unknown_model(model, names)

    @asynccontextmanager
    async def turn(self, model: str, authorization: str | None) -> AsyncIterator[Guard]:
        """The model's guard, for work that loads it."""
        guard = await self.find(model, authorization)
        async with self.turn_of(guard, authorization):
            yield guard

    @asynccontextmanager
    async def turn_of(self, guard: Guard, authorization: str | None) -> AsyncIterator[None]:
        """If exclusive, one server works at a time, so one turn must never wait for another."""
        if not self._exclusive:
            async with guard.warmer.held_off():
                yield
            return
        async with self._turns.turn(guard), guard.warmer.held_off():
            async with self._switching:
                if self._active is not guard:
                    await self._switch(guard, authorization)
            yield

    async def _switch(self, guard: Guard, authorization: str | None) -> None:
        self._active = None
        for other in list(self._guards.values()):
            await other.warmer.give_way()
        listed, _ = await self._ask_all(authorization)
        for other, listing in listed:
            if other is not guard and listing.loaded:
                await self._unload(other, listing.name, authorization)
        self._active = guard

    async def _unload(self, guard: Guard, name: str, authorization: str | None) -> None:
        """The request goes on if this fails, as the two models may well fit together."""
        try:
            if await guard.backend.unload(name, authorization):
                return
            trouble = f"{guard.backend.kind} has no way to unload {name}, or is still using it."
        except LeadlineError as error:
            trouble = f"{guard.backend.kind} didn't unload {name}: {error}"
        self._notices.say(trouble)

    async def _ask_all(
        self, authorization: str | None
    ) -> tuple[list[tuple[Guard, Listing]], list[LeadlineError]]:
        errors = []

        async def ask(url: str) -> list[tuple[Guard, Listing]]:
            try:
                return await self._ask(url, authorization)
            except LeadlineError as error:
                errors.append(error)
                return []

        answers = await asyncio.gather(*map(ask, self.urls))
        return [entry for answer in answers for entry in answer], errors

    async def _ask(self, url: str, authorization: str | None) -> list[tuple[Guard, Listing]]:
        async with self._patiently(url):
            guard = await self.guard(url, authorization)
            return [(guard, listing) for listing in await guard.backend.listings(authorization)]

    @asynccontextmanager
    async def _patiently(self, url: str) -> AsyncIterator[None]:
        """One of several servers that hangs is left alone for a while, or it would hold all up."""
        silence = Unreachable(f"The server at {url} doesn't answer.")
        if url in self._silent:
            raise silence
        try:
            async with asyncio.timeout(PATIENCE_SECONDS if len(self.urls) > 1 else None):
                yield
        except TimeoutError as error:
            self._silent[url] = True
            raise silence from error


def answers_to(listing: Listing, name: str) -> bool:
    return full_name(name) in map(full_name, (listing.name, *listing.aliases))
