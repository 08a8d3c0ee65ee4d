"""Requests to `/v1/responses`."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from leadline.conversation import BadRequest, Json, Message, Request
from leadline.dialects.body import read, untranslatable
from leadline.dialects.openai.decoding import Format, Reasoning, read_format
from leadline.dialects.responses.items import NO_STATE, Item, read_items
from leadline.dialects.responses.tools import Choice, Tool, Toolbox
from leadline.dialects.settings import Settings, read_settings

_STATEFUL = ("previous_response_id", "conversation", "prompt", "background")


class _Text(Struct):
    format: Format | None = None


class _Body(Settings, kw_only=True):
    input: Annotated[list[Item], Meta(min_length=1)]
    instructions: str | None = None
    tools: list[Tool] | None = None
    tool_choice: str | Choice | None = None
    reasoning: Reasoning | None = None
    text: _Text | None = None
    truncation: str | None = None
    # These steer OpenAI's own service, and mean nothing or something else to a local server.
    store: Any = None
    include: Any = None
    metadata: Any = None
    client_metadata: Any = None
    stream_options: Any = None
    top_logprobs: Any = None
    service_tier: Any = None
    prompt_cache_key: Any = None
    context_management: Any = None


def decode(body: Json, route: str) -> tuple[Request, Toolbox]:
    for name in _STATEFUL:
        if body.get(name):
            raise untranslatable(f"`{name}`", NO_STATE)
    typed = read(_spelled_out(body), _Body)
    toolbox = Toolbox(typed.tools or ())
    messages, origins = read_items(typed.input, toolbox)
    if typed.instructions:
        messages, origins = [Message("system", typed.instructions), *messages], [-1, *origins]
    if not messages:
        raise BadRequest("Invalid request: `input` holds nothing to answer.")
    tools, choice = toolbox.offered(typed.tool_choice)
    request = read_settings(body, typed, route, (typed.reasoning or Reasoning()).effort)
    request = replace(
        request,
        messages=messages,
        origins=origins,
        tools=tools,
        tool_choice=choice,
        schema=read_format((typed.text or _Text()).format),
        strict=typed.truncation == "disabled",
        extra={name: value for name, value in request.extra.items() if name not in _STATEFUL},
    )
    return request, toolbox


def _spelled_out(body: Json) -> Json:
    """Clients may give the input as one text, and leave out the type of a message or reference."""
    items = body.get("input")
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    if not isinstance(items, list):
        return body
    return body | {
        "input": [i if type(i) is not dict or i.get("type") else _typed(i) for i in items]
    }


def _typed(item: Json) -> Json:
    return item | {"type": "item_reference" if "id" in item and "role" not in item else "message"}
