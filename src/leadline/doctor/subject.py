"""The model under examination, with all that is known of its server."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from leadline.backends import SHORTEST_REPLY, Backend, Model, Served
from leadline.backends.facts import Manual
from leadline.conversation import Message, Reply, Request, UpstreamError, Usage
from leadline.doctor.host import Process
from leadline.doctor.served import Say

_WORDS = "the sea ship line sand wind water light port land chart deep shore rock tide sail"


@dataclass(frozen=True, kw_only=True)
class Subject:
    backend: Backend
    model: Model
    base: Request
    """The model's name, window and key, which go on every request."""
    served: Served
    process: Process | None
    settings: dict[str, str] | None
    """The server's own variables, from its process or its service. None if out of reach."""
    say: Say

    @property
    def manual(self) -> Manual:
        return self.backend.manual

    def number(self, variable: str) -> int | None:
        return whole_number((self.settings or {}).get(variable))

    def request(self, messages: Sequence[Message], **fields: Any) -> Request:
        """Greedy, and for the shortest reply unless `fields` ask for more."""
        greedy = replace(
            self.base, max_tokens=SHORTEST_REPLY, options={"temperature": 0, "seed": 1}
        )
        return replace(greedy, messages=messages, **fields)

    async def count(self, messages: Sequence[Message]) -> int:
        request = self.request(messages)
        model = await self.backend.counted(request, self.model)
        return await asyncio.to_thread(model.meter.total, request)

    async def ask(self, messages: Sequence[Message], **fields: Any) -> tuple[Reply, Usage]:
        reply = await self.backend.complete(self.request(messages, **fields))
        if reply.usage is None:
            raise UpstreamError("The server doesn't say how many tokens it read.")
        return reply, reply.usage


def filler(words: int, seed: int | None = None) -> str:
    """Text of at least one token a word. Without a seed, no cache has seen it."""
    return " ".join(random.Random(seed).choices(_WORDS.split(), k=words))


def whole_number(text: str | None) -> int | None:
    """A setting's value if it is a positive number. Ollama ignores quotes around one."""
    text = (text or "").strip().strip("\"'")
    return int(text) or None if text.isascii() and text.isdigit() and len(text) < 20 else None
