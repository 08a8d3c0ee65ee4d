"""A streamed answer. It begins as late as it can, so that early errors keep their status."""

import asyncio
from contextlib import aclosing, suppress
from time import monotonic

from aiohttp import web

from leadline.conversation import LeadlineError, Receipt, Reply
from leadline.dialects import Dialect
from leadline.guard import Exchange


def receipt_headers(request_id: str, receipt: Receipt | None) -> dict[str, str]:
    return {
        "X-Request-Id": request_id,
        "X-Leadline-Compacted": "true" if receipt and receipt.compacted else "false",
        "X-Leadline-Evicted-Tokens": str(receipt.evicted_tokens if receipt else 0),
    }


class Stream:
    def __init__(self, http: web.Request, dialect: Dialect) -> None:
        self.response = web.StreamResponse()
        self.first_piece: float | None = None
        self._http, self._dialect = http, dialect
        self._last_write = monotonic()

    async def send(self, exchange: Exchange, patience: float) -> None:
        """After `patience` seconds of silence, the client gets a keep-alive."""
        dialect = self._dialect
        ticker = asyncio.create_task(self._keep_alive(exchange, patience))
        seen = []
        try:
            async with aclosing(exchange.pieces()) as pieces:
                async for piece in pieces:
                    self.first_piece = self.first_piece or monotonic()
                    seen.append(piece)
                    if piece.finish:
                        ticker.cancel()
                    await self._open(exchange.receipt)
                    await self._write(dialect.piece(piece, exchange.receipt))
        finally:
            ticker.cancel()
        await self.response.write_eof(dialect.close(Reply.join(seen), exchange.receipt))

    async def fail(self, error: LeadlineError) -> None:
        with suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(2):  # The client may have stopped reading.
                await self._open(None)
                await self.response.write_eof(self._dialect.fail(error))

    async def _keep_alive(self, exchange: Exchange, patience: float) -> None:
        with suppress(ConnectionError):
            while True:
                if (wait := self._last_write + patience - monotonic()) > 0:
                    await asyncio.sleep(wait)
                    continue
                await self._open(exchange.receipt)
                self._last_write = monotonic()
                await self._write(self._dialect.keep_alive())

    async def _open(self, receipt: Receipt | None) -> None:
        if not self.response.prepared:
            self.response.headers.update(
                receipt_headers(self._dialect.request_id, receipt),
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
