"""The routes that embed: decode, guard, encode."""

import asyncio
from functools import partial

from aiohttp import web
from msgspec.structs import replace

from leadline.dialects.embeddings import EmbeddingsDialect
from leadline.proxy.lifecycle import Responder
from leadline.proxy.stream import receipt_headers

_FEW_VECTORS = 16
"""More are written on a thread, so that other requests go on."""


class Embedding(Responder):
    routine = True

    async def respond(self) -> web.Response:
        incoming, record = self.incoming, self.record
        dialect = await incoming.decoded(partial(EmbeddingsDialect, incoming.path))
        request = replace(dialect.request, authorization=incoming.authorization)
        record.model = request.model[:200]
        async with incoming.router.turn(request.model, incoming.authorization) as guard:
            answer, record.receipt = await guard.embed(request)
        if record.receipt:
            record.receipt.request_id = record.id
        write = partial(dialect.whole, answer, record.receipt, guard.backend.api)
        return web.Response(
            body=write() if len(answer.vectors) <= _FEW_VECTORS else await asyncio.to_thread(write),
            headers=receipt_headers(record.id, record.receipt),
            content_type="application/json",
        )
