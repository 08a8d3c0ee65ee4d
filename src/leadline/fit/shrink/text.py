"""Cutting one text down to its two ends and the passages between them that a question needs."""

import re
from collections.abc import Sequence

from msgspec import Struct

from leadline.fit import wording
from leadline.fit.lines import NUMBERED
from leadline.fit.shrink.cuts import Count, Span, closing, opening

_GAP_TOKENS = 14
_LEAST_END_TOKENS, _SHORT_END_TOKENS = 8, 48
_NUMBERED_LINE = re.compile(f"^{NUMBERED.pattern}", re.MULTILINE)
_NEAR = 2000
"""A gap's line numbers are looked for in this many characters at each of its ends."""


class Wanted(Struct, frozen=True):
    """What to keep of a text, besides its ends."""

    first: Sequence[Span] = ()
    """These come even before the ends."""
    matches: Sequence[Span] = ()
    """These come best first."""
    suffice: bool = False
    """The matches answer the question, so more text would only bury them."""
    first_line: int = 1
    """The number of the text's first line in its file."""


class Shrunk(Struct, frozen=True):
    text: str
    recalled: int = 0
    """Tokens of the passages that were kept between the ends."""
    words: int = 0
    """Tokens of Leadline's own words."""
    kept: Sequence[tuple[int, int, int]] = ()
    """Each span of the original that stayed, and where it now starts."""

    def place(self, at: int) -> int:
        """Where a place in the original now is. One that went moves to the gap."""
        before = [(start, stop, now) for start, stop, now in self.kept if start <= at]
        return before[-1][2] + min(at, before[-1][1]) - before[-1][0] if before else 0


_ENDS_ONLY = Wanted()


def shrink(
    text: str,
    tokens: int,
    count: Count,
    wanted: Wanted = _ENDS_ONLY,
    *,
    marker: str = "",
    asks: bool = False,
) -> Shrunk:
    """Aim for `tokens`, besides the `marker`, which goes in the first gap.

    A text that `asks` keeps a short closing, so that the matches sit right before its question.
    """
    room = tokens - _GAP_TOKENS
    first, used, _ = _affordable(text, wanted.first, (0, len(text)), room, count)
    room -= used
    if room < 2 * _LEAST_END_TOKENS:
        return _join(text, first, count, marker, 0, wanted.first_line)
    end = max(room // 5, min(room // 2, 32))
    head, tail = opening(text, end, count), closing(text, end, count)
    if wanted.suffice:
        head, tail = _paragraphs_at_ends(text, head, tail, min(end, _SHORT_END_TOKENS), count)
    left = room - (count(text[:head]) + count(text[tail:]) if wanted.suffice else 2 * end)
    chosen, used, recalled = _affordable(text, wanted.matches, (head, tail), left, count)
    if not wanted.suffice:
        left -= used
        extra = 0 if asks and chosen else left // 2
        head, tail = opening(text, end + left - extra, count), closing(text, end + extra, count)
    if head >= tail:
        return Shrunk(text, kept=[(0, len(text), 0)])
    spans = [(0, head), *first, *chosen, (tail, len(text))]
    return _join(text, spans, count, marker, recalled, wanted.first_line)


def _paragraphs_at_ends(text: str, head: int, tail: int, tokens: int, count: Count) -> Span:
    """The first and last paragraph may be the instruction. If they are long, they are not."""
    start, stop = text.rfind("\n\n", 0, head), text.find("\n\n", tail)
    return max(start, opening(text, tokens, count)), min(
        len(text) if stop < 0 else stop + 2, closing(text, tokens, count)
    )


def _affordable(
    text: str, spans: Sequence[Span], within: Span, room: int, count: Count
) -> tuple[list[Span], int, int]:
    """The spans that fit, their cost with their gaps, and their own tokens."""
    chosen: list[Span] = []
    edges, seen = {*within}, set[str]()
    left, own = room, 0
    for start, stop in spans:
        start, stop = max(start, within[0]), min(stop, within[1])
        if start >= stop or text[start:stop] in seen:
            continue
        size = count(text[start:stop])
        cost = size + (0 if start in edges or stop in edges else _GAP_TOKENS)
        if cost > left:
            if left < 3 * _GAP_TOKENS:
                break
            continue
        seen.add(text[start:stop])
        chosen.append((start, stop))
        edges.update((start, stop))
        left, own = left - cost, own + size
    return chosen, room - left, own


def _join(
    text: str, spans: list[Span], count: Count, marker: str, recalled: int, line: int
) -> Shrunk:
    pieces: list[str] = []
    notes: list[str] = []
    kept: list[tuple[int, int, int]] = []
    at, numbered = 0, _has_own_numbers(text)
    for start, stop in sorted([*spans, (len(text), len(text))]):
        if start > at:
            lines = _own_numbers(text, at, start) if numbered else None
            note = wording.gap(*lines or (line, line + text.count("\n", at, start - 1)))
            notes.append(note if notes or not marker else f"{marker}\n{note}")
            before = "\n" if at and text[at - 1] != "\n" else ""
            pieces.append(before + notes[-1] + ("\n" if start < len(text) else ""))
        if stop > at:
            kept.append((max(at, start), stop, sum(map(len, pieces))))
            pieces.append(text[max(at, start) : stop])
            line += text.count("\n", at, stop)
            at = stop
    return Shrunk("".join(pieces), recalled, count("\n".join(notes)), kept)


def _has_own_numbers(text: str) -> bool:
    middle = max(0, len(text) // 2 - _NEAR // 2)
    numbers = [int(number) for number in _NUMBERED_LINE.findall(text, middle, middle + _NEAR)]
    return len(numbers) > 2 and numbers[2] == numbers[1] + 1 == numbers[0] + 2


def _own_numbers(text: str, start: int, stop: int) -> tuple[int, int] | None:
    start = text.rfind("\n", 0, start) + 1
    first = _NUMBERED_LINE.search(text, start, min(stop, start + _NEAR))
    last = _NUMBERED_LINE.findall(text, max(start, stop - _NEAR), stop)
    return (int(first[1]), int(last[-1])) if first and last else None
