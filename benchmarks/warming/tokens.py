"""How many tokens does a real llama-server evaluate while the client waits, and how many at rest?

The model is a toy, so a relay before it puts in a scripted reply, and has the server read that
reply as if it had written it. The client pauses until the server has gone quiet.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from statistics import mean, quantiles

from aiohttp import web
from msgspec import json

from benchmarks.histories import Count, body
from benchmarks.rig import run_proxy
from benchmarks.standin import CHAT, Json, exchange
from benchmarks.texts import Writer, say
from benchmarks.timing import Link
from leadline.engine import Engine
from tests.support.proxy import on_a_thread

QUIET_SECONDS = 0.5
_RAW = "/v1/completions"


class Relay:
    def __init__(self, server: str) -> None:
        self.server, self.url, self.reply = server, "", ""
        self.waited = 0
        """The tokens evaluated for chats."""
        self.steps: list[int] = []
        """The tokens evaluated for each raw prompt, which only a warm-up sends."""
        self._open, self._last_end = 0, 0.0

    def wait_until_quiet(self) -> None:
        while self._open or time.monotonic() < self._last_end + QUIET_SECONDS:
            time.sleep(0.05)

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Relay"]:
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield self
        await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.Response:
        self._open += 1
        try:
            data = await request.read()
            status, answer = await self._call(request.path_qs, data)
            if status == 200 and request.path == _RAW:
                self.steps.append(answer["timings"]["prompt_n"])
            elif status == 200 and request.path == CHAT:
                self.waited += answer["timings"]["prompt_n"]
                await self._script(data, answer)
            return web.json_response(answer, status=status)
        finally:
            self._open, self._last_end = self._open - 1, time.monotonic()

    async def _script(self, chat: bytes, answer: Json) -> None:
        _, rendered = await self._call("/apply-template", chat)
        raw = {"prompt": rendered["prompt"] + self.reply, "max_tokens": 2}
        _, read = await self._call(_RAW, json.encode(raw))
        answer["choices"][0]["message"] = say("assistant", self.reply)
        written = read["usage"]["prompt_tokens"] - answer["usage"]["prompt_tokens"]
        answer["usage"]["completion_tokens"] = answer["timings"]["predicted_n"] = written

    async def _call(self, route: str, data: bytes) -> tuple[int, Json]:
        status, answer = await asyncio.to_thread(exchange, self.server, route, data or None)
        return status, json.decode(answer)


def turns(shape: str, seed: int, count: Count) -> Iterator[tuple[str, str]]:
    """Each reply, and the user turn after it. An agent's user turns are its tools' results."""
    prose, code = Writer("prose", seed, count), Writer("code", seed, count)
    random = prose.random
    while True:
        if shape == "chat":
            yield prose.text(300), prose.text(20)
        else:
            command = f"```bash\ncat src/part_{random.randrange(40)}.py\n```"
            output = (code if random.random() < 0.7 else prose).text(random.randint(100, 900))
            result = f"<returncode>0</returncode>\n<output>\n{output}\n</output>"
            yield f"{prose.text(50)}\n\n{command}", result


def run(engine: Engine, command: str, window: int, shape: str, length: float, pause: bool) -> Json:
    """The conversation grows to `length` windows. The figures are for the turns past the first."""

    def count(text: str) -> int:
        _, reply = exchange(engine.url, "/tokenize", json.encode({"content": text}))
        return len(json.decode(reply)["tokens"])

    system = Writer("prose", "system", count).text(300)
    messages = [say("system", system), say("user", "Find out why the build fails.")]
    floor, beyond = count(system), []
    with (
        on_a_thread(Relay(engine.url).running()) as relay,
        run_proxy(command, relay.url, window) as url,
    ):
        for reply, following in turns(shape, 0, count):
            relay.reply, relay.waited = reply, 0
            with closing(Link(url)) as link:
                link.post(body(engine.model, messages, max_tokens=512)).read()
            new = count(messages[-1]["content"])
            if floor > window:
                beyond.append(max(relay.waited - new, 0))
            floor += new + count(reply)
            if pause and floor > window * 3 // 4:
                relay.wait_until_quiet()
            if floor > window * length:
                break
            messages += [say("assistant", reply), say("user", following)]
    return {
        "turns": len(beyond),
        "mean": round(mean(beyond)),
        "p95": round(quantiles(beyond, n=20, method="inclusive")[-1]),
        "worst": max(beyond),
        "idle": sum(relay.steps),
        "largest_step": max(relay.steps, default=0),
        "floor": floor,
    }
