"""Counts with the server's tokenize route, for a model whose vocabulary can't be rebuilt.

A meter never waits for the server. The texts are listed first, the server counts them, and only
then is there a meter. It serves one request, so its answers don't depend on any other.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from cachetools import LRUCache
from xxhash import xxh3_128_digest

from leadline.backends.counting.server import CountingServer, in_thread, in_time
from leadline.conversation import Request
from leadline.tokens.counter import Counter
from leadline.tokens.meter import Meter

_REMEMBERED = 65_536
"""Counts kept, by a hash of their text: about 10 MB."""
_CALLS_AT_ONCE = 4


class Route:
    """A counter that can have the server count some texts. By itself it only counts high."""

    exact = False

    def __init__(self, otherwise: Counter, bos: int) -> None:
        self._otherwise, self._bos = otherwise, bos
        self._counts: LRUCache[bytes, int] = LRUCache(_REMEMBERED)

    def count(self, text: str) -> int:
        return self._otherwise.count(text)

    async def ask(self, work: Callable[[Counter], object], server: CountingServer) -> Counter:
        """A counter that has the server's count of each text that `work` counts."""
        counts = {"": 0}
        while True:
            listing = _Listing(counts)
            await in_thread(partial(work, listing))
            if not listing.missing:
                return _Told(counts, self._otherwise)
            counts |= await self._fetch(listing.missing, server)

    async def _fetch(self, texts: Iterable[str], server: CountingServer) -> dict[str, int]:
        counts, waiting = {}, iter(texts)

        async def take_turns() -> None:
            for text in waiting:
                key = xxh3_128_digest(text.encode(errors="surrogatepass"))
                if (tokens := self._counts.get(key)) is None:
                    tokens = await in_time(server, server.count_text(text)) - self._bos
                counts[text] = self._counts[key] = tokens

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
            draft.in_loop(message) if request.kind == "chat" else draft.text(message.text)

    if not isinstance(meter.counter, Route):
        return meter
    return meter.with_counter(await meter.counter.ask(weigh, server))


class _Listing:
    """Notes the texts that it is asked about and has no count of."""

    exact = True

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._counts = counts
        self.missing: set[str] = set()

    def count(self, text: str) -> int:
        if text not in self._counts:
            self.missing.add(text)
        return self._counts.get(text, 0)


class _Told:
    exact = True

    def __init__(self, counts: Mapping[str, int], otherwise: Counter) -> None:
        self._counts, self._otherwise = counts, otherwise

    def count(self, text: str) -> int:
        tokens = self._counts.get(text)
        return self._otherwise.count(text) if tokens is None else tokens
