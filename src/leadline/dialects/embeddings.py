"""The routes that embed, in Ollama's two spellings and OpenAI's."""

import struct
from base64 import b64encode
from typing import Annotated, Literal

from msgspec import Meta, Struct, json

from leadline.conversation import BadRequest, Json, Receipt
from leadline.conversation.embedding import EmbedRequest, Input, Vectors
from leadline.dialects import body
from leadline.dialects.base import receipt_field

ROUTES = _OLLAMA, _OLD_OLLAMA, _OPENAI = "/api/embed", "/api/embeddings", "/v1/embeddings"


class _Body(Struct):
    model: str
    input: str | list[str | int | list[int]] | None = None
    prompt: str | None = None
    truncate: bool | None = None
    dimensions: Annotated[int, Meta(ge=0)] | None = None
    encoding_format: Literal["float", "base64"] | None = None


class EmbeddingsDialect:
    """Decodes one request, and writes its answer."""

    def __init__(self, route: str, fields: Json) -> None:
        self._route, self._body = route, body.read(fields, _Body)
        body.read(fields.get("options") or {}, Json, "$.options")
        self.api = "openai" if route == _OPENAI else "ollama"
        self.request = EmbedRequest(
            model=self._body.model,
            inputs=_inputs(self._body, route),
            dimensions=self._body.dimensions or None,
            truncate=bool(self._body.truncate),
            route=route,
            extra=body.unmodelled(fields, _Body),
        )

    def whole(self, answer: Vectors, receipt: Receipt | None, server_api: str) -> bytes:
        """The reply's other fields are kept only if the server speaks the client's API."""
        kept = answer.extra if server_api == self.api else {}
        reply: Json
        if self._route == _OLD_OLLAMA:
            reply = kept | {"embedding": answer.vectors[0] if answer.vectors else []}
        elif self._route == _OLLAMA:
            reply = {"model": self._body.model} | kept
            reply |= {"embeddings": answer.vectors, "prompt_eval_count": answer.tokens}
        else:
            packed = self._body.encoding_format == "base64"
            reply = {"object": "list", "model": self._body.model} | kept
            reply["data"] = [
                {"object": "embedding", "index": index, "embedding": _pack(row) if packed else row}
                for index, row in enumerate(answer.vectors)
            ]
            reply["usage"] = {"prompt_tokens": answer.tokens, "total_tokens": answer.tokens}
        return json.encode(reply | receipt_field(receipt))


def _inputs(typed: _Body, route: str) -> list[Input]:
    asked = typed.prompt if route == _OLD_OLLAMA else typed.input
    if not asked and route != _OPENAI:
        return []
    if isinstance(asked, str):
        return [asked]
    if not asked:
        raise BadRequest("`input` must be a text, or a list with at least one text.")
    ids = [item for item in asked if isinstance(item, int)]
    if ids and len(ids) < len(asked):
        raise BadRequest("`input` mixes single token ids with texts or lists.")
    return [ids] if ids else [item for item in asked if not isinstance(item, int)]


def _pack(vector: list[float]) -> str:
    return b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
