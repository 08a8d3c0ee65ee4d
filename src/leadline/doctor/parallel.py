"""How many requests the server really works on at once."""

import asyncio
from itertools import count

from leadline.conversation import Message
from leadline.doctor.findings import Finding, Outcome, Passed, Unchecked
from leadline.doctor.subject import Subject

_MOST_SENT = 8
_REPLY_TOKENS = 48
_FEWEST_PIECES = 12
_COUNTING = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,"
"""A raw prompt that any model goes on with."""


async def check_parallelism(subject: Subject) -> Outcome:
    variable = subject.manual.parallel_variable
    configured = subject.number(variable) or subject.served.slots
    sent = min((configured or 3) + 1, _MOST_SENT)
    arrivals = await _arrivals(subject, sent)
    if min(map(len, arrivals)) < _FEWEST_PIECES:
        return Unchecked("parallelism", "The model's replies were too short to see them overlap.")
    measured = most_at_once(arrivals)
    evidence = {"configured": configured, "sent": sent, "measured": measured}
    if measured >= min(configured or 2, sent):
        summary = f"Of {sent} requests sent together, {measured} ran at once."
        return Passed(
            "parallelism", summary + " That is as configured." * bool(configured), evidence
        )
    if not configured:
        how = f"set {variable}" if variable else "raise the server's limit"
        fix = f"If several clients share it, {how}. Each slot takes a whole window's memory."
        summary = f"{sent} requests sent together ran one at a time."
        return Finding("serial-handling", "info", summary, evidence, fix)
    fix = "Run doctor again while no other client is using the server."
    fix = f"{fix} {subject.manual.parallel_caveat}".rstrip()
    summary = f"{configured} slots are configured, but only {measured} of {sent} ran at once."
    name = "serial-handling" if measured == 1 else "fewer-slots"
    return Finding(name, "warning", summary, evidence, fix)


async def _arrivals(subject: Subject, requests: int) -> list[list[int]]:
    """For each reply, the places of its pieces in the order in which all of them came."""
    request = subject.request(
        [Message("user", _COUNTING)], kind="raw", stream=True, max_tokens=_REPLY_TOKENS
    )
    order = count()

    async def stream() -> list[int]:
        pieces = subject.backend.generate(request)
        return [next(order) async for piece in pieces if piece.text or piece.thinking]

    streams = [asyncio.create_task(stream()) for _ in range(requests)]
    try:
        return await asyncio.gather(*streams)
    finally:
        for task in streams:
            task.cancel()


def most_at_once(arrivals: list[list[int]]) -> int:
    """Only the middle half of a reply counts, as one's end may be read after the next's start."""
    spans = [(places[len(places) // 4], places[-len(places) // 4]) for places in arrivals]
    return max(sum(start <= moment <= end for start, end in spans) for moment, _ in spans)
