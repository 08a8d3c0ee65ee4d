"""A streamed answer. It begins as late as it can, so that early errors keep their status."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from time import monotonic

from aiohttp import web

from leadline.conversation import LeadlineError, Receipt, Reply
from leadline.dialects import Dialect
from leadline.guard import Answer

_TURNS_FOR_A_RECEIPT = 10
"""The headers need the receipt, so the first keep-alive waits longer for a model to load."""


def receipt_headers(request_id: str, receipt: Receipt | None) -> dict[str, str]:
    return {
        "X-Request-Id": request_id,
        "X-Leadline-Compacted": "true" if receipt and receipt.compacted else "false",
        "X-Leadline-Evicted-Tokens": str(receipt.evicted_tokens if receipt else 0),
    }


class Stream:
    """Until it is closed, `patience` seconds of silence get the client a keep-alive."""

    def __init__(self, http: web.Request, dialect: Dialect, patience: float) -> None:
        self.response = web.StreamResponse()
        self._http, self._dialect = http, dialect
        self._answer: Answer | None = None
        self._last_write = monotonic()
        self._ticker = asyncio.create_task(self._keep_alive(patience))

    def close(self) -> None:
        self._ticker.cancel()

    async def send(self, answer: Answer, on_first_piece: Callable[[], None]) -> Reply:
        """Send the reply as it comes, and give the whole of it."""
        self._answer, dialect = answer, self._dialect
        seen: list[Reply] = []
        async with aclosing(answer.pieces()) as pieces:
            async for piece in pieces:
                if not seen:
                    on_first_piece()
                seen.append(piece)
                if piece.finish:
                    self.close()
                await self._open()
                await self._write(dialect.piece(piece, answer.receipt))
        reply = Reply.join(seen)
        await self.response.write_eof(dialect.close(reply, answer.receipt))
        return reply

    async def fail(self, error: LeadlineError) -> None:
        self.close()
        with suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(2):  # The client may have stopped reading.
                await self._open()
                await self.response.write_eof(self._dialect.fail(error))

    async def _keep_alive(self, patience: float) -> None:
        await asyncio.sleep(patience)
        for _ in range(_TURNS_FOR_A_RECEIPT - 1):
            if self._answer is None:
                await asyncio.sleep(patience)
        with suppress(ConnectionError):
            while True:
                if (wait := self._last_write + patience - monotonic()) > 0:
                    await asyncio.sleep(wait)
                    continue
                await self._open()
                self._last_write = monotonic()
                await self._write(self._dialect.keep_alive())

    async def _open(self) -> None:
        if not self.response.prepared:
            request_id = self._dialect.request_id
            receipt = self._answer.receipt if self._answer else None
            self.response.headers.update(
                receipt_headers(request_id, receipt) if receipt else {"X-Request-Id": request_id},
                **{
                    "Content-Type": self._dialect.stream_type,
                    "Cache-Control": "no-cache",
                    "X-Accel-Buffering": "no",  # Or nginx would deliver the stream in lumps.
                },
            )
            await self.response.prepare(self._http)
            await self._write(self._dialect.open(receipt))

    async def _write(self, data: bytes) -> None:
        if data:
            self._last_write = monotonic()
            await self.response.write(data)
