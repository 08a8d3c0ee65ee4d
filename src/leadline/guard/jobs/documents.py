"""What a request gets if it is about a document that is longer than the window."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import TypeVar

from msgspec.structs import replace

from leadline.conversation import Flag, Reading, Receipt, Reply, Request, TooLong
from leadline.conversation.codes import FlagCode
from leadline.conversation.reply import notice
from leadline.fit.document import Document, find, large_turns, with_sources_in_turn
from leadline.guard.exchange import Answer, Runner
from leadline.guard.jobs.part_calls import divide, percent
from leadline.guard.jobs.reading import Reader
from leadline.guard.planning import Plan, Planner
from leadline.guard.planning.aids import Calls

T = TypeVar("T")

_SOURCES_MOVED = Flag(
    FlagCode.SOURCES_MOVED,
    "The sources in the system text were too long for it, and were treated as a pasted document.",
)


async def begin(runner: Runner, request: Request, request_id: str) -> Answer:
    """A plain exchange, one with a notice, or a reading. Nothing is sent yet."""
    planner = runner.planner
    exchange, document = await _with_document(
        planner, request, lambda asked: runner.begin(asked, request_id), lambda begun: begun.plan
    )
    if document is None:
        return exchange
    plan = exchange.plan
    reads = document.whole and plan.settings.documents == "read"
    if reads and (division := await divide(planner, plan, document)):
        return Reader(runner, plan, document, division)
    return _Excerpt(exchange, document)


async def plan_alone(planner: Planner, request: Request, calls: Calls = "all") -> Plan:
    """The plan for one call, for callers that make no generation. It flags a partial document."""
    plan, document = await _with_document(
        planner, request, lambda asked: planner.plan(asked, calls=calls), lambda made: made
    )
    if document:
        _mark_excerpt(plan.receipt, document)
    return plan


async def _with_document(
    planner: Planner,
    request: Request,
    fit: Callable[[Request], Awaitable[T]],
    plan_of: Callable[[T], Plan],
) -> tuple[T, Document | None]:
    """What `fit` gives, after moving sources that don't fit out of the system text."""

    async def moved() -> tuple[T, Document | None] | None:
        settings = planner.settings.for_model(request.model)
        if settings.policy != "compact" or settings.documents == "refuse" or request.strict:
            return None
        with suppress(TooLong):
            if other := await planner.fitting.in_thread(with_sources_in_turn, request):
                plan = plan_of(fitted := await fit(other))
                plan.receipt.flags.append(_SOURCES_MOVED)
                return fitted, await _document(planner, plan)
        return None

    try:
        plan = plan_of(fitted := await fit(request))
    except TooLong:
        if found := await moved():
            return found
        raise
    too_deep = any(flag.code == FlagCode.HEAD_OVER_SAFE_DEPTH for flag in plan.receipt.flags)
    return (too_deep and await moved()) or (fitted, await _document(planner, plan))


async def _document(planner: Planner, plan: Plan) -> Document | None:
    room = plan.room.budget - plan.receipt.head_tokens
    if not (plan.receipt.compacted and large_turns(plan.prepared, plan.sizes, room)):
        return None
    in_thread = planner.fitting.in_thread
    document = await in_thread(find, plan.prepared, plan.forwarded, plan.sizes, room)
    if (
        document
        and plan.settings.documents == "refuse"
        and (document.whole or document.turn == document.asked)
    ):
        advice = "`documents` is `refuse`: shorten the document, or use a larger window."
        raise TooLong(
            await planner.sizes(plan.prepared), plan.room.budget, plan.room.window, advice
        )
    return document


class _Excerpt(Answer):
    """One exchange, with a notice of how much of the document the model saw."""

    def __init__(self, exchange: Answer, document: Document) -> None:
        super().__init__(exchange.plan)
        self._exchange, self._document = exchange, document
        self._moved = _SOURCES_MOVED in self.receipt.flags
        self._notice = self._follow()

    async def pieces(self) -> AsyncGenerator[Reply, None]:
        """The notice waits for the first piece, so that an early error keeps its status."""
        line = self._notice
        async with aclosing(self._exchange.pieces()) as pieces:
            async for piece in pieces:
                self._follow()
                if line:
                    yield Reply(notice=line)
                line = ""
                yield piece

    async def complete(self) -> Reply:
        reply = await self._exchange.complete()
        return replace(reply, notice=self._follow())

    def _follow(self) -> str:
        """Take on the exchange's plan, which a refit replaces, and give the notice."""
        self.plan, self.usage = self._exchange.plan, self._exchange.usage
        if self._moved and _SOURCES_MOVED not in self.receipt.flags:
            self.receipt.flags.append(_SOURCES_MOVED)
        return _mark_excerpt(self.receipt, self._document)


def _mark_excerpt(receipt: Receipt, document: Document) -> str:
    note = (
        "The document is longer than the window. "
        f"The model was shown {percent(document.shown)} of it, and answers from that alone."
    )
    if receipt.reading is None:
        receipt.reading = Reading("excerpt", document.tokens, document.shown)
        receipt.flags.append(Flag(FlagCode.DOCUMENT_EXCERPTED, note))
    return notice(note)
