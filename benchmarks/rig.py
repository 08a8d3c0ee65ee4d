"""A proxy under test, between a client and the stand-in."""

import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.standin import CHAT, Json, Prompt, StandIn, exchange, run_stand_in
from tests.support.toy import FAMILIES, run_toy

LEADLINE = (
    f"{shlex.quote(sys.executable)} -m leadline serve --upstream {{upstream}} --port {{port}}"
)
TEMPLATES = {
    "llama": "meta-llama-Llama-3.1-8B-Instruct",
    "qwen": "Qwen3.5-4B",
    "gemma": "google-gemma-4-31B-it",
    "nemo": "mistralai-Mistral-Nemo-Instruct-2407",
}
REPLY_TOKENS = 256
RENDER_ONLY = ("--skip-chat-parsing",)
"""A llama-server that needn't parse replies renders the same prompts several times as fast."""


@dataclass(frozen=True)
class Rig:
    url: str
    model: str
    upstream: StandIn

    @property
    def window(self) -> int:
        return self.upstream.window

    def send(self, messages: Sequence[Json], tools: Sequence[Json] = ()) -> Prompt | None:
        """The prompt that the model was given last, or None if the client got an error."""
        self.upstream.prompts.clear()
        status, _ = exchange(self.url, CHAT, self._body(messages, tools))
        return self.upstream.prompts[-1] if status == 200 and self.upstream.prompts else None

    def send_once(self, messages: Sequence[Json], tools: Sequence[Json] = ()) -> Prompt | None:
        """Like `send`, but it is a failure too if the model was called more than once."""
        prompt = self.send(messages, tools)
        return prompt if len(self.upstream.prompts) == 1 else None

    def render(self, messages: Sequence[Json], tools: Sequence[Json] = ()) -> str | None:
        """The chat's prompt with no proxy, or None if the template rejects it."""
        body = self._body(messages, tools)
        status, reply = exchange(self.upstream.judge, "/apply-template", body)
        return json.loads(reply)["prompt"] if status == 200 else None

    def count(self, text: str) -> int:
        return len(self.upstream.tokenize(text))

    def _body(self, messages: Sequence[Json], tools: Sequence[Json]) -> bytes:
        body = {"model": self.model, "messages": messages, "max_tokens": REPLY_TOKENS}
        return json.dumps(body | ({"tools": tools} if tools else {})).encode()


@contextmanager
def run_rig(data: Path, family: str, window: int, command: str = LEADLINE) -> Iterator[Rig]:
    template = TEMPLATES[family]
    with (
        run_toy(data, FAMILIES[template], template, window=window) as engine,
        run_stand_in(engine.url, window) as upstream,
        run_proxy(command, upstream.url, window) as url,
    ):
        yield Rig(url, engine.model, upstream)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_proxy(command: str, upstream: str, window: int, port: int = 0) -> Iterator[str]:
    """Run a command in which `{upstream}`, `{port}`, `{window}` and `{scratch}` are filled in."""
    port = port or free_port()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as log:
        values = {"upstream": upstream, "port": port, "window": window, "scratch": scratch}
        words = [word.format(**values) for word in shlex.split(command)]
        environment = os.environ | {"LEADLINE_STORE": str(Path(scratch, "leadline.db"))}
        with subprocess.Popen(words, stdout=log, stderr=log, env=environment) as process:
            try:
                if not _listens(process, port):
                    log.seek(0)
                    raise RuntimeError(f"{words} didn't start:\n{log.read().decode()}")
                yield f"http://127.0.0.1:{port}"
            finally:
                process.terminate()


def _listens(process: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        time.sleep(0.05)
    return False
