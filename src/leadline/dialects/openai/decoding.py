"""Requests to `/v1/chat/completions` and `/v1/completions`."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from leadline.conversation import Json, Message, Request, Unsupported
from leadline.dialects.body import read, unmodelled
from leadline.dialects.ollama import read_options
from leadline.dialects.openai import wire

_SAMPLING = {
    *("temperature", "top_p", "top_k", "min_p", "typical_p", "seed"),
    *("presence_penalty", "frequency_penalty", "repeat_penalty", "repeat_last_n"),
}


class _Schema(Struct):
    schema: Json | None = None


class _Format(_Schema):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: _Schema | None = None


class Reasoning(Struct):
    effort: str | None = None


class _TemplateArguments(Struct):
    enable_thinking: bool | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Body(Struct, kw_only=True):
    model: str = ""  # A llama-server with one model needs no name.
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    n_predict: int | None = None
    stop: str | list[str] | None = None
    response_format: _Format | None = None
    num_ctx: int | None = None
    options: Json | None = None


class _ChatBody(_Body, kw_only=True):
    messages: Annotated[list[wire.WireMessage], Meta(min_length=1)]
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    reasoning_effort: str | None = None
    reasoning: Reasoning | None = None
    think: bool | str | None = None


class _CompletionBody(_Body, kw_only=True):
    prompt: str | list[Any]
    suffix: str | None = None


def decode_chat(body: Json, route: str) -> Request:
    typed = read(body, _ChatBody)
    return replace(
        _request(body, typed, route),
        messages=list(map(wire.read_message, typed.messages, body["messages"])),
        tools=typed.tools or (),
        tool_choice=typed.tool_choice,
        think=_think(body, typed),
    )


def decode_completion(body: Json, route: str) -> Request:
    typed = read(body, _CompletionBody)
    prompts = [typed.prompt] if isinstance(typed.prompt, str) else typed.prompt
    if len(prompts) != 1 or not isinstance(prompts[0], str):
        raise Unsupported("`prompt` must be one text. Send several prompts as several requests.")
    texts = [*prompts, typed.suffix] if typed.suffix else prompts
    return replace(
        _request(body, typed, route),
        messages=[Message("user", text) for text in texts],
        kind="infill" if typed.suffix else "raw",
    )


def read_effort(effort: str | None) -> bool | str | None:
    return False if effort == "none" else effort


def _request(body: Json, typed: _Body, route: str) -> Request:
    num_ctx, num_predict, options = read_options(typed.options)
    extra = unmodelled(body, type(typed))
    options |= {name: extra.pop(name) for name in list(extra) if name in _SAMPLING}
    if typed.stop:
        options["stop"] = [typed.stop] if isinstance(typed.stop, str) else typed.stop
    caps = (typed.max_completion_tokens, typed.max_tokens, typed.n_predict, num_predict)
    return Request(
        model=typed.model,
        schema=_schema(typed.response_format),
        max_tokens=next((cap for cap in caps if cap and cap > 0), None),
        num_ctx=typed.num_ctx or num_ctx,
        options={name: value for name, value in options.items() if value is not None},
        stream=bool(typed.stream),
        route=route,
        wire=body,
        extra=extra,
    )


def _schema(asked: _Format | None) -> Json | None:
    if asked is None or asked.type == "text":
        return None
    return (asked.json_schema or asked).schema or {}


def _think(body: Json, typed: _ChatBody) -> bool | str | None:
    name = "chat_template_kwargs"
    switch = read(body.get(name) or {}, _TemplateArguments, f"$.{name}").enable_thinking
    effort = read_effort(typed.reasoning_effort or (typed.reasoning or Reasoning()).effort)
    return next((said for said in (typed.think, switch, effort) if said is not None), None)
