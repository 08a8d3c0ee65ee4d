"""What would become of each message of a request, and why."""

from itertools import groupby, islice
from typing import Literal

from msgspec import Struct

from leadline.conversation import Receipt, Request
from leadline.conversation.spans import numbers_in
from leadline.guard.guard import Guard
from leadline.guard.jobs.documents import plan_alone
from leadline.guard.planning import Plan

_OPENING_CHARACTERS = 80
_NO_PLACE = "", "too old for the room"

Fate = Literal["kept", "shrunk", "evicted"]


class Run(Struct, frozen=True):
    """Neighbouring messages with one fate. An index of -1 is not in the request's own list."""

    first: int
    last: int
    tokens: int
    forwarded_tokens: int
    """With any marker and recall that they carry."""
    fate: Fate
    section: str
    """The section that holds them. Evicted messages have one if they were logged or recalled."""
    why: str
    opening: str


class Passage(Struct, frozen=True):
    message: int
    source: str
    section: str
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
    """Nothing is generated, so a summary has its room but no text."""
    plan = await plan_alone(guard.planner, request, "embeddings")
    return Explanation(
        model=plan.model.name,
        receipt=plan.receipt,
        reply_reserve=plan.reserve,
        safe_depth=plan.safe_depth,
        tool_tokens=plan.room.tool_tokens,
        messages=await guard.planner.fitting.in_thread(_runs, plan),
        recalled=_passages(plan),
        forwarded=[{"role": m.role, "text": m.text_and_calls()} for m in plan.forwarded.messages],
    )


def _runs(plan: Plan) -> list[Run]:
    messages, done = plan.prepared.messages, plan.rendered
    sizes = plan.model.meter.sizes(plan.prepared)
    fates, forwarded, runs = _fates(plan), iter(done.sizes if done else sizes), []
    for (fate, section, why), group in groupby(range(len(messages)), fates.__getitem__):
        indexes = list(group)
        first, last = indexes[0], indexes[-1]
        text = messages[first].text_and_calls().strip()[:_OPENING_CHARACTERS]
        runs.append(
            Run(
                first=_origin(plan, first),
                last=_origin(plan, last),
                tokens=sum(sizes[first : last + 1]),
                forwarded_tokens=0 if fate == "evicted" else sum(islice(forwarded, len(indexes))),
                fate=fate,
                section=section,
                why=why,
                opening=f"{messages[first].role}: {text}",
            )
        )
    return runs


def _fates(plan: Plan) -> list[tuple[Fate, str, str]]:
    """Each message's fate, its section, and why. Of several sections the first is named."""
    count, done = len(plan.prepared.messages), plan.rendered
    if done is None:
        observed = plan.settings.policy == "observe"
        return [
            ("kept", "", "the policy is to observe" if observed else "the request fits")
        ] * count
    places = {
        index: (section.name, section.why)
        for section in sorted(done.sections, key=lambda each: each.name != "work_log")
        for index in numbers_in(section.messages)
    }
    places |= {index: (section.name, section.why) for index, section in done.holders.items()}
    places |= {
        index: (places[index][0], f"{places[index][1]}, but too big") for index in done.shrunk
    }
    changed: dict[int, Fate] = dict.fromkeys(done.evicted, "evicted")
    changed |= dict.fromkeys(done.shrunk, "shrunk")
    return [(changed.get(index, "kept"), *places.get(index, _NO_PLACE)) for index in range(count)]


def _passages(plan: Plan) -> list[Passage]:
    done = plan.rendered
    if done is None:
        return []
    why = {section.name: section.why for section in done.sections}
    return [
        Passage(_origin(plan, quote.index), quote.source, section, why[section], quote.text)
        for section, quote in done.quotes
    ]


def _origin(plan: Plan, index: int) -> int:
    return plan.prepared.origins[index] if plan.prepared.origins else index
