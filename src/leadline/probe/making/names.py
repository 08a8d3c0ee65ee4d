"""Finds the names in a text that a reply can't guess: files, identifiers and codes."""

import re
import unicodedata
from typing import Literal

NameKind = Literal["file", "identifier"]

_TOKEN = re.compile(r"[\w@./\\:\u00c0-\u052f-]+", re.ASCII)
"""It takes Latin, Greek and Cyrillic letters. Scripts with no spaces would run into a name."""
_FILE = re.compile(r"[\w.-]*\w\w\.[A-Za-z][A-Za-z0-9]{0,4}")
_IDENTIFIER = re.compile(r"[A-Za-z]_+[A-Za-z]|[a-z][A-Z]|[A-Za-z]-?\d\d|\w@\w")
SHORTEST_NAME, _LONGEST_NAME = 4, 80
_FACT = re.compile(r"(?<![\w.,:-])\d[\d.,:]*\d(?!\w)|(?<=[^\W\d][ ,])\**([^\W\d_]{3,})")


def composed(text: str) -> str:
    """Some systems store a letter and its accent apart, which would end a word there."""
    return unicodedata.normalize("NFC", text)


def names_in(text: str) -> dict[str, NameKind]:
    """In order. A path gives its last part, since replies spell the rest in many ways."""
    names: dict[str, NameKind] = {}
    for token in _TOKEN.findall(composed(text)):
        name = re.split(r"[/\\]", token.strip("./\\:-"))[-1].partition(":")[0]
        if SHORTEST_NAME <= len(name) <= _LONGEST_NAME:
            if "@" not in name and _FILE.fullmatch(name):
                names[name] = "file"
            elif _IDENTIFIER.search(name):
                names[name] = "identifier"
    return names


def facts_in(text: str) -> list[str]:
    """Names, numbers of several digits, and capitalised words that don't begin a sentence."""
    text = composed(text)
    found = [m[1] or m[0] for m in _FACT.finditer(text) if not m[1] or m[1].istitle()]
    names = names_in(text)
    return [*names, *dict.fromkeys(f for f in found if not any(f in name for name in names))]


def holds(text: str, value: str) -> bool:
    """Whether the value stands in the text, and not as a part of a longer word."""
    text, value = composed(text), composed(value)
    if value.lower() not in text.lower():
        return False
    return bool(re.search(rf"(?<![A-Za-z\d]){re.escape(value)}(?![A-Za-z\d])", text, re.IGNORECASE))
