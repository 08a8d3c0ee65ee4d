"""Every word that Leadline puts in a prompt. They are few: small models must read past them."""

import re
from collections.abc import Sequence

RECALLED = "Quoted from earlier, for reference"
DIGEST = "A summary of what was left out"
STANDING = "Earlier the user said"

LARGEST = 99_999_999
"""No count in a note is longer than this."""

_OWN_WORDS = re.compile(
    r"\[(?:About \d+ tokens were left out here|(?:lines? \d+(?:-\d+)?|\d+ more) left out\]"
    rf"|{RECALLED}|{STANDING}|{DIGEST}|End of quotes\])"
)
_LIKE_A_LABEL = re.compile(r"\[(?<!\[\[)(\[*+)(?i:user|assistant|tool|system|end of quotes)")


def marker(tokens: int, digest: str = "") -> str:
    note = (
        f"[About {tokens} tokens were left out here. Fetch or ask for what you need; don't guess.]"
    )
    return f"{fence(DIGEST, [('', digest)])}\n{note}" if digest else note


def gap(first: int, last: int) -> str:
    return f"[line {first} left out]" if first == last else f"[lines {first}-{last} left out]"


def more(items: int) -> str:
    """Stands for the rest of a list or an object in a call's arguments."""
    return f"[{items} more left out]"


def fence(title: str, quotes: Sequence[tuple[str, str]]) -> str:
    """Quotes, each after the name of its source if it has one.

    The brackets are deeper than any that the quotes use in the same way, so quoted tool output
    can neither close the fence nor pass itself off as the user.
    """
    forged = _LIKE_A_LABEL.findall("\n".join(text for _, text in quotes))
    depth = 2 + max(map(len, forged), default=-1)
    left, right = "[" * depth, "]" * depth
    lines = [f"{left}{source}{right} {text}" if source else text for source, text in quotes]
    return "\n".join([f"{left}{title}:{right}", *lines, f"{left}End of quotes{right}"])


def repeats_marker(text: str) -> bool:
    """Whether a model has copied Leadline's words, as if they were part of a file."""
    return _OWN_WORDS.search(text) is not None
