"""Takes Leadline's notices out of the replies that a client sends back in its history."""

import re

from msgspec.structs import replace

from leadline.conversation import Message
from leadline.conversation.reply import NOTICE_START

_NOTICES = re.compile(rf"(?:> )?{re.escape(NOTICE_START)}[^\n\]]*\]\n*")
_EMPTY_THINKING = re.compile(r"\A\s*<think>\s*</think>\s*")
_REACH = 300
"""Some clients put the reasoning at the start of the text, inside markup of their own."""
_FIELDS = ("reasoning", "reasoning_content", "thinking", "content")


def without_notices(message: Message) -> Message:
    if message.role != "assistant":
        return message
    if NOTICE_START not in message.thinking and message.text.find(NOTICE_START, 0, _REACH) < 0:
        return message
    wire = message.wire and {
        name: _cleaned(value) if name in _FIELDS and isinstance(value, str) else value
        for name, value in message.wire.items()
    }
    text, thinking = _cleaned(message.text), _cleaned(message.thinking)
    if wire and not thinking:
        wire = {name: value for name, value in wire.items() if name not in _FIELDS[:-1]}
    edited = text != message.text
    return replace(message, text=text, thinking=thinking, wire=wire, edited=edited)


def _cleaned(text: str) -> str:
    cleaned = _NOTICES.sub("", text)
    return text if cleaned == text else _EMPTY_THINKING.sub("", cleaned)
