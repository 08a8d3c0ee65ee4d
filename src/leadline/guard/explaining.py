"""What would become of each message of a request, and why."""

from itertools import groupby, islice
from typing import Literal

from msgspec import Struct

from leadline.conversation import Receipt, Request
from leadline.fit.units import source_of
from leadline.fit.weights import quotable
from leadline.guard.guard import Guard
from leadline.guard.planning import Plan

_OPENING_CHARACTERS = 80

Fate = Literal["kept", "shrunk", "evicted"]


class Run(Struct, frozen=True):
    """Neighbouring messages with one fate. An index of -1 is not in the request's own list."""

    first: int
    last: int
    tokens: int
    forwarded_tokens: int
    """With any marker and recall that they carry."""
    fate: Fate
    why: str
    opening: str


class Passage(Struct, frozen=True):
    message: int
    source: str
    why: str
    text: str


class Explanation(Struct, frozen=True):
    model: str
    receipt: Receipt
    reply_reserve: int
    safe_depth: int | None
    tool_tokens: int
    messages: list[Run]
    recalled: list[Passage]
    forwarded: list[dict[str, str]]
    """The `role` and `text` of each message that the server would get, its calls included."""


async def explain(guard: Guard, request: Request) -> Explanation:
    """Nothing is generated, so a digest has its room but no text."""
    plan = await guard.planner.plan(request, calls="embeddings")
    return Explanation(
        model=plan.model.name,
        receipt=plan.receipt,
        reply_reserve=plan.reserve,
        safe_depth=plan.safe_depth,
        tool_tokens=plan.room.tool_tokens,
        messages=await guard.planner.fitting.in_thread(_runs, plan),
        recalled=_passages(plan),
        forwarded=[{"role": m.role, "text": quotable(m)} for m in plan.forwarded.messages],
    )


def _runs(plan: Plan) -> list[Run]:
    messages, meter = plan.prepared.messages, plan.model.meter
    size = meter.message if plan.prepared.kind == "chat" else lambda m: meter.text(m.text)
    fates, forwarded, runs = _fates(plan), iter(plan.forwarded.messages), []
    for (fate, why), group in groupby(range(len(messages)), fates.__getitem__):
        indexes = list(group)
        tokens = sum(size(messages[index]) for index in indexes)
        sent = 0 if fate == "evicted" else sum(map(size, islice(forwarded, len(indexes))))
        first, last = indexes[0], indexes[-1]
        text = quotable(messages[first]).strip()[:_OPENING_CHARACTERS]
        opening = f"{source_of(messages, first)}: {text}"
        runs.append(
            Run(_origin(plan, first), _origin(plan, last), tokens, sent, fate, why, opening)
        )
    return runs


def _fates(plan: Plan) -> list[tuple[Fate, str]]:
    messages, done = plan.prepared.messages, plan.rendered
    if done is None:
        why = (
            "the policy is to observe" if plan.settings.policy == "observe" else "the request fits"
        )
        return [("kept", why)] * len(messages)
    evicted, shrunk, layout = set(done.evicted), set(done.shrunk), done.plan
    newest = max((n for n, message in enumerate(messages) if message.role == "user"), default=-1)
    matches = " and matches" if plan.settings.recall else ""

    def fate(index: int) -> tuple[Fate, str]:
        if index in evicted:
            return "evicted", "too old for the room"
        if index in shrunk:
            if plan.prepared.kind == "infill":
                return "shrunk", "to the text nearest the cursor"
            if layout and layout.caps[index].asker < 0 <= newest:
                return "shrunk", "old, so cut to a stub"
            return "shrunk", f"too big: its ends{matches}"
        if layout is None:
            return "kept", "it fits"
        if messages[index].role == "system":
            return "kept", "system text"
        if index in layout.task:
            return "kept", "the opening task"
        return "kept", "the newest user turn" if index == newest else "recent"

    return [fate(index) for index in range(len(messages))]


def _passages(plan: Plan) -> list[Passage]:
    passages = []
    for asker, quotes in (plan.rendered.quotes if plan.rendered else {}).items():
        why = f"matches message {_origin(plan, asker)}" if asker >= 0 else "a short user turn"
        passages += [
            Passage(_origin(plan, index), source_of(plan.prepared.messages, index), why, text)
            for index, text in quotes.passages
        ]
    return passages


def _origin(plan: Plan, index: int) -> int:
    return plan.prepared.origins[index] if plan.prepared.origins else index
