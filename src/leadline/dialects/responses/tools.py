"""The Responses API's kinds of tool as plain functions, the only kind that local servers know."""

from collections.abc import Sequence

from msgspec import Struct, json

from leadline.conversation import BadRequest, Json, ToolCall
from leadline.dialects.base import function_choice, function_tool, given
from leadline.dialects.body import untranslatable

SEARCH = "tool_search"

_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class _Grammar(Struct):
    syntax: str = ""
    definition: str = ""


class Tool(Struct):
    type: str
    name: str = ""
    description: str | None = None
    parameters: Json | None = None
    format: _Grammar | None = None
    tools: "list[Tool] | None" = None
    execution: str = ""
    defer_loading: bool | None = None


class Choice(Struct):
    type: str
    name: str = ""
    namespace: str | None = None
    mode: str = "auto"
    tools: "list[Choice]" = []


class _Entry(Struct):
    tool: Tool
    namespace: str | None
    function: Json


class Toolbox:
    """The tools on offer so far. A deferred one costs no tokens until a search returns it."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._entries: dict[str, _Entry] = {}
        self.add(tools, found=False)

    def add(self, tools: Sequence[Tool], *, found: bool) -> list[str]:
        """Returns the names that the model knows them by."""
        added = {}
        for tool in tools:
            namespace = tool.name if tool.type == "namespace" else None
            members = [tool] if namespace is None else tool.tools or []
            preface = None if namespace is None else tool.description
            for member in members:
                if found or not member.defer_loading:
                    name = SEARCH if member.type == SEARCH else flat_name(namespace, member.name)
                    added[name] = _Entry(member, namespace, _function(name, member, preface))
                    preface = None  # A namespace is described once, with its first tool.
        self._entries |= added
        return list(added)

    def offered(self, choice: str | Choice | None) -> tuple[list[Json], str | Json | None]:
        """The functions and `tool_choice` for the server."""
        functions = {name: entry.function for name, entry in self._entries.items()}
        if not isinstance(choice, Choice):
            return list(functions.values()), choice
        if choice.type == "allowed_tools":
            allowed = {flat_name(tool.namespace, tool.name) for tool in choice.tools}
            return [tool for name, tool in functions.items() if name in allowed], choice.mode
        if choice.type not in ("function", "custom"):
            raise untranslatable(f"A `tool_choice` of `{choice.type:.80}`")
        return list(functions.values()), function_choice(flat_name(choice.namespace, choice.name))

    def item(self, call: ToolCall) -> Json:
        """A model's call, in the form in which the client declared its tool."""
        entry = self._entries.get(call.name) or _Entry(Tool("function", call.name), None, {})
        if entry.tool.type == SEARCH:
            search = {"execution": "client", "arguments": call.argument_object()}
            return {"type": "tool_search_call", "call_id": call.id} | search
        named = given(call_id=call.id, name=entry.tool.name, namespace=entry.namespace)
        if entry.tool.type == "custom":
            return {"type": "custom_tool_call"} | named | {"input": _free_text(call)}
        return {"type": "function_call"} | named | {"arguments": call.arguments or "{}"}


def flat_name(namespace: str | None, name: str) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace else name


def custom_arguments(text: str) -> str:
    return json.encode({"input": text}).decode()


def _free_text(call: ToolCall) -> str:
    """A small model may give the one argument another name."""
    arguments = call.argument_object()
    text = next(iter(arguments.values())) if len(arguments) == 1 else arguments.get("input")
    return text if isinstance(text, str) else call.arguments


def _function(name: str, tool: Tool, preface: str | None) -> Json:
    if tool.type not in ("function", "custom") and (tool.type, tool.execution) != (
        SEARCH,
        "client",
    ):
        codex = ' In Codex, set web_search = "disabled".' if tool.type == "web_search" else ""
        advice = f"Send only function, custom and namespace tools.{codex}"
        raise untranslatable(f"OpenAI's built-in tool `{tool.type:.80}`", advice)
    if not name:
        raise BadRequest("Invalid request: a tool has no `name`.")
    paragraphs = [preface, tool.description]
    if tool.type == "custom":
        paragraphs.append("Put the whole text in the `input` argument.")
        if tool.format and tool.format.definition:
            paragraphs.append(f"Its {tool.format.syntax} grammar:\n{tool.format.definition}")
    parameters = _FREE_TEXT if tool.type == "custom" else tool.parameters
    return function_tool(name, "\n\n".join(filter(None, paragraphs)), parameters)
