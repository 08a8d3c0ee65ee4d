"""The routes that embed, in Ollama's two spellings and OpenAI's."""

import asyncio
import struct
from base64 import b64encode
from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct, json

from leadline.backends.vectors import EmbedRequest, Input, Vectors
from leadline.conversation import BadRequest, Json, Receipt
from leadline.dialects import body
from leadline.dialects.base import receipt_field
from leadline.proxy.incoming import Incoming
from leadline.proxy.lifecycle import Responder
from leadline.proxy.record import Record
from leadline.proxy.stream import receipt_headers

ROUTES = OLLAMA, OLD_OLLAMA, OPENAI = "/api/embed", "/api/embeddings", "/v1/embeddings"

_FEW_VECTORS = 16
"""More are written on a thread, so that other requests go on."""


class _Body(Struct):
    model: str
    input: str | list[str | int | list[int]] | None = None
    prompt: str | None = None
    truncate: bool | None = None
    dimensions: Annotated[int, Meta(ge=0)] | None = None
    encoding_format: Literal["float", "base64"] | None = None


class Embedding(Responder):
    routine = True

    async def respond(self) -> web.Response:
        response = await _answer(self.incoming, self.record)
        response.headers.update(receipt_headers(self.record.id, self.record.receipt))
        return response


async def _answer(incoming: Incoming, record: Record) -> web.Response:
    fields = await incoming.json()
    typed = body.read(fields, _Body)
    body.read(fields.get("options") or {}, Json, "$.options")
    record.model = typed.model[:200]
    request = EmbedRequest(
        model=typed.model,
        inputs=_inputs(typed, incoming.path),
        dimensions=typed.dimensions or None,
        truncate=bool(typed.truncate),
        authorization=incoming.authorization,
        route=incoming.path,
        extra=body.unmodelled(fields, _Body),
    )
    async with incoming.router.turn(request.model, incoming.authorization) as guard:
        answer, record.receipt = await guard.embed(request)
    if record.receipt:
        record.receipt.request_id = record.id
    same_protocol = (guard.backend.api == "ollama") != (incoming.path == OPENAI)

    def write() -> bytes:
        kept = answer.extra if same_protocol else {}
        return _write(incoming.path, typed, answer, kept, record.receipt)

    data = write() if len(answer.vectors) <= _FEW_VECTORS else await asyncio.to_thread(write)
    return web.Response(body=data, content_type="application/json")


def _inputs(typed: _Body, route: str) -> list[Input]:
    asked = typed.prompt if route == OLD_OLLAMA else typed.input
    if not asked and route != OPENAI:
        return []
    if isinstance(asked, str):
        return [asked]
    if not asked:
        raise BadRequest("`input` must be a text, or a list with at least one text.")
    ids = [item for item in asked if isinstance(item, int)]
    if ids and len(ids) < len(asked):
        raise BadRequest("`input` mixes single token ids with texts or lists.")
    return [ids] if ids else [item for item in asked if not isinstance(item, int)]


def _write(route: str, typed: _Body, answer: Vectors, kept: Json, receipt: Receipt | None) -> bytes:
    reply: Json
    if route == OLD_OLLAMA:
        reply = kept | {"embedding": answer.vectors[0] if answer.vectors else []}
    elif route == OLLAMA:
        reply = {"model": typed.model} | kept
        reply |= {"embeddings": answer.vectors, "prompt_eval_count": answer.tokens}
    else:
        packed = typed.encoding_format == "base64"
        reply = {"object": "list", "model": typed.model} | kept
        reply["data"] = [
            {"object": "embedding", "index": index, "embedding": _pack(row) if packed else row}
            for index, row in enumerate(answer.vectors)
        ]
        reply["usage"] = {"prompt_tokens": answer.tokens, "total_tokens": answer.tokens}
    return json.encode(reply | receipt_field(receipt))


def _pack(vector: list[float]) -> str:
    return b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
