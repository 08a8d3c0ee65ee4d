"""OpenAI's spelling of messages, calls and usage, which clients and servers share."""

from collections import deque
from collections.abc import Iterator, Sequence

from msgspec import Struct, json

from leadline.conversation import Attachment, Json, Message, Role, ToolCall, Usage
from leadline.dialects import parts
from leadline.dialects.base import given
from leadline.dialects.pins import is_pinned, without_pin

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
    "ipython": "tool",
}


class Function(Struct):
    name: str
    arguments: str | Json | None = None


class Call(Struct):
    function: Function
    id: str | None = None


class Image(Struct):
    url: str


class Part(Struct):
    type: str
    text: str = ""
    refusal: str = ""
    image_url: str | Image = ""


class WireMessage(Struct):
    role: str
    content: str | list[Part] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    leadline: Json | None = None


def read_message(message: WireMessage, wire: Json) -> Message:
    """Some templates have roles of their own. Those are fitted as user turns."""
    role = _ROLES.get(message.role.lower(), "user")
    if isinstance(message.content, list):
        text, attachments = parts.join(map(_read_part, message.content, wire["content"]))
    else:
        text, attachments = message.content or "", ()
    return Message(
        role,
        text,
        message.reasoning_content or message.reasoning or "",
        tuple(map(_read_call, message.tool_calls)) if message.tool_calls else (),
        attachments,
        message.tool_call_id or "",
        (message.name or "") if role == "tool" else "",
        pinned=is_pinned(message.leadline),
        wire=without_pin(wire),
    )


def write_content(message: Message) -> str | list[Json]:
    """A text part that came with other fields, such as `cache_control`, keeps them."""
    sent = (message.wire or {}).get("content")
    marked = deque(filter(_is_marked, sent) if isinstance(sent, list) else ())
    if not (message.attachments or marked):
        return message.text
    content: list[Json] = []
    for part in parts.split(message):
        if isinstance(part, str):
            content += _text_parts(part, marked)
        else:
            content.append(part.wire or {"type": "image_url", "image_url": {"url": part.url}})
    texts = [index for index, part in enumerate(content) if part["type"] == "text"]
    for shrunk in marked if texts else ():  # Their text has changed, so the last part stands in.
        content[texts[-1]] = shrunk | content[texts[-1]]
    return content or message.text


def write_calls(calls: Sequence[ToolCall]) -> list[Json]:
    return [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in calls
    ]


def write_usage(usage: Usage) -> Json:
    cached = given(cached_tokens=usage.cached_tokens)
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.reply_tokens,
        "total_tokens": usage.prompt_tokens + usage.reply_tokens,
    } | given(prompt_tokens_details=cached or None)


def write_completion_logprobs(entries: Sequence[Json]) -> Json:
    """`/v1/completions` has a list for each field, where chats have an entry for each token."""
    return {
        "tokens": [entry.get("token") for entry in entries],
        "token_logprobs": [entry.get("logprob") for entry in entries],
        "top_logprobs": [
            {top.get("token"): top.get("logprob") for top in entry.get("top_logprobs") or ()}
            for entry in entries
        ],
    }


def _is_marked(part: Json) -> bool:
    return part["type"] == "text" and any(part[name] for name in part.keys() - {"type", "text"})


def _text_parts(text: str, marked: deque[Json]) -> Iterator[Json]:
    """Cut out the marked parts that are still whole lines of `text`, and take them off the list."""
    lines, start = f"\n{text}\n", 0
    while marked and (at := lines.find(f"\n{marked[0].get('text')}\n", start)) >= 0:
        if at > start + 1:
            yield {"type": "text", "text": lines[start + 1 : at]}
        yield (part := marked.popleft())
        start = at + 1 + len(str(part.get("text")))
    if rest := lines[start + 1 : -1]:
        yield {"type": "text", "text": rest}


def _read_part(part: Part, wire: Json) -> str | Attachment:
    if part.type in ("text", "refusal"):
        return part.text or part.refusal
    image = part.image_url
    return Attachment(image if isinstance(image, str) else image.url, wire=wire)


def _read_call(call: Call) -> ToolCall:
    arguments = call.function.arguments
    text = arguments if isinstance(arguments, str) else json.encode(arguments or {}).decode()
    return ToolCall(call.function.name, text, call.id or "")
