"""Requests and replies in the OpenAI protocol, as local servers speak it."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from secrets import token_hex

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from leadline.backends.http import Http, decode
from leadline.backends.refusals import refusal
from leadline.conversation import (
    Finish,
    Json,
    Message,
    Reply,
    Request,
    ToolCall,
    UpstreamError,
    Usage,
)
from leadline.dialects.base import given
from leadline.dialects.openai import wire

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
CAPS = ("max_tokens", "max_completion_tokens", "n_predict")


class _Function(Struct):
    name: str | None = None
    arguments: str | None = None


class _Fragment(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Fragment] | None = None


class _Logprobs(Struct):
    content: list[Json] | None = None


class _Choice(Struct):
    index: int = 0
    message: _Delta | None = None
    delta: _Delta | None = None
    text: str | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None


class _Timings(Struct):
    cache_n: int = 0
    prompt_n: int = 0
    predicted_n: int = 0
    prompt_ms: float = 0
    predicted_ms: float = 0


class _Chunk(Struct):
    error: str | Json | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    timings: _Timings | None = None


def encode(request: Request) -> tuple[str, Json]:
    route = CHAT if request.kind == "chat" else COMPLETIONS
    same = route == request.route
    body = request.wire | request.options if same else _translate(request)
    if route == CHAT:
        messages = request.messages if same else list(_with_ids(request.messages))
        body["messages"] = [
            m.wire if same and m.wire and not m.edited else _message(m, same) for m in messages
        ]
    else:
        body |= zip(("prompt", "suffix"), (m.text for m in request.messages), strict=False)
    if request.max_tokens:
        names = [name for name in CAPS if name in body] or ["max_tokens"]
        body |= dict.fromkeys(names, request.max_tokens)
    if request.think is False or (request.think and not same):
        effort = request.think if isinstance(request.think, str) else None
        switch = given(enable_thinking=bool(request.think), reasoning_effort=effort)
        body["chat_template_kwargs"] = (body.get("chat_template_kwargs") or {}) | switch
    return route, body


async def generate(
    http: Http, route: str, body: Json, authorization: str | None
) -> AsyncGenerator[Reply, None]:
    reader = _Reader(route)
    if body.get("stream"):
        async with aclosing(http.lines(route, body, authorization)) as lines:
            async for line in lines:
                name, _, data = line.partition(b":")
                if name == b"error":  # Older llama-servers give an error a field of its own.
                    raise refusal(decode(data, Json))
                if name == b"data" and (data := data.lstrip()) != b"[DONE]":
                    yield reader.read(data)
                elif line.startswith(b"{"):  # An error under HTTP 200, in place of a stream.
                    reader.read(line)
    elif (piece := reader.read(await http.read(route, body, authorization))).finish:
        yield _without_prefill(piece, body.get("messages") or [{}])
    if not reader.finished:
        raise UpstreamError("The server's reply ended early, with no finish reason.")


def _without_prefill(reply: Reply, messages: Sequence[Json]) -> Reply:
    """Unstreamed, llama-server repeats a last assistant message before it goes on with it."""
    begun = messages[-1].get("content") if messages[-1].get("role") == "assistant" else None
    return replace(reply, text=reply.text.removeprefix(begun)) if isinstance(begun, str) else reply


def _translate(request: Request) -> Json:
    # A bare `json_object` binds nothing in llama-server.
    schema = {"name": "reply", "schema": request.schema or {"type": "object"}}
    as_json = {"type": "json_schema", "json_schema": schema}
    modelled = given(
        model=request.model,
        stream=request.stream,
        stream_options={"include_usage": True} if request.stream else None,
        tools=request.tools or None,
        tool_choice=request.tool_choice if request.tools else None,
        response_format=None if request.schema is None else as_json,
    )
    return request.extra | request.options | modelled


def _message(message: Message, same: bool) -> Json:
    kept = (message.wire or {}) if same else {}
    modelled = {
        "reasoning" if kept.get("reasoning") else "reasoning_content": message.thinking,
        "tool_calls": wire.write_calls(message.calls),
        "tool_call_id": message.call_id,
        "name": message.tool_name or kept.get("name"),
    }
    changed = {name: value for name, value in modelled.items() if value or kept.get(name)}
    return {"role": message.role} | kept | {"content": wire.write_content(message)} | changed


def _with_ids(messages: Sequence[Message]) -> Iterator[Message]:
    """Ollama's clients may send no call ids. Some templates need them, nine characters long."""
    waiting: list[ToolCall] = []
    for message in messages:
        if message.calls:
            waiting = [
                replace(c, id=c.id or xxh3_64_hexdigest(f"{i}{c.name}{c.arguments}".encode())[:9])
                for i, c in enumerate(message.calls)
            ]
            message = message.with_calls(waiting)
        elif message.role == "tool" and not message.call_id and waiting:
            call = next((c for c in waiting if c.name == message.tool_name), waiting[0])
            waiting.remove(call)
            message = replace(message, call_id=call.id)
        yield message


class _Reader:
    """Reads the chunks of one reply. Calls come in fragments, and are given whole at the end."""

    def __init__(self, route: str) -> None:
        self.finished = False
        self._route = route
        self._fragments: dict[int, list[_Fragment]] = {}

    def read(self, data: bytes) -> Reply:
        chunk = decode(data, _Chunk)
        if chunk.error:
            raise refusal(chunk.error)
        choice = next((c for c in chunk.choices or () if c.index == 0), None) or _Choice()
        delta = choice.delta or choice.message or _Delta(choice.text)
        for place, fragment in enumerate(delta.tool_calls or ()):
            index = place if fragment.index is None else fragment.index
            self._fragments.setdefault(index, []).append(fragment)
        finish: Finish | None = None
        if choice.finish_reason:
            self.finished = True
            finish = "length" if choice.finish_reason == "length" else "stop"
        return Reply(
            text=delta.content or "",
            thinking=delta.reasoning_content or delta.reasoning or "",
            calls=tuple(map(_call, self._fragments.values())) if finish else (),
            logprobs=(choice.logprobs.content or ()) if choice.logprobs else (),
            finish=finish,
            usage=_usage(chunk.usage, chunk.timings),
            route=self._route,
            wire=data,
        )


def _call(fragments: list[_Fragment]) -> ToolCall:
    functions = [fragment.function for fragment in fragments if fragment.function]
    return ToolCall(
        next((function.name for function in functions if function.name), ""),
        "".join(function.arguments or "" for function in functions),
        fragments[0].id or f"call_{token_hex(4)}",
    )


def _usage(usage: _Usage | None, timings: _Timings | None) -> Usage | None:
    if timings:  # llama-server's, which it sends whether or not usage was asked for.
        prompt = usage.prompt_tokens if usage else timings.cache_n + timings.prompt_n
        prefill, decoding = timings.prompt_ms / 1000, timings.predicted_ms / 1000
        return Usage(prompt, timings.predicted_n, timings.cache_n, None, prefill, decoding)
    if usage:
        cached = (usage.prompt_tokens_details or _Details()).cached_tokens
        return Usage(usage.prompt_tokens, usage.completion_tokens, cached)
    return None
