"""The fields of a suite file that take other programs' spellings: tools and turns."""

from pathlib import Path

from msgspec import json, to_builtins

from leadline.conversation import BadRequest, Json
from leadline.dialects.saved import read_saved
from leadline.probe.files import read_beside
from leadline.probe.json_text import json_values
from leadline.probe.turns import turns_of

_SCHEMAS = ("parameters", "inputSchema", "input_schema")
_UNSEEN = {
    "type",
    "title",
    "annotations",
    "outputSchema",
    "icons",
    "execution",
    "_meta",
    "cache_control",
}
"""A tool's fields in MCP and Anthropic's protocol that a model is never shown."""


def tools_from(given: object, folder: Path) -> object:
    """A list of tools, an MCP server's answer to `tools/list`, or the name of a file with one."""
    if isinstance(given, str):
        try:
            given = next(json_values(read_beside(folder, given)), None)
        except ValueError as error:
            raise ValueError(f"tools: {given}: {error}") from None
    for wrapper in ("result", "tools"):
        given = given.get(wrapper, given) if isinstance(given, dict) else given
    if not isinstance(given, list):
        return given
    return [_tool(tool, f"tools[{index}]") for index, tool in enumerate(given)]


def _tool(tool: object, place: str) -> Json:
    function = tool.get("function", tool) if isinstance(tool, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ValueError(f"{place}: a tool is an object with a `name`")
    function = {
        "parameters" if key in _SCHEMAS else key: value
        for key, value in function.items()
        if key not in _UNSEEN and value is not None
    }
    if unknown := function.keys() - {"name", "description", "parameters", "strict"}:
        raise ValueError(f"{place}: `{min(unknown)}` is not a field of a tool")
    return {"type": "function", "function": function}


def turns_from(given: object, field: str) -> object:
    """Turns in a suite's own spelling, or messages as OpenAI, Ollama or Anthropic take them."""
    if not isinstance(given, list) or not any(map(_is_foreign, given)):
        return given
    try:
        messages = read_saved(json.encode({"model": "any", "messages": given})).messages
    except BadRequest as error:
        raise ValueError(f"{field}: {error}") from None
    if any(message.role == "system" or message.attachments for message in messages):
        raise ValueError(f"{field}: it can't hold images, and system text goes in `system`")
    turns = turns_of(messages)
    results = sum(turn.role == "tool" for turn in turns)
    if (
        not sum(len(m.calls) for m in messages)
        == sum(m.role == "tool" for m in messages)
        == results
    ):
        raise ValueError(f"{field}: each call needs one result with its id, straight after it")
    return to_builtins(turns)


def _is_foreign(turn: object) -> bool:
    return isinstance(turn, dict) and (
        bool(turn.keys() & {"tool_calls", "tool_call_id", "tool_name"})
        or isinstance(turn.get("content"), list)
    )
