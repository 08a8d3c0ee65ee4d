"""Has an idle server read the start of a conversation's next prompt, so that nobody waits for it.

A warm-up is a series of raw prompts, each a little longer than the last. The server keeps each in
its cache, so a step costs only its new tokens, and a real request waits for one step at most.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from os.path import commonprefix
from time import monotonic

from cachetools import LRUCache
from msgspec import Struct, msgpack
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from leadline.conversation import LeadlineError, Message, Reply, Request
from leadline.conversation.warmed import Warmed
from leadline.fit.shrink.cuts import Count, opening
from leadline.guard.planning import Plan, Planner

log = logging.getLogger("leadline")

QUIET_SECONDS = 0.1
"""A client that answers sooner than this, such as an agent with quick tools, meets no warm-up."""
STEP_TOKENS = 240
"""A server reads a few tokens again at each step, and the whole stays within 256."""
MOST_MISSES = 3
"""After this many wrong guesses in a row, a conversation isn't warmed until one is right."""
_STEP_SECONDS = 120
"""A step that takes longer is given up, so that a server's fault doesn't hold requests back."""
_STEP_CHARACTERS = STEP_TOKENS * 16
_PLACEHOLDER = "LEADLINENEXT"

OnStep = Callable[[str, int, float], None]
"""It is told the model's name, and the tokens and seconds that a step took."""


class _Guess(Struct):
    """How a conversation's next prompt should begin, and the work done on it. It holds no text."""

    messages: int
    digest: bytes
    tokens: int = 0
    seconds: float = 0


class Warmer:
    """One server's warm-ups. There is one at a time, for the conversation that it served last."""

    def __init__(self, planner: Planner) -> None:
        self._planner, self._backend = planner, planner.backend
        self._in_flight = 0
        self._warm_up: asyncio.Task[None] | None = None
        self._step: asyncio.Task[bool] | None = None
        self._guesses: LRUCache[bytes, _Guess] = LRUCache(256)
        self._misses: LRUCache[bytes, int] = LRUCache(256)

    @asynccontextmanager
    async def held_off(self) -> AsyncIterator[None]:
        """Real work on the server goes inside this."""
        self._in_flight += 1
        try:
            await self.give_way()
            yield
        finally:
            self._in_flight -= 1

    async def give_way(self) -> None:
        """End the warm-up, and wait for its step.

        Cancelling a step would save little, and a request that found the step's slot still busy
        would be put in another, with nothing cached.
        """
        if self._warm_up:
            self._warm_up.cancel()
            self._warm_up = None
        if self._step and not self._step.done():
            await asyncio.wait([self._step])

    async def aclose(self) -> None:
        if self._step:
            self._step.cancel()
        await self.give_way()

    def account(self, plan: Plan) -> Warmed | None:
        """Compare a request with the guess that was made for it. None if nothing was read ahead."""
        if not self._guesses or not (guess := self._guesses.pop(key := _conversation(plan), None)):
            return None
        hit = guess.digest == _digest(plan.forwarded.messages[: guess.messages])
        self._misses[key] = 0 if hit else self._misses.get(key, 0) + 1
        return Warmed(guess.tokens, guess.seconds, hit) if guess.tokens else None

    def start(self, plan: Plan, reply: Reply, on_step: OnStep) -> None:
        """Begin a warm-up for the turn after `reply`, if one is needed and the server is free."""
        if self._in_flight or not _may_need(plan, reply):
            return
        if self._warm_up:
            self._warm_up.cancel()
        self._warm_up = asyncio.create_task(self._quietly(plan, reply, on_step))

    async def _quietly(self, plan: Plan, reply: Reply, on_step: OnStep) -> None:
        await asyncio.sleep(QUIET_SECONDS)
        try:
            await self._warm(plan, reply, on_step)
        except LeadlineError as error:  # The next request will meet the same fault, and report it.
            log.debug(f"A warm-up ended with {error.code}.")

    async def _warm(self, plan: Plan, reply: Reply, on_step: OnStep) -> None:
        sent, model = plan.forwarded, plan.model
        if not await self._backend.warm_up(sent, model):
            return
        prefix = await self._planner.next_prefix(plan, _with_reply(plan.prepared, reply))
        if not prefix or _digest(prefix.messages[: len(sent.messages)]) == _digest(sent.messages):
            return
        # The reply is left out of the guess, as clients may send it back a little changed.
        key, known = _conversation(plan), prefix.messages[:-1]
        guess = self._guesses[key] = _Guess(len(known), _digest(known))
        if self._misses.get(key, 0) >= MOST_MISSES:
            return
        held = await self._text(plan, sent.messages)
        wanted = await self._text(plan, [*prefix.messages, *_next_turn(prefix.messages[-1])])
        wanted = wanted.rpartition(_PLACEHOLDER)[0]
        done = len(commonprefix([held, wanted]))  # noqa: RUF071  These are texts, not paths.
        while done < len(wanted) and (call := await self._backend.warm_up(sent, model)):
            size, tokens = await self._planner.fitting.in_thread(
                _next_step, wanted[done : done + _STEP_CHARACTERS], model.meter.text
            )
            done += size
            call = replace(call, messages=[Message("user", wanted[:done])])
            self._step = asyncio.create_task(self._read(call, tokens, guess, plan, on_step))
            if not await asyncio.shield(self._step):
                return

    async def _text(self, plan: Plan, messages: Sequence[Message]) -> str:
        """The server's own rendering, up to the first image. A raw prompt can't hold one."""
        image = next((n for n, message in enumerate(messages) if message.attachments), None)
        if image is not None:
            messages = [*messages[:image], Message("user", _PLACEHOLDER)]
        server = self._backend.counting(plan.forwarded, plan.model.window)
        return await server.render(replace(plan.forwarded, messages=messages)) or ""

    async def _read(
        self, call: Request, tokens: int, guess: _Guess, plan: Plan, on_step: OnStep
    ) -> bool:
        """Take one step, which should cost `tokens`. False if the warm-up shouldn't go on."""
        start, first = monotonic(), not guess.tokens
        try:
            async with asyncio.timeout(_STEP_SECONDS):
                usage = (await self._backend.complete(call)).usage
        except (LeadlineError, TimeoutError):
            return False
        if usage and usage.cached_tokens is not None:
            tokens = usage.prompt_tokens - usage.cached_tokens
        seconds = monotonic() - start
        guess.tokens += tokens
        guess.seconds += seconds
        on_step(plan.model.name, tokens, seconds)
        # A server that doesn't keep the steps would read the same text over and over.
        return first or tokens <= 4 * STEP_TOKENS


def _may_need(plan: Plan, reply: Reply) -> bool:
    """Whether the next prompt could be compacted."""
    request, settings = plan.prepared, plan.settings
    if not settings.warm or settings.policy != "compact" or request.strict:
        return False
    if plan.receipt.reading and plan.receipt.reading.way != "excerpt":  # It made other calls.
        return False
    if settings.summarize:  # The next prompt begins with a summary that isn't written yet.
        return False
    if request.kind != "chat" or not request.messages or request.messages[-1].role == "assistant":
        return False
    history = plan.receipt.original_tokens + (reply.usage.reply_tokens if reply.usage else 0)
    return plan.receipt.compacted or history > plan.room.ceiling


def _with_reply(request: Request, reply: Reply) -> Request:
    """The history as the client will send it. It sends thinking back if it has done so before."""
    returns_thinking = any(message.thinking for message in request.messages)
    said = Message("assistant", reply.text, reply.thinking if returns_thinking else "", reply.calls)
    origins = [*request.origins, -1] if request.origins else ()
    return replace(request, messages=[*request.messages, said], origins=origins)


def _next_turn(last: Message) -> list[Message]:
    """A stand-in for what comes next, since many templates render the last turn in its own way."""
    if not last.calls:
        return [Message("user", _PLACEHOLDER)]
    return [Message("tool", _PLACEHOLDER, call_id=last.calls[0].id, tool_name=last.calls[0].name)]


def _next_step(text: str, count: Count) -> tuple[int, int]:
    """The characters and tokens of a step. It ends before white space, where tokens do too."""
    end = max(opening(text, STEP_TOKENS, count), 1)
    if end < len(text):
        end = len(text[:end].rstrip()) or end
    return end, count(text[:end])


def _conversation(plan: Plan) -> bytes:
    """A conversation is known by its caller, its model and its first user turn."""
    request = plan.prepared
    first = next((message.text for message in request.messages if message.role == "user"), "")
    return xxh3_128_digest(msgpack.encode((request.authorization, plan.model.name, first)))


def _digest(messages: Sequence[Message]) -> bytes:
    return xxh3_128_digest(msgpack.encode([(m.role, m.text, m.calls) for m in messages]))
