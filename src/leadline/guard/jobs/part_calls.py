"""The calls of one reading: how large their parts are, how they are sent, and what they cost."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import (
    LeadlineError,
    Message,
    Reply,
    Request,
    TooLong,
    UpstreamError,
    Usage,
)
from leadline.conversation.codes import FlagCode
from leadline.fit.document import Document, Prompts, cut
from leadline.fit.shrink.cuts import Count
from leadline.guard.exchange import Answer, Runner
from leadline.guard.jobs.merging import LARGEST_PART, SMALLEST_PART
from leadline.guard.planning import Plan, Planner

MOST_PARTS = 1000

_PART_OF_A_REWRITE, _PART_OF_A_NOTE = 0.42, 0.67
"""The share of the free window that a part takes. Its answer has the rest."""
_MARGIN = 0.95
"""Texts can cost more joined than apart."""
_EARLIER_WORDS = 1 / 16
"""The share of the budget for what the user said before the instruction."""
_LONGEST_ANSWER, _LONGEST_LIST, _LONGEST_NOTE = 5, 1.3, 0.5
"""An answer of more times its part's size than this has run away."""
_LEAST_CAP = 256
_KEPT_FIELDS = ("keep_alive", "lora", "chat_template_kwargs")
"""The unmodelled fields that choose how the model runs, and not the form of its reply."""


class Division(Struct, frozen=True):
    """A document in parts, and the sizes in tokens that go with them."""

    prompts: Prompts
    parts: list[str]
    count: Count
    """Measures a piece of the document."""
    part: int
    repeated: int
    """What every call holds beside its part: the system text and the instruction."""
    free: int
    """What the window leaves for a part and its answer."""
    notes: int
    """What the call that gives the reply has room for."""


async def divide(planner: Planner, plan: Plan, document: Document) -> Division | None:
    """None if the system text leaves no room for a part. Raises `TooLong` for too many parts."""
    request, room, count = plan.prepared, plan.room, plan.model.meter.text
    in_thread = planner.fitting.in_thread
    prompts = await in_thread(Prompts, request, document, int(room.budget * _EARLIER_WORDS), count)
    bare = replace(request, messages=prompts.part(""), tools=(), origins=())
    taken = (await planner.sizes(bare)).total
    merging = (await planner.sizes(replace(bare, messages=prompts.merge("")))).total
    # A meter that can't count a new text exactly counts it high. The server counted this one.
    tokens = max(1, int(document.tokens * document.portion))
    high = max(1, await in_thread(count, document.text) / tokens) if plan.model.meter.remote else 1
    free = room.window - taken
    share = _PART_OF_A_NOTE if prompts.job == "condense" else _PART_OF_A_REWRITE
    size = int(min(free * share, (room.budget - taken) * _MARGIN / high, LARGEST_PART))
    notes = int(min((room.budget - merging - room.tool_tokens) * _MARGIN, 2 * LARGEST_PART))
    if min(size, notes) < SMALLEST_PART:
        return None
    needed = ceil(tokens / size)
    if needed > MOST_PARTS:
        advice = (
            f"The document has {document.tokens:,} tokens, which make {needed:,} parts of "
            f"{size:,}, and at most {MOST_PARTS:,} are read. Split it, or use a larger window."
        )
        raise TooLong(await planner.sizes(request), size * MOST_PARTS, room.window, advice)
    # A short first part leaves room to find out how much longer than its text an answer is.
    first = size // 2 if prompts.job == "rewrite" and needed > 1 else None

    def about(text: str) -> int:
        return ceil(count(text) / high)

    parts = await in_thread(cut, document.text, size, about, first)
    return Division(prompts, parts, about, size, taken, free, notes)


class PartCalls:
    def __init__(self, runner: Runner, plan: Plan, division: Division) -> None:
        self.division, self.prompts, self.parts = division, division.prompts, division.parts
        self.model, self.in_thread = plan.model, runner.planner.fitting.in_thread
        self.made: list[Answer] = []
        self.read = 0.0
        """The share of the parts' text that has been sent."""
        self._runner, self._plan = runner, plan
        self._length = sum(map(len, self.parts))

    def name(self, index: int) -> str:
        return f"part {index + 1} of {len(self.parts)}"

    async def count(self, text: str) -> int:
        """A text's tokens, by the server's own count where the meter has only a bound."""
        bare = replace(self._asking([Message("user", text)], 0, live=False), kind="raw")
        model = await self._runner.backend.counted(bare, self.model)
        return await self.in_thread(model.meter.text, text)

    async def part_pieces(
        self, index: int, *, as_note: bool = False
    ) -> AsyncGenerator[Reply, None]:
        """The answer for one part. It may stream, unless it is only a note."""
        self.read += len(self.parts[index]) / self._length
        cap = self.division.part * _LONGEST_ANSWER
        if as_note:
            brief = self.prompts.job == "condense" and not self.model.thinks
            cap = max(
                int(self.division.part * (_LONGEST_NOTE if brief else _LONGEST_LIST)), _LEAST_CAP
            )
        messages = self.prompts.part(self.parts[index])
        async with aclosing(self.pieces(messages, self.name(index), cap, not as_note)) as pieces:
            async for piece in pieces:
                yield piece

    async def pieces(
        self, messages: Sequence[Message], what: str, cap: int, live: bool = False
    ) -> AsyncGenerator[Reply, None]:
        """The answer to one of Leadline's own prompts. `what` names the call in an error."""
        try:
            call = await self._begin(self._asking(messages, cap, live))
            async with aclosing(call.pieces()) as pieces:
                async for piece in pieces:
                    yield piece
        except LeadlineError as error:
            raise UpstreamError(f"Reading {what} failed: {error}", error.status) from error
        if cut_by_server := [f for f in call.receipt.flags if f.code == FlagCode.SERVER_CUT]:
            raise UpstreamError(f"Reading {what} failed: {cut_by_server[0].message}")

    async def last(self, messages: Sequence[Message]) -> Answer:
        """The call that gives the reply. It has all the client's own settings."""
        request = self._plan.prepared
        return await self._begin(replace(request, messages=messages, origins=(), strict=True))

    def usage(self) -> Usage:
        """The sum over the calls. Where the server gave no count, Leadline's own stands in."""
        usages = [call.usage or Usage(call.receipt.forwarded_tokens, 0) for call in self.made]

        def total(name: str) -> float | None:
            known = [value for usage in usages if (value := getattr(usage, name)) is not None]
            return sum(known) if known else None

        sums = {name: value for name in Usage.__struct_fields__ if (value := total(name))}
        return replace(Usage(0, 0), **sums)

    async def _begin(self, request: Request) -> Answer:
        self.made.append(call := await self._runner.begin(request))
        return call

    def _asking(self, messages: Sequence[Message], cap: int, live: bool) -> Request:
        request, model = self._plan.prepared, self._plan.model
        call = self._runner.backend.beside(request, Request(model=request.model))
        # A raw prompt's stop sequences end the model's turn. A chat's apply to the reply alone.
        options = {k: v for k, v in request.options.items() if k != "stop" or request.kind == "raw"}
        return replace(
            call,
            messages=messages,
            kind=request.kind,
            think=False if model.thinks and request.kind == "chat" else None,
            max_tokens=cap,
            options=options,
            extra=call.extra | {k: v for k, v in request.extra.items() if k in _KEPT_FIELDS},
            stream=live and request.stream,
            strict=True,
        )


def percent(share: float) -> str:
    return "less than 1%" if share < 0.01 else f"about {share:.0%}"
