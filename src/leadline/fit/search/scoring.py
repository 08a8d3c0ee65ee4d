"""BM25 over a question's own terms. There is no index: each term is one sweep of the passages."""

import re
from collections.abc import Sequence
from itertools import pairwise
from math import log

import numpy as np
from numpy.typing import NDArray

_K1, _B = 0.9, 0.6
_PHRASE_BONUS = 0.6
_HAN = re.compile("[\u3400-\u9fff]")
_LONE_HAN = 0.4
"""One such character may be a word, and counts for this much of a pair."""
_LIKENESS = 0.75
"""What the passage nearest in meaning gains, where the best by its words scores 1."""
_SHARES = (0.1, 0.1, 0.2, 0.3, 1, 0.5, 0.3, 0.15, 0.1)
"""How a passage's score spreads to those before and after it. An answer often lies beside the
passage that names its subject."""
_WEAKEST = 0.12
"""A passage that scores less than this share of the best is noise."""
_COMMONPLACE, _FEW_PASSAGES = 0.15, 30
"""The rarity of a term that six passages in seven hold. Among many, that tells none apart."""
_MOST_TERMS = 40
_MOST_PLACES = 600

Scores = NDArray[np.float64]


def best_first(sought: list[str], passages: Sequence[str], alike: Sequence[float]) -> list[int]:
    """The places of the passages worth quoting. `alike` is each one's likeness, if known."""
    own, covered = _by_words(sought[-_MOST_TERMS:], passages)
    leading = []
    if len(passages) > _FEW_PASSAGES and covered.max() < _COMMONPLACE:
        own[:] = 0
    if own.any():
        own /= own.max()
        # Look-alikes repeat a question's common words. Its answer holds the most of its rare ones.
        best, *others = dict.fromkeys(_descending(covered + own)[:2] + _descending(own)[:2])
        # A correction may match less well than what it corrects, and must not lose its place.
        latest = [_last(covered >= covered[best] * share) for share in (0.99, 0.6)]
        # The best may begin or end in mid-sentence.
        beside = [place for place in (best + 1, best - 1) if 0 <= place < len(passages)]
        leading = [latest[0], best, latest[1], *others[:1], *beside, *others[1:]]
    if alike:
        above = np.maximum(0, np.array(alike) - np.median(alike))
        own += _LIKENESS * above / (above.max() or 1)
        leading.insert(2, _last(above == above.max()))
    reach = len(_SHARES) // 2
    shared = np.convolve(own, _SHARES)[reach:-reach].round(9)
    shared[shared < _WEAKEST * own.max()] = 0
    return list(dict.fromkeys([*leading, *_descending(shared)]))


def _by_words(sought: list[str], passages: Sequence[str]) -> tuple[Scores, Scores]:
    """Each passage's score, and the summed rarity of the terms that it holds."""
    total = len(passages)
    codes = np.frombuffer(("\0".join(passages) + "\0" * 4).encode("utf-32-le"), np.uint32)
    lengths = np.fromiter(map(len, passages), np.intp, total)
    ends = np.cumsum(lengths + 1)
    damping = _K1 * (1 - _B + _B * lengths / max(1, len(codes) / total - 1))
    shares = dict.fromkeys(_HAN.findall("".join(sought)), _LONE_HAN) | dict.fromkeys(sought, 1.0)
    starts = {first: (codes == ord(first)).nonzero()[0] for first in {term[0] for term in shares}}

    def holders(term: str) -> NDArray[np.intp]:
        at = starts[term[0]]
        for offset in range(1, len(term)):
            at = at[codes[at + offset] == ord(term[offset])]
        return np.asarray(ends.searchsorted(at, "right"))

    own, covered, rarity = np.zeros(total), np.zeros(total), {}
    for term, share in shares.items():
        if len(found := holders(term)):
            times = np.bincount(found)[found]
            holding = 1 + np.count_nonzero(found[1:] != found[:-1])
            rarity[term] = weight = share * log(1 + (total - holding + 0.5) / (holding + 0.5))
            own[found] += weight * (_K1 + 1) * times / (times + damping[found])
            covered[found] += weight
    for a, b in dict.fromkeys(pairwise(sought)):
        if a in rarity and b in rarity:
            phrase = a + (b[1:] if a[1:] == b[0] else b)  # Pairs of characters overlap.
            own[holders(phrase)] += _PHRASE_BONUS * min(rarity[a], rarity[b])
    return own, covered


def _descending(scores: Scores) -> list[int]:
    """The places that score at all. Of two equal passages the later comes first."""
    places = scores.nonzero()[0]
    return list(places[scores[places].argsort(kind="stable")][::-1][:_MOST_PLACES].tolist())


def _last(truths: NDArray[np.bool_]) -> int:
    return int(truths.nonzero()[0][-1])
