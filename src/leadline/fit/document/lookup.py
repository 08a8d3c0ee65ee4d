"""Tells a lookup, whose answer lies in a few places, from a job that needs all of a document.

A lookup's own words are found together in a few passages. The words of "summarise this" are
nowhere, and those of "what does it say about patents?" are all over.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from math import log

from leadline.conversation.abandon import checkpoint
from leadline.fit.document import cues
from leadline.fit.search.terms import Terms
from leadline.fit.shrink.cuts import passage_ends

_FEW = 5
"""A lookup has at most this many strong matches."""
_STRONG = 0.8
"""A strong match scores this share of the best."""
_TELLING = 1 / 3
"""A term tells passages apart if no more than this share of them hold it."""
_MOST_TERMS = 40
_SMALL_WORD = re.compile(r"\b(?![A-Z]{2})[a-zA-Zà-žÀ-Þα-ωά-ώа-яА-Я]{1,3}\b")
"""In languages with an alphabet, a word this short is seldom a question's subject."""

# These are the shares of an instruction's weight that its best match must hold.
_OF_A_QUESTION, _OF_ONE_TERM, _OF_OTHERS, _OF_A_JOB = 0.35, 0.4, 0.6, 0.95


@cache
def _terms() -> Terms:
    return Terms()


def is_lookup(instruction: str, texts: Sequence[str], tokens: int) -> bool:
    """`tokens` is the size of the first text, which is the document."""
    sought = _sought(instruction)
    about_all = cues.names_a_job(instruction) or any(
        cue.search(instruction) for cue in (cues.EXTENT, cues.OPEN)
    )
    asks = cues.QUESTION.search(instruction)
    if not sought or (about_all and not asks):
        return False
    passages = []
    for text in texts:
        for start, end in pairwise([0, *passage_ends(text, tokens * len(text) // len(texts[0]))]):
            checkpoint()
            passages.append(_terms().searchable(text[start:end]))
    holders = [[at for at, passage in enumerate(passages) if term in passage] for term in sought]
    # A term that is nowhere weighs as much as the rarest.
    weights = [log(1 + len(passages) / max(1, len(places))) - log(2) for places in holders]
    scores = [0.0] * len(passages)
    for places, weight in zip(holders, weights, strict=True):
        for at in places:
            scores[at] += weight
    best = max(scores)
    if not best or sum(score >= _STRONG * best for score in scores) > _FEW:
        return False
    place, share = scores.index(best), best / sum(weights)
    held = [
        (term, len(places)) for term, places in zip(sought, holders, strict=True) if place in places
    ]
    # It takes two pairs of characters to say as much as one word.
    together = sum(1 / len(term) for term, n in held if n <= max(1, _TELLING * len(passages)))
    if about_all:
        return together >= 3 and share >= _OF_A_JOB
    if not asks:  # Two words of an order, as in "fix the errors", are too often in the text.
        return together >= 3 and share >= _OF_OTHERS
    # The words that only frame a question are all known in English alone. In other languages
    # they can meet by chance, so more of the instruction must match.
    plain = cues.ENGLISH_QUESTION.search(instruction)
    doubtful = cues.DOUBTFUL.search(instruction)
    if together >= 1.5:
        return share >= (
            _OF_A_QUESTION if plain and (together >= 3 or not doubtful) else _OF_OTHERS
        )
    polite = doubtful or cues.ADDRESSES.search(instruction)
    return bool(plain and together and not polite) and share >= _OF_ONE_TERM


def shares_a_topic(instruction: str, text: str) -> bool:
    """Whether some word of the instruction comes up again and again in the text."""
    searchable = _terms().searchable(text)
    return any(searchable.count(term) > _FEW for term in _sought(instruction))


def _sought(instruction: str) -> list[str]:
    words = cues.FILLERS.sub(" ", instruction)
    if not cues.ENGLISH_QUESTION.search(instruction):
        words = _SMALL_WORD.sub(" ", words)
    return list(dict.fromkeys(_terms().sought(words)))[-_MOST_TERMS:]
