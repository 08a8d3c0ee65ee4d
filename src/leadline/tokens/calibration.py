"""Checks a rebuilt vocabulary against the server's own count.

A GGUF file only names its rule for splitting words, sometimes just as `default`, and engines
read that name differently. So each known rule is tried on a few texts that tell them apart.
"""

from collections.abc import Mapping
from unicodedata import normalize

from msgspec.structs import replace

from leadline.tokens.counter import Counter
from leadline.tokens.recipe import Keys, Recipe
from leadline.tokens.vocabulary import Vocabulary

ONE_TOKEN = "a"
"""One token in any vocabulary, so the rest of the server's count is its BOS."""

_SAMPLES = (
    "1234567 on 2024-05-17,   8 of it's 100 m; WE'LL see.\n\n"
    "def getDepth(self):\n    return self._rows[10].value  # don't\n\n\n",
    '{"id": "x_y", "n": [1000, 2000]} </td></tr>\r\n'
    "//path/to/file.txt ($a+=b) `iPhone` JavaScript;\n/* 水深は20メートル。 */ नमस्ते café "
    "cafe\u0301 Việt ที่นี่ \n",
    "1 12 123 1000 12345 100000 2024000 3.14159 0x00ff 1,000,000  7\n  8",
    "}\n}\n\n  a;\r\n\r\n b\n \n\t*/\n//\n):\n    c.\n\n\n  \n-\n/d",
    "getElementById XMLHttpRequest iOS McDonald's I'm they'Re DON'T we've YouTube",
    'a.append(self_name, "value")-based/usr/lib <div>$name #include @property',
    "中文abc日本語のテキスト，한국어。हिन्दी में कुछ ภาษาไทยที่ مَرْحَبًا",
)
"""Two mixed texts, and then one for each way in which rules differ, so that errors don't cancel."""
_NEAR = 0.02


def samples(room: float) -> list[str]:
    """The texts for the server to count, cut so as to take less than `room` tokens."""
    size = int(min(max(room - 1, 1), 1024))
    return [text.encode()[:size].decode(errors="ignore") for text in _SAMPLES]


def nearest(keys: Keys, counts: Mapping[str, int]) -> Recipe:
    """The recipe whose rule comes nearest to the server's counts."""
    composed = {normalize("NFC", text): tokens for text, tokens in counts.items()}
    splits = keys.splits()
    small = keys.only_for(" ".join({**counts, **composed})).recipe(splits[0])
    tried = []
    for split in splits:
        vocabulary = Vocabulary(replace(small, split=split))
        tried += [(_misses(vocabulary, counts), split, False)]
        tried += [(_misses(vocabulary, composed), split, True)]
        if any(misses == 0 for misses, _, _ in tried):
            break
    _, split, composes = min(tried, key=lambda each: each[0])
    return replace(keys.recipe(split), composes=composes)


def agrees(counter: Counter, counts: Mapping[str, int]) -> bool:
    return not _misses(counter, counts)


def comes_close(counter: Counter, counts: Mapping[str, int]) -> bool:
    return _misses(counter, counts) <= sum(counts.values()) * _NEAR


def _misses(counter: Counter, counts: Mapping[str, int]) -> int:
    return sum(abs(counter.count(text) - tokens) for text, tokens in counts.items())
