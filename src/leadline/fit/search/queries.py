"""The words to search for, given a turn."""

import re
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Protocol

from leadline.fit.search.terms import Terms

QUESTION_CHARACTERS = 400
_LONG_SENTENCE, _LAST_WORDS = 200, 90
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_MANNER = re.compile(
    r"(?i)\b(?:answer|reply|respond)(?: (?:me|only|with|in|as|just|a|an|one|the|few|single|short))*"
    r" (?:words?|sentences?|phrase|briefly|concisely)\b"
)
"""Says how to answer, and not what about."""


class Likeness(Protocol):
    """A second opinion on passages, by meaning."""

    @property
    def name(self) -> str:
        """Likenesses of one name give the same scores."""

    def scores(self, question: str, passages: Sequence[str]) -> Sequence[float]: ...


def question_of(text: str) -> str:
    """All that ranking reads of a turn."""
    if len(text) > 2 * QUESTION_CHARACTERS:
        text = text.strip()
        return f"{text[:QUESTION_CHARACTERS]}\n{text[-QUESTION_CHARACTERS:]}"
    return text.strip()


def queries(question: str) -> list[str]:
    """A long turn asks in its first or last lines. Each end is a query of its own, so that pasted
    text at one end can't drown the question at the other."""
    if len(question) <= QUESTION_CHARACTERS:
        return [_MANNER.sub(" ", question)] if question else []
    first = _sentences(question[:QUESTION_CHARACTERS])[:4]
    last = _sentences(question[-QUESTION_CHARACTERS:])[-4:]
    asked = [s for s in dict.fromkeys(first + last) if s.endswith(("?", "？"))]
    return [" ".join(asked)] if asked else last[-1:] + first[:1]


def runs_on(passage: str, sought: Sequence[str], terms: Terms) -> bool:
    """Whether a passage names the subject in a last line that isn't finished, such as a heading.

    The answer is then in the next passage.
    """
    last = _sentences(passage)[-1:]
    return any(not line.endswith((".", "。")) and terms.held(sought, line) > 1 for line in last)


def in_turns(rankings: Sequence[list[int]]) -> list[int]:
    """The best of each ranking, then the second best of each, and so on."""
    merged = dict.fromkeys(chain.from_iterable(zip_longest(*rankings)))
    return [place for place in merged if place is not None]


def _sentences(text: str) -> list[str]:
    """The end of a very long one stands alone: it may be a question run on from pasted text."""
    found: list[str] = []
    for sentence in map(str.strip, _SENTENCE_BREAK.split(text)):
        cut = -_LAST_WORDS if len(sentence) > _LONG_SENTENCE else 0
        found += filter(None, (sentence[:cut], sentence[cut:]))
    return found
