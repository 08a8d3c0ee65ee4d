"""Which passages a question needs."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Protocol

from leadline.fit.search.terms import Terms
from leadline.fit.weights import Weight

_QUESTION_CHARACTERS = 400
_LONG_SENTENCE, _LAST_WORDS = 200, 90
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


class Likeness(Protocol):
    """A second opinion on passages, by meaning."""

    @property
    def name(self) -> str:
        """Likenesses of one name give the same scores."""

    def scores(self, question: str, passages: Sequence[str]) -> Sequence[float]: ...


def question_of(text: str) -> str:
    """All that ranking reads of a turn."""
    if len(text) > 2 * _QUESTION_CHARACTERS:
        text = text.strip()
        return f"{text[:_QUESTION_CHARACTERS]}\n{text[-_QUESTION_CHARACTERS:]}"
    return text.strip()


class Ranker:
    def __init__(self, terms: Terms, likeness: Likeness | None) -> None:
        self._terms, self._likeness = terms, likeness
        self.name = likeness.name if likeness else ""

    def by_words(self) -> "Ranker":
        return Ranker(self._terms, None)

    def asks_little(self, question: str) -> bool:
        """Whether a turn, such as "Go on", has no subject of its own."""
        return len(self._terms.sought(question)) < 2

    def rank(self, question: str, sources: Sequence[Weight], itself: bool = False) -> list[int]:
        """The places of the sources' passages that are worth quoting, best first. If the one
        source is the question's turn `itself`, the lines that ask are no answer.

        A long turn asks its question in its first or last lines. Each end is ranked by itself, so
        that pasted text at one end can't drown the question at the other.
        """
        # numpy takes 10 MB, which a proxy needn't hold until something is too long.
        from leadline.fit.search.scoring import best_first

        passages = list(chain.from_iterable([s.searchable or s.index() for s in sources]))
        inner = slice(0, len(passages))
        if itself:
            bounds, reach = sources[0].bounds, _QUESTION_CHARACTERS // 2
            inner = slice(bisect(bounds, reach), bisect(bounds, bounds[-1] - reach) - 1)
        if not (passages := passages[inner]):
            return []
        texts = [text for s in sources for text in s.passages()] if self._likeness else []

        def ranked(text: str) -> list[int]:
            alike = self._likeness.scores(text, texts[inner]) if self._likeness else ()
            return best_first(self._terms.sought(text), passages, alike)

        if len(question) <= _QUESTION_CHARACTERS:
            places = ranked(question) if question else []
        else:
            first = _sentences(question[:_QUESTION_CHARACTERS])[:4]
            last = _sentences(question[-_QUESTION_CHARACTERS:])[-4:]
            asked = [s for s in dict.fromkeys(first + last) if s.endswith(("?", "？"))]
            rankings = [ranked(t) for t in ([" ".join(asked)] if asked else last[-1:] + first[:1])]
            rankings += [ranked(" ".join(end))[: 3 if asked else None] for end in (last, first)]
            places = in_turns(rankings)
        return [place + inner.start for place in places] if itself else places


def in_turns(rankings: Sequence[list[int]]) -> list[int]:
    """The best of each ranking, then the second best of each, and so on."""
    if len(rankings) == 1:
        return rankings[0]
    merged = dict.fromkeys(chain.from_iterable(zip_longest(*rankings)))
    return [place for place in merged if place is not None]


def _sentences(text: str) -> list[str]:
    """The end of a very long one stands alone: it may be a question run on from pasted text."""
    found: list[str] = []
    for sentence in map(str.strip, _SENTENCE_BREAK.split(text)):
        cut = -_LAST_WORDS if len(sentence) > _LONG_SENTENCE else 0
        found += filter(None, (sentence[:cut], sentence[cut:]))
    return found
