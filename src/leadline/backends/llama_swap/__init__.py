"""llama-swap, which starts a server of any kind for each model. Each gets that kind's backend."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, aclosing
from typing import NamedTuple
from urllib.parse import quote

import aiohttp
from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.base import Backend, only_unloads, unknown_model
from leadline.backends.compatible import stated_window
from leadline.backends.counting import CountingServer
from leadline.backends.facts import Listing, Model, Served
from leadline.backends.http import Http, if_served
from leadline.backends.openai import OpenAIServer, protocol
from leadline.backends.vectors import Head, about
from leadline.conversation import Json, LeadlineError, Reply, Request, UnknownModel
from leadline.conversation.embedding import EmbedRequest, Vectors

Identify = Callable[[Http, str | None], Awaitable[Backend]]

_ROUTED = (protocol.CHAT, protocol.COMPLETIONS, "/v1/embeddings")
_MOST_KEPT = 8
"""Each model's backend holds its vocabulary."""


class _Process(Struct):
    model: str


class _Running(Struct):
    running: list[_Process] | None = None


class _ModelHttp(Http):
    """Calls that run the model take llama-swap's own routes, so that its filters apply.
    All others go straight to the model's server."""

    def __init__(self, http: Http, name: str) -> None:
        super().__init__(http.session, f"{http.url}/upstream/{quote(name)}")
        self._root, self._name = http.url, name

    def _address(self, path: str) -> str:
        return (self._root if path in _ROUTED else self.url) + path

    def _open_json(
        self, path: str, body: Json | None, authorization: str | None, **headers: str
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        if body and path in _ROUTED:
            body = body | {"model": self._name}
        return super()._open_json(path, body, authorization, **headers)


class _Behind(NamedTuple):
    backend: Backend
    name: str
    """What that server calls the model."""


class LlamaSwap(OpenAIServer):
    kind = "llama-swap"
    may_shift = may_cut = needs_window = True

    def __init__(self, http: Http, identify: Identify) -> None:
        super().__init__(http)
        self._identify = identify
        self._behind: LRUCache[str, _Behind] = LRUCache(_MOST_KEPT)
        self._seen: LRUCache[str, tuple[int, str]] = LRUCache(256)
        self._meeting = asyncio.Lock()

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        """Any call to a model's server starts it, so a window is listed once its model has run."""
        entries, running = await asyncio.gather(
            self._listed(authorization), self._running(authorization)
        )
        listings = []
        for entry in entries:
            name = entry["id"]
            window, digest = self._seen.get(name, (stated_window(entry), ""))
            loaded = name in running
            listings.append(
                Listing(name=name, digest=digest, window=window, loaded=loaded, openai=entry)
            )
        return listings

    async def tool_tokens(self, request: Request) -> int:
        if not request.tools and request.kind != "infill":
            return 0
        backend, name = await self._meet(request)
        return await backend.tool_tokens(replace(request, model=name))

    async def counted(self, request: Request, model: Model) -> Model:
        backend, name = await self._meet(request)
        return await backend.counted(replace(request, model=name), model)

    def counting(self, request: Request, window: int) -> CountingServer:
        backend, name = self._behind[request.model]
        return backend.counting(replace(request, model=name), window)

    async def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        if only_unloads(request):
            await self.unload(request.model, request.authorization)
            yield Reply(finish="stop")
            return
        backend, name = await self._meet(request)
        adapted = replace(backend.adapt(replace(request, model=name)), num_ctx=request.num_ctx)
        async with aclosing(backend.generate(adapted)) as pieces:
            async for piece in pieces:
                yield piece

    async def head(self, request: EmbedRequest) -> Head:
        backend, name = await self._meet(about(request))
        return await backend.head(replace(request, model=name))

    async def unload(self, name: str, authorization: str | None = None) -> bool:
        route = f"/api/models/unload/{quote(name)}"
        self.forget()
        return await if_served(self.http.read(route, {}, authorization)) is not None

    async def warm_up(self, request: Request, model: Model) -> Request | None:
        if request.model not in await self._running(request.authorization):
            return None
        backend, name = await self._meet(request)
        call = await backend.warm_up(replace(request, model=name), model)
        return call and replace(call, model=request.model)

    async def describe(self, listing: Listing, authorization: str | None) -> Served:
        if not listing.loaded:
            return Served()
        backend, name = await self._meet(Request(model=listing.name, authorization=authorization))
        own = [each for each in await backend.listings(authorization) if each.name == name]
        return await backend.describe(own[0], authorization) if own else Served()

    def forget(self) -> None:
        super().forget()
        for backend, _ in self._behind.values():
            backend.forget()

    async def _embed(self, request: EmbedRequest) -> Vectors:
        backend, name = await self._meet(about(request))
        return await backend.vectors(replace(request, model=name))

    async def _inspect(self, request: Request) -> Model:
        try:
            if request.model in self._behind:
                return await self._ask_behind(request)
            # Learning a model takes many calls. Two at once would swap their models at each.
            async with self._meeting:
                return await self._ask_behind(request)
        except LeadlineError:
            self._behind.pop(request.model, None)  # Another kind of server may have its place.
            raise

    async def _ask_behind(self, request: Request) -> Model:
        backend, name = await self._meet(request)
        model = await backend.model(replace(request, model=name))
        self._seen[request.model] = model.window, model.digest
        return replace(model, name=request.model)

    async def _meet(self, request: Request) -> _Behind:
        """The model's own server, which this starts."""
        if behind := self._behind.get(request.model):
            return behind
        http, authorization = _ModelHttp(self.http, request.model), request.authorization
        try:
            await if_served(http.read("/v1/models", None, authorization))  # It may fail to start.
        except UnknownModel:
            names = [entry["id"] for entry in await self._listed(authorization)]
            raise unknown_model(request.model, names) from None
        backend = await self._identify(http, authorization)
        behind = _Behind(backend, _own_name(request.model, await backend.listings(authorization)))
        return self._behind.setdefault(request.model, behind)

    async def _running(self, authorization: str | None) -> set[str]:
        answer = await if_served(self.http.call("/running", _Running, None, authorization))
        return {process.model for process in (answer or _Running()).running or ()}


def _own_name(name: str, listings: list[Listing]) -> str:
    """A server started for one model may call it anything. It lists that before any adapters."""
    one_model = len({listing.window for listing in listings}) == 1
    unlisted = all(listing.name != name for listing in listings)
    return listings[0].name if one_model and unlisted else name
