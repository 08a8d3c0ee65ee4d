"""Starting and stopping the proxy."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from yarl import URL

from leadline.conversation import BadRequest
from leadline.guard import Router
from leadline.guard.planning.depths import StoredProfiles
from leadline.proxy.access import is_loopback
from leadline.proxy.app import GRACE_SECONDS, build_app
from leadline.proxy.live import RunPage
from leadline.proxy.settings import ProxySettings
from leadline.store.recordings import Recorder

USUAL_PORTS = (11434, 11435)
"""Ollama's own, so that clients need no change, or else the next."""


@dataclass(frozen=True)
class Proxy:
    url: str
    router: Router


@asynccontextmanager
async def run_proxy(
    settings: ProxySettings, ports: Sequence[int] = USUAL_PORTS, run_page: RunPage | None = None
) -> AsyncIterator[Proxy]:
    """Listen until the block ends. `ports` are tried in turn if the settings name none."""
    async with AsyncExitStack() as stack:
        router = Router(settings.upstream, settings, StoredProfiles(), exclusive=settings.exclusive)
        await stack.enter_async_context(aclosing(router))
        recorder = Recorder(Path(settings.record)) if settings.record else None
        if recorder:
            logging.getLogger("leadline").warning(recorder.notice)
            stack.push_async_callback(asyncio.to_thread, recorder.close)
        runner = web.AppRunner(
            build_app(settings, router, run_page, recorder),
            access_log=None,
            logger=_http_log(),
            max_field_size=2**16,  # A browser sends the cookies of every app on localhost.
            handler_cancellation=True,  # A client that hangs up cancels the upstream call.
            shutdown_timeout=GRACE_SECONDS + 3,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        port = _free_port(ports, router.urls) if settings.port is None else settings.port
        try:
            await web.TCPSite(runner, settings.host, port, backlog=1024).start()
        except OSError as error:
            cause = f"Can't listen on {settings.host}, port {port}: {error.strerror}."
            raise BadRequest(f"{cause} Choose another with --host or --port.") from error
        url = URL.build(scheme="http", host=settings.host, port=runner.addresses[0][1])
        yield Proxy(str(url), router)


def _http_log() -> logging.Logger:
    log = logging.getLogger("leadline.http")
    log.addFilter(_name_only)
    return log


def _name_only(record: logging.LogRecord) -> bool:
    """aiohttp's errors quote the bytes that it couldn't parse, which may be a prompt."""
    if record.exc_info:
        cause = type(record.exc_info[1]).__name__
        record.msg, record.args, record.exc_info = f"{record.getMessage()} ({cause}).", (), None
    return True


def _free_port(ports: Sequence[int], upstreams: Sequence[str]) -> int:
    """Binding is no test: macOS lets us take loopback from a server that has every address."""
    theirs = {url.port for url in map(URL, upstreams) if is_loopback(url.host or "")}
    for port in ports[:-1]:
        with socket.socket() as caller:
            caller.settimeout(0.2)
            if port not in theirs and caller.connect_ex(("127.0.0.1", port)):
                return port
    return ports[-1]
