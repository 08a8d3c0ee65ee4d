"""Which passages a question needs: BM25 over the question's own terms, with no index."""

import re
from collections.abc import Sequence
from itertools import chain, compress, pairwise, repeat, zip_longest
from math import log
from operator import contains
from typing import Protocol

from leadline.fit.terms import Terms
from leadline.fit.weights import Weight

_K1, _B = 0.9, 0.4
_NEIGHBOUR_SHARES = (0.4, 0.2)
"""An answer often lies beside the passage that names its subject."""
_WEAKEST = 0.12
"""A passage that scores less than this share of the best is noise."""
_CLOSELY_READ = 200
_MOST_TERMS = 40
_QUESTION_CHARACTERS = 400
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

    def rank(self, question: str, sources: Sequence[Weight], skip: int = 0) -> list[int]:
        """The places of the sources' passages that are worth quoting, best first. `skip` leaves
        out that many at each end.

        A long turn asks its question in its first or last lines. Each end is ranked by itself, so
        that pasted text at one end can't drown the question at the other.
        """
        passages = list(chain.from_iterable([source.searchable for source in sources]))
        inner = slice(skip, len(passages) - skip)
        passages = passages[inner]
        texts = [s.quotable[a:b] for s in sources for a, b in s.spans] if self._likeness else []

        def ranked(text: str) -> list[int]:
            alike = self._likeness.scores(text, texts[inner]) if self._likeness and passages else ()
            return _rank(self._terms.sought(text), passages, alike)

        if len(question) <= _QUESTION_CHARACTERS:
            places = ranked(question)
        else:
            first = _sentences(question[:_QUESTION_CHARACTERS])[:4]
            last = _sentences(question[-_QUESTION_CHARACTERS:])[-4:]
            asked = [s for s in dict.fromkeys(first + last) if s.endswith(("?", "？"))]
            rankings = [ranked(t) for t in ([" ".join(asked)] if asked else last[-1:] + first[:1])]
            rankings += [ranked(" ".join(end))[: 3 if asked else None] for end in (last, first)]
            merged = chain.from_iterable(zip_longest(*rankings))
            places = [place for place in dict.fromkeys(merged) if place is not None]
        return [place + skip for place in places] if skip else places


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_BREAK.split(text) if sentence.strip()]


def _rank(sought: list[str], passages: Sequence[str], alike: Sequence[float]) -> list[int]:
    if not sought or not passages:
        return []
    sought = sought[-_MOST_TERMS:]
    rarity: dict[str, float] = {}
    covered: dict[int, float] = {}
    for term in dict.fromkeys(sought):
        holders = list(compress(range(len(passages)), map(contains, passages, repeat(term))))
        if holders:
            rarity[term] = weight = log(
                1 + (len(passages) - len(holders) + 0.5) / (len(holders) + 0.5)
            )
            for place in holders:
                covered[place] = covered.get(place, 0.0) + weight
    if not covered:
        return []
    # Sorts are stable, so of two equal passages the later comes first.
    candidates = sorted(sorted(covered, reverse=True), key=covered.__getitem__, reverse=True)
    own = _scores(sought, rarity, passages, candidates[:_CLOSELY_READ])
    scores = _shared(own, len(passages))
    best = max(own, key=own.__getitem__)
    ranked = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
    ranked = [place for place in ranked if scores[place] >= _WEAKEST * own[best]]
    # A correction may match less well than what it corrects, and must not lose its place to it.
    latest = [max(p for p in candidates if covered[p] >= covered[best] * s) for s in (0.99, 0.6)]
    return list(dict.fromkeys([latest[0], best, latest[1], *list(own)[:2], *ranked]))


def _scores(
    sought: list[str], rarity: dict[str, float], passages: Sequence[str], places: list[int]
) -> dict[int, float]:
    """BM25, and a bonus for terms that stand side by side as they do in the question."""
    phrases = {
        a + (b[1:] if len(a) > 1 and a[1] == b[0] else b): min(rarity[a], rarity[b])
        for a, b in pairwise(sought)
        if a in rarity and b in rarity
    }
    usual = sum(map(len, passages)) / len(passages)
    scores = {}
    for place in places:
        text, score = passages[place], 0.0
        damping = _K1 * (1 - _B + _B * len(text) / usual)
        for term, weight in rarity.items():
            if term in text:
                times = text.count(term)
                score += weight * times * (_K1 + 1) / (times + damping)
        for phrase, weight in phrases.items():
            if phrase in text:
                score += weight
        scores[place] = score
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def _shared(own: dict[int, float], length: int) -> dict[int, float]:
    scores = dict(own)
    for distance, share in enumerate(_NEIGHBOUR_SHARES, 1):
        for place, score in own.items():
            for near in (place - distance, place + distance):
                if 0 <= near < length:
                    scores[near] = scores.get(near, 0.0) + share * score
    return scores
