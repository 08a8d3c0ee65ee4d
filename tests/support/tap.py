"""A wiretap in front of a real server. It records what Leadline sends, and can inject faults."""

import json
import threading
from contextlib import asynccontextmanager, contextmanager

import aiohttp
from aiohttp import web

from tests.support.proxy import on_a_thread

_GENERATES = ("/api/chat", "/api/generate", "/v1/chat/completions", "/v1/completions")


class Tap:
    def __init__(self, upstream):
        self.upstream = upstream
        self.url = ""
        self.requests = []
        """The path, headers and body of everything that came."""
        self.sent = []
        """The JSON of each generating request, less those that Leadline makes for itself."""
        self.faults = []
        """Async handlers of `(request, body)`. Each answers one generating request in its turn."""
        self.hung_up = threading.Event()

    async def handle(self, request):
        data = await request.read()
        self.requests.append((request.path, request.headers, data))
        body = json.loads(data) if request.path in _GENERATES and data else {}
        own = body.get("_debug_render_only") or (body.get("raw") and "stream" in body)
        try:
            if (body.get("messages") or body.get("prompt")) and not own:
                self.sent.append(body)
                if self.faults:
                    return await self.faults.pop(0)(request, body)
            return await self.forward(request)
        except BaseException:
            self.hung_up.set()
            raise

    async def forward(self, request):
        async with (
            aiohttp.ClientSession() as session,
            session.request(
                request.method,
                self.upstream + request.path_qs,
                data=await request.read() or None,
                headers={"Content-Type": "application/json"},
            ) as reply,
        ):
            response = web.StreamResponse(status=reply.status)
            response.content_type = reply.content_type
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
            return response


def refuse(status, error):
    async def fault(request, body):
        return web.json_response({"error": error}, status=status)

    return fault


@contextmanager
def tapped(upstream):
    @asynccontextmanager
    async def running():
        tap = Tap(upstream)
        app = web.Application(client_max_size=2**27)
        app.router.add_route("*", "/{path:.*}", tap.handle)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        tap.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield tap
        await runner.cleanup()

    with on_a_thread(running()) as tap:
        yield tap
