"""The handlers, and the hook that feeds them. The proxy's access checks cover them all."""

import asyncio
from collections.abc import AsyncIterator, Callable
from importlib.metadata import version
from importlib.resources import files

from aiohttp import web
from cachetools import LRUCache
from prometheus_client.exposition import choose_encoder

from leadline.backends import Listing
from leadline.conversation import BadRequest, LeadlineError, Unreachable
from leadline.guard import Guard, Router
from leadline.proxy.access import Access
from leadline.proxy.call import json_response
from leadline.proxy.ledger import Recorder, entry_of
from leadline.proxy.live import state
from leadline.proxy.metrics import Metrics
from leadline.proxy.record import Record
from leadline.store import Store, default_path

RunPage = Callable[[Store, int], str]
"""Gives a stored run's report as self-contained HTML."""

_UPSTREAM_SECONDS = 5
_FILES = {"": "text/html", "page.css": "text/css", "page.js": "text/javascript"}
_OWN_FILES = "script-src 'self'; style-src 'self'; connect-src 'self'"
_INLINE = "script-src 'unsafe-inline'; style-src 'unsafe-inline'"


class Monitor:
    def __init__(self, router: Router, access: Access, run_page: RunPage | None) -> None:
        self._router, self._access, self._run_page = router, access, run_page
        self._version = version("leadline")
        self.recorder = recorder = Recorder(default_path())
        self._metrics = Metrics()
        self._seen: LRUCache[str, state.Seen] = LRUCache(256)
        self._running: dict[str, Record] = {}
        self._drawing = asyncio.Lock()
        gauge = self._metrics.gauge
        unsaved = gauge("ledger_unsaved_entries", "Entries that are waiting for the store.")
        unsaved.set_function(lambda: len(recorder.unsaved()))
        dropped = gauge("ledger_dropped_entries", "Entries given up on since the start.")
        dropped.set_function(lambda: recorder.dropped)

    def install(self, app: web.Application) -> None:
        app.cleanup_ctx.append(self._recording)
        app.router.add_get("/leadline", _to_page)
        for name, handler in (
            *((name, _file) for name in _FILES),
            ("activity", self._activity),
            ("models", self._models),
            (r"runs/{run:\d{1,18}}", self._run),
            ("health", self._health),
            ("ready", self._ready),
            ("metrics", self._scrape),
        ):
            app.router.add_get(f"/leadline/{name}", handler)

    def begin(self, record: Record) -> None:
        """Show a request as running, until `observe` is given it."""
        self._running[record.id] = record

    def observe(self, record: Record) -> None:
        """The work is put off until the reply has been written."""
        self._running.pop(record.id, None)
        asyncio.get_running_loop().call_soon(self._account, record)

    def _account(self, record: Record) -> None:
        entry = entry_of(record)
        self.recorder.add(entry)
        self._metrics.count(entry)
        if entry.tokens and entry.tokens.forwarded:
            self._seen[entry.model] = state.Seen(entry.time, entry.tokens.window, record.safe_depth)

    async def _recording(self, _: web.Application) -> AsyncIterator[None]:
        async with self.recorder.running():
            yield

    async def _activity(self, _: web.Request) -> web.Response:
        unsaved = self.recorder.unsaved()  # First, or an entry saved meanwhile is in neither.
        stored = await asyncio.to_thread(state.read_store, self.recorder.path)
        return json_response(state.activity(stored, unsaved, self.recorder.trouble))

    async def _models(self, request: web.Request) -> web.Response:
        try:
            listings = await self._listings(request)
        except LeadlineError as error:
            return json_response({"models": [], "trouble": str(error)})
        stored = await asyncio.to_thread(state.read_store, self.recorder.path)
        models = [
            state.model(guard, listing, stored.profiles, self._seen.get(listing.name))
            for guard, listing in listings
            if "completion" in listing.capabilities
        ]
        return json_response({"models": models, "trouble": ""})

    async def _run(self, request: web.Request) -> web.Response:
        def draw(run_page: RunPage) -> str:
            with Store(self.recorder.path) as store:
                return run_page(store, int(request.match_info["run"]))

        if not self._run_page:
            raise web.HTTPNotFound(text="Reports are served by `leadline serve`.")
        try:
            async with self._drawing:
                html = await asyncio.to_thread(draw, self._run_page)
        except BadRequest as error:
            raise web.HTTPNotFound(text=str(error)) from error
        return _document(html.encode(), "text/html", _INLINE)

    async def _health(self, _: web.Request) -> web.Response:
        """Another Leadline knows this one by the first key, and won't take it for a server."""
        ledger = "failing" if self.recorder.trouble else "ok"
        return json_response({"leadline": self._version, "status": "ok", "ledger": ledger})

    async def _ready(self, request: web.Request) -> web.Response:
        try:
            return json_response({"status": "ok", "models": len(await self._listings(request))})
        except LeadlineError as error:
            return json_response({"status": "unavailable", "error": str(error)}, 503)

    async def _scrape(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = await asyncio.to_thread(encode, self._metrics.registry)
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def _listings(self, request: web.Request) -> list[tuple[Guard, Listing]]:
        try:
            async with asyncio.timeout(_UPSTREAM_SECONDS):
                return await self._router.listings(self._access.authorization(request))
        except TimeoutError as error:
            raise Unreachable(f"No list of models came in {_UPSTREAM_SECONDS} seconds.") from error


async def _to_page(_: web.Request) -> web.Response:
    raise web.HTTPFound("leadline/")


async def _file(request: web.Request) -> web.Response:
    name = request.path.rpartition("/")[2]
    body = files(__package__).joinpath(name or "page.html").read_bytes()
    return _document(body, _FILES[name], _OWN_FILES)


def _document(body: bytes, content_type: str, sources: str) -> web.Response:
    policy = f"default-src 'none'; {sources}; img-src data:; frame-ancestors 'none'"
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return web.Response(body=body, content_type=content_type, charset="utf-8", headers=headers)
