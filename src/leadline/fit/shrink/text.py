"""Cutting one text down to its two ends and the passages between them that a question needs."""

from collections.abc import Sequence

from msgspec import Struct

from leadline.fit import wording
from leadline.fit.shrink.cuts import Count, Span, closing, opening

_GAP_TOKENS = 14
_LEAST_END_TOKENS = 8


class Shrunk(Struct, frozen=True):
    text: str
    recalled: int = 0
    """Tokens of the passages that were kept between the ends."""
    words: int = 0
    """Tokens of Leadline's own words."""


def shrink(
    text: str,
    tokens: int,
    count: Count,
    *,
    matches: Sequence[Span] = (),
    marker: str = "",
    asks: bool = False,
) -> Shrunk:
    """Aim for `tokens`, besides the `marker`, which goes in the first gap.

    `matches` come best first. A text that `asks` keeps a short closing, so that they sit right
    before its question.
    """
    room = tokens - _GAP_TOKENS
    if room < 2 * _LEAST_END_TOKENS:
        return _join(text, [], count, marker, 0)
    end = max(room // 5, min(room // 2, 32))
    head, tail = opening(text, end, count), closing(text, end, count)
    left = room - 2 * end
    chosen: list[Span] = []
    edges: set[int] = set()
    seen: set[str] = set()
    recalled = 0
    for start, stop in matches:
        start, stop = max(start, head), min(stop, tail)
        if start >= stop or text[start:stop] in seen:
            continue
        size = count(text[start:stop])
        cost = size + (0 if start in edges or stop in edges else _GAP_TOKENS)
        if cost > left:
            if left < 3 * _GAP_TOKENS or len(chosen) > 2:
                break
            continue
        seen.add(text[start:stop])
        chosen.append((start, stop))
        edges.update((start, stop))
        left, recalled = left - cost, recalled + size
    extra = 0 if asks and chosen else left // 2
    head, tail = opening(text, end + left - extra, count), closing(text, end + extra, count)
    if head >= tail:
        return Shrunk(text)
    return _join(text, [(0, head), *sorted(chosen), (tail, len(text))], count, marker, recalled)


def _join(text: str, spans: list[Span], count: Count, marker: str, recalled: int) -> Shrunk:
    pieces: list[str] = []
    notes: list[str] = []
    at, line = 0, 1
    for start, stop in sorted([*spans, (len(text), len(text))]):
        if start > at:
            note = wording.gap(line, line + text.count("\n", at, start - 1))
            notes.append(note if notes or not marker else f"{marker}\n{note}")
            before = "\n" if at and text[at - 1] != "\n" else ""
            pieces.append(before + notes[-1] + ("\n" if start < len(text) else ""))
        if stop > at:
            pieces.append(text[max(at, start) : stop])
            line += text.count("\n", at, stop)
            at = stop
    return Shrunk("".join(pieces), recalled, count("\n".join(notes)))
