"""Takes turns on a KV cache that turns out to be shared between a server's slots."""

import asyncio
from enum import IntEnum

from msgspec import Struct


class Caution(IntEnum):
    """What is set aside for a request. Each time the server runs out, it goes up a step."""

    NOTHING = 0
    LIKELY = 1
    """Its prompt and the reply reserve."""
    MOST = 2
    """Its prompt and the longest reply that it may get."""


class Claim(Struct, eq=False):
    likely: int
    most: int
    window: int
    caution: Caution = Caution.NOTHING
    """The pool's, when this claim was let in."""


class Pool:
    """First come, first served, so that a large request isn't starved by small ones."""

    def __init__(self) -> None:
        self._caution = Caution.NOTHING
        self._running: set[Claim] = set()
        self._line = asyncio.Lock()
        self._freed = asyncio.Event()

    async def enter(self, claim: Claim) -> None:
        if self._caution:
            async with self._line:
                while self._running and self._need(claim) > claim.window:
                    self._freed.clear()
                    await self._freed.wait()
        claim.caution = self._caution
        self._running.add(claim)

    def leave(self, claim: Claim) -> None:
        self._running.discard(claim)
        self._freed.set()

    def ran_out(self, claim: Claim) -> None:
        """Requests that fail together raise the caution once."""
        self._caution = max(self._caution, Caution(min(claim.caution + 1, Caution.MOST)))

    def _need(self, claim: Claim) -> int:
        claims = [*self._running, claim]
        return sum(c.most if self._caution == Caution.MOST else c.likely for c in claims)
