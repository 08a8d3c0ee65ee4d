"""Checks a rebuilt vocabulary against the server's own count.

A GGUF file only names its rule for splitting words, sometimes just as `default`, and engines
read that name differently. So each known rule is tried on two texts that tell them apart.
"""

import ctypes
import sys
from collections.abc import Mapping
from typing import Any

from leadline.tokens.splits import Split
from leadline.tokens.vocabulary import Vocabulary

ONE_TOKEN = "a"
"""One token in any vocabulary, so the rest of the server's count is its BOS."""

_SAMPLES = (
    "Depth 1234567 on 2024-05-17, it's 100 m; WE'LL see.\n\n"
    "def getDepth(self):\n    return self._rows[10].value  # don't\n\n\n",
    '{"id": "x_y", "n": [1000, 2000]} </td></tr>\r\n'
    "//path/to/file.txt ($a+=b) `iPhone` JavaScript;\n/* 水深は20メートル。 */ नमस्ते café \n",
)
_NEAR = 0.02


def samples(room: float) -> list[str]:
    """The texts for the server to count, cut so as to take less than `room` tokens."""
    size = int(min(max(room - 1, 1), 1024))
    return [text.encode()[:size].decode(errors="ignore") for text in _SAMPLES]


def nearest(metadata: Mapping[str, Any], counts: Mapping[str, int]) -> Vocabulary | None:
    """The vocabulary that gives the server's counts, else an inexact one that comes close."""
    try:
        return _search(Vocabulary(metadata), counts)
    except ValueError:
        return None
    finally:
        # Building frees as much memory as it keeps, and glibc holds on to that unless asked.
        if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            trim(0)


def _search(vocabulary: Vocabulary, counts: Mapping[str, int]) -> Vocabulary | None:
    misses: dict[Split, int] = {}
    for split in vocabulary.splits:
        if misses:
            vocabulary.split_by(split)
        misses[split] = sum(abs(vocabulary.count(text) - counts[text]) for text in counts)
        if not misses[split]:
            return vocabulary
    best = min(misses, key=misses.__getitem__)
    if misses[best] > sum(counts.values()) * _NEAR:
        return None
    vocabulary.split_by(best)
    vocabulary.exact = False
    return vocabulary
