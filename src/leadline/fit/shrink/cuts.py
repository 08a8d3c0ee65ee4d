"""Where a text may be cut: at a line's end if one is near, else a sentence's, else a word's."""

import re
from collections.abc import Callable

Count = Callable[[str], int]
Span = tuple[int, int]

_MARKS = (("\n",), (". ", "? ", "! ", "},", "} ", "。", "！", "？"), (" ", ",", "，", "、"))
# Accents, vowel signs, joiners, variation selectors and skin tones belong to what precedes them.
_JOINED = (
    "\u0300-\u036f\u093a-\u094f\u0e31-\u0e3a\u200d\u3099\u309a\ufe00-\ufe0f\U0001f3fb-\U0001f3ff"
)
_JOINS = re.compile(f"(?<=\u200d)|[{_JOINED}]")
_PASSAGE_TOKENS = 72
_WIDEST = 480
_LONGEST_TOKEN = 32


def passage_width(text: str, tokens: int) -> int:
    """About how many characters a passage has. `tokens` is the whole text's size."""
    if tokens <= _PASSAGE_TOKENS and len(text) <= _WIDEST:
        return _WIDEST
    return min(_WIDEST, max(64, _PASSAGE_TOKENS * len(text) // max(1, tokens) // 32 * 32))


def passage_ends(text: str, tokens: int) -> list[int]:
    """Where each passage ends."""
    return ends_by_width(text, passage_width(text, tokens))


def ends_by_width(text: str, width: int) -> list[int]:
    ends, start = [], 0
    while len(text) - start > width * 3 // 2:
        start = _last_break(text, start + width // 4, start + width)
        ends.append(start)
    return [*ends, len(text)] if text else []


def _last_break(text: str, start: int, stop: int) -> int:
    for marks in _MARKS:
        end = 0
        for mark in marks:
            if (at := text.rfind(mark, end or start, stop)) >= 0:
                end = at + len(mark)
        if end:
            return end
    return next((at for at in range(stop, start, -1) if not _JOINS.match(text, at)), stop)


def _first_break(text: str, start: int, stop: int) -> int:
    for marks in _MARKS:
        if ends := [at + len(m) for m in marks if (at := text.find(m, start, stop)) >= 0]:
            return min(ends)
    return next((at for at in range(start, stop) if not _JOINS.match(text, at)), start)


def opening(text: str, tokens: int, count: Count) -> int:
    """Where the longest tidy opening of at most `tokens` ends."""
    end = _longest(lambda n: count(text[:n]), len(text), tokens)
    return end if end == len(text) else _last_break(text, end * 2 // 3, end)


def closing(text: str, tokens: int, count: Count) -> int:
    """Where the longest tidy closing of at most `tokens` starts."""
    length = _longest(lambda n: count(text[len(text) - n :]), len(text), tokens)
    start = len(text) - length
    return start and _first_break(text, start, start + length // 3)


def _longest(size: Callable[[int], int], length: int, tokens: int) -> int:
    """About the most characters whose `size` is within `tokens`, in a few counts."""
    fits, fails = 0, min(length, tokens * _LONGEST_TOKEN) + 1
    guess = min(fails - 1, tokens * 3)
    while fits < guess < fails:
        counted = size(guess)
        if counted > tokens:
            fails = guess
        elif counted >= tokens * 0.97 or guess == length:
            return guess
        else:
            fits = guess
        guess = min(length, int(guess * tokens * 0.99 / max(1, counted)))
        if not fits < guess < fails:
            guess = (fits + fails) // 2
    return fits
