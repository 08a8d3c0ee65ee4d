"""Only a loaded model shows its window, and a call with other options loads the model again."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import datetime
from time import monotonic

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.http import if_served
from leadline.backends.ollama import protocol
from leadline.backends.ollama.catalog import LOADED, Entry, Show, entries, named
from leadline.conversation import Request

log = logging.getLogger("leadline")

# A call that differs from the loaded model in one of these makes Ollama load it again.
_LOAD_OPTIONS = ("num_batch", "num_gpu", "main_gpu", "num_thread", "use_mmap")

_LEAST_DEFAULT = 2048
"""The smallest window that any release of Ollama gives by default."""

_HOLD = "5s"
"""How long to keep a model for side calls, on a server that would unload it after each."""
_HOLD_SECONDS = 600
"""How long a server is taken to be like that."""


class _Loaded(Struct):
    created_at: datetime | None = None


class Loader:
    def __init__(
        self,
        api: protocol.Api,
        show: Callable[[Entry, str | None], Awaitable[Show]],
        unload: Callable[[str, str | None], Awaitable[bool]],
    ) -> None:
        self.turn = asyncio.Lock()
        """Held for a run of side calls. Two runs at once could swap their models at each call."""
        self.generating = 0
        self._api, self._http, self._show = api, api.http, show
        self._unload = unload
        self._windows: LRUCache[tuple[str, int | None], int] = LRUCache(256)
        self._default: int | None = None
        self._hold_until = 0.0

    def forget(self) -> None:
        self._windows.clear()
        self._default = None

    def usual_window(self, entry: Entry, show: Show, loaded: Entry | None) -> int | None:
        """The best guess, with no load, for a request that asks for no window."""
        if show.remote_host:
            return show.trained_window
        window = self._windows.get((entry.digest, None)) or show.parameter("num_ctx")
        if not window and not self._default and loaded:
            asked = [size for (digest, _), size in self._windows.items() if digest == entry.digest]
            return None if loaded.context_length in asked else loaded.context_length
        return show.clamp(window or self._default)

    async def known_window(self, request: Request, entry: Entry, loaded: list[Entry]) -> int | None:
        """The window that was seen before, unless a restart of the server could have changed it."""
        window = self._windows.get((entry.digest, request.num_ctx))
        # A load among other requests may be undone before its own request arrives.
        if self.generating or self.turn.locked() or window == await self._asked(request, entry):
            return window
        runner = await self._runner(request, entry, loaded)
        return window if runner and runner.context_length == window else None

    async def load(self, request: Request, entry: Entry) -> int:
        """Load the model as the request itself would, and give its window."""
        key, asked = (entry.digest, request.num_ctx), await self._asked(request, entry)
        show = await self._show(entry, request.authorization)
        if asked and show.runs_on_mlx:
            await self._unload_if_below(asked, entry, request.authorization)
        window = 0
        for _ in range(4):  # Another request may replace it before it is seen.
            window = await self._load(request, entry) or self._windows.get(key, 0)
            if window and asked in (None, window):
                break
        if not window and not asked:
            log.warning(
                f"Ollama doesn't say what window {entry.name} has, so {_LEAST_DEFAULT:,} tokens "
                "at most are assumed. Set one with --num-ctx."
            )
        if asked and "vision" not in show.capabilities:  # Only those get more than is asked for.
            window = min(window, asked)  # More was some other request's load.
        window = window or asked or show.clamp(_LEAST_DEFAULT) or _LEAST_DEFAULT
        if self._windows.get(key, window) != window:
            self.forget()
        self._windows[key] = window
        if not asked and window != show.trained_window:
            self._default = window
        return window

    async def _unload_if_below(self, window: int, entry: Entry, authorization: str | None) -> None:
        """An MLX model keeps the window of its first load, whatever later requests ask for."""
        runner = named(await entries(self._http, LOADED, authorization), entry.name)
        if runner and 0 < runner.context_length < window and not self.generating:
            await self._unload(entry.name, authorization)

    async def _load(self, request: Request, entry: Entry) -> int:
        route, body = self._api.encode(beside(request, Request(model=request.model)))
        if monotonic() < self._hold_until:
            body["keep_alive"] = _HOLD
        reply = await if_served(self._http.call(route, _Loaded, body, request.authorization))
        loaded = await entries(self._http, LOADED, request.authorization)
        runner = await self._runner(request, entry, loaded)
        now, end = reply.created_at if reply else None, runner.expires_at if runner else None
        expiring = now and end and end.timestamp() < now.timestamp() + 1
        if (expiring or not loaded) and not self.generating and "keep_alive" not in body:
            self._hold_until = monotonic() + _HOLD_SECONDS  # OLLAMA_KEEP_ALIVE is 0.
            return await self._load(request, entry)
        return runner.context_length if runner else 0

    async def _asked(self, request: Request, entry: Entry) -> int | None:
        show = await self._show(entry, request.authorization)
        return show.clamp(request.num_ctx or show.parameter("num_ctx"))

    async def _runner(self, request: Request, entry: Entry, loaded: list[Entry]) -> Entry | None:
        if found := named(loaded, entry.name):
            return found
        # Models with the same weights share a runner, which is listed under the first one's name.
        weights = (await self._show(entry, request.authorization)).weights
        for other in loaded:
            if (await self._show(other, request.authorization)).weights == weights:
                return other
        return None


def beside(request: Request, call: Request) -> Request:
    """A side call that runs on the same loaded model as `request`."""
    return replace(
        call,
        model=request.model,
        num_ctx=request.num_ctx,
        options={name: request.options[name] for name in _LOAD_OPTIONS if name in request.options},
        allow_cut=request.allow_cut,
        authorization=request.authorization,
        stream=False,
        route="",
        extra={"shift": request.extra["shift"]} if "shift" in request.extra else {},
    )
