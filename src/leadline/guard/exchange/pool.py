"""Takes turns on a KV cache that turns out to be shared between a server's slots."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from enum import IntEnum

from msgspec import Struct

from leadline.admission import Admission
from leadline.conversation import PoolFull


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
    def __init__(self) -> None:
        self._caution = Caution.NOTHING
        self._admission = Admission(self._fits)

    @asynccontextmanager
    async def turn(self, claim: Claim) -> AsyncIterator[None]:
        async with self._admission.turn(claim):
            claim.caution = self._caution
            try:
                yield
            except PoolFull:
                # Requests that fail together raise the caution once.
                self._caution = max(self._caution, Caution(min(claim.caution + 1, Caution.MOST)))
                raise

    def _fits(self, claim: Claim, running: Collection[Claim]) -> bool:
        if self._caution == Caution.NOTHING:
            return True
        needs = (c.most if self._caution == Caution.MOST else c.likely for c in (*running, claim))
        return sum(needs) <= claim.window
