"""Counts with the server's tokenize route, for a model whose vocabulary can't be rebuilt.

A meter never waits for the server. The texts are listed first, the server counts them, and only
then is there a meter. It serves one request, so its answers don't depend on any other.
"""

import asyncio
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from cachetools import LRUCache
from msgspec import Struct, field
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from leadline.backends.counting.server import CountingServer, in_thread, in_time
from leadline.conversation import Request
from leadline.tokens.counter import Counter
from leadline.tokens.meter import Meter

_REMEMBERED = 65_536
"""Texts whose counts are kept, by a hash: about 15 MB."""
_CALLS_AT_ONCE = 4
_HEADROOM = 1.05
_SCALE_STEPS = 16
"""A likely count's scale moves in steps, so that a growing chat is cut in the same places."""


class _Counted(Struct, frozen=True):
    tokens: int
    unaided: int
    """What the text would be counted as without the server."""


class Route(Struct, frozen=True):
    """A counter that has the server's count of the texts in `told`, and counts any other high."""

    unaided: Counter
    bos: int
    remembered: LRUCache[bytes, _Counted] = field(default_factory=lambda: LRUCache(_REMEMBERED))
    told: Mapping[str, _Counted] = {}
    scale: float = 1

    @property
    def exact(self) -> bool:
        return bool(self.told)

    def count(self, text: str) -> int:
        known = self.told.get(text)
        return known.tokens if known else math.ceil(self.unaided.count(text) * self.scale)

    async def ask(self, work: Callable[[Counter], object], server: CountingServer) -> "Route":
        """A counter that has the server's count of each text that `work` counts."""
        told = {"": _Counted(0, 0)}
        while True:
            listing = _Listing(told)
            await in_thread(partial(work, listing))
            if not listing.missing:
                return replace(self, told=told, scale=1)
            told |= await self._fetch(listing.missing, server)

    async def _fetch(self, texts: Iterable[str], server: CountingServer) -> dict[str, _Counted]:
        counts, waiting = {}, iter(texts)

        async def take_turns() -> None:
            for text in waiting:
                key = xxh3_128_digest(text.encode(errors="surrogatepass"))
                if (known := self.remembered.get(key)) is None:
                    tokens = await in_time(server, server.count_text(text)) - self.bos
                    known = _Counted(tokens, await in_thread(partial(self.unaided.count, text)))
                counts[text] = self.remembered[key] = known

        calls = [asyncio.create_task(take_turns()) for _ in range(_CALLS_AT_ONCE)]
        try:
            await asyncio.gather(*calls)
        finally:
            for call in calls:
                call.cancel()
        return counts


async def counted(meter: Meter, request: Request, server: CountingServer) -> Meter:
    """The meter for this request. A remote one then has the server's count of each message."""

    def weigh(counter: Counter) -> None:
        draft = meter.with_counter(counter)
        for message in request.messages:
            if request.kind == "chat":
                draft.in_loop(message)
            else:
                draft.text(message.text)

    if not isinstance(meter.counter, Route):
        return meter
    return meter.with_counter(await meter.counter.ask(weigh, server))


def likely(meter: Meter) -> Meter:
    """A `counted` meter that takes other texts to be like the request's own. It may count low."""
    route = meter.counter
    assert isinstance(route, Route)
    tokens = sum(known.tokens for known in route.told.values())
    unaided = sum(known.unaided for known in route.told.values())
    steps = math.ceil(_SCALE_STEPS * _HEADROOM * tokens / max(unaided, 1))
    return meter.with_counter(replace(route, scale=min(steps / _SCALE_STEPS, 1) or 1))


class _Listing:
    """Notes the texts that it is asked about and has no count of."""

    exact = True

    def __init__(self, told: Mapping[str, _Counted]) -> None:
        self._told = told
        self.missing: set[str] = set()

    def count(self, text: str) -> int:
        if known := self._told.get(text):
            return known.tokens
        self.missing.add(text)
        return 0
