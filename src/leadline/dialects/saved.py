"""A request's body that someone has saved to a file, where no route says whose protocol it is."""

import json

from leadline.conversation import BadRequest, Json, Request
from leadline.dialects import DIALECTS, body

_OLLAMA_FIELDS = {"options", "keep_alive", "think", "format", "truncate", "raw", "system", "images"}
_ANTHROPIC_BLOCKS = (
    "tool_use",
    "tool_result",
    "thinking",
    "redacted_thinking",
    "image",
    "document",
)


def read_saved(data: bytes, route: str | None = None) -> Request:
    try:
        fields = body.parse(data.decode(json.detect_encoding(data)).encode())
    except UnicodeError as error:
        raise BadRequest("The request is not UTF-8 or UTF-16 text.") from error
    fields.pop("leadline", None)
    route = "/" + route.strip("/").lower() if route else _likely_route(fields)
    if route not in DIALECTS:
        raise BadRequest(f"There is no route {route}. There are: {', '.join(DIALECTS)}.")
    return DIALECTS[route].decode(fields)


def _likely_route(fields: Json) -> str:
    if "messages" not in fields:
        if "input" in fields:
            return "/v1/responses"
        if "prompt" not in fields:
            raise BadRequest("The request has no `messages`, `input` or `prompt`.")
        return "/api/generate" if fields.keys() & _OLLAMA_FIELDS else "/v1/completions"
    messages = _objects(fields["messages"])
    blocks = [block for message in messages for block in _objects(message.get("content"))]
    if (
        "system" in fields
        or any("input_schema" in tool for tool in _objects(fields.get("tools")))
        or any(block.get("type") in _ANTHROPIC_BLOCKS for block in blocks)
    ):
        return "/v1/messages"
    calls = [call for message in messages for call in _objects(message.get("tool_calls"))]
    functions = _objects([call.get("function") for call in calls])
    if (
        fields.keys() & _OLLAMA_FIELDS
        or any(message.keys() & {"images", "thinking", "tool_name"} for message in messages)
        or any(isinstance(function.get("arguments"), dict) for function in functions)
    ):
        return "/api/chat"
    return "/v1/chat/completions"


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
