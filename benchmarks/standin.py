"""An upstream that records prompts. A real llama-server renders and counts them, and answers
every other route, so a proxy sees a llama-server whose model replies at once."""

import http.client
import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from threading import Thread
from typing import Any

Json = dict[str, Any]
CHAT = "/v1/chat/completions"

_TURN = re.compile(r"(?=<\|(?:im_start|start_header_id|start_of_role)\|>)")
"""No token spans a special token, so each turn of these templates is counted only once."""


@dataclass(frozen=True)
class Prompt:
    """A chat that the stand-in answered."""

    body: Json
    text: str
    tokens: list[int]


def exchange(url: str, route: str, data: bytes | None = None) -> tuple[int, bytes]:
    """GET, or POST JSON."""
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=300)) as link:
        method = "GET" if data is None else "POST"
        link.request(method, route, data, {"Content-Type": "application/json"})
        response = link.getresponse()
        return response.status, response.read()


class StandIn(ThreadingHTTPServer):
    def __init__(self, judge: str, window: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.judge, self.window = judge, window
        self.prompts: list[Prompt] = []
        self._refusals: dict[bytes, tuple[int, bytes]] = {}
        """A proxy may send one refused prompt again a thousand times."""
        self.tokenize = lru_cache(1 << 13)(self._tokenize)

    def _tokenize(self, text: str, opens_prompt: bool = False) -> list[int]:
        body = json.dumps({"content": text, "add_special": opens_prompt}).encode()
        return json.loads(exchange(self.judge, "/tokenize", body)[1])["tokens"]

    def chat(self, data: bytes) -> tuple[int, bytes]:
        if data in self._refusals:
            return self._refusals[data]
        status, rendered = exchange(self.judge, "/apply-template", data)
        if status != 200:
            return status, rendered
        text = json.loads(rendered)["prompt"]
        first, *later = _TURN.split(text)
        tokens = list(chain(self.tokenize(first, True), *map(self.tokenize, later)))
        if len(tokens) >= self.window:
            return self._refusals.setdefault(data, exchange(self.judge, CHAT, data))
        body = json.loads(data)
        self.prompts.append(Prompt(body, text, tokens))
        return 200, _reply(body, len(tokens))


@contextmanager
def run_stand_in(judge: str, window: int) -> Iterator[StandIn]:
    with StandIn(judge, window) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _reply(body: Json, tokens: int) -> bytes:
    streamed = body.get("stream")
    message = {"role": "assistant", "content": "ok"}
    reply = {
        "id": "chatcmpl-0",
        "object": "chat.completion.chunk" if streamed else "chat.completion",
        "created": 0,
        "model": body.get("model"),
        "choices": [
            {"index": 0, "finish_reason": "stop", "delta" if streamed else "message": message}
        ],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1},
    }
    text = json.dumps(reply)
    return (f"data: {text}\n\ndata: [DONE]\n\n" if streamed else text).encode()


class _Handler(BaseHTTPRequestHandler):
    server: StandIn
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._answer(*exchange(self.server.judge, self.path))

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == CHAT:
            self._answer(*self.server.chat(data))
        else:
            self._answer(*exchange(self.server.judge, self.path, data))

    def _answer(self, status: int, content: bytes) -> None:
        streamed = content.startswith(b"data:")
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def handle(self) -> None:
        with suppress(ConnectionError):  # A proxy that is stopped leaves its connections open.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass
