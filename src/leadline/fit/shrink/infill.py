"""A fill-in-the-middle request keeps the text nearest the cursor. Code gets no marker."""

from collections.abc import Sequence

from leadline.conversation import Message
from leadline.fit.shrink.cuts import Count, closing, opening

_STEPS = 8


def around_cursor(messages: Sequence[Message], room: int, count: Count) -> list[Message]:
    """Three quarters of the room go to the text before the cursor, unless a side needs less."""
    before, after = (message.text for message in messages)
    for_before = room - min(count(after), room // 4)
    if count(before) > for_before:
        before = before[_steady_start(before, for_before, count) :]
    for_after = room - max(count(before), for_before if before != messages[0].text else 0)
    after = after[: opening(after, for_after, count)]
    while count(before) + count(after) > room:  # A shorter text can, rarely, count for more.
        before, after = before[1:], after[:-1]
    sides = zip(messages, (before, after), strict=True)
    return [message if text == message.text else message.with_text(text) for message, text in sides]


def _steady_start(text: str, tokens: int, count: Count) -> int:
    """A start that moves in steps, so that typing at the cursor keeps the prompt cache."""
    start = closing(text, tokens, count)
    step = 1 << max(0, ((len(text) - start) // _STEPS).bit_length() - 1)
    start = -(-start // step) * step
    line = text.find("\n", start, start + step)
    return line + 1 if line >= 0 else closing(text, tokens, count)
