"""What the servers that speak the OpenAI protocol have in common."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.base import Backend, only_unloads
from leadline.backends.http import convert
from leadline.backends.openai import protocol
from leadline.backends.vectors import EmbedRequest, Vectors
from leadline.conversation import Json, Reply, Request, Unsupported


class ModelList(Struct):
    data: list[Json]


class _Vector(Struct):
    embedding: list[float]
    index: int = 0


class _Usage(Struct):
    prompt_tokens: int = 0


class OpenAIServer(Backend):
    chooses_tools_by_name: ClassVar[bool] = True
    """Otherwise its `tool_choice` is only a word."""

    def adapt(self, request: Request) -> Request:
        if request.route == "/api/generate":
            for name in ("context", "template"):
                if request.extra.get(name):
                    raise Unsupported(f"`{name}` is Ollama's own. {self.kind} has nothing like it.")
        if request.kind != "chat" and any(message.attachments for message in request.messages):
            raise Unsupported(f"{self.kind} takes images only in a chat, not in a raw prompt.")
        # A client's `num_ctx` says nothing about the window that this server was started with.
        return replace(request, num_ctx=None) if request.num_ctx else request

    async def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        if not request.messages:  # An Ollama client asking for the model to be loaded, or unloaded.
            if only_unloads(request):
                await self.unload(request.model, request.authorization)
            yield Reply(finish="stop")
            return
        route, body = await self._encode(request)
        pieces = protocol.generate(self.http, route, body, request.authorization)
        async with self._using(request.model, request.authorization), aclosing(pieces):
            async for piece in pieces:
                yield piece

    async def _embed(self, request: EmbedRequest) -> Vectors:
        if not request.inputs:
            return Vectors([], 0)
        body = request.extra | {"model": request.model, "input": request.inputs}
        if request.dimensions:
            body["dimensions"] = request.dimensions
        reply = await self.http.fields("/v1/embeddings", body, request.authorization)
        data = sorted(convert(reply.pop("data", None), list[_Vector]), key=lambda row: row.index)
        usage = convert(reply.pop("usage", None) or {}, _Usage)
        return Vectors([row.embedding for row in data], usage.prompt_tokens, reply)

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = protocol.encode(request)
        choice = body.get("tool_choice")
        if isinstance(choice, dict) and request.route != route and not self.chooses_tools_by_name:
            body["tool_choice"] = "required" if choice else "auto"
        return route, body

    async def _listed(self, authorization: str | None) -> list[Json]:
        entries = (await self.http.call("/v1/models", ModelList, None, authorization)).data
        return [entry for entry in entries if isinstance(entry.get("id"), str)]
