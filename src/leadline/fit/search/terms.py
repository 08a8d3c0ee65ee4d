"""Text in the form that ranking searches.

Each stem is hashed to one character, so a passage is a short string and looking for a term is a
search for a character. Two stems in a million share one, which at worst quotes a stray passage.
Scripts written without spaces stay as they are, and are sought in pairs of characters.
"""

import re
import unicodedata
from collections.abc import Sequence
from threading import Lock
from zlib import crc32

import Stemmer

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUN = re.compile(f"[{_UNSPACED}]+")
_TERM = re.compile(f"[{_UNSPACED}]+|.")
_PART = re.compile(rf"[{_UNSPACED}]+|[A-Z]+(?![^\W\dA-Z])|\d+|[A-Z]?[^\W\dA-Z{_UNSPACED}]+|[A-Z]")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_PUNCTUATION = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256))
_ACCENT = re.compile("[\u0300-\u036f]")
_CYRILLIC = re.compile("[\u0400-\u04ff]")
_LONGEST_WORD = 40
_MOST_WORDS = 50_000

_COMMON = frozenset(
    """a about after again all also am an and any are as at be been before being both but by can
    could d did do does doing don for from had has have having he her here hers him his how i if
    in into is it its just ll m me more most my no nor not of on once only or other our out over
    please re s she should so some such t than that the their them then there these they this
    those to too up us ve very was we were what when where which while who whom whose why will
    with would you your""".split()  # noqa: SIM905
)


class Terms(dict[bytes, str]):
    """Maps each word as written to its searchable form."""

    def __init__(self) -> None:
        self._english, self._russian = Stemmer.Stemmer("english", 0), Stemmer.Stemmer("russian", 0)
        self._lock = Lock()

    def searchable(self, text: str) -> str:
        if "\\" in text:  # Tool output is often JSON, with its text escaped.
            text = _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else " ", text)
        words = text.encode(errors="replace").translate(_PUNCTUATION).split()
        return "".join(map(self.__getitem__, words))

    def sought(self, question: str) -> list[str]:
        """The question's terms in order, each as a substring of `searchable` text."""
        runs = _TERM.findall(self.searchable(question))
        return [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]

    def held(self, sought: Sequence[str], text: str) -> int:
        """How many of the terms a text holds."""
        searchable = self.searchable(text)
        return sum(term in searchable for term in sought)

    def __missing__(self, written: bytes) -> str:
        if written.isdigit() or (len(written) > _LONGEST_WORD and written.isascii()):
            return _character(written)
        word = written.decode()
        if word.isascii() and word.isalpha() and word[1:].islower():
            form = self._stem(word.lower())
        else:
            parts = _PART.findall(unicodedata.normalize("NFKC", word))
            if len(parts) > 1 and word.isascii():
                parts.append(word)  # `retryLimit` is found by its parts and as a whole.
            form = "".join([self._stem(part.casefold()) for part in parts])
        if len(word) <= _LONGEST_WORD:
            if len(self) > _MOST_WORDS:
                self.clear()
            self[written] = form
        return form

    def _stem(self, word: str) -> str:
        if word in _COMMON:
            return ""
        if not word.isascii():
            if _RUN.match(word):
                return word
            if _CYRILLIC.match(word):
                with self._lock:
                    word = self._russian.stemWord(word)
            word = _ACCENT.sub("", unicodedata.normalize("NFD", word))
        if not word.isascii():
            word = word[:6]  # Cutting the ending off stands in for a stemmer.
        elif len(word) > 3 and word.isalpha():
            with self._lock:
                word = self._english.stemWord(word)
        return _character(word.encode())


def _character(stem: bytes) -> str:
    return chr(0x10000 + (crc32(stem) & 0xFFFFF))
