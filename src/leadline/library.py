"""The guard as one call, for programs that own their agent loop."""

import asyncio
import atexit
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from leadline.backends import Backend, bearer, connect
from leadline.backends.http import server_url
from leadline.backends.ollama import protocol as ollama_protocol
from leadline.backends.openai import protocol as openai_protocol
from leadline.conversation import BadRequest, Json, LeadlineError, Receipt, Request, TooLong
from leadline.dialects import DIALECTS, body
from leadline.guard import Guard, Settings
from leadline.guard.jobs.documents import plan_alone
from leadline.guard.planning import Plan
from leadline.guard.planning.depths import StoredProfiles
from leadline.guard.planning.fitting import Fitting

__all__ = ["FittedMessages", "LeadlineError", "Receipt", "Settings", "TooLong", "fit_messages"]

_KEPT_SETTINGS = 8
_PROTOCOLS = {
    "openai": (openai_protocol.CHAT, openai_protocol.encode),
    "ollama": (ollama_protocol.CHAT, ollama_protocol.encode),
}


@dataclass(frozen=True)
class FittedMessages:
    messages: list[Any]
    """Plain dictionaries, in the dialect that they came in."""
    max_tokens: int | None
    """The cap to send with them, so that the reply fits too."""
    receipt: Receipt


def fit_messages(
    messages: Sequence[object],
    model: str,
    upstream: str = "http://127.0.0.1:11434",
    *,
    tools: Sequence[object] = (),
    max_tokens: int | None = None,
    dialect: Literal["openai", "ollama"] = "openai",
    settings: Settings | None = None,
    api_key: str | None = None,
) -> FittedMessages:
    """Fit a chat to a model's window as `leadline serve` would, and generate nothing.

    Pass the whole history each time: it isn't changed. Safe to call from any thread.

    Args:
        messages: Dictionaries, or the SDK's own message objects.
        model: Its name on the server.
        upstream: The server's address.
        tools: The definitions that will be sent with the messages.
        max_tokens: The cap that the reply would have.
        dialect: Whose spelling the messages are in.
        settings: The policy, Ollama's window, the reply reserve and so on.
        api_key: The server's key, if it has one.

    Raises:
        TooLong: What may not be cut is itself too long.
        LeadlineError: The messages are malformed, or the server or the model isn't there.
    """
    if dialect not in _PROTOCOLS:
        raise BadRequest(f"The dialect is 'openai' or 'ollama', not {dialect!r}.")
    route, encode = _PROTOCOLS[dialect]
    fields = {"model": model, "messages": messages, "tools": tools}
    request = replace(
        DIALECTS[route].decode(msgspec.to_builtins(fields, enc_hook=_dump)),
        max_tokens=max_tokens,
        authorization=bearer(api_key),
        allow_cut=True,  # As the caller's own request will, or newer Ollamas reload the model.
    )
    checked = body.read(msgspec.to_builtins(settings or Settings()), Settings, "settings")
    with _starting:
        servers = _servers(os.getpid())
    plan = servers.plan(request, upstream, checked)
    _, sent = encode(plan.forwarded)
    return FittedMessages(sent["messages"], plan.forwarded.max_tokens, plan.receipt)


def _dump(value: Any) -> Json:
    if not hasattr(value, "model_dump"):
        raise BadRequest(f"A {type(value).__name__} is not a message, a tool or part of one.")
    return dict(value.model_dump(exclude_none=True, by_alias=True))


class _Servers:
    """What is learned of a model takes a second, so it is kept on a thread between calls."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._open = AsyncExitStack()
        self._backends: dict[str, Backend] = {}
        self._connecting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._fitting = Fitting()
        self._guards: LRUCache[tuple[str, bytes], Guard] = LRUCache(_KEPT_SETTINGS)
        threading.Thread(target=self._loop.run_forever, name="leadline", daemon=True).start()
        atexit.register(self._close, os.getpid())

    def plan(self, request: Request, upstream: str, settings: Settings) -> Plan:
        work = self._plan(request, upstream, settings)
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _plan(self, request: Request, upstream: str, settings: Settings) -> Plan:
        url = server_url(upstream)
        async with self._connecting[url]:
            if url not in self._backends:
                connection = connect(url, request.authorization)
                self._backends[url] = await self._open.enter_async_context(connection)
        key = (url, msgspec.json.encode(settings))
        if (guard := self._guards.get(key)) is None:
            guard = Guard(self._backends[url], settings, StoredProfiles(), fitting=self._fitting)
            self._guards[key] = guard
        return await plan_alone(guard.planner, request)

    def _close(self, owner: int) -> None:
        if os.getpid() == owner:
            asyncio.run_coroutine_threadsafe(self._open.aclose(), self._loop).result(5)


_starting = threading.Lock()


@cache
def _servers(process: int) -> _Servers:
    """One for each process, since a fork leaves the thread behind."""
    return _Servers()
