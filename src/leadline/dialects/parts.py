"""Content that comes as a list of text and other parts."""

from collections.abc import Iterable

from msgspec.structs import replace

from leadline.conversation import Attachment, Message

Content = tuple[str, tuple[Attachment, ...]]


def join(parts: Iterable[str | Attachment]) -> Content:
    """One text, with a line break between parts as llama-server puts, and what sits in it."""
    texts: list[str] = []
    attachments = []
    length = -1
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
            length += len(part) + 1
        else:
            attachments.append(replace(part, at=max(length, 0)))
    return "\n".join(texts), tuple(attachments)


def split(message: Message) -> list[str | Attachment]:
    parts: list[str | Attachment] = []
    start = 0
    for attachment in message.attachments:
        parts += [message.text[start : attachment.at], attachment]
        start = attachment.at
    return [part for part in [*parts, message.text[start:]] if part]
