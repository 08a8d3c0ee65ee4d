"""An upstream for timing, in a process of its own. It answers chats at once, without rendering
them, and a real server answers every other route.

A reply has `max_tokens` pieces, each naming the request's seed and its own place, so a client
can tell if any is mixed up or lost. The reply's `model` is a hash of the bytes received.
"""

import asyncio
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager

import uvloop
from aiohttp import ClientSession, web
from msgspec import Raw, Struct, json
from xxhash import xxh3_64_hexdigest

from benchmarks.rig import run_proxy
from benchmarks.standin import CHAT, Json


def run_instant(real: str, pause: float = 0, together: int = 1) -> AbstractContextManager[str]:
    """`pause` is the seconds between streamed pieces. No stream begins until `together` can."""
    command = [sys.executable, "-m", __name__, real, "{port}", str(pause), str(together)]
    return run_proxy(shlex.join(command), real, 0)


def words(seed: int, count: int) -> list[str]:
    return [f"{seed}:{place} " for place in range(count)]


class _Options(Struct):
    seed: int = 0
    num_predict: int = 1


class _Chat(Struct):
    messages: list[Raw] = []
    stream: bool = False
    seed: int = 0
    max_tokens: int = 1
    options: _Options | None = None
    _debug_render_only: bool = False


def _openai(text: str, streamed: bool, usage: tuple[int, int] | None) -> Json:
    choice = {
        "index": 0,
        "finish_reason": usage and "stop",
        "delta" if streamed else "message": {"role": "assistant", "content": text},
    }
    kind = "chat.completion.chunk" if streamed else "chat.completion"
    piece = {"id": "chatcmpl-0", "object": kind, "created": 0, "choices": [choice]}
    if usage:
        names = ("prompt_tokens", "completion_tokens", "total_tokens")
        piece["usage"] = dict(zip(names, (*usage, sum(usage)), strict=True))
    return piece


def _ollama(text: str, generate: bool, usage: tuple[int, int] | None) -> Json:
    said = {"response": text} if generate else {"message": {"role": "assistant", "content": text}}
    piece = {"created_at": "2027-01-01T00:00:00Z", "done": bool(usage)} | said
    if usage:
        piece |= {"done_reason": "stop", "prompt_eval_count": usage[0], "eval_count": usage[1]}
    return piece


class _Upstream:
    def __init__(self, real: str, pause: float, together: int) -> None:
        self._real, self._pause, self._start = real, pause, asyncio.Barrier(together)

    async def connect(self, _: web.Application) -> AsyncIterator[None]:
        async with ClientSession(self._real) as self._session:
            yield

    async def relay(self, request: web.Request) -> web.Response:
        data = await request.read()
        async with self._session.request(request.method, request.rel_url, data=data) as got:
            body = await got.read()
        return web.Response(body=body, status=got.status, content_type="application/json")

    async def generate(self, request: web.Request) -> web.StreamResponse:
        data, ollama = await request.read(), request.path.startswith("/api/")
        chat = json.decode(data, type=_Chat)
        options = chat.options or _Options(chat.seed, chat.max_tokens)
        if ollama and (chat._debug_render_only or not options.seed):  # The proxy's own question.
            return await self.relay(request)
        texts, name = words(options.seed, options.num_predict), xxh3_64_hexdigest(data)

        def piece(text: str, last: bool) -> bytes:
            # A token for each byte is never too few, which would pass for a cut.
            usage = (len(data), len(texts)) if last else None
            if ollama:
                fields = _ollama(text, request.path == "/api/generate", usage)
            else:
                fields = _openai(text, chat.stream, usage)
            return json.encode(fields | {"model": name})

        if not chat.stream:
            return web.Response(body=piece("".join(texts), True), content_type="application/json")
        kind = "application/x-ndjson" if ollama else "text/event-stream"
        frame = b"%b\n" if ollama else b"data: %b\n\n"
        response = web.StreamResponse(headers={"Content-Type": kind})
        await self._start.wait()
        await response.prepare(request)
        for text in texts:
            await response.write(frame % piece(text, False))
            if self._pause:
                await asyncio.sleep(self._pause)
        await response.write_eof(frame % piece("", True) + (b"" if ollama else frame % b"[DONE]"))
        return response


def _serve(real: str, port: int, pause: float, together: int) -> None:
    upstream = _Upstream(real, pause, together)
    app = web.Application(client_max_size=2**27)
    app.cleanup_ctx.append(upstream.connect)
    for route in (CHAT, "/v1/completions", "/api/chat", "/api/generate"):
        app.router.add_post(route, upstream.generate)
    app.router.add_route("*", "/{path:.*}", upstream.relay)
    loop = uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, backlog=1024, loop=loop)


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]))
