"""Where a text may be cut: at a line's end if one is near, else a sentence's, else a word's."""

import re
from collections.abc import Callable

Count = Callable[[str], int]
Span = tuple[int, int]

_BREAKS = (r"\n", r"(?:[.!?][\"')]? |[。！？])", r"[\s,，、]")
# Accents, vowel signs, joiners, variation selectors and skin tones belong to what precedes them.
_JOINED = (
    "\u0300-\u036f\u093a-\u094f\u0e31-\u0e3a\u200d\u3099\u309a\ufe00-\ufe0f\U0001f3fb-\U0001f3ff"
)
_BETWEEN_CHARACTERS = f"(?<!\u200d)(?![{_JOINED}])"
_PASSAGE_TOKENS = 72
_LONGEST_TOKEN = 32


def passage_ends(text: str, tokens: int) -> list[int]:
    """Where each passage ends. `tokens` is the whole text's size, and sets their length."""
    width = min(480, max(64, _PASSAGE_TOKENS * len(text) // max(1, tokens) // 32 * 32))
    if len(text) <= width:
        return [len(text)] if text else []
    choices = [rf".{{1,{width}}}\Z"]
    choices += [f".{{{width // 4},{width}}}{end}" for end in (*_BREAKS, _BETWEEN_CHARACTERS)]
    pattern = "|".join([*choices, f".{{{width}}}"])
    return [match.end() for match in re.finditer(pattern, text, re.DOTALL)]


def opening(text: str, tokens: int, count: Count) -> int:
    """Where the longest tidy opening of at most `tokens` ends."""
    end = _longest(lambda n: count(text[:n]), len(text), tokens)
    if end == len(text):
        return end
    for pattern in (*_BREAKS, _BETWEEN_CHARACTERS):
        near = re.compile(f".*{pattern}", re.DOTALL)
        if (match := near.match(text, end * 2 // 3, end + 1)) and match.end() <= end:
            return match.end()
        if match and (match := near.match(text, end * 2 // 3, end - 1)):
            return match.end()
    return end


def closing(text: str, tokens: int, count: Count) -> int:
    """Where the longest tidy closing of at most `tokens` starts."""
    length = _longest(lambda n: count(text[len(text) - n :]), len(text), tokens)
    start = len(text) - length
    if start == 0:
        return 0
    for pattern in (*_BREAKS, _BETWEEN_CHARACTERS):
        if match := re.compile(pattern).search(text, start, start + length // 3):
            return match.end()
    return start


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
