"""Requests to `/v1/chat/completions` and `/v1/completions`."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from leadline.conversation import Json, Message, Request, Unsupported
from leadline.dialects.body import read
from leadline.dialects.notices import without_notices
from leadline.dialects.openai import wire
from leadline.dialects.settings import Settings, read_settings


class _Schema(Struct):
    schema: Json | None = None


class Format(_Schema):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: _Schema | None = None


class Reasoning(Struct):
    effort: str | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Body(Settings, kw_only=True):
    stream_options: _StreamOptions | None = None
    response_format: Format | None = None


class _ChatBody(_Body, kw_only=True):
    messages: Annotated[list[wire.WireMessage], Meta(min_length=1)]
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    reasoning_effort: str | None = None
    reasoning: Reasoning | None = None


class _CompletionBody(_Body, kw_only=True):
    prompt: str | list[Any]
    suffix: str | None = None


def decode_chat(body: Json, route: str) -> Request:
    typed = read(body, _ChatBody)
    messages = map(wire.read_message, typed.messages, body["messages"])
    effort = typed.reasoning_effort or (typed.reasoning or Reasoning()).effort
    return replace(
        read_settings(body, typed, route, effort),
        messages=list(map(without_notices, messages)),
        tools=typed.tools or (),
        tool_choice=typed.tool_choice,
        schema=read_format(typed.response_format),
    )


def decode_completion(body: Json, route: str) -> Request:
    typed = read(body, _CompletionBody)
    prompts = [typed.prompt] if isinstance(typed.prompt, str) else typed.prompt
    if not all(isinstance(prompt, str) for prompt in prompts):
        raise Unsupported("`prompt` must be text, not token ids.")
    if len(prompts) != 1:
        raise Unsupported("`prompt` must be one text. Send several prompts as several requests.")
    texts = [*prompts, typed.suffix] if typed.suffix else prompts
    return replace(
        read_settings(body, typed, route, None),
        messages=[Message("user", text) for text in texts],
        kind="infill" if typed.suffix else "raw",
        schema=read_format(typed.response_format),
    )


def read_format(asked: Format | None) -> Json | None:
    if asked is None or asked.type == "text":
        return None
    return (asked.json_schema or asked).schema or {}
