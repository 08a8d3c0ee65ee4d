"""Anthropic's tools, and the blocks that offer or withdraw one in mid-conversation."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from leadline.conversation import BadRequest, Json
from leadline.dialects.base import function_choice, function_tool
from leadline.dialects.body import untranslatable


class Tool(Struct):
    type: str | None = None
    name: str = ""
    description: str | None = None
    input_schema: Json | None = None
    defer_loading: bool | None = None


class Choice(Struct):
    type: Literal["auto", "any", "tool", "none"]
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class _Named(Struct, tag="tool_reference"):
    name: str


class _Defined(Struct, tag="tool_definition"):
    definition: Tool


class Addition(Struct, tag="tool_addition"):
    tool: _Named | _Defined


class Removal(Struct, tag="tool_removal"):
    tool: _Named


class Reference(Struct, tag="tool_reference"):
    """What a client's own tool search found."""

    tool_name: str


Change = Addition | Removal | Reference


class Toolbox:
    """The tools on offer so far. A deferred one costs no tokens until a block names it."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._known = {tool.name: _function(tool) for tool in tools}
        self._offered = {tool.name: not tool.defer_loading for tool in tools}

    def offered(self) -> list[Json]:
        return [tool for name, tool in self._known.items() if self._offered[name]]

    def apply(self, change: Change) -> str:
        """Returns the change in words, for the model."""
        if isinstance(change, Reference):
            name = change.tool_name
        elif isinstance(change.tool, _Named):
            name = change.tool.name
        else:
            name = change.tool.definition.name
            self._known[name] = _function(change.tool.definition)
        self._offered[name] = not isinstance(change, Removal)
        return f"The tool {name} is {'now' if self._offered[name] else 'no longer'} available."


def read_choice(choice: Choice | None) -> str | Json | None:
    if choice is None:
        return None
    if choice.type == "tool":
        return function_choice(choice.name)
    return "required" if choice.type == "any" else choice.type


def _function(tool: Tool) -> Json:
    if tool.type not in (None, "custom"):
        advice = "Send only tools that have an `input_schema`."
        raise untranslatable(f"Anthropic's built-in tool `{tool.type:.80}`", advice)
    if not tool.name:
        raise BadRequest("Invalid request: a tool has no `name`.")
    return function_tool(tool.name, tool.description, tool.input_schema)
