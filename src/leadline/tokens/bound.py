"""A count that needs no vocabulary, and is not below a real one's.

No token is shorter than a byte, so the count starts from the text's bytes. It takes off only
what every measured vocabulary is known to save. `benchmarks/bound.py` measures that.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from itertools import filterfalse, groupby, repeat

import msgspec
from msgspec import Struct

from leadline.conversation.abandon import checkpoint

PIECE = re.compile(r" ?(?:[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[!-/:-@\[-`{-~]{1,3})| {2,16}(?= )")
"""A word, a few signs or an indent. These are what the table lists."""
_ASCII = re.compile(r"[\x00-\x7f]+")
_BLOCK = 1 << 16
"""Characters that are read at a time, so that memory doesn't grow with the text."""
_OPENING = 1
"""SentencePiece puts a space in front of a text."""


class Table(Struct, frozen=True):
    pieces: dict[int, list[str]]
    """Common pieces of English and code, under the most tokens that any vocabulary takes."""
    characters: dict[int, str]
    """The same, for characters outside ASCII."""
    pairs: list[str]
    """Pairs of characters that every vocabulary joins."""


class Bound:
    exact = False

    def count(self, text: str) -> int:
        savings = _savings()
        blocks = range(0, len(text), _BLOCK)
        return sum(savings.tokens(text[start : start + _BLOCK]) for start in blocks)


class _Savings:
    def __init__(self, table: Table) -> None:
        self._pieces = _saved(table.pieces)
        self._characters = _saved(table.characters)
        by_first = groupby(sorted(table.pairs), key=lambda pair: pair[0])
        branches = (f"{first}[{''.join(pair[1] for pair in pairs)}]" for first, pairs in by_first)
        # Two single characters that could be joined never stay side by side. At worst the second
        # has joined the character after it, so each match saves a token.
        self._joins = re.compile(f"(?:{'|'.join(branches)}).?")

    def tokens(self, text: str) -> int:
        checkpoint()
        pieces = PIECE.findall(text)
        unknown = "\n".join(filterfalse(self._pieces.__contains__, pieces))
        saved = sum(map(self._pieces.get, pieces, repeat(0))) + len(self._joins.findall(unknown))
        size = _size(text)
        if size > len(text):
            # Some tokenizers compose accents first, and that makes a few characters longer.
            size = max(size, _size(unicodedata.normalize("NFC", text)))
            saved += sum(map(self._characters.get, _ASCII.sub("", text), repeat(0)))
        return _OPENING + size - saved


@cache
def _savings() -> _Savings:
    table = files(__package__).joinpath("bound.json").read_bytes()
    return _Savings(msgspec.json.decode(table, type=Table))


def _saved(by_tokens: Mapping[int, Iterable[str]]) -> dict[str, int]:
    return {text: _size(text) - tokens for tokens, texts in by_tokens.items() for text in texts}


def _size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))
