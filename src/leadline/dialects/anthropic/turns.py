"""Anthropic's turns and their content blocks, as messages."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, final

from msgspec import Struct, json
from msgspec.structs import replace

from leadline.conversation import Attachment, BadRequest, Json, Message, ToolCall
from leadline.dialects import parts
from leadline.dialects.anthropic.tools import Change, Toolbox
from leadline.dialects.body import untranslatable
from leadline.dialects.pins import is_pinned

_SAYS_ERROR = re.compile(r"\s*(?:error:\s|<tool_use_error>)", re.IGNORECASE)


class Text(Struct, tag="text"):
    text: str


class _Base64(Struct, tag="base64"):
    media_type: str
    data: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


class _Url(Struct, tag="url"):
    url: str


class _Image(Struct, tag="image"):
    source: _Base64 | _Url


class _DocumentSource(Struct):
    type: str
    data: str = ""
    content: str | list[Text | _Image] = ""


class _Document(Struct, tag="document"):
    source: _DocumentSource
    title: str | None = None
    context: str | None = None


class _SearchResult(Struct, tag="search_result"):
    source: str
    title: str
    content: list[Text]


_Part = Text | _Image | _Document | _SearchResult | Change


class _Thinking(Struct, tag="thinking"):
    thinking: str


class _Redacted(Struct, tag="redacted_thinking"):
    """Encrypted for Anthropic's own models. No other can read it."""


@final
class _ToolUse(Struct, tag="tool_use"):
    id: str
    name: str
    input: Json | None = None


@final
class _ToolResult(Struct, tag="tool_result"):
    tool_use_id: str
    content: str | list[_Part] | None = None
    is_error: bool | None = None


class Turn(Struct):
    role: Literal["system", "user", "assistant"]
    content: str | list[_Part | _Thinking | _Redacted | _ToolUse | _ToolResult] = ""
    leadline: Json | None = None


def read_turn(turn: Turn, toolbox: Toolbox) -> list[Message]:
    messages = _messages(turn, toolbox)
    return [replace(m, pinned=True) for m in messages] if is_pinned(turn.leadline) else messages


def _messages(turn: Turn, toolbox: Toolbox) -> list[Message]:
    """Each tool result becomes a message of its own, ahead of whatever else the turn says."""
    if not turn.content and turn.role == "system":
        return []
    if isinstance(turn.content, str):
        return [Message(turn.role, turn.content)]
    results, thoughts, calls = [], [], []
    said: list[_Part] = []
    for block in turn.content:  # A failed `isinstance` on a Struct is several times slower.
        if type(block) is Text:
            said.append(block)
        elif type(block) is _ToolResult:
            results.append(_read_result(block, toolbox))
        elif type(block) is _ToolUse:
            calls.append(ToolCall(block.name, json.encode(block.input or {}).decode(), block.id))
        elif isinstance(block, _Thinking):
            thoughts.append(block.thinking)
        elif not isinstance(block, _Redacted):
            said.append(block)
    if calls and turn.role != "assistant":
        raise BadRequest("Invalid request: only an assistant message can hold `tool_use`.")
    if results and not (said or calls):
        return results
    text, attachments = _join(said, toolbox)
    return [*results, Message(turn.role, text, "\n".join(thoughts), tuple(calls), attachments)]


def _read_result(result: _ToolResult, toolbox: Toolbox) -> Message:
    text, attachments = _join(result.content or "", toolbox)
    message = Message(
        "tool", text, "", (), attachments, result.tool_use_id, "", bool(result.is_error)
    )
    # No template has a place for `is_error`, so the text must say it.
    if result.is_error and not _SAYS_ERROR.match(text):
        return message.with_text(f"Error: {text}")
    return message


def _join(content: str | Sequence[_Part], toolbox: Toolbox) -> parts.Content:
    if isinstance(content, str):
        return content, ()
    if len(content) == 1 and isinstance(content[0], Text):
        return content[0].text, ()
    return parts.join(_flatten(content, toolbox))


def _flatten(content: Sequence[_Part], toolbox: Toolbox) -> Iterator[str | Attachment]:
    for part in content:
        match part:
            case Text():
                yield part.text
            case _Image():
                yield Attachment(part.source.url)
            case _Document(_DocumentSource("text" | "content") as source):
                yield from filter(None, (part.title, part.context))
                inner = source.data or source.content
                yield from [inner] if isinstance(inner, str) else _flatten(inner, toolbox)
            case _Document():
                raise untranslatable("A PDF `document`", "Send its text, or its pages as images.")
            case _SearchResult():
                yield f"{part.title} ({part.source})"
                yield from _flatten(part.content, toolbox)
            case _:
                yield toolbox.apply(part)
