"""llama-cpp-python's server. It tells no window, and by default any call ends a running stream."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import aiohttp
from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.base import SHORTEST_REPLY
from leadline.backends.compatible import Compatible, TextCounting
from leadline.backends.facts import Listing
from leadline.backends.http import Http
from leadline.conversation import Json, Reply, Request, UpstreamError

_MOST_CHARACTERS = 400_000


class _Count(Struct):
    count: int


class _OneAtATime(Http):
    def __init__(self, http: Http) -> None:
        super().__init__(http.session, http.url)
        self.busy = asyncio.Lock()

    @asynccontextmanager
    async def open(
        self, method: str, path: str, **arguments: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self.busy, super().open(method, path, **arguments) as response:
            yield response


class LlamaCppPython(Compatible):
    kind = "llama-cpp-python"
    any_name = True
    repeats_prefill = False

    def __init__(self, http: Http) -> None:
        self._calls = _OneAtATime(http)
        self._last_listed: LRUCache[str | None, list[Json]] = LRUCache(16)
        super().__init__(self._calls)

    async def get_ready(self, request: Request, listing: Listing) -> None:
        """With several models, a count loads the one that it is for."""
        if len(await self.listings(request.authorization)) == 1:
            await super().get_ready(request, listing)

    def counting(self, request: Request, window: int) -> TextCounting:
        async def count(text: str) -> int:
            route, body = "/extras/tokenize/count", {"model": request.model, "input": text}
            return (await self.http.call(route, _Count, body, request.authorization)).count

        return TextCounting(count, window, _MOST_CHARACTERS)

    async def _listed(self, authorization: str | None) -> list[Json]:
        """While a reply runs, the list can't have changed, and asking would wait for its end."""
        if not self._calls.busy.locked() or authorization not in self._last_listed:
            self._last_listed[authorization] = await super()._listed(authorization)
        return self._last_listed[authorization]

    async def _send(self, request: Request) -> AsyncGenerator[Reply, None]:
        """It refuses a streamed request by closing the stream. Unstreamed, it gives the reason."""
        begun = False
        try:
            async with aclosing(super()._send(request)) as pieces:
                async for piece in pieces:
                    begun = True
                    yield piece
        except UpstreamError as error:
            if request.stream and not begun and error.status == 502:
                route, body = await self._encode(replace(request, max_tokens=SHORTEST_REPLY))
                await self.http.read(route, body | {"stream": False}, request.authorization)
            raise

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = await super()._encode(request)
        if request.schema is not None:  # It has its own spelling of a schema.
            body["response_format"] = {"type": "json_object", "schema": request.schema or None}
        return route, body
