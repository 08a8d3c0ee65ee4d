"""The one queue in which work waits for its turn at something scarce."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

from leadline.conversation import LeadlineError

Claim = TypeVar("Claim")


class Busy(LeadlineError):
    """More work is waiting than a queue's stated limit allows."""

    status = 503
    code = "overloaded"


class Ticket(Generic[Claim]):
    """One claim's place, in the line or among those that run."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim


class Admission(Generic[Claim]):
    """First come, first served, so that a large claim isn't starved by small ones.

    `fits` says whether a claim may run beside those that are running. A claim that is alone always
    may. A task that is cancelled while it waits, as when its client has gone, leaves the line.
    """

    def __init__(
        self, fits: Callable[[Claim, Collection[Claim]], bool], most_waiting: int | None = None
    ) -> None:
        self._fits, self._most_waiting = fits, most_waiting
        self._running: dict[Ticket[Claim], Claim] = {}
        self._waiting: dict[Ticket[Claim], asyncio.Event] = {}

    @asynccontextmanager
    async def turn(self, claim: Claim) -> AsyncIterator[None]:
        ticket = await self.enter(claim)
        try:
            yield
        finally:
            self.leave(ticket)

    async def enter(self, claim: Claim) -> Ticket[Claim]:
        """Wait for the claim's turn, which lasts until `leave`. Raises `Busy` on a full line."""
        ticket = Ticket(claim)
        if not self._waiting and self._may_run(claim):
            self._running[ticket] = claim
            return ticket
        if self._most_waiting is not None and len(self._waiting) >= self._most_waiting:
            raise Busy(f"Leadline is busy: {len(self._waiting)} requests are waiting. Try again.")
        admitted = self._waiting[ticket] = asyncio.Event()
        try:
            await admitted.wait()
        except asyncio.CancelledError:
            self.leave(ticket)
            raise
        return ticket

    def reduce(self, ticket: Ticket[Claim], claim: Claim) -> None:
        """Replace a running claim by a smaller one."""
        self._running[ticket] = claim
        self._admit()

    def leave(self, ticket: Ticket[Claim]) -> None:
        self._running.pop(ticket, None)
        self._waiting.pop(ticket, None)
        self._admit()

    def _admit(self) -> None:
        while (first := next(iter(self._waiting), None)) and self._may_run(first.claim):
            self._running[first] = first.claim
            self._waiting.pop(first).set()

    def _may_run(self, claim: Claim) -> bool:
        return not self._running or self._fits(claim, self._running.values())
