"""Asks each question in each way, and keeps what the model said."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import AbstractContextManager, aclosing

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends import Backend, Model
from leadline.conversation import (
    BadRequest,
    LeadlineError,
    Message,
    Overflow,
    Receipt,
    Reply,
    Request,
    UpstreamError,
    Usage,
)
from leadline.demo.story import QUESTIONS, Question, conversation
from leadline.engine import DEFAULT_MODEL, Engine, Progress, start_engine
from leadline.engine.smollm import known_model
from leadline.guard import Guard, Settings

ENGINE_WINDOW = 1024
"""Small, so that a CPU reads a full window in seconds."""
_LARGEST_OWN_WINDOW = 4096
"""Where the window can be chosen, a larger one is lowered to this, to keep the demo quick."""
_LEAST_WINDOW = 512


class Answer(Struct):
    question: Question
    text: str = ""
    begun: bool = False
    done: bool = False
    cut_short: bool = False
    error: LeadlineError | None = None
    usage: Usage | None = None
    receipt: Receipt | None = None

    @property
    def right(self) -> bool:
        return bool(re.search(rf"\b{self.question.answer}\b", self.text, re.IGNORECASE))


class Side(Struct):
    """One way of asking. Without settings, the server is asked directly."""

    name: str
    settings: Settings | None
    answers: list[Answer]

    @property
    def score(self) -> int:
        return sum(answer.right for answer in self.answers)


class Trial(Struct):
    backend: Backend
    model: Model
    own_window: int
    """The window that the server would have used, had the demo not asked for another."""
    history: Request
    tokens: int
    """The size of the history with the last question."""
    sides: list[Side]

    async def run(self) -> None:
        """Fill in the answers, a side at a time, since that lets the server reuse its cache."""
        for side in self.sides:
            guard = Guard(self.backend, side.settings) if side.settings else None
            for answer in side.answers:
                answer.begun = True
                try:
                    async with aclosing(self._pieces(answer, guard)) as pieces:
                        async for piece in pieces:
                            answer.text += piece.text
                            answer.usage = piece.usage or answer.usage
                            answer.cut_short |= piece.finish == "length"
                except (Overflow, UpstreamError) as error:
                    answer.error = error
                answer.done = True

    def raise_failure(self) -> None:
        """The server alone may fail, and the model may be wrong, but a guarded call must work."""
        for side in self.sides:
            for answer in side.answers:
                if side.settings and answer.error:
                    raise answer.error

    async def _pieces(self, answer: Answer, guard: Guard | None) -> AsyncGenerator[Reply, None]:
        request = replace(_asking(self.history, answer.question), allow_cut=guard is None)
        exchange = guard and await guard.begin(request)
        source = exchange.pieces() if exchange else self.backend.generate(request)
        async with aclosing(source) as pieces:
            async for piece in pieces:
                answer.receipt = exchange.receipt if exchange else None
                yield piece


def demo_engine(
    kind: str, model: str | None, window: int | None, progress: Progress
) -> AbstractContextManager[Engine]:
    """Unless a model is named, nothing of the user's own is used, so every run is alike."""
    return start_engine(
        kind,
        model=model or DEFAULT_MODEL,
        window=window or ENGINE_WINDOW,
        isolated=not model,
        progress=progress,
    )


async def prepare(
    backend: Backend,
    model: str | None = None,
    *,
    window: int | None = None,
    summarize: str | None = None,
    authorization: str | None = None,
) -> Trial:
    """Load the model, and write a conversation that is too long for it."""
    if window and not backend.sets_window:
        raise BadRequest(f"{backend.kind} fixes its window when it starts, so drop --num-ctx.")
    request = Request(
        model=model or await _any_model(backend, authorization),
        num_ctx=window,
        # Ollama's default penalty on repeats would hold a model back from quoting its prompt.
        options={"temperature": 0, "repeat_penalty": 1.0},
        stream=True,
        authorization=authorization,
    )
    facts = await backend.model(request)
    own_window = facts.window
    if not window and backend.sets_window and own_window > _LARGEST_OWN_WINDOW:
        request = replace(request, num_ctx=_LARGEST_OWN_WINDOW)
        facts = await backend.model(request)
    if facts.window < _LEAST_WINDOW:
        raise BadRequest(f"The demo needs a window of {_LEAST_WINDOW} tokens, not {facts.window}.")
    if summarize:  # The engine's model goes by several names. Any other must be on the server.
        if (known_model(summarize) or "").lower() == request.model:
            summarize = request.model
        await backend.model(replace(request, model=summarize))
    length = facts.window * (8 if facts.window <= 2**14 else 2)
    request = replace(
        request,
        messages=await asyncio.to_thread(conversation, length, facts.meter.text),
        think=False if facts.thinks else None,
        max_tokens=_reply_tokens(facts),
    )
    ways = [
        ("direct", None),
        ("marker alone", Settings(recall=False)),
        *([("with digest", Settings(recall=False, summarize=summarize))] if summarize else []),
        ("with recall", Settings()),
    ]
    sides = [Side(name, settings, [Answer(q) for q in QUESTIONS]) for name, settings in ways]
    tokens = (await Guard(backend).sizes(_asking(request, QUESTIONS[-1]))).total
    return Trial(backend, facts, own_window, request, tokens, sides)


def _asking(history: Request, question: Question) -> Request:
    return replace(history, messages=[*history.messages, Message("user", question.text)])


def _reply_tokens(model: Model) -> int:
    """A sentence or two, or more for a model that may think whatever it is told."""
    if model.thinks:
        return model.window // 4
    return 20 if model.window <= ENGINE_WINDOW else 64


async def _any_model(backend: Backend, authorization: str | None) -> str:
    """A loaded model, or else the smallest."""
    listings = [m for m in await backend.listings(authorization) if "completion" in m.capabilities]
    if not listings:
        raise BadRequest(
            f"{backend.kind} at {backend.url} has no model that can chat. "
            "Without --upstream, the demo fetches one."
        )
    return min(listings, key=lambda listing: (not listing.loaded, listing.size)).name
