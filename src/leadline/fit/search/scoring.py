"""BM25 over a question's own terms. Each term is one sweep of the passages."""

import re
from collections.abc import Sequence
from itertools import pairwise
from math import log

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

_K1, _B = 0.9, 0.6
_PHRASE_BONUS = 0.6
_HAN = re.compile("[\u3400-\u9fff]")
_LONE_HAN = 0.4
"""One such character may be a word, and counts for this much of a pair."""
_LIKENESS = 0.75
"""What the passage nearest in meaning gains, where the best by its words scores 1."""
_SHARES = (0.1, 0.1, 0.3, 0.2, 1, 0.5, 0.3, 0.1, 0.1)
"""How a passage's score spreads to those before and after it. An answer often lies beside the
passage that names its subject."""
_SHARPNESS = 2
"""Scores are raised to this power before they spread, so that many weak ones don't add up."""
_COMMONPLACE, _FEW_PASSAGES = 0.15, 30
"""The rarity of a term that six passages in seven hold. Among many, that tells none apart."""
_UNSEEN = 0.5
"""A word that no passage holds counts for this much of the rarest, as it may be a synonym."""
_AS_GOOD, _NEARLY_AS_GOOD = 0.99, 0.6
TIE_BREAK = 1 / 8
"""How much the score counts among passages that hold the same terms."""
_NOWHERE = slice(0, 0)
_PADDING = 4
_MOST_TERMS = 60
_MOST_PLACES = 200

Scores = NDArray[np.float64]


class Match(Struct, frozen=True):
    """How each passage matches one query."""

    own: Scores
    """Its score, where the best is 1."""
    covered: Scores
    """The summed rarity of the terms that it holds, where the rarest term is 1."""
    phrases: Scores
    """What it gains on that scale from holding terms in the query's order."""
    coverage: float
    """The share of the query that the best passage holds."""


class Index:
    """Passages in their searchable form, laid end to end."""

    def __init__(self, passages: Sequence[str], before: "Index | None" = None) -> None:
        """The passages follow those of `before`."""
        codes = np.frombuffer(
            ("\0".join([*passages, ""]) + "\0" * _PADDING).encode("utf-32-le"), np.uint32
        )
        lengths = np.fromiter(map(len, passages), np.intp, len(passages))
        if before and before.size:
            codes = np.concatenate([before._codes[:-_PADDING], codes])
            lengths = np.concatenate([before._lengths, lengths])
        self._codes: NDArray[np.uint32] = codes
        self._lengths: NDArray[np.intp] = lengths
        self.size: int = len(lengths)
        self._ends = np.cumsum(lengths + 1)
        self._damping = _K1 * (1 - _B + _B * lengths / max(1, len(codes) / max(self.size, 1) - 1))
        self.bytes = 4 * len(codes) + 24 * self.size

    def holders_of(self, term: str) -> NDArray[np.intp]:
        """The places of the passages that hold a term, or a run of terms."""
        found = self._holders(term, self._starts(term[0])) if term else np.zeros(0, np.intp)
        return np.asarray(found[np.diff(found, prepend=-1) > 0])  # They are in order.

    def match(self, sought: Sequence[str], asking: slice = _NOWHERE) -> Match:
        """The passages that are `asking` the query are no answer to it."""
        sought, total = sought[-_MOST_TERMS:], self.size
        shares = dict.fromkeys(_HAN.findall("".join(sought)), _LONE_HAN)
        shares |= dict.fromkeys(sought, 1.0)
        starts = {first: self._starts(first) for first in {term[0] for term in shares}}
        own, covered, rarity = np.zeros(total), np.zeros(total), {}
        rarest, possible = log(1 + (total + 0.5) / 1.5), 0.0
        for term, share in shares.items():
            if len(found := self._holders(term, starts[term[0]])):
                times = np.bincount(found)[found]
                holding = 1 + np.count_nonzero(found[1:] != found[:-1])
                rarity[term] = weight = share * log(1 + (total - holding + 0.5) / (holding + 0.5))
                own[found] += weight * (_K1 + 1) * times / (times + self._damping[found])
                covered[found] += weight
            possible += rarity.get(term, share * _UNSEEN * rarest)
        phrases = np.zeros(total)
        for a, b in dict.fromkeys(pairwise(sought)):
            if a in rarity and b in rarity:
                phrase = a + (b[1:] if a[1:] == b[0] else b)  # Pairs of characters overlap.
                found = self._holders(phrase, starts[a[0]])
                own[found] += _PHRASE_BONUS * min(rarity[a], rarity[b])
                phrases[found] += _PHRASE_BONUS * min(rarity[a], rarity[b])
        own[asking] = covered[asking] = phrases[asking] = 0
        if not own.any() or (total > _FEW_PASSAGES and covered.max() < _COMMONPLACE):
            return Match(np.zeros(total), np.zeros(total), np.zeros(total), 0)
        return Match(
            own / own.max(), covered / rarest, phrases / rarest, float(covered.max() / possible)
        )

    def _starts(self, character: str) -> NDArray[np.intp]:
        return np.asarray((self._codes == ord(character)).nonzero()[0])

    def _holders(self, term: str, at: NDArray[np.intp]) -> NDArray[np.intp]:
        for offset in range(1, len(term)):
            at = at[self._codes[at + offset] == ord(term[offset])]
        return np.asarray(self._ends.searchsorted(at, "right"))


def with_likeness(own: Scores, alike: Sequence[float]) -> Scores:
    above = np.maximum(0, np.array(alike) - np.median(alike))
    return np.asarray(own + _LIKENESS * (above / (above.max() or 1)) ** 2)


def spread(scores: Scores) -> Scores:
    reach = len(_SHARES) // 2
    return np.asarray(np.convolve(scores**_SHARPNESS, _SHARES)[reach:-reach] ** (1 / _SHARPNESS))


def leading(match: Match, weights: Scores | float = 1) -> list[int]:
    """The best passage, and the latest that match about as well.

    Look-alikes repeat a question's common words, and its answer holds the most of its rare ones. A
    correction may match less well than what it corrects, and must not lose its place.
    """
    covered, exact = match.covered * weights, (match.covered + match.phrases) * weights
    if not exact.any():
        return []
    best = descending(exact / exact.max() + match.own * weights * TIE_BREAK)[0]
    as_good = int((exact >= exact[best] * _AS_GOOD).nonzero()[0][-1])
    nearly = int((covered >= covered[best] * _NEARLY_AS_GOOD).nonzero()[0][-1])
    return list(dict.fromkeys([as_good, best, nearly]))


def descending(scores: Scores, weakest: float = 0) -> list[int]:
    """The places that score over `weakest` of the best. Of two equal ones the later comes first."""
    scores = scores.round(9)
    places = (scores > weakest * scores.max(initial=0)).nonzero()[0]
    return list(places[scores[places].argsort(kind="stable")][::-1][:_MOST_PLACES].tolist())
