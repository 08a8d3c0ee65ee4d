"""What the servers that speak the OpenAI protocol have in common."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import ClassVar

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.base import Backend, only_unloads
from leadline.backends.decoding import convert
from leadline.backends.http import Http
from leadline.backends.openai import history, protocol, replies
from leadline.conversation import Json, Reply, Request, Unsupported, UpstreamError
from leadline.conversation.embedding import EmbedRequest, Vectors


class _ModelList(Struct):
    data: list[object] | None


class _Vector(Struct):
    embedding: list[float]
    index: int = 0


class _Usage(Struct):
    prompt_tokens: int = 0


class _Embedded(Struct):
    data: list[_Vector]
    usage: _Usage | None = None


class OpenAIServer(Backend):
    chooses_tools_by_name: ClassVar[bool] = True
    """Otherwise its `tool_choice` is only a word."""
    repeats_prefill: ClassVar[bool] = True
    """Unstreamed, it may repeat a last assistant message before it goes on, as llama.cpp does."""

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._wants_short_ids: LRUCache[str, bool] = LRUCache(256)

    def adapt(self, request: Request) -> Request:
        if request.route == "/api/generate":
            for name in ("context", "template"):
                if request.extra.get(name):
                    raise Unsupported(f"`{name}` is Ollama's own. {self.kind} has nothing like it.")
        if request.kind != "chat" and any(message.attachments for message in request.messages):
            raise Unsupported(f"{self.kind} takes images only in a chat, not in a raw prompt.")
        request = history.with_valid_arguments(request)
        if request.model in self._wants_short_ids:
            request = history.with_short_ids(request)
        # A client's `num_ctx` says nothing about the window that this server was started with.
        return replace(request, num_ctx=None) if request.num_ctx else request

    async def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        if not request.messages:  # An Ollama client asking for the model to be loaded, or unloaded.
            if only_unloads(request):
                await self.unload(request.model, request.authorization)
            yield Reply(finish="stop")
            return
        try:
            first = await anext(pieces := self._send(request))
        except UpstreamError as error:
            if not history.WANTS_SHORT_IDS.search(str(error)):
                raise
            self._wants_short_ids[request.model] = True
            first = await anext(pieces := self._send(history.with_short_ids(request)))
        async with aclosing(pieces):
            yield first
            async for piece in pieces:
                yield piece

    async def _send(self, request: Request) -> AsyncGenerator[Reply, None]:
        route, body = await self._encode(request)
        begun = prefill(request) if self.repeats_prefill and not request.stream else ""
        options = body.get("stream_options")
        options = options if isinstance(options, dict) else {}
        # A cut shows only in the usage, so that is asked for even if the client won't see it.
        hides_usage = self.may_cut and request.stream and not options.get("include_usage")
        if hides_usage:
            body["stream_options"] = options | {"include_usage": True}
        pieces = replies.generate(self.http, route, body, request.authorization)
        async with self._using(request.model, request.authorization), aclosing(pieces):
            async for piece in pieces:
                if (
                    hides_usage
                    and piece.usage
                    and not (piece.finish or piece.text or piece.thinking)
                ):
                    yield Reply(usage=piece.usage)
                else:
                    yield replace(piece, text=piece.text.removeprefix(begun)) if begun else piece

    async def _embed(self, request: EmbedRequest) -> Vectors:
        if not request.inputs:
            return Vectors([], 0)
        body = request.extra | {"model": request.model, "input": request.inputs}
        if request.dimensions:
            body["dimensions"] = request.dimensions
        reply = await self.http.fields("/v1/embeddings", body, request.authorization)
        answer = convert({name: reply.pop(name, None) for name in ("data", "usage")}, _Embedded)
        rows = sorted(answer.data, key=lambda row: row.index)
        tokens = answer.usage.prompt_tokens if answer.usage else 0
        return Vectors([row.embedding for row in rows], tokens, reply)

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = protocol.encode(request)
        choice = body.get("tool_choice")
        if isinstance(choice, dict) and request.route != route and not self.chooses_tools_by_name:
            body["tool_choice"] = "required" if choice else "auto"
        return route, body

    async def _listed(self, authorization: str | None) -> list[Json]:
        return named_entries(
            (await self.http.call("/v1/models", _ModelList, None, authorization)).data
        )


def named_entries(data: object) -> list[Json]:
    """The entries that have a name, from the `data` of `/v1/models`."""
    entries = data if isinstance(data, list) else ()
    return [each for each in entries if isinstance(each, dict) and isinstance(each.get("id"), str)]


def prefill(request: Request) -> str:
    """The start of the reply, if the client wrote it as a last assistant message."""
    last = request.messages[-1]
    return (
        last.text if request.kind == "chat" and last.role == "assistant" and not last.calls else ""
    )
