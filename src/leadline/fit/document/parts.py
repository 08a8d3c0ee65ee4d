"""Cuts a document into parts at its own boundaries. Joined, the parts are the document."""

import re

from leadline.conversation.abandon import checkpoint
from leadline.fit.document.outline import outline
from leadline.fit.shrink.cuts import Count, opening

_LONGEST_TOKEN = 32
_BREAKS = [
    re.compile(r"\n[ \t\r]*\n(?=\S)"),
    re.compile(r"\n[ \t\r]*\n"),
    re.compile(r"[.!?。！？;}]\r?\n"),
]
"""Where a part may end, best first: before a block that isn't indented, and so on."""


def cut(text: str, tokens: int, count: Count, first: int | None = None) -> list[str]:
    """Parts of at most `tokens`, and of at most `first` for the first. None is only white space."""
    parts: list[str] = []
    start = 0
    while start < len(text):
        checkpoint()
        size = tokens if parts or not first else first
        ahead = text[start : start + _LONGEST_TOKEN * size]
        end = max(1, opening(ahead, size, count))
        if start + end < len(text):
            end = _best_end(ahead[: end + 200], end)
        if parts and not (ahead[:end].strip() and parts[-1].strip()):
            parts[-1] += ahead[:end]
        else:
            parts.append(ahead[:end])
        start += end
    return parts


def _best_end(text: str, limit: int) -> int:
    """The best boundary in the second half of `text[:limit]`."""
    headings = [h for h in outline(text) if limit // 2 <= h.start <= limit]
    if headings:
        end = headings.pop().start
        # A heading that only introduces the next one goes with it, and so does a decorator.
        while headings and text[headings[-1].start : end].strip() == headings[-1].title:
            end = headings.pop().start
        while (above := text.rfind("\n", 0, end - 1) + 1) > 0 and text[above] == "@":
            end = above
        return end
    for pattern in _BREAKS:
        if found := list(pattern.finditer(text, limit // 2, limit)):
            return found[-1].end()
    return limit
