"""Two plain ways to fit a history, which any proxy should beat.

Both keep the system text and the first user turn. They decide anew at each request, so they
always fill their room, at any cost to the server's cache.
"""

from collections.abc import Sequence
from itertools import accumulate

from benchmarks.standin import Json
from benchmarks.view import Count, size

_UNMASKED = 10
_MASK = "[An old result is left out.]"
_CUT = "\n[...]\n"


def newest(messages: Sequence[Json], room: int, count: Count) -> list[Json]:
    """The newest messages that fit. No result is parted from its call."""
    if size(messages, count) <= room:
        return list(messages)
    first = next(i for i, message in enumerate(messages) if message["role"] == "user") + 1
    head, rest = messages[:first], messages[first:]
    room -= size(head, count)
    tails = list(accumulate(size([message], count) for message in reversed(rest)))[::-1]
    starts = [i for i, message in enumerate(rest) if message["role"] != "tool"]
    if fitting := [i for i in starts if tails[i] <= room]:
        return [*head, *rest[fitting[0] :]]
    last = rest[starts[-1] :] if starts else []
    return [*head, *(_shorten(message, room // len(last), count) for message in last)]


def masked(
    messages: Sequence[Json], room: int, count: Count, *, user_results: bool = False
) -> list[Json]:
    """Mask all but the last ten results once the history is too long, then keep the newest.

    With `user_results`, each user turn after the first is a result.
    """
    if size(messages, count) <= room:
        return list(messages)
    role = "user" if user_results else "tool"
    results = [i for i, message in enumerate(messages) if message["role"] == role]
    old = set(results[user_results:-_UNMASKED])
    kept = [m | {"content": _MASK} if i in old else m for i, m in enumerate(messages)]
    return newest(kept, room, count)


def _shorten(message: Json, room: int, count: Count) -> Json:
    """Cut the middle out of a message's words until it fits."""
    text = message["content"] or ""
    keep = len(text) // 2
    while keep and (tokens := size([message], count)) > room:
        keep = int(keep * min(max(room, 0) / tokens, 0.95))
        message = message | {"content": text[:keep] + _CUT + text[len(text) - keep :]}
    return message
