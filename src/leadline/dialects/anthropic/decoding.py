"""Requests to `/v1/messages` and `/v1/messages/count_tokens`."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from leadline.conversation import BadRequest, Json, Message, Request
from leadline.dialects import parts
from leadline.dialects.anthropic.tools import Choice, Tool, Toolbox, read_choice
from leadline.dialects.anthropic.turns import Text, Turn, read_turn
from leadline.dialects.body import read, untranslatable
from leadline.dialects.notices import without_notices
from leadline.dialects.settings import Settings, read_settings


class _Thinking(Struct):
    type: str


class _Format(Struct):
    schema: Json = {}


class _Output(Struct):
    effort: str | None = None
    format: _Format | None = None


class _Body(Settings, kw_only=True):
    messages: Annotated[list[Turn], Meta(min_length=1)]
    system: str | list[Text] | None = None
    tools: list[Tool] | None = None
    tool_choice: Choice | None = None
    thinking: _Thinking | None = None
    output_config: _Output | None = None
    output_format: _Format | None = None
    mcp_servers: list[Any] | None = None
    # These steer Anthropic's own service, and mean nothing to a local server.
    metadata: Any = None
    cache_control: Any = None
    context_management: Any = None
    service_tier: Any = None


def decode(body: Json, route: str) -> Request:
    typed = read(body, _Body)
    if typed.mcp_servers:
        raise untranslatable("`mcp_servers`", "Connect to them from the client.")
    system = typed.system
    if isinstance(system, list):
        system, _ = parts.join(block.text for block in system)
    messages, origins = ([Message("system", system)], [-1]) if system else ([], [])
    toolbox = Toolbox(typed.tools or ())
    for index, turn in enumerate(typed.messages):
        for message in read_turn(turn, toolbox):
            messages.append(without_notices(message))
            origins.append(index)
    if not messages:
        raise BadRequest("Invalid request: `messages` holds nothing to answer.")
    output = typed.output_config or _Output()
    asked = output.format or typed.output_format
    request = read_settings(body, typed, route, _think(typed.thinking, output))
    serial = typed.tool_choice and typed.tool_choice.disable_parallel_tool_use
    return replace(
        request,
        messages=messages,
        origins=origins,
        tools=toolbox.offered(),
        tool_choice=read_choice(typed.tool_choice),
        schema=asked.schema if asked else None,
        extra=request.extra | ({"parallel_tool_calls": False} if serial else {}),
    )


def _think(thinking: _Thinking | None, output: _Output) -> bool | str | None:
    if thinking is None:
        return None
    return thinking.type != "disabled" and (output.effort or True)
