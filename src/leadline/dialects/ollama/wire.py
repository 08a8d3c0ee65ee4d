"""Ollama's spelling of messages, calls and usage, which clients and the server share."""

from collections.abc import Sequence

from msgspec import Struct, json

from leadline.conversation import Attachment, Json, Message, Role, ToolCall, Unsupported, Usage
from leadline.dialects.base import given
from leadline.dialects.pins import is_pinned, without_pin

_ROLES: dict[str, Role] = {"system": "system", "assistant": "assistant", "tool": "tool"}
_FIELDS = {
    *("model", "stream", "format", "options", "think", "truncate", "shift", "messages", "tools"),
    *("prompt", "suffix", "system", "template", "context", "raw", "input"),
    *("role", "content", "thinking", "images"),
}
_IMAGE_TYPES = {"/9j/": "jpeg", "R0lG": "gif", "UklG": "webp"}  # By their first bytes in base64.


class Function(Struct):
    name: str
    arguments: Json | None = None


class Call(Struct):
    function: Function
    id: str | None = None


class WireMessage(Struct):
    role: str
    content: str | None = None
    thinking: str | None = None
    images: list[str] | None = None
    tool_calls: list[Call] | None = None
    tool_name: str | None = None
    tool_call_id: str | None = None
    leadline: Json | None = None


def with_usual_case(body: Json) -> Json:
    """Ollama reads field names in any case, and .NET and PowerShell clients capitalise them."""
    body = _lowered(body)
    messages = body.get("messages")
    if type(messages) is list and messages and type(messages[0]) is dict and _unusual(messages[0]):
        body["messages"] = [_lowered(m) if type(m) is dict else m for m in messages]
    return body


def _unusual(fields: Json) -> set[str]:
    return {name for name in fields.keys() - _FIELDS if name.lower() in _FIELDS}


def _lowered(fields: Json) -> Json:
    unusual = _unusual(fields)
    return {name.lower() if name in unusual else name: value for name, value in fields.items()}


def read_message(message: WireMessage, wire: Json) -> Message:
    """Some templates have roles of their own. Those are fitted as user turns."""
    return Message(
        _ROLES.get(message.role.lower(), "user"),
        message.content or "",
        message.thinking or "",
        read_calls(message.tool_calls) if message.tool_calls else (),
        read_images(message.images) if message.images else (),
        message.tool_call_id or "",
        message.tool_name or "",
        pinned=is_pinned(message.leadline),
        wire=without_pin(wire),
    )


def read_calls(calls: Sequence[Call]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(c.function.name, json.encode(c.function.arguments or {}).decode(), c.id or "")
        for c in calls
    )


def write_calls(calls: Sequence[ToolCall]) -> list[Json]:
    return [
        given(id=call.id or None)
        | {"function": {"index": index, "name": call.name, "arguments": call.argument_object()}}
        for index, call in enumerate(calls)
    ]


def read_images(images: Sequence[str]) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(f"data:image/{_IMAGE_TYPES.get(image[:4], 'png')};base64,{image}")
        for image in images
    )


def write_images(attachments: Sequence[Attachment]) -> list[str]:
    if not all(attachment.url.startswith("data:") for attachment in attachments):
        raise Unsupported("Ollama takes only text and base64 images, not addresses or other media.")
    return [attachment.url.partition(",")[2] for attachment in attachments]


def write_usage(usage: Usage) -> Json:
    seconds = given(
        load_duration=usage.load_seconds,
        prompt_eval_duration=usage.prefill_seconds,
        eval_duration=usage.decode_seconds,
    )
    durations = {name: round(value * 1e9) for name, value in seconds.items()}
    if durations:
        durations["total_duration"] = sum(durations.values())
    return {"prompt_eval_count": usage.prompt_tokens, "eval_count": usage.reply_tokens} | durations
