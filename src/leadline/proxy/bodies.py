"""Reads requests' bodies, within a limit on the bytes that are held at once."""

import asyncio
from collections.abc import Callable, Collection
from time import monotonic
from typing import TypeVar

from aiohttp import web

from leadline.admission import Admission, Ticket
from leadline.conversation import BadRequest, TooBig
from leadline.dialects.body import MAX_BYTES

T = TypeVar("T")

BIG_BODY = 2**20
"""A larger body waits in a line of its own, and is decoded in a thread, so that others go on."""
BYTES_IN_FLIGHT = 128 * 2**20
"""The most that each line lets in at once."""
WAITING_SMALL, WAITING_BIG = 1024, 64
_BYTES_A_SECOND = 250 * 2**20
"""How fast large bodies are read, all together."""
SILENCE_SECONDS = 30
"""A client that stops sending would hold its place, so it is given up on."""


class Stalled(BadRequest):
    status = 408
    code = "request_timeout"


class Bodies:
    """The two lines. A body that waits stays in its socket."""

    def __init__(self) -> None:
        self.small = Admission(_fits, WAITING_SMALL)
        self.big = Admission(_fits, WAITING_BIG)
        self._reading = asyncio.Lock()
        self._decoding: Admission[None] = Admission(lambda _, running: False)

    async def pace(self, size: int) -> None:
        """Wait after reading a chunk of a large body, so that many can't fill the event loop."""
        async with self._reading:
            await asyncio.sleep(size / _BYTES_A_SECOND)

    async def decode_big(self, decode: Callable[[], T]) -> T:
        """Decode one large body at a time, and rest for as long before the next.

        Parsing holds the interpreter's lock, so without the rests a small request would wait for
        every large body that had arrived.
        """
        ticket, start = await self._decoding.enter(None), monotonic()
        try:
            return await asyncio.to_thread(decode)
        finally:
            asyncio.get_running_loop().call_later(monotonic() - start, self._decoding.leave, ticket)


def _fits(size: int, running: Collection[int]) -> bool:
    return size + sum(running) <= BYTES_IN_FLIGHT


class Body:
    """One request's body. It counts against the limit until `release`."""

    def __init__(self, http: web.Request, bodies: Bodies) -> None:
        self._http, self._bodies = http, bodies
        self._place: tuple[Admission[int], Ticket[int]] | None = None

    async def read(self) -> bytes:
        return await self.decoded(lambda data: data)

    async def decoded(self, decode: Callable[[bytes], T]) -> T:
        chunks = await self._chunks()

        def whole() -> T:
            data = b"".join(chunks)
            chunks.clear()
            return decode(data)

        return await self._bodies.decode_big(whole) if sum(map(len, chunks)) > BIG_BODY else whole()

    def release(self) -> None:
        if self._place:
            line, ticket = self._place
            line.leave(ticket)
            self._place = None

    async def _chunks(self) -> list[bytes]:
        """Not by aiohttp's `read`, which unpacks several times the limit before it checks."""
        declared = self._http.content_length
        _check_size(declared or 0)
        # A body that is packed or sent in chunks shows its size only as it is read.
        known = None if "Content-Encoding" in self._http.headers else declared
        allowed = BIG_BODY if known is None else known
        line, ticket = await self._wait_for(allowed)
        chunks: list[bytes] = []
        size = 0
        while chunk := await self._next_chunk():
            chunks.append(chunk)
            size += len(chunk)
            _check_size(size)
            if size > BIG_BODY:
                await self._bodies.pace(len(chunk))
            if size > allowed:
                allowed = MAX_BYTES
                line, ticket = await self._wait_for(allowed)
        line.reduce(ticket, size)
        return chunks

    async def _wait_for(self, size: int) -> tuple[Admission[int], Ticket[int]]:
        self.release()
        line = self._bodies.big if size > BIG_BODY else self._bodies.small
        self._place = line, await line.enter(size)
        return self._place

    async def _next_chunk(self) -> bytes:
        content = self._http.content
        try:
            if content.is_eof():
                return content.read_nowait(BIG_BODY)
            async with asyncio.timeout(SILENCE_SECONDS):
                return await content.read(BIG_BODY)
        except web.RequestPayloadError as error:
            raise BadRequest("The body is cut short, or isn't encoded as it says.") from error
        except TimeoutError as error:
            raise Stalled(f"No more of the body came for {SILENCE_SECONDS} seconds.") from error


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooBig(f"The body is larger than {MAX_BYTES >> 20} MiB.")
