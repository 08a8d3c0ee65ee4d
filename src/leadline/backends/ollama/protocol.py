"""Requests and replies in Ollama's native API, the only one where it can be told not to cut."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from secrets import token_hex
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.decoding import decode
from leadline.backends.http import Http
from leadline.backends.refusals import finish_of, refusal
from leadline.conversation import Json, Message, Reply, Request, UpstreamError, Usage
from leadline.dialects.base import given
from leadline.dialects.ollama import wire

CHAT, GENERATE = "/api/chat", "/api/generate"

_NEAREST_EFFORT: dict[object, bool | str | None] = {
    "minimal": "low",
    "xhigh": "high",
    "none": False,
}
"""OpenAI's efforts that this API refuses."""


class _Message(Struct):
    needed: ClassVar = ("content", "tool_calls")
    content: str = ""
    thinking: str = ""
    tool_calls: list[wire.Call] | None = None


class _Line(Struct, rename={"debug": "_debug_info"}):
    needed: ClassVar = ("message", "response", "done")
    debug: Json | None = None
    error: object = None
    message: _Message | None = None
    response: str = ""
    thinking: str = ""
    logprobs: list[Json] | None = None
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int | None = None
    prompt_eval_cached_count: int | None = None
    eval_count: int = 0
    load_duration: int = 0
    prompt_eval_duration: int = 0
    eval_duration: int = 0


def encode(request: Request) -> tuple[str, Json]:
    route = CHAT if request.kind == "chat" and request.route != GENERATE else GENERATE
    same = route == request.route
    body = dict(request.wire) if same else _translate(request)
    if route == CHAT:
        body["messages"] = _messages(request.messages, same)
    elif request.messages:
        body |= _prompt(request)
    sizes = given(num_ctx=request.num_ctx, num_predict=request.max_tokens)
    options = (body.get("options") or {}) | request.options
    if options.pop("num_ctx", None) is not None or options or sizes:  # Its 0 is a window of 4.
        options |= sizes
        body["options"] = options
    think = _NEAREST_EFFORT.get(request.think, request.think)
    return route, body | given(think=think, stream=request.stream)


class Api:
    """Calls to one server's two routes that generate."""

    def __init__(self, http: Http, *, stops_shift: bool) -> None:
        self.http = http
        self._uncut = {"truncate": False} | ({"shift": False} if stops_shift else {})

    def encode(self, request: Request) -> tuple[str, Json]:
        route, body = encode(request)
        return route, body if request.allow_cut else body | self._uncut

    async def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        route, body = self.encode(request)
        piece, authorization = Reply(), request.authorization
        if request.stream:
            async with aclosing(self.http.lines(route, body, authorization)) as lines:
                async for line in lines:
                    yield (piece := _read(line, route))
        elif (piece := _read(await self.http.read(route, body, authorization), route)).finish:
            yield piece
        if not piece.finish:
            raise UpstreamError(
                "Ollama's reply ended early. It does that when its runner dies, "
                "and when a model writes one token more than 30 times in a row."
            )


def _translate(request: Request) -> Json:
    body = request.extra | {"model": request.model}
    if type(body.get("logprobs")) is int:  # The older spelling of /v1/completions.
        body |= {"logprobs": True, "top_logprobs": body["logprobs"]}
    return body | given(
        tools=request.tools or None,
        format="json" if request.schema == {} else request.schema,
        raw=request.kind == "raw" or None,
    )


def _prompt(request: Request) -> Json:
    if request.kind == "infill":
        return {"prompt": request.messages[0].text, "suffix": request.messages[1].text}
    system = {"system": request.messages[0].text} if request.messages[0].role == "system" else {}
    return {"prompt": request.messages[-1].text} | system


def _messages(messages: Sequence[Message], same: bool) -> list[Json]:
    names: dict[str, str] = {}
    written = []
    for message in messages:
        if not same:  # A result answers the latest call with its id, as steps may reuse ids.
            names.update((call.id, call.name) for call in message.calls if call.id)
        untouched = message.wire if same and not message.edited else None
        written.append(untouched or _message(message, same, names))
    return written


def _message(message: Message, same: bool, names: dict[str, str]) -> Json:
    modelled = {
        "thinking": message.thinking,
        "images": wire.write_images(message.attachments),
        "tool_calls": wire.write_calls(message.calls),
        "tool_name": message.tool_name or names.get(message.call_id),
        "tool_call_id": message.call_id,
    }
    kept = (message.wire or {}) if same else {}
    changed = {name: value for name, value in modelled.items() if value or name in kept}
    return {"role": _role(message)} | kept | {"content": message.text} | changed


def _role(message: Message) -> str:
    """A template's own role, such as Granite's `document`, is fitted as a user's and then kept."""
    return str((message.wire or {}).get("role", "user")) if message.role == "user" else message.role


def _read(data: bytes, route: str) -> Reply:
    line = decode(data, _Line)
    if line.error:
        raise refusal(line.error)
    message = line.message or _Message(line.response, line.thinking)
    calls = wire.read_calls(message.tool_calls) if message.tool_calls else ()
    return Reply(
        text=message.content,
        thinking=message.thinking,
        calls=calls and tuple(replace(c, id=c.id or f"call_{token_hex(4)}") for c in calls),
        logprobs=line.logprobs or (),
        finish=finish_of(line.done_reason) if line.done or line.debug else None,
        usage=_usage(line),
        route=route,
        wire=data,
    )


def _usage(line: _Line) -> Usage | None:
    if line.prompt_eval_count is None:
        return None
    return Usage(
        line.prompt_eval_count,
        line.eval_count,
        line.prompt_eval_cached_count,
        line.load_duration / 1e9,
        line.prompt_eval_duration / 1e9,
        line.eval_duration / 1e9,
    )
