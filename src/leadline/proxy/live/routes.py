"""The handlers, and the hook that feeds them. The proxy's access checks cover them all."""

import asyncio
from collections.abc import AsyncIterator, Callable
from importlib.metadata import version
from typing import TypeVar

from aiohttp import web
from cachetools import LRUCache
from msgspec import ValidationError, convert
from prometheus_client.exposition import choose_encoder

from leadline.conversation import BadRequest, Json
from leadline.conversation.flag_meanings import MEANINGS
from leadline.guard import Router
from leadline.proxy.access import Access
from leadline.proxy.incoming import json_response
from leadline.proxy.ledger import LedgerWriter, entry_of
from leadline.proxy.live import activity, pages, recorded, upstreams
from leadline.proxy.metrics import Metrics
from leadline.proxy.record import Record
from leadline.store import Store, StoreError, default_path
from leadline.store.ledger import Ledger
from leadline.store.profiles import Profiles
from leadline.store.recordings import Recorder

RunPage = Callable[[Store, int], str]
"""Gives a stored run's report as self-contained HTML."""

_Found = TypeVar("_Found")

_READY_GRACE_SECONDS = 0.5
_PAGE_GRACE_SECONDS = 2


class Monitor:
    def __init__(
        self,
        router: Router,
        access: Access,
        run_page: RunPage | None,
        recorder: Recorder | None = None,
    ) -> None:
        self._router, self._access, self._run_page = router, access, run_page
        self._version = version("leadline")
        self.writer = writer = LedgerWriter(default_path())
        self._recorder = recorder
        """Under `--record`, where the text of requests can be found."""
        self._metrics = Metrics()
        self._seen: LRUCache[str, upstreams.Seen] = LRUCache(256)
        self._running: dict[str, Record] = {}
        self._drawing = asyncio.Lock()
        gauge = self._metrics.gauge
        unsaved = gauge("ledger_unsaved_entries", "Entries that are waiting for the store.")
        unsaved.set_function(lambda: len(writer.unsaved()))
        dropped = gauge("ledger_dropped_entries", "Entries given up on since the start.")
        dropped.set_function(lambda: writer.dropped)

    def install(self, app: web.Application) -> None:
        app.cleanup_ctx.append(self._writing)
        for name, handler in (
            ("activity", self._activity),
            ("requests/{id}", self._request),
            ("requests/{id}/text", self._text),
            ("conversations/{id}", self._conversation),
            ("flags", _flags),
            ("models", self._models),
            (r"runs/{run:\d{1,18}}", self._run),
            ("health", self._health),
            ("ready", self._ready),
            ("metrics", self._scrape),
        ):
            app.router.add_get(f"/leadline/{name}", handler)
        pages.install(app)

    def begin(self, record: Record) -> None:
        """Show a request as running, until `observe` is given it."""
        self._running[record.id] = record

    def observe(self, record: Record) -> None:
        """The work is put off until the reply has been written."""
        self._running.pop(record.id, None)
        asyncio.get_running_loop().call_soon(self._account, record)

    def warm_step(self, model: str, tokens: int, seconds: float) -> None:
        self._metrics.count_warming(model, tokens, seconds)

    def _account(self, record: Record) -> None:
        entry = entry_of(record)
        self.writer.add(entry)
        self._metrics.count(entry)
        if entry.tokens and entry.tokens.forwarded:
            window = entry.tokens.window
            self._seen[entry.model] = upstreams.Seen(entry.time, window, record.safe_depth)

    async def _writing(self, _: web.Application) -> AsyncIterator[None]:
        async with self.writer.running():
            yield

    async def _read(self, read: Callable[[Store], _Found]) -> _Found:
        """The store is opened each time, so that one which was replaced or mended is seen."""

        def opened() -> _Found:
            with Store(self.writer.path, wait=1) as store:
                return read(store)

        return await asyncio.to_thread(opened)

    async def _activity(self, request: web.Request) -> web.Response:
        try:
            view = convert(dict(request.query), activity.View, strict=False)
        except ValidationError as error:
            raise BadRequest(f"This search can't be read: {error}.") from error
        state: Json = {"trouble": self.writer.trouble}
        try:
            state |= await self._read(lambda store: activity.stored_activity(store, view))
        except StoreError as error:
            state["trouble"] = str(error)
        unsaved = self.writer.unsaved()[-activity.PAGE_REQUESTS :] if state["trouble"] else []
        state["unsaved"] = list(map(activity.listed, reversed(unsaved)))
        state["running"] = list(map(activity.running, self._running.values()))
        return json_response(state)

    async def _request(self, request: web.Request) -> web.Response:
        wanted = request.match_info["id"]
        entry = next((entry for entry in self.writer.unsaved() if entry.id == wanted), None)
        entry = entry or await self._read(lambda store: Ledger(store).get(wanted))
        fields = await asyncio.to_thread(activity.detailed, entry)
        return json_response(fields | {"recording": self._recorder is not None})

    async def _text(self, request: web.Request) -> web.Response:
        if not self._recorder:
            raise BadRequest("Leadline keeps no text, as it wasn't started with --record.")
        wanted = request.match_info["id"]
        return json_response(await asyncio.to_thread(recorded.compared, self._recorder, wanted))

    async def _conversation(self, request: web.Request) -> web.Response:
        wanted = request.match_info["id"]
        return json_response(await self._read(lambda store: activity.course(store, wanted)))

    async def _models(self, request: web.Request) -> web.Response:
        servers = await self._survey(request, _PAGE_GRACE_SECONDS)
        try:
            profiles = await self._read(lambda store: Profiles(store).all())
        except StoreError:
            profiles = None
        models = list(upstreams.models(servers, profiles, self._seen))
        return json_response({"models": models, "troubles": _troubles(servers)})

    async def _run(self, request: web.Request) -> web.Response:
        if not (run_page := self._run_page):
            raise web.HTTPNotFound(text="Reports are served by `leadline serve`.")
        try:
            async with self._drawing:
                html = await self._read(lambda s: run_page(s, int(request.match_info["run"])))
        except BadRequest as error:
            raise web.HTTPNotFound(text=str(error)) from error
        return pages.report(html)

    async def _health(self, _: web.Request) -> web.Response:
        """Another Leadline knows this one by the first key, and won't take it for a server."""
        ledger = "failing" if self.writer.trouble else "ok"
        try:
            if self.writer.path.exists():
                await self._read(lambda store: Ledger(store).latest(1))
        except (StoreError, OSError):
            ledger = "failing"
        return json_response({"leadline": self._version, "status": "ok", "ledger": ledger})

    async def _ready(self, request: web.Request) -> web.Response:
        servers = await self._survey(request, _READY_GRACE_SECONDS)
        troubles = _troubles(servers)
        if len(troubles) == len(servers):
            return json_response({"status": "unavailable", "error": " ".join(troubles)}, 503)
        count = sum(len(server.listings) for server in servers)
        warnings = {"warnings": troubles} if troubles else {}
        return json_response({"status": "ok", "models": count, **warnings})

    async def _scrape(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = await asyncio.to_thread(encode, self._metrics.registry)
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def _survey(self, request: web.Request, grace: float) -> list[upstreams.Upstream]:
        return await upstreams.survey(self._router, self._access.authorization(request), grace)


def _troubles(servers: list[upstreams.Upstream]) -> list[str]:
    return [server.trouble for server in servers if server.trouble]


async def _flags(_: web.Request) -> web.Response:
    return json_response(MEANINGS)
