"""Checks a rebuilt vocabulary against the server's own count.

A GGUF file only names its rule for splitting words, sometimes just as `default`, and engines
read that name differently. So each known rule is tried on a text that tells them apart.
"""

from collections.abc import Mapping
from typing import Any

from leadline.tokens.vocabulary import Vocabulary, splits_to_try

ONE_TOKEN = "a"
"""One token in any vocabulary, so the rest of the server's count is its BOS."""

_SAMPLE = (
    "Depth 1234567 on 2024-05-17, it's 100 m; WE'LL see.\n\n"
    "def getDepth(self):\n    return self._rows[10].value  # don't\n\n\n"
    '{"id": "x_y", "n": [1000, 2000]} </td></tr>\r\n'
    "//path/to/file.txt ($a+=b) `iPhone` JavaScript;\n/* 水深は20メートル。 */ नमस्ते café \n"
)
_NEAR = 0.02


def sample(room: float) -> str:
    """The text for the server to count, cut so as to take less than `room` tokens."""
    return _SAMPLE.encode()[: int(min(max(room - 1, 1), 1024))].decode(errors="ignore")


def nearest(metadata: Mapping[str, Any], text: str, tokens: int) -> Vocabulary | None:
    """The vocabulary that makes `tokens` of `text`, else an inexact one that comes close."""
    misses = {}
    try:
        for split in splits_to_try(metadata):
            vocabulary = Vocabulary(metadata, split)
            misses[split] = abs(vocabulary.count(text) - tokens)
            if not misses[split]:
                return vocabulary
            del vocabulary
    except ValueError:
        return None
    best = min(misses, key=misses.__getitem__)
    if misses[best] > tokens * _NEAR:
        return None
    vocabulary = Vocabulary(metadata, best)
    vocabulary.exact = False
    return vocabulary
