"""Changes to system messages that a template or the prompt cache needs. Each is flagged."""

import re

from msgspec.structs import replace

from leadline.conversation import Flag, Message, Request
from leadline.conversation.codes import FlagCode

_HASH = re.compile(r"(x-anthropic-billing-header:[^\n]{0,300}?\bcch=)\w+")

_STEADIED = Flag(
    FlagCode.SYSTEM_NOISE_REMOVED,
    "A hash in the system text that changes with each request was held constant, "
    "so that the prompt cache works.",
)
_MERGED = Flag(
    FlagCode.SYSTEM_MERGED,
    "The opening system messages were joined, as the model's template takes only one.",
)
_FOLDED = Flag(
    FlagCode.LATE_SYSTEM_FOLDED,
    "Later system messages were sent as text in their place in the conversation. "
    "The model's template would reject, drop or move them.",
)


def tidy_system_text(request: Request, *, late_system: bool) -> tuple[Request, list[Flag]]:
    messages = request.messages
    flags = []
    if messages[0].role == "system" and _HASH.search(messages[0].text):
        messages = [
            messages[0].with_text(_HASH.sub(r"\g<1>00000", messages[0].text)),
            *messages[1:],
        ]
        request = replace(request, messages=messages)
        flags.append(_STEADIED)
    if not late_system and "system" in [message.role for message in messages[1:]]:
        request, folds = _fold(request)
        flags += folds
    return request, flags


def _fold(request: Request) -> tuple[Request, list[Flag]]:
    """No user turn is added beside another or inside a tool loop: templates mind both."""
    groups: list[list[Message]] = []
    origins: list[int] = []
    flags = []
    for index, message in enumerate(request.messages):
        last = groups[-1] if groups else None
        if last and _joins(last, message, opening=len(groups) == 1):
            last.append(message)
            if message.role != "system":  # A receipt names the turn, and not the text folded in.
                origins[-1] = request.origins[index] if request.origins else index
        else:
            groups.append([message])
            origins.append(request.origins[index] if request.origins else index)
        if index and message.role == "system":
            merged = len(groups) == 1 and groups[0][0].role == "system"
            flags.append(_MERGED if merged else _FOLDED)
    messages = [_joined(group, opening=not place) for place, group in enumerate(groups)]
    return replace(request, messages=messages, origins=origins), list(dict.fromkeys(flags))


def _joins(group: list[Message], message: Message, *, opening: bool) -> bool:
    if message.role == "system":
        return group[0].role != "assistant"
    # System text that follows a reply waits for the next turn or result.
    return not opening and message.role != "assistant" and all(m.role == "system" for m in group)


def _joined(group: list[Message], *, opening: bool) -> Message:
    host = next((message for message in group if message.role != "system"), group[0])
    if host.role == "system" and not opening:
        host = Message("user")
    elif len(group) == 1:
        return host
    joined = host.with_text("\n\n".join(message.text for message in group if message.text))
    others = [part for message in group if message is not host for part in message.attachments]
    attachments = (*(replace(a, at=0) for a in others), *joined.attachments)
    notes = [m.text for m in group if m.role == "system" and m.text and host.role != "system"]
    pinned = any(message.pinned for message in group)
    return replace(joined, attachments=attachments, folded=tuple(notes), pinned=pinned)
