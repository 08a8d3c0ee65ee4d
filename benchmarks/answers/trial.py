"""Asking a real model. First each contestant's prompts are recorded, and then the model replies.

Replies are kept by prompt, so a run that is stopped loses nothing, and a rerun asks only what
has changed.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from benchmarks.contestants import Contestant
from benchmarks.kept import kept
from benchmarks.rig import RENDER_ONLY, Rig
from benchmarks.standin import CHAT, Json, exchange
from benchmarks.view import View
from leadline.engine import Engine, start_engine
from tests.support.servers import run_server, threads

ALONE = "alone"
"""The contestant that sends only what the answer rests on."""

_NO_THINKING = ("--chat-template-kwargs", '{"enable_thinking": false}', "--no-warmup")
_MODEL_WINDOW = 8192


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    messages: list[Json]
    alone: list[Json]
    expected: str
    is_right: Callable[[Json], bool]
    """Judges the model's message."""
    reply_tokens: int
    tools: Sequence[Json] = ()
    secret: str = ""
    """A random text that a right reply holds. A prompt without it fails, and isn't asked."""


class Model(ExitStack):
    """A GGUF on the llama-server of the `PATH`, if any. It starts when it is first needed."""

    def __init__(self, gguf: Path) -> None:
        super().__init__()
        self.gguf = gguf
        self.version = (gguf.name, gguf.stat().st_size)

    def reply(self, case: Case, messages: Sequence[Json]) -> Json:
        body = {"messages": messages, "max_tokens": case.reply_tokens, "temperature": 0}
        body |= {"tools": case.tools} if case.tools else {}
        return kept(("reply", self.version, body), partial(self._ask, body))

    def _ask(self, body: Json) -> Json:
        status, reply = exchange(self._engine.url, CHAT, json.dumps(body).encode())
        if status == 500 and b"parse" in reply:  # The model wrote a broken call.
            return {"content": "", "error": reply.decode()}
        if status != 200:
            raise RuntimeError(f"The model's server answered {status}: {reply.decode()}")
        return json.loads(reply)["choices"][0]["message"]

    @cached_property
    def _engine(self) -> Engine:
        options = {"window": _MODEL_WINDOW, "threads": threads(), "arguments": _NO_THINKING}
        return self.enter_context(start_engine("llama.cpp", model=self.gguf, **options))


def run(cases: Sequence[Case], name: str, model: Model, window: int) -> list[Json]:
    """What the model was sent in each case, what it replied, and whether that is right."""
    if name == ALONE:
        prompts = [case.alone for case in cases]
    else:
        contestant, inputs = Contestant(name), [(case.messages, case.tools) for case in cases]
        key = ("prompts", model.version, window, contestant.version(window), inputs)
        prompts = kept(key, partial(_prompts, cases, contestant, model.gguf, window))
    # In this order, prompts that begin alike follow each other and share the server's cache.
    pairs = sorted(zip(cases, prompts, strict=True), key=lambda p: json.dumps([p[0].tools, p[1]]))
    return [_outcome(case, prompt, model) for case, prompt in pairs]


def _outcome(case: Case, prompt: list[Json] | None, model: Model) -> Json:
    reply = model.reply(case, prompt) if prompt and View(prompt).names(case.secret) else None
    return {
        "case": case.name,
        "group": case.group,
        "right": bool(reply and case.is_right(reply)),
        "expected": case.expected,
        "reply": reply,
        "prompt": prompt,
    }


def _prompts(
    cases: Sequence[Case], contestant: Contestant, gguf: Path, window: int
) -> list[list[Json] | None]:
    with (
        run_server("llama.cpp", gguf, window=window, arguments=RENDER_ONLY + _NO_THINKING) as judge,
        contestant.run(judge, window) as rig,
    ):
        return [_forwarded(rig, case, contestant.stateful) for case in cases]


def _forwarded(rig: Rig, case: Case, stateful: bool) -> list[Json] | None:
    """A proxy that keeps state first sees each earlier request, as it would in a real run."""
    for index, message in enumerate(case.messages if stateful else ()):
        if message["role"] == "assistant":
            rig.send(case.messages[:index], case.tools)
    prompt = rig.send_once(case.messages, case.tools)
    return prompt and prompt.body["messages"]
